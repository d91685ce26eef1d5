//! What a plan says beside its steps: whether all is done, what to remember, and when to decide again.

use std::time::Duration;

use super::{listener, questions, services};
use crate::election::{
    model::{Plan, Step},
    term::{Stage, State},
};

/// The wall clock can be set, so a long wait for it is checked this often.
const CLOCK_CHECK: Duration = Duration::from_secs(60);
/// Nothing tells an election that others have made room in the session, so one that waits for room looks this often.
const ROOM_CHECK: Duration = Duration::from_secs(2);

pub fn outline(state: &State<'_>, wanted: &[Step]) -> Plan {
    let (view, now) = (state.view, state.view.now);
    let mut plan = Plan {
        settled: wanted.is_empty(),
        finished: view.election.deleted
            && state.term.is_none_or(|term| term.is_over())
            && wanted.iter().all(|step| services::is_dispensable(view, step)),
        has_foreign_seats: view.has_foreign_seats(),
        saw_queue: view.queue.is_some(),
        is_queue_empty: view.places().is_empty(),
        needs_confirmation: state.is_considering()
            || state.term.is_some_and(|term| matches!(term.stage, Stage::Ending(..))),
        foreign_contender_leads: state.foreign_contender_leads(),
        choosing: questions::choosing(state),
        attempts: state.attempts(),
        probed: Some(Vec::new()),
        round: view.round,
        cancel: listener::outdated_calls(state),
        term: state.term.map(|term| term.token),
        term_is_over: state.term.is_some_and(|term| term.is_over()),
        ending: state.ending(),
        front: state.front.clone(),
        departed: listener::departed(view),
        ..Plan::default()
    };
    if let Some(at) = state.next_change() {
        plan.wake(now.instant + at.duration_since(now.wall).unsigned_abs().min(CLOCK_CHECK));
    }
    if let Some(at) = state.next_timeout() {
        plan.wake(at);
    }
    if state.seating.as_ref().is_some_and(|seating| seating.left_standing > 0) {
        plan.wake(now.instant + ROOM_CHECK);
    }
    plan
}
