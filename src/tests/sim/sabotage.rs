//! Leaves out one safeguard, mostly by giving the real rules false facts.

use std::sync::Arc;

use super::{
    faults::Climate,
    world::{NAME, World},
};
use crate::{
    api::{Status, keys::PodKey},
    election::{ApiStep, Facts, Opinion, Reach, Step, seat::Seat},
};

/// A safeguard to leave out, to show that the checks notice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    /// The claim is only remembered, and reaches the status with the next report.
    NoClaim,
    /// Seat writes do not check the marker.
    NoMarker,
    /// A pod that is not seen labelled is taken for demoted, with no write.
    LazyDemotion,
    /// The user's Service is pointed at leaders, but never closed.
    NoClosing,
    /// A replica goes on until it sees that another has the Lease.
    NoDeadline,
    /// The offset is raised only for the election's own last token.
    NoMark,
    /// ZooKeeper seems to have no record of the last token.
    NoLastToken,
    /// Nothing is known of the nodes, and the standby never reaches the leader.
    NoWeighing,
    /// Storing a claim again changes nothing, so it defeats no attempt to give the term up.
    LazyClaim,
    /// Every member seems to pass the check, with no number.
    NoCheck,
    /// The annotation that pauses is not seen.
    NoPause,
    /// Every pod seems to have just started, so no handover that missed it is held against it.
    NoMisses,

    // The rules of grants.
    /// A pod takes a grant with any nonce.
    NoNonce,
    /// A grant counts from its arrival.
    NoReading,
    /// A renewal needs no proof.
    NoProof,
    /// On a private ensemble, the marker passes for a proof.
    MarkerIsProof,
    /// A new replica does not look whether the bundled servers were replaced.
    NoServerList,
    /// On the bundled servers, the marker alone counts for ever.
    NoMarkerLimit,
    /// Either proof is used for a claim for which 0.2.0 waits out only the Lease.
    PrivateClaim,
    /// Renewals go on though the seat is seen not to be first.
    NoSeat,
    /// Renewals go on between word of a change to the queue and the next read.
    StaleQueue,
    /// Work starts with no proof.
    NoProofsAtStart,
    /// A 404 passes for an answer to `notLeader`, or silence does too.
    AnyReply,
    Silence,
    /// A command that is stopping passes for stopped at the end of the grant that it had when it was told.
    EarlyAnswer,
    /// A term is over once its pod is demoted or gone.
    NoWait,
    /// A replica waits only for the grants that it gave itself.
    NoTakeover,
    /// A term starts as soon as its seat is first.
    NoFrontWait,
    /// Every claim passes for the latest.
    NoDoubt,
    /// The spec's grant is taken for the running term's.
    NoRecord,
    /// A renewal that fails ends no term.
    NoLapse,
    /// The clocks drift four times as much as they may.
    MoreDrift,
}

impl Sabotage {
    pub const OF_GRANTS: [Self; 13] = [
        Self::EarlyAnswer,
        Self::NoServerList,
        Self::NoNonce,
        Self::NoReading,
        Self::NoProof,
        Self::MarkerIsProof,
        Self::AnyReply,
        Self::Silence,
        Self::NoWait,
        Self::NoTakeover,
        Self::NoFrontWait,
        Self::NoRecord,
        Self::MoreDrift,
    ];

    /// The other rules of grants. Few histories need them, so only a long search shows them broken.
    pub const RARELY_SHOWN: [Self; 7] = [
        Self::NoDoubt,
        Self::NoMarkerLimit,
        Self::PrivateClaim,
        Self::NoSeat,
        Self::StaleQueue,
        Self::NoProofsAtStart,
        Self::NoLapse,
    ];

    /// Whether histories of this kind are worth searching.
    pub fn shows_in(self, climate: Climate) -> bool {
        let is_of_grants = Self::OF_GRANTS.contains(&self) || Self::RARELY_SHOWN.contains(&self);
        match self {
            Self::NoCheck | Self::NoPause | Self::NoMisses => climate == Climate::Choices,
            Self::NoLastToken | Self::NoDoubt => climate == Climate::Restores,
            Self::NoWeighing => climate == Climate::OwnParts,
            _ if is_of_grants => climate == Climate::Grants,
            _ => !matches!(climate, Climate::Choices | Climate::Grants | Climate::Restores),
        }
    }
}

impl World {
    pub fn falsify_for_a_decision(&self, facts: &mut Facts) {
        let (long_ago, wall) = (self.instant(0), self.now().wall);
        let Facts { election, pods, lease, zookeeper, reach, either_proof, .. } = facts;
        let status = &election.status;
        let claimed = status.claim.as_ref().and_then(|claim| pods.iter().find(|pod| pod.uid == claim.pod_uid));
        let is_demoted = claimed.is_none_or(|pod| pod.keys_of(NAME).token(PodKey::Ended) >= status.term);
        let is_recorded = status.term == status.history.first().map(|past| past.term);
        let seconds = match self.sabotage {
            Some(Sabotage::NoWait) if is_demoted => Some(0),
            Some(Sabotage::NoRecord) => election.spec.grant_seconds(),
            Some(Sabotage::NoFrontWait) if is_recorded => {
                Arc::make_mut(election).spec.listener.iter_mut().for_each(|it| it.grant_seconds = Some(0));
                Some(0)
            }
            _ => None,
        };
        if let Some(seconds) = seconds {
            let record = Arc::make_mut(election).status.claim.as_mut().and_then(|claim| claim.grant.as_mut());
            record.into_iter().for_each(|record| record.seconds = seconds);
        }
        match self.sabotage {
            Some(Sabotage::NoDoubt) => zookeeper.last_token = zookeeper.last_token.or(election.status.term),
            Some(Sabotage::NoWeighing) => {
                *reach = Reach { well_since: Some(long_ago), opinion: Some(Opinion::DoesNotReach), ..Reach::default() }
            }
            Some(Sabotage::PrivateClaim) if either_proof.is_some() => {
                mark_private(&mut Arc::make_mut(election).status, false)
            }
            Some(Sabotage::NoPause) => Arc::make_mut(election).paused = None,
            Some(Sabotage::NoMisses) => pods.iter_mut().for_each(|pod| Arc::make_mut(pod).started = wall),
            Some(Sabotage::NoTakeover) => {
                lease.taken = long_ago;
                zookeeper.marker.iter_mut().for_each(|marker| marker.made = long_ago);
            }
            _ => {}
        }
    }

    pub fn falsify_for_a_renewal(&self, Facts { election, lease, zookeeper, either_proof, .. }: &mut Facts) {
        let now = self.now().instant;
        match self.sabotage {
            Some(Sabotage::NoProof) => {
                lease.renewed = now;
                zookeeper.marker.iter_mut().for_each(|marker| marker.found = Some(now));
            }
            Some(Sabotage::MarkerIsProof) => {
                lease.renewed = zookeeper.marker.and_then(|marker| marker.found).unwrap_or(lease.renewed);
            }
            Some(Sabotage::NoMarkerLimit) => either_proof.iter_mut().for_each(|it| it.renewed(now, true)),
            Some(Sabotage::PrivateClaim) if either_proof.is_some() => {
                mark_private(&mut Arc::make_mut(election).status, false)
            }
            Some(Sabotage::NoSeat) => {
                let name = election.status.claim.as_ref().map(|claim| claim.seat.clone()).unwrap_or_default();
                zookeeper.children = Some([Seat { name, held: true, ..Seat::default() }].into());
            }
            Some(Sabotage::StaleQueue) => zookeeper.are_children_current = true,
            _ => {}
        }
    }

    /// Only the rules were to believe the false facts.
    pub fn correct_the_claim(&self, step: &mut Step) {
        if let (
            Some(Sabotage::PrivateClaim),
            Step::Api(ApiStep::Claim { status, .. } | ApiStep::Report { status, .. }),
        ) = (self.sabotage, &mut *step)
        {
            mark_private(status, self.is_bundled);
        }
        if let (Some(Sabotage::NoFrontWait), Step::Api(ApiStep::Claim { status, .. })) = (self.sabotage, step) {
            let record = status.claim.as_mut().and_then(|claim| claim.grant.as_mut());
            record.into_iter().filter(|it| it.seconds == 0).for_each(|it| it.seconds = self.workers.longest);
        }
    }
}

fn mark_private(status: &mut Status, private: bool) {
    status.claim.iter_mut().filter_map(|claim| claim.grant.as_mut()).for_each(|record| record.private = private);
}
