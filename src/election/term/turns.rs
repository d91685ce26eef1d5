//! How long a Selector's turn lasts. That is reckoned from the status, so that a new replica resets no clock.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::{api::Claim, election::view::View};

pub fn after(start: Timestamp, pause: Duration) -> Timestamp {
    start.checked_add(pause).unwrap_or(Timestamp::MAX)
}

pub fn seconds_into(claim: &Claim, seconds: Option<i32>) -> Option<Timestamp> {
    Some(after(claim.since.0, Duration::from_secs(seconds?.try_into().ok()?)))
}

/// When the claimed turn is up.
pub fn deadline(view: &View<'_>, claim: &Claim) -> Option<Timestamp> {
    seconds_into(claim, view.election.spec.turns()?.max_seconds)
}

/// Whether a pod is out after its turn, until someone requeues it.
pub fn leads_once(view: &View<'_>) -> bool {
    view.election.spec.turns().is_some_and(|turns| !turns.requeue())
}

/// Whether this replica knows that the latest turn's work has not started.
pub fn is_unstarted(view: &View<'_>) -> bool {
    let (spec, memory) = (&view.election.spec, view.term_memory);
    spec.turns().is_some() && spec.listener.is_some() && memory.began_here && memory.possible_starts == 0
}
