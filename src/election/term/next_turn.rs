//! When a Selector's next turn starts, and how the last one went.
//!
//! The start and the result are reckoned from the status, so that a new replica resets no clock and no count.

use k8s_openapi::jiff::Timestamp;

use super::{stage::Term, turns};
use crate::{
    api::{EndReason, EndedTurn, TurnResult},
    election::view::View,
};

/// When the next turn is due by the schedule or the interval. That is reckoned from the last turn's start, so that any
/// number of missed starts come to one.
pub fn due(view: &View<'_>, term: Option<Term<'_>>) -> Option<Timestamp> {
    match view.election.schedule.as_deref() {
        _ if retry(view, term).is_some() => None,
        Some(schedule) => schedule.as_ref().ok()?.after(term.map_or(view.election.created, |term| term.claim.since.0)),
        None => turns::seconds_into(term?.claim, view.election.spec.turns()?.interval_seconds),
    }
}

/// When the next turn is due, if that is still to come.
pub fn waits_until(view: &View<'_>, term: Option<Term<'_>>) -> Option<Timestamp> {
    due(view, term).filter(|at| *at > view.now.wall)
}

/// Why no turn starts at all. A turn that runs goes on.
pub fn obstacle<'a>(view: &View<'a>) -> Option<&'a String> {
    view.election.schedule.as_deref()?.as_ref().err()
}

pub fn must_wait(view: &View<'_>, term: Option<Term<'_>>) -> bool {
    obstacle(view).is_some() || waits_until(view, term).is_some()
}

/// Which retry the next turn is, if it is one.
pub fn retry(view: &View<'_>, term: Option<Term<'_>>) -> Option<i32> {
    let (term, allowed) = term.zip(view.election.spec.turns()?.retries)?;
    let is_undone = result(view, term.end_reason()?)? != TurnResult::Succeeded;
    Some(term.claim.retry.unwrap_or(0).saturating_add(1)).filter(|next| is_undone && *next <= allowed)
}

/// The turn's result. `None` for the ordinary end of a turn with no listener, since nothing says whether any work was
/// done.
pub fn result(view: &View<'_>, reason: EndReason) -> Option<TurnResult> {
    let spec = &view.election.spec;
    let is_paced = spec.turns().is_some_and(|turns| turns.are_paced());
    Some(match reason.policy().turn {
        EndedTurn::TimedOut | EndedTurn::Stopped if spec.listener.is_none() => return None,
        EndedTurn::Succeeded => TurnResult::Succeeded,
        EndedTurn::Failed => TurnResult::Failed,
        EndedTurn::CutShort | EndedTurn::TimedOut if is_paced => TurnResult::Failed,
        EndedTurn::CutShort | EndedTurn::TimedOut | EndedTurn::Stopped => TurnResult::Interrupted,
    })
}
