//! What a plan says beside its steps: whether all is done, what to remember, and when to decide again.

use std::time::Duration;

use super::{broadcast, listener, questions, services};
use crate::election::{
    model::{Learned, Plan, QueueSeen, TermSeen, Work},
    term::{Stage, State, interest},
};

/// The wall clock can be set, so a long wait for it is checked this often.
const CLOCK_CHECK: Duration = Duration::from_secs(60);
/// Nothing tells an election that others have made room in the session, so one that waits for room looks this often.
const ROOM_CHECK: Duration = Duration::from_secs(2);

pub fn outline(state: &State<'_>, wanted: &[Work]) -> Plan {
    let (view, now) = (state.view, state.view.now);
    let is_dispensable = |work: &Work| work.step().is_some_and(|step| services::is_dispensable(view, step));
    let mut plan = Plan {
        settled: wanted.is_empty(),
        finished: view.election.deleted
            && state.term.is_none_or(|term| term.is_over())
            && wanted.iter().all(is_dispensable),
        has_foreign_seats: view.has_foreign_seats(),
        cancel: listener::outdated_calls(state),
        interest: interest::of(view, state.term, &state.shortlist),
        learned: learned(state),
        ..Plan::default()
    };
    if let Some(at) = state.next_change() {
        plan.wake(now.instant + at.duration_since(now.wall).unsigned_abs().min(CLOCK_CHECK));
    }
    if let Some(at) = state.next_timeout().into_iter().chain(interest::next_look(view, &plan.interest)).min() {
        plan.wake(at);
    }
    if state.seating.as_ref().is_some_and(|seating| seating.left_standing > 0) {
        plan.wake(now.instant + ROOM_CHECK);
    }
    plan
}

fn learned(state: &State<'_>) -> Learned {
    let view = state.view;
    let term = TermSeen {
        token: state.term.map(|term| term.token),
        ending: state.ending(),
        gated_pod: state.term.and_then(|term| view.pod(&term.claim.pod_uid)).filter(|pod| pod.has_gate()).cloned(),
        is_over: state.term.is_some_and(|term| term.is_over()),
        needs_confirmation: state.wants_voluntary_end()
            || state.term.is_some_and(|term| matches!(term.stage, Stage::Ending(..))),
        foreign_contender_leads: state.foreign_contender_leads(),
    };
    let seen = |queue: &Vec<_>| QueueSeen { has_foreign_seats: view.has_foreign_seats(), is_empty: queue.is_empty() };
    Learned {
        term,
        queue: view.queue.as_ref().map(seen),
        first_seat: state.first_seat.clone(),
        choosing: questions::choosing(state),
        probed: Some((view.round, Vec::new())),
        departed: broadcast::departed(view),
        moves: state.attempts(),
        ..Learned::default()
    }
}
