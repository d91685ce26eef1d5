//! Which listener events are due.

use std::sync::Arc;

use super::{events, grants};
use crate::{
    api::{Event, Mode, NoticeReason, OldLeader, Uid},
    election::{
        model::{Call, Lane, Pod, SentState, Step, Work, seat::Tag},
        status::{self, Published},
        term::{Stage, State, Term, old_leaders, stopping},
        view::View,
    },
};

/// The most `stateChanged` calls that one election has open.
const BROADCAST_WIDTH: usize = 64;

/// `notLeader`, which the handover waits for.
pub fn tell_old_leader(state: &State<'_>) -> Option<Step> {
    let Term { stage: Stage::Demoted(pod, reason), token, claim } = state.term? else { return None };
    let mut call = events::not_leader(state.view, pod, token, reason)?;
    call.notice.stop = claim.grant.and_then(|_| stopping::times(state.view, pod, reason));
    Some(Step::Call(Box::new(Call { needs_reading: claim.grant.is_some(), ..call })))
}

/// `isLeader`, which Services wait for.
pub fn tell_new_leader(state: &State<'_>) -> Option<Work> {
    let (view, term) = (state.view, state.term.filter(|term| term.serving(state.view).is_none())?);
    let Stage::Leading(pod) = term.stage else { return None };
    grants::start(view, term.token, term.claim, events::to_leader(view, pod, Event::IsLeader)?)
}

/// `takeLeadership`, which nothing waits for.
pub fn give_turn(state: &State<'_>) -> Option<Work> {
    let Term { stage: Stage::Leading(pod), token, claim } = state.term? else { return None };
    // A pause keeps a turn that has returned, and it must not run again.
    if state.view.election.spec.mode != Mode::Selector || state.view.term_memory.start_reply.is_some() {
        return None;
    }
    grants::start(state.view, token, claim, events::to_leader(state.view, pod, Event::TakeLeadership)?)
}

/// `notLeader` to the pods that have missed it, or that failed the probe and were not waited for.
pub fn tell_late(state: &State<'_>) -> Vec<Step> {
    let untold = old_leaders::at_rest(state.view, state.term).into_iter().filter(|(old, _)| old.awaits_not_leader);
    let tell = |(old, pod): (OldLeader, _)| events::not_leader(state.view, pod, old.term, old.reason);
    untold.filter_map(tell).map(|call| Step::Call(Box::new(call))).collect()
}

/// The open calls that announce a term which has ended. Hanging up is Curator's interrupt, and comes before `notLeader`.
pub fn outdated_calls(state: &State<'_>) -> Vec<Lane> {
    let (view, term) = (state.view, state.term);
    let running = term.filter(|term| !term.is_demoted()).map(|term| term.token);
    let is_outdated = |step: &Step| match step {
        // These calls serve while the command stops. Afterwards a short `notLeader` takes the place of the patient one.
        Step::Call(call) if call.notice.stop.is_some() || call.notice.event == Event::StillLeader => {
            term.is_none_or(|term| term.is_over() || call.notice.term != Some(term.token))
        }
        Step::Call(call) if call.notice.event == Event::NotLeader => {
            // Nothing waited for it, and it must not hold up the pod's next term.
            term.is_some_and(|term| term.claim.pod_uid == call.pod.uid && call.notice.term < Some(term.token))
        }
        Step::Call(call) => call.notice.event != Event::StateChanged && call.notice.term != running,
        _ => false,
    };
    view.memory.lanes.in_flight().filter(|(_, step)| is_outdated(step)).map(|(lane, _)| lane.clone()).collect()
}

/// `stateChanged` for each member that has not heard what the status says. The status must be up to date.
pub fn broadcast(view: &View<'_>) -> Vec<Step> {
    let Some(published) = view.election.spec.listener.as_ref().and_then(|_| status::published(view)) else {
        return Vec::new();
    };
    let tell = |pod: &Arc<Pod>| {
        let (state, reason) = news(view, &published, pod)?;
        let mut call = events::bare(view, pod, Event::StateChanged, reason.to_string())?;
        call.notice.leader = published.leader.as_ref().map(|(leader, _)| leader.clone());
        call.notice.connection = published.connection.to_owned();
        call.notice.participants = published.participants.to_vec();
        Some(Step::Call(Box::new(Call { state: Some(state), ..call })))
    };
    // A member that is not ready is told too: it may need to know the leader in order to become ready.
    let open = |pod: &Pod| view.memory.lanes.is_busy(&Lane::Broadcast(pod.uid.clone()));
    let members = view
        .facts
        .pods
        .iter()
        .filter(|pod| view.election.selects(pod) && pod.ip.is_some() && !pod.terminating && !open(pod))
        .filter(|pod| !view.is_unguarded(pod) && (!view.awaits_key(pod) || view.key_for(pod).is_none()));
    let mut room = BROADCAST_WIDTH
        .saturating_sub(view.memory.lanes.in_flight().filter(|(lane, _)| matches!(lane, Lane::Broadcast(_))).count());
    let fits = |step: &Step| {
        let backing_off = view.memory.lanes.backs_off_until(&step.purpose(), view.now.instant).is_some();
        backing_off || room.checked_sub(1).map(|left| room = left).is_some()
    };
    members.filter_map(tell).filter(fits).collect()
}

/// What the member has yet to accept by `stateChanged`, and why.
pub fn news(view: &View<'_>, published: &Published<'_>, pod: &Pod) -> Option<(SentState, NoticeReason)> {
    let listener = view.election.spec.listener.as_ref()?;
    let state = SentState {
        leader: published.leader.as_ref().map(|(leader, since)| (leader.id.clone(), *since)),
        connection: published.connection.to_owned(),
        restarts: pod.restarts,
        seat: view.seat_of(pod).map(|seat| seat.name.clone()),
        endpoint: Tag::of_bytes(format!("{:?}{}", listener.port, listener.path).as_bytes()),
        is_eligible: view.is_eligible(pod),
        in_doubt: false,
    };
    let reason = match view.memory.members.sent_states.get(&pod.uid).filter(|old| old.restarts == state.restarts) {
        Some(old) if old.connection != state.connection => NoticeReason::ConnectionChanged,
        Some(old) if old.leader != state.leader => NoticeReason::LeaderChanged,
        Some(old) if old.seat == state.seat || state.seat.is_none() => {
            (old.in_doubt || old.endpoint != state.endpoint).then_some(NoticeReason::Repeated)?
        }
        _ => NoticeReason::Joined,
    };
    Some((state, reason))
}

/// The pods that were sent `stateChanged` and are members no more, and the pods that were told `notLeader` and are
/// gone.
pub fn departed(view: &View<'_>) -> Vec<Uid> {
    let members: std::collections::BTreeSet<&Uid> =
        view.facts.pods.iter().filter(|pod| view.election.selects(pod)).map(|pod| &pod.uid).collect();
    let gone =
        view.memory.members.heard_not_leader.keys().filter(|uid| !members.contains(uid) && view.pod(uid).is_none());
    let told = view.memory.members.sent_states.keys().chain(view.memory.members.failed_states.keys());
    told.filter(|uid| !members.contains(uid)).chain(gone).cloned().collect()
}
