//! The pause after terms that fail or end at once, so that a broken listener or probe does not spin the election.

use std::{borrow::Cow, time::Duration};

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::{
    stage::{Stage, Term},
    turns,
};
use crate::{
    api::{PastTerm, Rejoin},
    election::{model::backoff, view::View},
};

/// A turn shorter than this has ended at once.
const BRIEF: SignedDuration = SignedDuration::from_secs(1);
/// A leader that passes the probe for this long has shown that it can.
const PROVEN: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// When pods that have led before may join again, if the latest terms have failed or ended at once.
///
/// The pause is spent outside the queue, so other contenders do not wait for it. It is the same for all such pods:
/// the history is too short to keep a count for each.
pub fn rejoin_at(view: &View<'_>, term: Option<Term<'_>>) -> Option<Timestamp> {
    let needs_no_pause = view.election.spec.turns().is_some_and(|turns| !turns.requeue() || turns.are_paced());
    if needs_no_pause && !term.is_some_and(|term| term.never_started(view)) {
        return None;
    }
    // A pod whose command has exited is about to exit too, and is still Ready. Lost grants make no streak, since the
    // fault is often the operator's.
    if let Some(Stage::Over(reason, at)) = term.map(|term| term.stage)
        && reason.policy().rejoin == Rejoin::ShortPause
    {
        return Some(turns::after(at, FIRST_PAUSE)).filter(|at| *at > view.now.wall);
    }
    let streak = futile_terms(view, term);
    // A single leader that hangs is no pattern.
    let latest =
        streak.first().filter(|latest| streak.len() > 1 || latest.reason.policy().rejoin != Rejoin::IfUnproven)?;
    let pause = backoff(FIRST_PAUSE, LONGEST_PAUSE, streak.len().try_into().unwrap_or(u32::MAX));
    Some(turns::after(latest.to.0, pause)).filter(|at| *at > view.now.wall)
}

/// The latest terms, newest first, as far as each has failed or ended at once.
pub fn futile_terms(view: &View<'_>, term: Option<Term<'_>>) -> Vec<PastTerm> {
    ended_terms(view, term).take_while(|past| is_futile(view, past)).map(Cow::into_owned).collect()
}

/// The terms that are over, newest first. The latest may not be in the history yet.
pub fn ended_terms<'a>(view: &View<'a>, term: Option<Term<'_>>) -> impl Iterator<Item = Cow<'a, PastTerm>> + use<'a> {
    let history = view.record.past_terms();
    let latest = term.and_then(|term| term.past(view)).filter(|past| history.first() != Some(past));
    latest.map(Cow::Owned).into_iter().chain(history.iter().map(Cow::Borrowed))
}

pub fn is_futile(view: &View<'_>, past: &PastTerm) -> bool {
    match past.reason.policy().rejoin {
        Rejoin::Backoff if past.not_started => true,
        Rejoin::Backoff | Rejoin::IfBrief if view.election.spec.turns().is_some() => {
            past.to.0.duration_since(past.from.0) < BRIEF
        }
        Rejoin::Backoff => true,
        Rejoin::IfUnproven => proven_at(view, past.from.0).is_some_and(|proven| past.to.0 < proven),
        Rejoin::AtOnce | Rejoin::ShortPause | Rejoin::IfBrief => false,
    }
}

/// If the probe has cut short several terms in a row, until when that is worth reporting.
pub fn probe_streak_until(view: &View<'_>, term: Option<Term<'_>>) -> Option<Timestamp> {
    let streak = futile_terms(view, term);
    let count = streak.iter().take_while(|past| past.reason.policy().rejoin == Rejoin::IfUnproven).count();
    proven_at(view, streak.first()?.to.0).filter(|until| count > 1 && *until > view.now.wall)
}

/// When a term that began then has outlasted the probe's first chance to end it, by a margin.
fn proven_at(view: &View<'_>, began: Timestamp) -> Option<Timestamp> {
    let probe = view.election.spec.probe.as_ref()?;
    Some(turns::after(began, probe.initial_delay() + probe.time_to_fail() + PROVEN))
}
