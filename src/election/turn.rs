//! Time in an election: how long a turn lasts, when the next may start, and how soon a pod may rejoin.
//!
//! All of it is reckoned from times in the status, so that a new replica resets no clock.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::{memory::backoff, scene::Scene, term::Term};
use crate::api::{Claim, EndReason, Mode, PastTerm, Turns};

/// A turn shorter than this has ended at once.
const BRIEF: SignedDuration = SignedDuration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

fn turns(scene: &Scene<'_>) -> Option<Turns> {
    let spec = &scene.election.spec;
    (spec.mode == Mode::Selector).then(|| spec.turns.unwrap_or_default())
}

fn after(start: Timestamp, pause: Duration) -> Timestamp {
    start.checked_add(pause).unwrap_or(Timestamp::MAX)
}

fn seconds_into(claim: &Claim, seconds: Option<i32>) -> Option<Timestamp> {
    Some(after(claim.since.0, Duration::from_secs(seconds?.try_into().ok()?)))
}

/// When the claimed turn is up.
pub fn deadline(scene: &Scene<'_>, claim: &Claim) -> Option<Timestamp> {
    seconds_into(claim, turns(scene)?.max_seconds)
}

/// When the next turn may start, if that is still to come.
pub fn next_start(scene: &Scene<'_>) -> Option<Timestamp> {
    seconds_into(scene.election.status.claim.as_ref()?, turns(scene)?.interval_seconds)
        .filter(|at| *at > scene.now.wall)
}

/// Whether a pod is out after its turn, until someone requeues it.
pub fn leads_once(scene: &Scene<'_>) -> bool {
    turns(scene).is_some_and(|turns| !turns.auto_requeue)
}

/// When pods that have led before may join again, if the latest terms have failed or ended at once.
///
/// The pause is spent outside the queue, so other contenders do not wait for it. It is the same for all such pods:
/// the history is too short to keep a count for each.
pub fn rejoin_at(scene: &Scene<'_>, term: Option<Term<'_>>) -> Option<Timestamp> {
    if turns(scene).is_some_and(|turns| !turns.auto_requeue || turns.interval_seconds.is_some()) {
        return None;
    }
    let history = &scene.election.status.history;
    let latest = term.and_then(|term| term.past()).filter(|past| history.first() != Some(past));
    let futile = |past: &&PastTerm| match past.reason {
        EndReason::ListenerFailed | EndReason::TurnFinished | EndReason::TurnFailed if turns(scene).is_some() => {
            past.to.0.duration_since(past.from.0) < BRIEF
        }
        reason => reason == EndReason::ListenerFailed,
    };
    let streak: Vec<&PastTerm> = latest.iter().chain(history).take_while(futile).collect();
    let pause = backoff(FIRST_PAUSE, LONGEST_PAUSE, streak.len().try_into().unwrap_or(u32::MAX));
    Some(after(streak.first()?.to.0, pause)).filter(|at| *at > scene.now.wall)
}

/// The next moment at which time alone changes what should happen.
pub fn next_change(scene: &Scene<'_>, term: Option<Term<'_>>) -> Option<Timestamp> {
    let deadline = term.filter(|term| !term.is_released()).and_then(|term| deadline(scene, term.claim));
    [deadline.filter(|at| *at > scene.now.wall), next_start(scene), rejoin_at(scene, term)].into_iter().flatten().min()
}
