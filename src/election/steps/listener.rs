//! The events that tell a pod about its own term.

use super::{broadcast, events, grants};
use crate::{
    api::{Event, Mode, OldLeader},
    election::{
        model::{Call, Lane, Step, Work},
        term::{Stage, State, Term, listener, old_leaders, stopping},
    },
};

/// `notLeader`, which the handover waits for.
pub fn tell_old_leader(state: &State<'_>) -> Option<Step> {
    let Term { stage: Stage::Demoted(pod, reason), token, claim } = state.term? else { return None };
    let mut call = events::not_leader(state.view, pod, token, reason)?;
    call.notice.stop = claim.grant.and_then(|_| stopping::times(state.view, pod, reason));
    if listener::asks_only_for_gates(state.view, pod, token, reason) {
        call = Call { timeout: listener::GATES_CLOSE_WITHIN, ..call }.with_member(|member| member.gates_only = true);
    }
    Some(Step::Call(Box::new(Call { needs_reading: claim.grant.is_some(), ..call })))
}

/// `isLeader`, which Services wait for.
///
/// A sidecar is first asked for its nonce, also without grants. So a late `isLeader` cannot promote a sidecar that has
/// restarted. Without grants, such a sidecar is promoted again if its term goes on.
pub fn tell_new_leader(state: &State<'_>) -> Option<Work> {
    let (view, term) = (state.view, state.term?);
    let Stage::Leading(pod) = term.stage else { return None };
    let needs_nonce = pod.has_sidecar && term.claim.grant.is_none();
    let is_repeated = needs_nonce && view.term_memory.must_promote_again && !pod.has_restarted_since(term.claim);
    if term.serving(view).is_some() && !is_repeated {
        return None;
    }
    let nonce = view.term_memory.nonce.clone();
    if needs_nonce && nonce.is_none() {
        let call = events::to_leader(view, pod, Event::StillLeader)?;
        return Some(Step::Call(Box::new(Call { needs_reading: true, asks_for_nonce: true, ..call })).into());
    }
    let call = events::to_leader(view, pod, Event::IsLeader)?.with_member(|member| member.nonce = nonce);
    grants::start(view, term.token, term.claim, call)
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
        Step::Call(call) if call.notice.event == Event::StateChanged => broadcast::is_outdated(state, call),
        Step::Call(call) => call.notice.term != running,
        _ => false,
    };
    view.memory.lanes.in_flight().filter(|(_, step)| is_outdated(step)).map(|(lane, _)| lane.clone()).collect()
}
