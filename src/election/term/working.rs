//! Whether terms last long enough to count as work, and how long the election may go without a working leader.

use std::{borrow::Cow, time::Duration};

use k8s_openapi::jiff::Timestamp;

use super::{rejoin::ended_terms, stage::Term, turns::after};
use crate::{
    api::{Cause, EndedPod, EndedTurn, Flapping, PastTerm, Probe},
    election::view::View,
};

/// How long the election stays Ready without a working leader. The promise is 30 seconds. The rest of that time is for
/// noticing the failure, and for writing the status.
const PATIENCE: Duration = Duration::from_secs(27);
/// A term that a fault ends sooner has failed at once.
const TRIAL: Duration = Duration::from_secs(10);
/// How long the first command or turn must run before the election is Ready. A grant is renewed within this time, which
/// shows whether the command has exited.
const FIRST_TRIAL: Duration = Duration::from_secs(3);

/// When the lack of a working leader becomes a problem.
pub fn overdue_at(view: &View<'_>) -> Option<Timestamp> {
    view.last_judged().no_working_leader_since().map(overdue_after)
}

pub fn overdue_after(since: Timestamp) -> Timestamp {
    after(since, PATIENCE)
}

/// The latest terms, newest first, as far as each has failed at once. A leader that has passed its trial ends the series.
///
/// Turns on a schedule or an interval make a series only by not starting, since the election needs no leader between them.
pub fn series(view: &View<'_>, term: Option<Term<'_>>) -> Vec<PastTerm> {
    let running = term.filter(|term| term.end_reason().is_none());
    let has_led = |term: Term<'_>| term.serving(view).is_some() || view.record.has_leader_accepted();
    let has_lasted = |term: Term<'_>| has_led(term) && proven_at(view, term) <= view.now.wall;
    let is_paced = view.election.spec.turns().is_some_and(|turns| turns.are_paced());
    if running.is_some_and(has_lasted) {
        return Vec::new();
    }
    // An election that is Ready after a long gap needed no leader in that gap.
    let ignores_gaps = !view.last_judged().is_ready();
    let mut next_began = running.map_or(view.now.wall, |term| term.claim.since.0);
    let belongs = |past: &Cow<'_, PastTerm>| {
        let is_recent = std::mem::replace(&mut next_began, past.from.0) < overdue_after(past.to.0);
        (is_recent || ignores_gaps) && (past.not_started || (!is_paced && has_failed_at_once(view, past)))
    };
    ending_or_ended(view, term).take_while(belongs).map(Cow::into_owned).collect()
}

/// Whether the latest terms have failed so, that a new leader does not count as working until it has lasted. One
/// failure alone casts no doubt on an election that is Ready.
pub fn is_in_doubt(view: &View<'_>, term: Option<Term<'_>>) -> bool {
    series(view, term).len() > usize::from(view.last_judged().is_ready())
}

/// When the leader will have lasted long enough to count as working, if it has yet to.
pub fn trial_ends(view: &View<'_>, term: Option<Term<'_>>) -> Option<Timestamp> {
    let running = term.filter(|term| term.serving(view).is_some())?;
    let spec = &view.election.spec;
    // Other leaders have shown that they work by accepting `isLeader`, or have no way to show it.
    let can_fail_later = spec.grant_seconds().is_some() || (spec.turns().is_some() && spec.listener.is_some());
    if is_in_doubt(view, term) {
        Some(proven_at(view, running))
    } else {
        let is_first = view.record.past_terms().is_empty() && !view.last_judged().is_ready();
        Some(after(running.claim.since.0, FIRST_TRIAL)).filter(|at| can_fail_later && is_first && *at > view.now.wall)
    }
}

/// When the latest term ended, if it was a turn that succeeded. A brief turn is over before any status can show it.
pub fn last_success(view: &View<'_>, term: Option<Term<'_>>) -> Option<Timestamp> {
    let latest = ended_terms(view, term).next()?;
    (latest.reason.policy().turn == EndedTurn::Succeeded).then_some(latest.to.0)
}

/// When a leader last worked, for a status that is the first to find none.
pub fn last_worked(view: &View<'_>, term: Option<Term<'_>>) -> Timestamp {
    // If the stored status has the end of the term, then no leader was needed until now.
    let Some(term) = term.filter(|_| !view.record.is_term_over()) else { return view.now.wall };
    let (series, memory) = (series(view, Some(term)), view.term_memory);
    let first_try = match (series.last(), memory.first_ending()) {
        (Some(first), _) => first.from.0,
        // The time that a command takes to stop does not count.
        (None, Some(_)) if memory.grantee.as_ref().is_some_and(|grantee| grantee.has_stopped) => return view.now.wall,
        (None, Some(ending)) => return ending.at,
        (None, None) if term.goes_on() && !view.record.has_leader_accepted() => term.claim.since.0,
        (None, None) => return view.now.wall,
    };
    let good = ending_or_ended(view, Some(term)).nth(series.len());
    good.map(|good| good.to.0).filter(|ended| first_try < overdue_after(*ended)).unwrap_or(first_try)
}

/// The terms that have ended, newest first. The latest counts even while its pod has yet to be demoted or told.
fn ending_or_ended<'a>(view: &View<'a>, term: Option<Term<'_>>) -> impl Iterator<Item = Cow<'a, PastTerm>> + use<'a> {
    let at = view.term_memory.first_ending().map_or(view.now.wall, |ending| ending.at);
    let ending = term.filter(|term| !term.is_over()).and_then(|term| {
        let reason = term.end_reason()?;
        Some(Cow::Owned(term.entry(view, reason, term.detail(view, reason), at)))
    });
    ending.into_iter().chain(ended_terms(view, term))
}

fn proven_at(view: &View<'_>, term: Term<'_>) -> Timestamp {
    after(term.claim.since.0, view.election.spec.probe.as_ref().map_or(TRIAL, |probe| probe.initial_delay() + TRIAL))
}

fn has_failed_at_once(view: &View<'_>, past: &PastTerm) -> bool {
    let (spec, policy) = (&view.election.spec, past.reason.policy());
    let is_fault =
        (policy.alert == Flapping::Counts && policy.cause != Cause::ZooKeeper) || policy.turn == EndedTurn::Failed;
    let to_notice = |probe: &Probe| probe.initial_delay() + probe.time_to_fail();
    let unnoticed = spec.probe.as_ref().filter(|_| policy.pod == EndedPod::Unresponsive).map(to_notice);
    // A Selector's turn can break off after hours of work.
    let has_never_led = policy.pod == EndedPod::NeverLed && spec.turns().is_none();
    has_never_led || (is_fault && past.to.0 < after(past.from.0, unnoticed.unwrap_or_default() + TRIAL))
}
