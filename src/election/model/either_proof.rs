//! What a tenure knows on the private bundled servers, where a grant rests on the Lease or on the marker.
//!
//! A new replica ends the proofs of the replica before by taking the Lease and by deleting that replica's marker. The
//! deletion is not enough if a server's pod was replaced meanwhile: the old pod may still run, in a second quorum that
//! still has the marker. So a replica lists the servers' pods on the Lease, and its marker alone counts only for a
//! limited time after it has renewed a Lease with such a list. A new replica that finds other pods waits out that time.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use crate::api::Uid;

/// The UIDs of the servers' pods.
pub type Servers = Arc<[Uid]>;

/// For how long after a renewal of the Lease the marker alone is a proof.
pub const MARKER_ALONE: Duration = Duration::from_secs(600);

/// A length of time on another clock as this replica's clock measures it at most, if each is within 1% of the true rate.
pub fn with_drift(length: Duration) -> Duration {
    length + length / 48
}

#[derive(Clone, Debug)]
pub struct EitherProof {
    marker_alone: Duration,
    /// The list that an earlier replica has left on the Lease, and until when that replica's marker may count.
    inherited: Option<(Servers, Instant)>,
    /// When the marker was made that has shut out all earlier replicas.
    shut_out: Option<Instant>,
    has_found_other_servers: bool,
    servers: Option<Servers>,
    marker_counts_until: Option<Instant>,
}

impl EitherProof {
    /// `listed` is the list on the Lease that this replica has taken. No other replica has renewed the Lease since `taken`.
    pub fn new(listed: Option<Servers>, taken: Instant, marker_alone: Duration) -> Self {
        let inherited = listed.map(|servers| (servers, taken + with_drift(marker_alone)));
        Self {
            marker_alone,
            inherited,
            shut_out: None,
            has_found_other_servers: false,
            servers: None,
            marker_counts_until: None,
        }
    }

    /// Takes in a reading of the servers' pods. `marker_made` is when this replica made its marker, if that marker had
    /// stood before the reading for as long as an earlier replica can go without a round trip and keep its session.
    pub fn saw(&mut self, servers: Servers, marker_made: Option<Instant>, now: Instant) {
        let are_the_same = self.inherited.as_ref().is_none_or(|(listed, _)| *listed == servers);
        self.has_found_other_servers = !are_the_same;
        if are_the_same && marker_made.is_some() {
            (self.inherited, self.shut_out) = (None, self.shut_out.or(marker_made));
        }
        // While an earlier replica's marker may count, its list stays on the Lease for the next replica.
        self.servers = (!self.is_in_doubt(now)).then_some(servers);
    }

    /// The list to put on the Lease. `None` means to leave the list as it is.
    pub fn to_list(&self) -> Option<Servers> {
        self.servers.clone()
    }

    /// Takes in a renewal of the Lease. A person who removes an inherited list vouches that its replica has stopped.
    pub fn renewed(&mut self, sent: Instant, has_list: bool) {
        self.marker_counts_until = has_list.then_some(sent + self.marker_alone);
        if let Some((_, until)) = self.inherited.as_mut().filter(|_| !has_list) {
            *until = sent.min(*until);
        }
    }

    /// Whether a round trip that was sent at this moment, and found this replica's marker, is a proof.
    pub fn marker_counts_at(&self, sent: Instant) -> bool {
        Some(sent) < self.marker_counts_until
    }

    /// No earlier replica's marker is a proof after this moment. The moment may move back while it is in the future.
    pub fn earlier_markers_end(&self) -> Option<Instant> {
        self.inherited.as_ref().map(|(_, until)| *until).or(self.shut_out)
    }

    pub fn has_shut_out_the_others(&self) -> bool {
        self.shut_out.is_some()
    }

    pub fn is_in_doubt(&self, now: Instant) -> bool {
        self.earlier_markers_end() > Some(now)
    }

    /// Whether this replica waits because the servers' pods are not the listed pods.
    pub fn awaits_a_second_quorum(&self, now: Instant) -> bool {
        self.is_in_doubt(now) && self.has_found_other_servers
    }
}
