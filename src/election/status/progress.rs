//! How far the operator has come with what it wants, and which of its writes fail.

use super::wording::some_of;
use crate::{
    api::{
        ProblemReason,
        keys::{OwnService, PodKey},
    },
    election::{
        model::{ApiStep, Effect, Fault, FaultKind, Problem, Purpose, Step, Work},
        remedies,
        term::State,
        view::View,
    },
};

pub struct Progress<'a> {
    pub wanted: &'a [Work],
}

/// A wanted write whose latest attempt failed.
pub struct Failure<'a> {
    pub work: &'a Work,
    pub purpose: Purpose,
    pub fault: &'a Fault,
}

impl<'a> Progress<'a> {
    pub fn failures(&self, view: &View<'a>) -> impl Iterator<Item = Failure<'a>> + use<'a> {
        let memory = view.memory;
        self.wanted.iter().filter(|work| !matches!(work, Work::Due(Step::Call(_)))).filter_map(move |work| {
            // A promotion that failed is tried again through a claim.
            let purpose = match work.step() {
                Some(Step::Api(ApiStep::Claim { pod, .. })) if !memory.is_work_failing(work) => {
                    Purpose::Promote(pod.name.clone())
                }
                _ => work.purpose(),
            };
            Some(Failure { work, fault: memory.lanes.fault(&purpose)?, purpose })
        })
    }

    /// Whether some work is left that does not fail.
    pub fn is_busy(&self, view: &View<'_>) -> bool {
        self.wanted.iter().any(|work| !view.memory.is_work_failing(work))
    }

    /// Whether every Service is where it should be, apart from those that cannot be written.
    pub fn has_routed(&self, view: &View<'_>) -> bool {
        self.wanted
            .iter()
            .map(Work::purpose)
            .filter(routes)
            .all(|purpose| view.memory.lanes.refusal(&purpose).is_some())
    }

    pub fn fails_to_route(&self, view: &View<'a>) -> bool {
        self.failures(view).any(|failure| routes(&failure.purpose))
    }

    /// One problem for all writes that fail. Seats that ZooKeeper refuses are another problem.
    pub fn problem(&self, state: &State<'a>) -> Option<Problem> {
        let is_refused = |failure: &Failure<'_>| failure.fault.kind == FaultKind::Refused;
        let is_refused_seat = |it: &Failure<'_>| is_refused(it) && matches!(it.work, Work::Due(Step::Seats(_)));
        let blocks = |it: &Failure<'_>| is_refused(it) && it.work.step().is_none_or(|step| is_needed(state, step));
        let mut failures = Vec::from_iter(self.failures(state.view).filter(|it| !is_refused_seat(it)));
        failures.sort_by_cached_key(|failure| (!blocks(failure), failure.purpose.clone()));
        let worst = failures.first()?;
        let effect = if blocks(worst) { Effect::Blocks } else { Effect::Degrades };
        let message = format!("cannot {}: ", some_of(failures.iter().map(|it| &it.purpose), ", "));
        let problem = Problem::new(ProblemReason::WriteFailed, effect, message, remedies::for_write(worst.fault.cause));
        Some(problem.quoting(worst.fault.message.clone()))
    }
}

/// Whether nobody leads without this write, or a Service does not follow the leader.
fn is_needed(state: &State<'_>, step: &Step) -> bool {
    let next = state.seating.as_ref().and_then(|seating| seating.next_member());
    match step {
        Step::Api(ApiStep::Label { pod, .. }) => {
            let keys = pod.keys_of(&state.view.election.name);
            // Before the first term, each pod that an earlier election of this name has labelled must be changed.
            let is_left_over = state.term.is_none() && keys.has(PodKey::Member);
            keys.leads() || is_left_over || next.is_some_and(|next| next.uid == pod.uid)
        }
        Step::Api(ApiStep::ReshapeService { .. } | ApiStep::DeleteService { .. } | ApiStep::Unsteer { .. }) => false,
        Step::Api(ApiStep::Adjust { .. } | ApiStep::CreateService { kind: OwnService::Followers, .. }) => false,
        Step::Api(ApiStep::SetReadinessGate { .. } | ApiStep::GiveKey { .. }) => false,
        step => matches!(step, Step::Api(_) | Step::ListPods),
    }
}

fn routes(purpose: &Purpose) -> bool {
    matches!(purpose, Purpose::OpenService(_) | Purpose::CloseService(_) | Purpose::CreateLeaderService)
}
