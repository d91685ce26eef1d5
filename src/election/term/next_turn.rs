//! When a Selector's next turn starts, and how the last one went.
//!
//! The start and the result are reckoned from the status, so that a new replica resets no clock and no count.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{
    stage::{Stage, Term},
    turns,
};
use crate::{
    api::{EndReason, EndedTurn, RequestedTurn, TurnResult},
    election::{
        model::Pod,
        view::{ORDINAL, Rollouts, View},
    },
};

/// How long after a StatefulSet's pod was stopped the retry of its turn waits for the pod's replacement.
const REPLACEMENT: Duration = Duration::from_secs(60);

/// Why the next turn does not start now.
#[derive(Clone, Copy)]
pub enum Wait {
    Until(Timestamp),
    /// A rollout may be about to delete the other pods too.
    ForReplacement(Timestamp),
    Suspended,
    /// The schedule names no time that ever comes.
    ForRequest,
}

pub fn wait(view: &View<'_>, term: Option<Term<'_>>) -> Option<Wait> {
    if retry(view, term).is_some() {
        return replacement_deadline(view, term?).map(Wait::ForReplacement);
    }
    if new_request(view).is_some() || continued_request(view, term).is_some() {
        return None;
    }
    match due(view, term) {
        _ if view.election.spec.turns()?.suspend => Some(Wait::Suspended),
        Some(at) => (at > view.now.wall).then_some(Wait::Until(at)),
        None => view.election.schedule.as_deref()?.is_ok().then_some(Wait::ForRequest),
    }
}

/// When the next turn is due by the schedule or the interval. That is reckoned from the last turn's start, so that any
/// number of missed starts come to one.
pub fn due(view: &View<'_>, term: Option<Term<'_>>) -> Option<Timestamp> {
    let spec = view.election.spec.turns().filter(|turns| !turns.suspend && retry(view, term).is_none())?;
    let unstarted = term.filter(|term| term.never_started(view));
    let Some(schedule) = view.election.schedule.as_deref() else {
        return turns::seconds_into(term?.claim, spec.interval_seconds).filter(|_| unstarted.is_none());
    };
    // The time that an unstarted turn was for is still due.
    let still_due =
        unstarted.and_then(|term| term.claim.scheduled.as_ref()?.0.checked_sub(Duration::from_secs(1)).ok());
    let edited = schedule_since(view);
    let origin = edited.unwrap_or(view.election.created);
    let last_start = still_due.or(term.map(|term| term.claim.since.0)).unwrap_or(origin);
    let too_late = starting_deadline(view).and_then(|deadline| view.now.wall.checked_sub(deadline).ok());
    schedule.as_ref().ok()?.after([edited, too_late].into_iter().flatten().fold(last_start, Ord::max), origin)
}

fn starting_deadline(view: &View<'_>) -> Option<Duration> {
    Some(Duration::from_secs(view.election.spec.turns()?.starting_deadline_seconds?.try_into().ok()?))
}

/// When the operator first saw the latest edit of the schedule. `None` if the schedule was never edited.
pub fn schedule_since(view: &View<'_>) -> Option<Timestamp> {
    let (record, text) = (view.last_judged(), view.election.spec.turns()?.schedule_text()?);
    match record.turns().and_then(|turns| Some((turns.schedule.as_ref()?, &turns.schedule_since))) {
        Some((seen, since)) if *seen == text => since.as_ref().map(|since| since.0),
        None if record.is_new() || record.describes(view.election.generation) => None,
        _ => Some(view.now.wall),
    }
}

/// When the wait for the next turn ends, or when a start that is due gets too late.
pub fn next_change(view: &View<'_>, term: Option<Term<'_>>) -> Option<Timestamp> {
    match wait(view, term) {
        Some(Wait::Until(at) | Wait::ForReplacement(at)) => Some(at),
        _ => starting_deadline(view).and_then(|deadline| Some(turns::after(due(view, term)?, deadline))),
    }
}

/// Why no turn starts at all. A turn that runs goes on.
pub fn obstacle<'a>(view: &View<'a>) -> Option<&'a String> {
    view.election.schedule.as_deref()?.as_ref().err()
}

pub fn must_wait(view: &View<'_>, term: Option<Term<'_>>) -> bool {
    obstacle(view).is_some() || wait(view, term).is_some()
}

/// Which retry the next turn is, if it is one. A try that never started is not counted.
pub fn retry(view: &View<'_>, term: Option<Term<'_>>) -> Option<i32> {
    let (term, allowed) = term.zip(view.election.spec.turns()?.retries)?;
    if term.never_started(view) {
        return term.claim.retry;
    }
    let is_undone = result(view, term.end_reason()?)? != TurnResult::Succeeded;
    Some(term.claim.retry.unwrap_or(0).saturating_add(1)).filter(|next| is_undone && *next <= allowed)
}

/// The value of the annotation that asks for a turn, if no turn has begun for it.
pub fn new_request<'a>(view: &View<'a>) -> Option<&'a String> {
    view.election.spec.turns()?;
    view.election.run_now.as_ref().filter(|id| served_request(view).is_none_or(|served| served.id != **id))
}

/// The request that the ended term was for, if the next term is another try at it.
pub fn continued_request<'a>(view: &View<'a>, term: Option<Term<'_>>) -> Option<&'a RequestedTurn> {
    let (served, last) = served_request(view).zip(term).filter(|(served, term)| served.term == term.token)?;
    let still_stands = view.election.run_now.as_ref() == Some(&served.id);
    ((last.never_started(view) && still_stands) || retry(view, term).is_some()).then_some(served)
}

fn served_request<'a>(view: &View<'a>) -> Option<&'a RequestedTurn> {
    view.record.turns()?.requested.as_ref()
}

/// A StatefulSet makes its first new pod only after it has deleted an old one. Until then, no pod shows the rollout.
fn replacement_deadline(view: &View<'_>, term: Term<'_>) -> Option<Timestamp> {
    let Stage::Over(EndReason::PodDeleted, at) = term.stage else { return None };
    let (name, rollouts) = (&term.claim.pod, Rollouts::of(view));
    let (set, _) = name.rsplit_once('-')?;
    let is_sibling = |pod: &Pod| pod.labels.get(ORDINAL).is_some_and(|ordinal| pod.name == format!("{set}-{ordinal}"));
    let shows_rollout = view.members().any(|pod| rollouts.urgency(pod).is_some());
    let stays = |pod: &Pod| pod.name == *name || (shows_rollout && rollouts.urgency(pod).is_none());
    let waits =
        view.members().any(|pod| is_sibling(pod)) && !view.members().any(|pod| view.is_eligible(pod) && stays(pod));
    Some(turns::after(at, REPLACEMENT)).filter(|deadline| waits && *deadline > view.now.wall)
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
