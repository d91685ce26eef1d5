//! `stateChanged`, which tells each member who leads.
//!
//! Most members are told what the stored status says. A pod with a sidecar or a gate is told at once, because clients wait
//! for that. Such a pod hears of a leader only after that leader has heard of its own term. So a gate passes connections
//! only to a gate that knows the same term or a later one, and no connection can go round in a circle.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use super::{events, route};
use crate::{
    api::{Event, Mode, NoticeReason, Uid, keys::PodKey},
    election::{
        model::{Call, Lane, Pod, Purpose, SentState, Step, seat::Tag},
        status::{self, Published},
        term::{Stage, State, listener},
        view::View,
    },
};

/// The most `stateChanged` calls that one election has open.
const WIDTH: usize = 64;

/// The calls to the members that go by the status. The status must be up to date.
pub fn of_status(view: &View<'_>) -> Vec<Step> {
    let Some(published) = view.election.spec.listener.as_ref().and_then(|_| status::published(view)) else {
        return Vec::new();
    };
    // A member that is not ready is told too: it may need to know the leader in order to become ready.
    tell(view, &published, view.members().filter(|pod| !pod.has_sidecar_or_gate() && !pod.terminating))
}

/// The calls to the members that have a sidecar or a gate. The last leader comes first. A deleted pod is told too, since
/// its gate passes clients on.
pub fn at_once(state: &State<'_>) -> Vec<Step> {
    let view = state.view;
    let is_told = |pod: &Pod| pod.has_gate() || (pod.has_sidecar && !pod.terminating);
    let mut pods = Vec::from_iter(view.facts.pods.iter().filter(|pod| is_told(pod) && view.election.selects(pod)));
    pods.sort_by_key(|pod| Reverse(view.keys_of(pod).token(PodKey::Ended)));
    let present = pods.first().and_then(|_| present(state));
    present.map(|present| tell(view, &present, pods.into_iter())).unwrap_or_default()
}

/// Whether the member has accepted the latest `stateChanged`.
pub fn is_informed(state: &State<'_>, stored: Option<&Published<'_>>, pod: &Pod) -> bool {
    let knows = |published: &Published<'_>| news(state.view, published, pod).is_none();
    if pod.has_sidecar_or_gate() { present(state).as_ref().is_some_and(knows) } else { stored.is_some_and(knows) }
}

/// Whether an open call keeps later news from a gate. A sidecar answers only when its hooks have run.
pub fn is_outdated(state: &State<'_>, call: &Call) -> bool {
    let differs = |present: Published<'_>| present.leader.map(|(leader, _)| leader) != call.notice.leader;
    call.pod.has_sidecar_or_gate() && present(state).is_some_and(differs)
}

/// Who leads now. `None` while this replica cannot tell.
fn present(state: &State<'_>) -> Option<Published<'static>> {
    let view = state.view;
    let is_kept = |pod: &Pod| view.memory.lanes.fault(&Purpose::Demote(pod.name.clone())).is_some();
    let leader = match state.term.map(|term| (term.stage, term.claim.since.0)) {
        Some((Stage::Unseen, _)) => return None,
        Some((Stage::Claimed(pod) | Stage::Leading(pod), since)) => Some((pod, since)),
        // A leader that cannot be demoted keeps its traffic.
        Some((Stage::Ending(pod, _), since)) if is_kept(pod) => Some((pod, since)),
        _ => None,
    };
    let leader = leader.filter(|_| listener::has_accepted(view));
    // A turn counts as accepted from its start. The pod's first reading shows that it has heard of the turn.
    let has_answered = view.term_memory.grantee.as_ref().is_some_and(|grantee| grantee.reading.is_some());
    if leader.is_some() && view.election.spec.mode == Mode::Selector && !has_answered {
        return None;
    }
    let is_under_way = || {
        state.term.is_some_and(|term| !term.is_over())
            || state.awaits_grant().is_some()
            || route::our_pod_is_about_to_lead(state)
    };
    Some(Published {
        is_handing_over: leader.is_none() && !view.election.deleted && is_under_way(),
        leader: leader.map(|(pod, since)| (events::leader(view, pod), since)),
        connection: view.connection().reason().into(),
        participants: &[],
    })
}

fn tell<'a>(view: &View<'a>, published: &Published<'_>, pods: impl Iterator<Item = &'a Arc<Pod>>) -> Vec<Step> {
    let call = |pod: &Arc<Pod>| {
        let (state, reason) = news(view, published, pod)?;
        let call = events::bare(view, pod, Event::StateChanged, reason.to_string())?;
        let mut call = call.with_member(|member| member.handing_over = published.is_handing_over);
        call.notice.leader = published.leader.as_ref().map(|(leader, _)| leader.clone());
        call.notice.connection = published.connection.to_owned();
        call.notice.participants = published.participants.to_vec();
        Some(Step::Call(Box::new(Call { state: Some(state), ..call })))
    };
    let lanes = &view.memory.lanes;
    let pods = pods
        .filter(|pod| pod.ip.is_some() && !lanes.is_busy(&Lane::Broadcast(pod.uid.clone())))
        .filter(|pod| !view.is_unguarded(pod) && (!view.awaits_key(pod) || view.key_for(pod).is_none()));
    let mut room =
        WIDTH.saturating_sub(lanes.in_flight().filter(|(lane, _)| matches!(lane, Lane::Broadcast(_))).count());
    let fits = |step: &Step| {
        lanes.step_backs_off_until(step, view.now.instant).is_some()
            || room.checked_sub(1).map(|left| room = left).is_some()
    };
    pods.filter_map(call).filter(fits).collect()
}

/// What the member has yet to accept, and why.
fn news(view: &View<'_>, published: &Published<'_>, pod: &Pod) -> Option<(SentState, NoticeReason)> {
    let listener = view.election.spec.listener.as_ref()?;
    let state = SentState {
        leader: published.leader.as_ref().map(|(leader, since)| (leader.id.clone(), *since)),
        is_handing_over: published.is_handing_over,
        connection: published.connection.to_owned(),
        restarts: pod.restarts,
        seat: view.seat_of(pod).map(|seat| seat.name.clone()),
        endpoint: Tag::of_bytes(format!("{:?}{}", listener.port, listener.path).as_bytes()),
        is_eligible: view.is_eligible(pod),
        in_doubt: false,
    };
    let reason = match view.memory.members.sent_states.get(&pod.uid).filter(|old| old.restarts == state.restarts) {
        Some(old) if old.connection != state.connection => NoticeReason::ConnectionChanged,
        Some(old) if old.leader != state.leader || old.is_handing_over != state.is_handing_over => {
            NoticeReason::LeaderChanged
        }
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
    let (members, memory) = (BTreeSet::from_iter(view.members().map(|pod| &pod.uid)), &view.memory.members);
    let gone = memory.heard_not_leader.keys().filter(|uid| !members.contains(uid) && view.pod(uid).is_none());
    let told = memory.sent_states.keys().chain(memory.failed_states.keys());
    told.filter(|uid| !members.contains(uid)).chain(gone).cloned().collect()
}
