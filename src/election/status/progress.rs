//! How far the operator has come with what it wants.

use crate::election::{
    model::{ApiStep, FaultKind, Purpose, Step, Work},
    view::View,
};

pub struct Progress<'a> {
    pub wanted: &'a [Work],
}

/// Wanted work whose latest attempt failed.
pub struct Failure<'a> {
    pub work: &'a Work,
    pub kind: FaultKind,
    pub message: String,
}

impl Progress<'_> {
    pub fn failures(&self, view: &View<'_>) -> impl Iterator<Item = Failure<'_>> {
        // The condition LeaderElected already says when an old leader is waited for.
        let is_awaited = |work: &Work| matches!(work, Work::Due(Step::Call(call)) if call.needs_reading);
        self.wanted.iter().filter(move |work| !is_awaited(work)).filter_map(|work| {
            // A promotion that failed is tried again through a claim.
            let purpose = match work.step() {
                Some(Step::Api(ApiStep::Claim { pod, .. })) if !view.memory.is_work_failing(work) => {
                    Purpose::Promote(pod.name.clone())
                }
                _ => work.purpose(),
            };
            let fault = view.memory.lanes.fault(&purpose)?;
            Some(Failure { work, kind: fault.kind, message: format!("cannot {purpose}: {}", fault.message) })
        })
    }

    /// Whether every Service is where it should be, apart from those that cannot be written.
    pub fn has_routed(&self, view: &View<'_>) -> bool {
        self.wanted
            .iter()
            .map(Work::purpose)
            .filter(routes)
            .all(|purpose| view.memory.lanes.refusal(&purpose).is_some())
    }

    /// Why some Service is not where it should be.
    pub fn routing_failure(&self, view: &View<'_>) -> Option<String> {
        self.failures(view).find(|failure| routes(&failure.work.purpose())).map(|failure| failure.message)
    }
}

fn routes(purpose: &Purpose) -> bool {
    matches!(purpose, Purpose::OpenService(_) | Purpose::CloseService(_) | Purpose::CreateLeaderService)
}
