//! Which pods may contend.

use crate::{
    api::{EndReason, Mode, keys::PodKey},
    election::model::{Election, Pod},
};

/// Why the pod may not have a seat.
pub fn ineligibility(election: &Election, pod: &Pod) -> Option<EndReason> {
    [
        (election.deleted, EndReason::ElectionDeleted),
        (pod.terminating, EndReason::PodDeleted),
        (!election.selects(pod), EndReason::Deselected),
        (election.spec.mode != Mode::Observe && pod.keys_of(&election.name).has(PodKey::Retired), EndReason::Retired),
        (!election.finds_ready(pod), EndReason::PodNotReady),
    ]
    .into_iter()
    .find_map(|(applies, reason)| applies.then_some(reason))
}
