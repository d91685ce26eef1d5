//! How far the operator has come with what it wants.

use crate::{
    api::keys::OwnService,
    election::{
        model::{ApiStep, FaultKind, Step},
        view::View,
    },
};

pub struct Progress<'a> {
    pub wanted: &'a [Step],
}

/// A wanted step whose latest attempt failed.
pub struct Failure<'a> {
    pub step: &'a Step,
    pub kind: FaultKind,
    pub message: String,
}

impl Progress<'_> {
    pub fn failures(&self, view: &View<'_>) -> impl Iterator<Item = Failure<'_>> {
        // That an old leader is waited for shows in the condition LeaderElected.
        let is_awaited = |step: &Step| matches!(step, Step::Call(call) if call.needs_reading);
        self.wanted.iter().filter(move |step| !is_awaited(step)).filter_map(|step| {
            // A promotion that failed is tried again through a claim.
            let purpose = match step {
                Step::Api(ApiStep::Claim { pod, .. }) if !view.memory.is_failing(step) => ApiStep::promotion_of(pod),
                _ => step.purpose(),
            };
            let fault = view.memory.fault(&purpose)?;
            Some(Failure { step, kind: fault.kind, message: format!("cannot {purpose}: {}", fault.message) })
        })
    }

    /// Whether every Service is where it should be, apart from those that cannot be written.
    pub fn has_routed(&self, view: &View<'_>) -> bool {
        self.wanted.iter().filter(|step| routes(step)).all(|step| view.memory.was_refused(step))
    }

    /// Why some Service is not where it should be.
    pub fn routing_failure(&self, view: &View<'_>) -> Option<String> {
        self.failures(view).find(|failure| routes(failure.step)).map(|failure| failure.message)
    }
}

fn routes(step: &Step) -> bool {
    matches!(step, Step::Api(ApiStep::Steer { .. } | ApiStep::CreateService { kind: OwnService::Leader, .. }))
}
