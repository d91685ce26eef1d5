//! Which pods may contend.

use crate::{
    api::{EndReason, Mode, keys::PodKey},
    election::model::{Election, Pod},
};

/// Why the pod may not have a seat.
pub fn ineligibility(election: &Election, pod: &Pod) -> Option<EndReason> {
    objections(election, pod).next()
}

/// Why the pod may not lead. An observed application leads on in a pod that terminates, until it gives up its seat.
pub fn unfitness_to_lead(election: &Election, pod: &Pod) -> Option<EndReason> {
    objections(election, pod).find(|reason| *reason != EndReason::PodDeleted || election.spec.mode != Mode::Observe)
}

fn objections(election: &Election, pod: &Pod) -> impl Iterator<Item = EndReason> {
    [
        (election.deleted, EndReason::ElectionDeleted),
        (pod.terminating, EndReason::PodDeleted),
        (!election.selects(pod), EndReason::Deselected),
        (election.spec.mode != Mode::Observe && pod.keys_of(&election.name).has(PodKey::Retired), EndReason::Retired),
        (!election.finds_ready(pod), EndReason::PodNotReady),
    ]
    .into_iter()
    .filter_map(|(applies, reason)| applies.then_some(reason))
}
