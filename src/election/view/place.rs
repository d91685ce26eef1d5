//! A seat in the queue, and who sits there.

use std::sync::Arc;

use crate::{
    api::{self, Claim},
    election::model::{
        Pod,
        seat::{self, Recipe, Seat},
    },
};

#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub seat: &'a Seat,
    /// `None` for a child that is no contender's.
    pub recipe: Option<Recipe>,
    /// The payload, or what `idPattern` has found in it.
    pub id: &'a [u8],
    /// The seat is this election's. Any other is foreign, and is never written to.
    pub ours: bool,
    /// Who sits there, if the seat is ours and the pod still exists.
    pub pod: Option<&'a Arc<Pod>>,
    /// In mode Observe, why the id does not show who sits there. For the first seat, the probe may show that instead.
    pub mismatch: Option<Mismatch<'a>>,
}

impl Place<'_> {
    /// Whether the seat is neither ours nor a stray child.
    pub fn is_foreign_contender(&self) -> bool {
        !self.ours && self.recipe.is_some()
    }

    /// The id as the status shows it. A child that is no seat may hold anything, so its content is never shown.
    pub fn shown_id(&self) -> String {
        self.recipe.map(|_| seat::show_id(self.id, api::MAX_ID)).unwrap_or_default()
    }

    /// Whether this is a seat whose id singles out no member.
    pub fn is_nameless(&self) -> bool {
        self.recipe.is_some() && self.mismatch.is_some_and(|mismatch| !matches!(mismatch, Mismatch::Stale(_)))
    }

    pub fn is_claimed(&self, claim: &Claim) -> bool {
        self.seat.name == claim.seat && self.pod.is_some_and(|pod| pod.uid == claim.pod_uid)
    }
}

/// Why a seat is no member's.
#[derive(Clone, Copy)]
pub enum Mismatch<'a> {
    /// The id may well be that of a contender outside the cluster.
    NoMember,
    /// The id is empty, binary, or a JSON object.
    Illegible,
    /// `idPattern` finds no id.
    NoId,
    /// Several members match the id, and these are two of them.
    Several([&'a Pod; 2]),
    /// The id is this pod's, but an earlier pod or process left the seat.
    Stale(&'a Pod),
}
