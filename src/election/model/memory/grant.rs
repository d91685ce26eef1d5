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
    /// That call is still open.
    is_starting: bool,
    /// The connection of `takeLeadership` has broken, so the call is sent again.
    pub must_repeat: bool,
    /// The latest renewal may have reached the pod before the call that starts the work.
    may_overtake: bool,
    /// The pod has accepted a renewal from this replica.
    pub was_prolonged: bool,
    /// How the latest `stillLeader` failed, and when.
    pub failure: Option<(Fault, Instant)>,
    /// When `notLeader` was first sent.
    pub told_to_stop: Option<Instant>,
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
            is_starting: false,
            must_repeat: false,
            may_overtake: false,
            told_to_stop: None,
            was_prolonged: false,
            failure: None,
            has_stopped: false,
        }
    }

    pub fn refusal(&self) -> Option<&Fault> {
        self.failure.as_ref().map(|(fault, _)| fault).filter(|fault| fault.kind == FaultKind::Refused)
    }

    pub(super) fn start(&mut self, call: &Call, now: Instant) {
        if call.notice.grant.is_some() {
            self.used = self.reading.as_ref().map(|(_, received)| *received);
        }
        match call.notice.event {
            Event::IsLeader | Event::TakeLeadership => {
                (self.was_started, self.is_starting, self.must_repeat) = (true, true, false)
            }
            Event::StillLeader => self.may_overtake = (self.is_starting || self.must_repeat) && !self.was_prolonged,
            Event::NotLeader => self.told_to_stop = self.told_to_stop.or(Some(now)),
            Event::StateChanged => {}
        }
    }

    pub(super) fn record(&mut self, call: &Call, outcome: &Outcome, now: Instant) {
        match (call.notice.event, outcome) {
            (Event::NotLeader, Outcome::Reading(_) | Outcome::Killed) => self.has_stopped = true,
            (Event::StillLeader, Outcome::Reading(reading)) => {
                self.accepted = self.used.filter(|_| call.notice.grant.is_some()).unwrap_or(self.accepted);
                self.was_prolonged |= call.notice.grant.is_some();
                (self.reading, self.failure) = (Some((reading.clone(), now)), None);
            }
            (Event::StillLeader, Outcome::Failed(fault)) => {
                let kind = if self.may_overtake { FaultKind::Unavailable } else { fault.kind };
                self.failure = Some((Fault { kind, ..fault.clone() }, now));
            }
            (event @ (Event::IsLeader | Event::TakeLeadership), _) => {
                (self.is_starting, self.must_repeat) = (false, event == Event::TakeLeadership && outcome.is_silence())
            }
            _ => {}
        }
    }
}
