//! Reasons why a pod cannot contend, or cannot go on leading, and what is wrong with a path.

use super::{Election, FaultKind, Pod, Problem, Step, scene::Scene};
use crate::api::{Claim, EndReason, WhenDisconnected, keys::PodKey};

/// Why the pod may not have a seat.
pub fn ineligibility(election: &Election, pod: &Pod) -> Option<EndReason> {
    [
        (election.deleted, EndReason::ElectionDeleted),
        (pod.terminating, EndReason::PodDeleted),
        (!election.selects(pod), EndReason::Deselected),
        (pod.marks(&election.name).has(PodKey::Retired), EndReason::Retired),
        (!pod.ready || pod.ip.is_none(), EndReason::PodNotReady),
    ]
    .into_iter()
    .find_map(|(applies, reason)| applies.then_some(reason))
}

/// A restarted container has forgotten that it led, though its pod may never have been seen unready.
pub fn pod_trouble(election: &Election, claim: &Claim, pod: &Pod) -> Option<EndReason> {
    (pod.restarts > claim.restarts).then_some(EndReason::ContainerRestarted).or_else(|| ineligibility(election, pod))
}

pub fn seat_trouble(scene: &Scene<'_>, claim: &Claim) -> Option<EndReason> {
    let disconnected =
        (scene.election.spec.when_disconnected == WhenDisconnected::Demote).then_some(EndReason::Disconnected);
    if scene.is_cut_off() {
        return disconnected;
    }
    let Some(head) = scene.queue.as_ref()?.first().filter(|head| head.seat.name == claim.seat) else {
        return Some(EndReason::SeatLost);
    };
    // A seat that cannot be adopted will expire with its old session, at a time that we cannot know.
    let refused = scene.memory.fault(Step::ADOPT).is_some_and(|fault| fault.kind == FaultKind::Refused);
    disconnected.filter(|_| refused && !head.seat.held)
}

/// Children that spoil the election for Curator's clients as much as for us.
pub fn path_trouble(scene: &Scene<'_>) -> Option<Problem> {
    let (mode, places) = (scene.election.spec.mode, scene.places());
    if let Some(other) = places.iter().find(|place| place.seat.recipe().is_some_and(|recipe| recipe != mode)) {
        let message = format!(
            "\"{}\" uses another recipe than {mode:?} on this path, and each recipe elects a leader of its own; use the same one, or another path",
            other.seat.id()
        );
        return Some(Problem { reason: "MixedRecipes", message });
    }
    let last_seat = places.iter().rposition(|place| place.seat.recipe().is_some())?;
    let stray = places.iter().take(last_seat).find(|place| place.seat.recipe().is_none())?;
    let message = format!(
        "the child \"{}\" of the path is not a seat, but sorts before seats and blocks them; delete it",
        stray.seat.name
    );
    Some(Problem { reason: "StrayNode", message })
}

pub fn unsafe_keep(scene: &Scene<'_>) -> Option<Problem> {
    let keeps = scene.election.spec.when_disconnected == WhenDisconnected::Keep;
    let foreign = scene.places().iter().find(|place| keeps && !place.ours && place.seat.recipe().is_some())?;
    let message = format!(
        "whenDisconnected is Keep, so the foreign contender \"{}\" could lead beside a kept leader; use Demote",
        foreign.seat.id()
    );
    Some(Problem { reason: "KeepWithForeignSeats", message })
}
