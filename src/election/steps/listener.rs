//! Listener events.

use std::{sync::Arc, time::Duration};

use crate::{
    api::{Condition, EndReason, Event, Mode, Notice, NoticeLeader, OldLeader, Reason, Token, Uid},
    election::{
        model::{Briefing, Call, Lane, Pod, Step},
        status,
        term::{Stage, State, Term, listener, old_leaders},
        view::View,
    },
};

/// The most `stateChanged` calls that one election has open.
const BROADCAST_WIDTH: usize = 64;

/// `notLeader`, which the handover waits for.
pub fn tell_old_leader(state: &State<'_>) -> Option<Step> {
    let Term { stage: Stage::Released(pod, reason), token, .. } = state.term? else { return None };
    about_term(state.view, pod, Event::NotLeader, Some((token, reason)))
}

/// `isLeader`, which Services wait for.
pub fn tell_new_leader(state: &State<'_>) -> Option<Step> {
    let Stage::Leading(pod) = state.term.filter(|term| term.serving(state.view).is_none())?.stage else { return None };
    about_term(state.view, pod, Event::IsLeader, None)
}

/// `takeLeadership`, which nothing waits for.
pub fn give_turn(state: &State<'_>) -> Option<Step> {
    let Term { stage: Stage::Leading(pod), token, .. } = state.term? else { return None };
    // A pause keeps a turn that has returned, and it must not run again.
    if listener::reply(state.view, token).is_some() {
        return None;
    }
    about_term(state.view, pod, Event::TakeLeadership, None).filter(|_| state.view.election.spec.mode == Mode::Selector)
}

/// `notLeader` to the pods that have missed it, or that failed the probe and were not waited for.
pub fn tell_late(state: &State<'_>) -> Vec<Step> {
    let untold = old_leaders::at_rest(state.view, state.term).into_iter().filter(|(old, _)| old.awaits_not_leader);
    let tell = |(old, pod): (OldLeader, _)| about_term(state.view, pod, Event::NotLeader, Some((old.term, old.reason)));
    untold.filter_map(tell).collect()
}

/// The open calls that announce a term which has ended. Hanging up is Curator's interrupt, and comes before `notLeader`.
pub fn outdated_calls(state: &State<'_>) -> Vec<Lane> {
    let (view, term) = (state.view, state.term);
    let running = term.filter(|term| !term.is_released()).map(|term| term.token);
    let is_outdated = |step: &Step| match step {
        Step::Call(call) if call.notice.event == Event::NotLeader => {
            // Nothing waited for it, and it must not hold up the pod's next term.
            term.is_some_and(|term| term.claim.pod_uid == call.pod.uid && call.notice.term < Some(term.token))
        }
        Step::Call(call) => call.notice.event != Event::StateChanged && call.notice.term != running,
        _ => false,
    };
    view.memory.in_flight.iter().filter(|(_, step)| is_outdated(step)).map(|(lane, _)| lane.clone()).collect()
}

fn about_term(view: &View<'_>, pod: &Arc<Pod>, event: Event, ended: Option<(Token, EndReason)>) -> Option<Step> {
    let mut call = call(view, pod, event, ended.map_or(Reason::Elected.to_string(), |(_, why)| why.to_string()))?;
    let notice = &mut call.notice;
    notice.term = ended.map(|(token, _)| token).or(notice.term);
    notice.leader =
        ended.is_none().then(|| NoticeLeader { id: view.shown_id(pod), pod: Some(pod.name.clone()), ip: pod.ip });
    notice.connection = view.connection().reason().to_string();
    notice.participants = status::participants(view, notice.leader.as_ref().map(|leader| leader.pod.as_deref()));
    Some(Step::Call(Box::new(call)))
}

/// `stateChanged` for each member that has not heard what the status says. The status must be up to date.
pub fn broadcast(view: &View<'_>) -> Vec<Step> {
    let status = &view.election.status;
    let Some(connected) = status.condition(Condition::CONNECTED).filter(|_| view.election.spec.listener.is_some())
    else {
        return Vec::new();
    };
    let leader_ip = status.claim.as_ref().and_then(|claim| view.pod(&claim.pod_uid)?.ip);
    let leader = status.leader.as_ref().map(|leader| NoticeLeader {
        id: leader.id.clone(),
        pod: leader.pod.clone(),
        ip: leader.pod.as_ref().and(leader_ip),
    });

    let tell = |pod: &Arc<Pod>| {
        let briefing = Briefing {
            leader: status.leader.as_ref().map(|leader| (leader.id.clone(), leader.since.0)),
            connection: connected.reason.clone(),
            restarts: pod.restarts,
            seat: view.seat_of(pod).map(|seat| seat.name.clone()),
            in_doubt: false,
        };
        let reason = match view.memory.briefed.get(&pod.uid).filter(|old| old.restarts == briefing.restarts) {
            Some(old) if old.connection != briefing.connection => Reason::ConnectionChanged,
            Some(old) if old.leader != briefing.leader => Reason::LeaderChanged,
            Some(old) if old.seat == briefing.seat || briefing.seat.is_none() => {
                old.in_doubt.then_some(Reason::Repeated)?
            }
            _ => Reason::Joined,
        };
        let mut call = call(view, pod, Event::StateChanged, reason.to_string())?;
        call.notice.leader.clone_from(&leader);
        call.notice.connection.clone_from(&connected.reason);
        call.notice.participants.clone_from(&status.participants);
        Some(Step::Call(Box::new(Call { briefing: Some(briefing), ..call })))
    };
    // A member that is not ready is told too: it may need to know the leader in order to become ready.
    let open = |pod: &Pod| view.memory.in_flight.contains_key(&Lane::Broadcast(pod.uid.clone()));
    let members = view
        .facts
        .pods
        .iter()
        .filter(|pod| view.election.selects(pod) && pod.ip.is_some() && !pod.terminating && !open(pod));
    let mut room = BROADCAST_WIDTH
        .saturating_sub(view.memory.busy_lanes().filter(|lane| matches!(lane, Lane::Broadcast(_))).count());
    let fits = |step: &Step| {
        let backing_off = view.memory.retry_at(step).is_some_and(|at| at > view.now.instant);
        backing_off || room.checked_sub(1).map(|left| room = left).is_some()
    };
    members.filter_map(tell).filter(fits).collect()
}

/// The pods that were briefed and are members no more, and those that were told `notLeader` and are gone.
pub fn departed(view: &View<'_>) -> Vec<Uid> {
    let members: std::collections::BTreeSet<&Uid> =
        view.facts.pods.iter().filter(|pod| view.election.selects(pod)).map(|pod| &pod.uid).collect();
    let gone = view.memory.heard_farewell.keys().filter(|uid| !members.contains(uid) && view.pod(uid).is_none());
    view.memory.briefed.keys().filter(|uid| !members.contains(uid)).chain(gone).cloned().collect()
}

fn call(view: &View<'_>, pod: &Arc<Pod>, event: Event, reason: String) -> Option<Call> {
    let (election, listener) = (view.election, view.election.spec.listener.as_ref()?);
    Some(Call {
        pod: pod.clone(),
        port: listener.port.clone(),
        path: listener.path.clone(),
        timeout: Duration::from_secs(listener.timeout_seconds.unsigned_abs().into()),
        notice: Notice {
            event,
            reason,
            election: election.name.clone(),
            namespace: election.namespace.clone(),
            pod_uid: pod.uid.clone(),
            term: election.status.term,
            connection: String::new(),
            leader: None,
            participants: Vec::new(),
        },
        briefing: None,
    })
}
