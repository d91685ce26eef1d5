//! What a decision comes to.

use std::time::Instant;

use k8s_openapi::jiff::Timestamp;

use super::{
    answers::Choosing,
    grants::Front,
    probes::Round,
    step::{Lane, Step},
};
use crate::api::{EndReason, Token, Uid};

#[derive(Debug, Default)]
pub struct Plan {
    /// Start these now. Any may be left out, if the caller decides again once it can start them.
    pub steps: Vec<Step>,
    /// Hang up on the calls in these lanes, and record them as cancelled. A repeat first ends the probe that it has sent.
    pub cancel: Vec<Lane>,
    /// See [`Plan::wake_at`].
    pub(in crate::election) wake_at: Option<Instant>,
    /// When a report that waits for the steps is due without them.
    pub(in crate::election) report_at: Option<Instant>,
    /// No step is wanted, apart from a report and calls that nothing waits for.
    pub settled: bool,
    /// The election is deleted, and nothing is left that its seats must wait for.
    pub finished: bool,
    /// A foreign contender was in the queue at the last look, and may lead as soon as our seats expire.
    pub has_foreign_seats: bool,
    /// The earlier release that runs the election, by its Lease.
    pub stands_back_for: Option<String>,
    // The rest is for `Memory`.
    /// The status names another release, whichever of the two is to yield.
    pub(in crate::election) is_anothers: bool,
    /// The status has a question to that release, which it has not answered.
    pub(in crate::election) is_asking: bool,
    /// The stored status is as it should be.
    pub(in crate::election) is_reported: bool,
    pub(in crate::election) saw_queue: bool,
    pub(in crate::election) is_queue_empty: bool,
    pub(in crate::election) needs_confirmation: bool,
    pub(in crate::election) term: Option<Token>,
    pub(in crate::election) term_is_over: bool,
    pub(in crate::election) foreign_contender_leads: bool,
    pub(in crate::election) choosing: Choosing,
    pub(in crate::election) attempts: Vec<Attempts>,
    pub(in crate::election) ending: Option<Ending>,
    /// The pods whose results still count. `None` leaves all as they are.
    pub(in crate::election) probed: Option<Vec<Uid>>,
    pub(in crate::election) round: Option<Round>,
    pub(in crate::election) front: Option<Front>,
    pub(in crate::election) departed: Vec<Uid>,
}

/// Why and when a term ended, kept until the history has it.
#[derive(Clone, Debug)]
pub struct Ending {
    pub token: Token,
    pub reason: EndReason,
    pub detail: Option<String>,
    pub at: Timestamp,
}

/// Handovers in a row that the spec asked for, and that have not led to the leader that they were meant for.
#[derive(Clone, Copy, Debug)]
pub struct Attempts {
    pub reason: EndReason,
    pub count: usize,
    /// The rank in `prefer` that a leader must have.
    pub aim: usize,
    /// The term that the latest ended, when, and under which spec.
    pub token: Token,
    pub at: Timestamp,
    pub generation: i64,
}

impl Plan {
    /// Decide again then, or as soon as the facts change or a step ends.
    pub fn wake_at(&self) -> Option<Instant> {
        self.wake_at.into_iter().chain(self.report_at).min()
    }

    /// Whether a handover is under way or in sight.
    pub fn is_handing_over(&self) -> bool {
        self.choosing.is_handing_over
    }

    /// Decide again no later than this.
    pub fn wake(&mut self, at: Instant) {
        self.wake_at = Some(self.wake_at.map_or(at, |earlier| earlier.min(at)));
    }
}
