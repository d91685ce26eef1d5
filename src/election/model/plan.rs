//! What a decision comes to.

use std::time::Instant;

use super::{
    learned::Learned,
    purpose::Purpose,
    reach::Interest,
    step::{Lane, Step},
};

#[derive(Debug, Default)]
pub struct Plan {
    /// The steps to start now. The caller may leave any out, if it decides again once it can start them.
    pub steps: Vec<Step>,
    /// The lanes whose calls to hang up on and record as cancelled. A repeated probe first ends the probe that it has sent.
    pub cancel: Vec<Lane>,
    /// See [`Plan::wake_at`].
    pub(in crate::election) wake_at: Option<Instant>,
    /// When a report that waits for the steps is due without them.
    pub(in crate::election) report_at: Option<Instant>,
    /// No work is wanted, apart from a report and calls that nothing waits for.
    pub(in crate::election) settled: bool,
    /// The election is gone, and nothing is left to do for it here.
    pub(in crate::election) finished: bool,
    /// A foreign contender was in the queue at the last look, and may lead as soon as our seats expire.
    pub has_foreign_seats: bool,
    /// The Lease of the earlier installation that runs the election.
    pub stands_back_for: Option<String>,
    /// What to find out for the next decisions. It replaces the interest of the decision before.
    pub interest: Interest,
    pub(in crate::election) learned: Learned,
}

/// Something that the rules want done.
#[derive(Clone, Debug)]
pub enum Work {
    /// The step starts once its lane is free and its back-off has passed.
    Due(Step),
    /// The work is outstanding, but there is no step to start for it now.
    Waiting(Purpose),
}

impl Plan {
    /// When to decide again, unless the facts change or a step ends first.
    pub fn wake_at(&self) -> Option<Instant> {
        self.wake_at.into_iter().chain(self.report_at).min()
    }

    /// Whether a handover is under way or in sight.
    pub fn is_handing_over(&self) -> bool {
        self.learned.choosing.is_handing_over
    }

    /// Has the caller decide again no later than this.
    pub fn wake(&mut self, at: Instant) {
        self.wake_at = Some(self.wake_at.map_or(at, |earlier| earlier.min(at)));
    }
}

impl Work {
    pub fn step(&self) -> Option<&Step> {
        match self {
            Self::Due(step) => Some(step),
            Self::Waiting(_) => None,
        }
    }

    pub fn purpose(&self) -> Purpose {
        match self {
            Self::Due(step) => step.purpose(),
            Self::Waiting(purpose) => purpose.clone(),
        }
    }
}

impl<S: Into<Step>> From<S> for Work {
    fn from(step: S) -> Self {
        Self::Due(step.into())
    }
}
