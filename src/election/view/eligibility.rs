//! Which pods may contend.

use crate::{
    api::{EndReason, Mode, keys::PodKey},
    election::model::{Election, Pod},
};

/// Why a pod may not have a seat.
#[derive(Clone, Copy, PartialEq)]
pub enum Ineligibility {
    ElectionDeleted,
    Terminating,
    Deselected,
    Retired,
    NotReady,
}

impl Ineligibility {
    /// All that apply to the pod, in the order of their precedence.
    pub fn all(election: &Election, pod: &Pod) -> impl Iterator<Item = Self> + use<> {
        [
            (election.deleted, Self::ElectionDeleted),
            (pod.terminating, Self::Terminating),
            (!election.selects(pod), Self::Deselected),
            (election.spec.mode != Mode::Observe && pod.keys_of(&election.name).has(PodKey::Retired), Self::Retired),
            (!election.finds_ready(pod), Self::NotReady),
        ]
        .into_iter()
        .filter_map(|(applies, why)| applies.then_some(why))
    }

    pub fn end_reason(self) -> EndReason {
        match self {
            Self::ElectionDeleted => EndReason::ElectionDeleted,
            Self::Terminating => EndReason::PodDeleted,
            Self::Deselected => EndReason::Deselected,
            Self::Retired => EndReason::Retired,
            Self::NotReady => EndReason::PodNotReady,
        }
    }
}

pub fn ineligibility(election: &Election, pod: &Pod) -> Option<Ineligibility> {
    Ineligibility::all(election, pod).next()
}

/// Why the pod may not lead. An observed application leads on in a pod that terminates, until it gives up its seat.
pub fn unfitness_to_lead(election: &Election, pod: &Pod) -> impl Iterator<Item = Ineligibility> {
    Ineligibility::all(election, pod)
        .filter(|why| *why != Ineligibility::Terminating || election.spec.mode != Mode::Observe)
}
