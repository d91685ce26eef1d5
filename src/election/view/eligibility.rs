//! Which pods may contend.

use crate::{
    api::{EndReason, keys::PodKey},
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
    /// See [`View::is_unguarded`](super::View::is_unguarded).
    Unguarded,
}

impl Ineligibility {
    /// All that the pod alone shows, in the order of their precedence.
    pub fn all(election: &Election, pod: &Pod) -> impl Iterator<Item = Self> + use<> {
        [
            (election.deleted, Self::ElectionDeleted),
            (pod.terminating, Self::Terminating),
            (!election.selects(pod), Self::Deselected),
            (pod.keys_of(&election.name).has(PodKey::Retired), Self::Retired),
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
            Self::Unguarded => EndReason::CannotServe,
        }
    }
}

/// What an [`Ineligibility`] keeps the pod from.
#[derive(Clone, Copy, PartialEq)]
pub enum Bar {
    Nothing,
    /// The pod is no follower, but it may lead.
    Following,
    Everything,
}
