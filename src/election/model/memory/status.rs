//! What a replica remembers of its writes to the status.

use std::time::Instant;

use crate::{
    api::Status,
    election::model::{
        outcome::{Fault, FaultKind, Outcome},
        plan::Plan,
        step::{ApiStep, Step},
    },
};

#[derive(Clone, Debug, Default)]
pub struct ReportMemory {
    /// Since when there has been work that the status does not describe.
    pub busy_since: Option<Instant>,
    /// The status as it should be, and why it could not be stored.
    pub unstored: Option<Box<(Status, Fault)>>,
}

/// This replica's dealings with another installation that the status names.
#[derive(Clone, Copy, Debug, Default)]
pub struct OtherInstallationMemory {
    /// When the status last named another installation. Until then that installation may have given grants.
    pub last_seen: Option<Instant>,
    /// Since when the question whether that installation is still there has had no answer.
    pub asked_since: Option<Instant>,
    /// When the latest question was answered, and how many have been.
    pub answered: Option<(Instant, u32)>,
}

impl ReportMemory {
    pub(super) fn learn(&mut self, plan: &Plan, now: Instant) {
        self.busy_since = if plan.settled { None } else { self.busy_since.or(Some(now)) };
        self.unstored.take_if(|_| plan.learned.is_reported);
    }

    pub(super) fn start(&mut self, step: &Step) {
        if let Step::Api(ApiStep::Report { .. }) = step {
            self.busy_since = None;
        }
    }

    pub(super) fn record(&mut self, step: &Step, outcome: &Outcome) {
        let Step::Api(ApiStep::Report { status, .. }) = step else { return };
        match outcome.fault() {
            Some(fault) if fault.kind == FaultKind::Conflict => {}
            fault => self.unstored = fault.map(|fault| Box::new((Status::clone(status), fault.clone()))),
        }
    }
}

impl OtherInstallationMemory {
    pub(super) fn learn(&mut self, plan: &Plan, now: Instant) {
        let other = plan.learned.other_installation;
        self.last_seen = other.map(|_| now).or(self.last_seen);
        if other.is_some_and(|other| other.is_asked) {
            self.asked_since.get_or_insert(now);
        } else if self.asked_since.take().is_some() {
            self.answered = Some((now, self.answered.map_or(1, |(_, count)| count.saturating_add(1))));
        }
    }

    pub(super) fn record(&mut self, step: &Step, outcome: &Outcome, now: Instant) {
        if let (Step::Api(ApiStep::Report { status, .. }), Outcome::Done) = (step, outcome)
            && status.operator.as_ref().is_some_and(|installation| installation.asked_by.is_some())
        {
            self.asked_since = Some(now);
        }
    }
}
