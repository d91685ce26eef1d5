//! Reasons why a pod cannot contend, or cannot go on leading.

use super::{Election, FaultKind, Pod, Step, scene::Scene};
use crate::api::{Claim, EndReason, keys::PodKey};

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
    if scene.is_cut_off() {
        return Some(EndReason::Disconnected);
    }
    let Some(head) = scene.queue.as_ref()?.first().filter(|head| head.seat.name == claim.seat) else {
        return Some(EndReason::SeatLost);
    };
    // A seat that cannot be adopted will expire with its old session, at a time that we cannot know.
    let refused = scene.memory.fault(Step::ADOPT).is_some_and(|fault| fault.kind == FaultKind::Refused);
    (refused && !head.seat.held).then_some(EndReason::Disconnected)
}
