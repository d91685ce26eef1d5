//! Where Services should point.
//!
//! Services point at the leader. Between two of our own pods they stay with the last leader, so that a handover is one
//! write and refuses no connection. They reach nobody as soon as someone else may lead, or no pod of ours is about to.

use super::labels;
use crate::{
    api::{EndReason, Uid},
    election::{
        model::Work,
        term::{Choice, Stage, State, Term, next_turn},
    },
};

#[derive(Clone, Copy, PartialEq)]
pub enum Route<'a> {
    Leader(&'a Uid),
    /// Services stay where they point now.
    Unchanged,
    /// A Service that points at this pod stays, and any other is closed.
    AtMost(&'a Uid),
    Nobody,
}

/// `wanted` are the other steps that are still to be done.
pub fn choose<'a, 'b>(state: &State<'a>, mut wanted: impl Iterator<Item = &'b Work>) -> Route<'a> {
    if let Some(leader) = state.term.and_then(|term| term.serving(state.view)) {
        return Route::Leader(&leader.uid);
    }
    let is_stuck = wanted.any(|work| state.view.memory.is_work_failing(work) && labels::holds_up_handover(state, work));
    if must_close(state, is_stuck) {
        return Route::Nobody;
    }
    // After a failure, only the pod of the latest term keeps its traffic. Otherwise a promotion or a demotion that fails
    // would prolong the traffic to an older leader.
    let is_held_up =
        |term: &Term<'_>| !matches!(term.stage, Stage::Leading(_)) && (is_stuck || state.view.is_cut_off());
    let lacks_its_token = |term: &Term<'a>| match term.stage {
        Stage::Claimed(pod) | Stage::Ending(pod, _) => !state.view.keys_of(pod).has_term(term.token),
        _ => false,
    };
    match state.term {
        // A Service that selects this pod does so from an earlier term.
        Some(term) if is_held_up(&term) && lacks_its_token(&term) => Route::Nobody,
        Some(term) if is_held_up(&term) => Route::AtMost(&term.claim.pod_uid),
        // A drain can delete the successor too, while the Services still point at the leader before it.
        Some(term) if term.end_reason() == Some(EndReason::PodDeleted) => Route::Unchanged,
        Some(term) if term.is_demoted() => Route::AtMost(&term.claim.pod_uid),
        _ => Route::Unchanged,
    }
}

fn must_close(state: &State<'_>, is_stuck: bool) -> bool {
    match state.term.map(|term| term.stage) {
        Some(Stage::Claimed(_) | Stage::Leading(_)) => false,
        // The seat is about to expire, and the demotion may take longer than that.
        Some(Stage::Ending(..)) if state.view.is_cut_off() => true,
        // A leader that cannot be demoted, or is slow to answer `notLeader`, has its traffic only while it has its
        // seat.
        Some(Stage::Unseen | Stage::Ending(..)) => is_stuck && another_may_lead(state),
        // With grants, a pod that does not answer is waited for until it has stopped by itself.
        Some(Stage::Demoted(..)) => another_may_lead(state) || (is_stuck && state.awaits_grant().is_some()),
        Some(Stage::Lapsing(..)) => true,
        Some(Stage::Over(..)) | None => is_stuck || !our_pod_is_about_to_lead(state),
    }
}

/// Whether someone who does not wait for the operator may lead by now.
fn another_may_lead(state: &State<'_>) -> bool {
    let view = state.view;
    view.is_cut_off() || view.places().first().is_some_and(|head| view.seats.leads_unasked(view, head))
}

/// Whether one of our pods is about to lead. While the queue is being read, that is assumed.
pub fn our_pod_is_about_to_lead(state: &State<'_>) -> bool {
    let view = state.view;
    let has_next = state.seating.as_ref().is_none_or(|seating| seating.next_member().is_some());
    (has_next || state.awaits_winner_until().is_some())
        && state.choice != Choice::Nobody
        && !view.is_cut_off()
        && !view.election.deleted
        && !next_turn::must_wait(view, state.term)
        && view.unguarded_members().next().is_none()
        && state.awaits_grant().is_none()
}
