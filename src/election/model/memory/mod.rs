//! What one replica has learnt from its own decisions and steps. The rules read it, and only this folder changes it.
//!
//! Each part takes in a decision with `learn`, a step that starts with `start`, and a step that ends with `record`. No
//! part reads another, so their order does not matter.

mod grant;
mod lanes;
mod members;
mod queue;
mod services;
mod status;
mod term;

use std::sync::LazyLock;

pub use self::{grant::Grantee, lanes::backoff, term::TermMemory};
use self::{
    lanes::Lanes,
    members::MemberMemory,
    queue::QueueMemory,
    services::LateOpenings,
    status::{OtherInstallationMemory, ReportMemory},
};
use super::{
    facts::Now,
    learned::Attempts,
    outcome::{Fault, Outcome},
    plan::{Plan, Work},
    probes::Probes,
    step::{Lane, Step},
};
use crate::api::{Event, Status, Token};

/// Losing it may repeat a step. With grants, whoever loses it must also wait as a new replica does: see `LeaseTimes::taken`.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    term: TermMemory,
    pub(in crate::election) lanes: Lanes,
    pub(in crate::election) queue: QueueMemory,
    pub(in crate::election) members: MemberMemory,
    pub(in crate::election) moves: Vec<Attempts>,
    pub(in crate::election) late_openings: LateOpenings,
    pub(in crate::election) report: ReportMemory,
    pub(in crate::election) other_installation: OtherInstallationMemory,
}

impl Memory {
    /// For a replica that has probed the leader before it took over.
    pub(in crate::election) fn with_probes(probes: Probes) -> Self {
        Self { members: MemberMemory { probes, ..MemberMemory::default() }, ..Self::default() }
    }

    /// What is remembered of the term with this token. That is nothing, unless it is the latest term that was seen.
    pub(in crate::election) fn term(&self, token: Option<Token>) -> &TermMemory {
        static NOTHING: LazyLock<TermMemory> = LazyLock::new(TermMemory::default);
        if self.term.is_of(token) { &self.term } else { &NOTHING }
    }

    /// Call with the plan of every decision, before starting its steps.
    pub(in crate::election) fn begin(&mut self, plan: &Plan, now: Now) {
        let learned = &plan.learned;
        if plan.settled {
            self.lanes.settle();
        }
        self.term.learn(&learned.term);
        self.queue.learn(learned, now.instant);
        self.members.learn(learned, now.instant);
        self.moves.clone_from(&learned.moves);
        self.late_openings.learn(learned.term.token, now.instant);
        self.report.learn(plan, now.instant);
        self.other_installation.learn(plan, now.instant);
        self.start(&plan.steps, now);
        self.lanes.shrink();
    }

    /// Call with the steps of `renew`, before starting them.
    pub(in crate::election) fn start(&mut self, steps: &[Step], now: Now) {
        for step in steps {
            self.term.start(step, now.instant);
            self.lanes.start(step);
            self.queue.start(step);
            self.late_openings.start(step);
            self.report.start(step);
        }
    }

    /// Call once for every step that was started, after the facts have taken in what the step changed or found.
    pub(in crate::election) fn record(&mut self, step: &Step, outcome: &Outcome, now: Now) {
        self.term.record(step, outcome, now.instant);
        self.lanes.record(step, outcome, now.instant);
        self.queue.record(step, outcome);
        self.members.record(step, outcome, now.instant);
        self.late_openings.record(step, outcome, now.instant);
        self.report.record(step, outcome);
        self.other_installation.record(step, outcome, now.instant);
    }

    /// Call while the steps wait for other elections' steps. Reporting that would only lengthen the wait for all.
    pub(in crate::election) fn put_off_report(&mut self, plan: &mut Plan) {
        (self.report.busy_since, plan.report_at) = (None, None);
    }

    /// What the status should say, and why it does not. Metrics must not repeat a status that is out of date.
    pub fn unstored(&self) -> Option<&(Status, Fault)> {
        self.report.unstored.as_deref()
    }

    /// Whether the pod of the latest term has accepted a renewal of its grant.
    pub(in crate::election) fn was_prolonged(&self) -> bool {
        self.term.grantee.as_ref().is_some_and(|grantee| grantee.was_prolonged)
    }

    /// Whether no request to the API server is in flight. The other steps can be dropped.
    pub(in crate::election) fn is_at_rest(&self) -> bool {
        self.lanes
            .in_flight()
            .all(|(lane, _)| !matches!(lane, Lane::List | Lane::Pod(_) | Lane::Status | Lane::Service(_)))
    }

    /// Whether the latest step with this step's purpose has failed.
    pub fn is_failing(&self, step: &Step) -> bool {
        match step {
            Step::Probe(call) => self.members.probes.is_failing(call.topic(), &call.pod.uid),
            Step::Call(call) if call.notice.event == Event::StillLeader => {
                self.term(call.notice.term).grantee.as_ref().is_some_and(|grantee| grantee.failure.is_some())
            }
            _ => self.lanes.fault(&step.purpose()).is_some(),
        }
    }

    /// Whether the latest attempt at this work has failed.
    pub(in crate::election) fn is_work_failing(&self, work: &Work) -> bool {
        match work {
            Work::Due(step) => self.is_failing(step),
            Work::Waiting(purpose) => self.lanes.fault(purpose).is_some(),
        }
    }
}
