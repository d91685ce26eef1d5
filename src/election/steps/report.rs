//! When to write the status.

use std::time::Duration;

use super::broadcast;
use crate::election::{
    model::{ApiStep, Plan, Step, Work},
    status,
    term::State,
    view::View,
};

/// How long a report waits for other work. It would delay a claim, and describe a state that is about to pass.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long an election's first report waits, while no step fails. Nothing in its status can be out of date yet.
const PATIENCE_WHEN_NEW: Duration = Duration::from_secs(5);

/// The write that brings the status up to date, or else the calls that tell members what it says.
pub fn due(state: &State<'_>, wanted: &[Work], plan: &mut Plan) -> Vec<Step> {
    let view = state.view;
    let is_new = view.record.is_new();
    let can_wait = is_new && !wanted.iter().any(|work| view.memory.is_work_failing(work));
    let patience = if can_wait { PATIENCE_WHEN_NEW } else { PATIENCE };
    let report_at = view.memory.report.busy_since.unwrap_or(view.now.instant) + patience;
    if !wanted.is_empty() && view.now.instant < report_at {
        plan.report_at = Some(report_at);
        return Vec::new();
    }
    match status::current(state, wanted) {
        Some(status) if view.record.is(&status) => {
            plan.learned.is_reported = true;
            broadcast::of_status(view)
        }
        Some(status) => vec![ApiStep::Report { election: view.election.clone(), status: status.into() }.into()],
        None => Vec::new(),
    }
}

/// The write that says why a frozen election does not run.
pub fn frozen(view: &View<'_>) -> Option<Step> {
    let status = status::frozen(view);
    (!view.record.is(&status))
        .then(|| ApiStep::Report { election: view.election.clone(), status: status.into() }.into())
}
