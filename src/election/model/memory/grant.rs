//! What a replica knows of the grants that it has given in one term.

use std::time::Instant;

use crate::{
    api::{Event, Reading},
    election::model::{
        call::Call,
        outcome::{Fault, FaultKind, Outcome},
    },
};

/// The term's pod, as the receiver of grants.
#[derive(Clone, Debug)]
pub struct Grantee {
    /// The pod's latest reading, and when that was received.
    pub reading: Option<(Reading, Instant)>,
    /// When the latest reading that a grant was made from was received. That grant may have arrived.
    pub used: Option<Instant>,
    /// When the reading was received from which the latest accepted grant was made. At first, when the pod was first called.
    pub accepted: Instant,
    /// When the latest successful round of both proofs began.
    pub proved: Option<Instant>,
    /// This replica has sent `isLeader` or `takeLeadership`.
    pub was_started: bool,
    /// The pod has accepted a renewal from this replica.
    pub was_prolonged: bool,
    /// How the latest `stillLeader` failed, and when.
    pub failure: Option<(Fault, Instant)>,
    /// The pod has answered `notLeader` with a reading.
    pub has_stopped: bool,
}

impl Grantee {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            reading: None,
            used: None,
            accepted: now,
            proved: None,
            was_started: false,
            was_prolonged: false,
            failure: None,
            has_stopped: false,
        }
    }

    pub fn has_refused(&self) -> bool {
        self.failure.as_ref().is_some_and(|(fault, _)| fault.kind == FaultKind::Refused)
    }

    pub(super) fn start(&mut self, call: &Call) {
        if call.notice.grant.is_some() {
            self.used = self.reading.as_ref().map(|(_, received)| *received);
            self.was_started |= call.notice.event != Event::StillLeader;
        }
    }

    pub(super) fn record(&mut self, call: &Call, outcome: &Outcome, now: Instant) {
        match (call.notice.event, outcome) {
            (Event::NotLeader, Outcome::Reading(_)) => self.has_stopped = true,
            (Event::StillLeader, Outcome::Reading(reading)) => {
                self.accepted = self.used.filter(|_| call.notice.grant.is_some()).unwrap_or(self.accepted);
                self.was_prolonged |= call.notice.grant.is_some();
                (self.reading, self.failure) = (Some((reading.clone(), now)), None);
            }
            (Event::StillLeader, Outcome::Failed(fault)) => self.failure = Some((fault.clone(), now)),
            _ => {}
        }
    }
}
