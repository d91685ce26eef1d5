//! Gathers everything that is wrong into `status.problems`.

use super::{
    candidates, commands, connections, listeners, pause, progress::Progress, queue, services, turns,
    wording::whole_seconds, work::Assessment,
};
use crate::{
    api::{self, ProblemReason, ReportedProblem, Status},
    election::{
        model::{Effect, Leadership, Problem},
        term::State,
        view::View,
    },
    util::text::printable,
};

/// The problems, worst first and one for each reason. `status` is the status as it should be, apart from the problems.
pub fn all(
    state: &State<'_>,
    progress: &Progress<'_>,
    leadership: &Leadership,
    work: &Assessment,
    status: &Status,
) -> Vec<Problem> {
    let view = state.view;
    let found = [
        invalid_spec(view),
        view.seats.problem(view),
        leadership.problem().cloned(),
        services::conflict(view),
        progress.problem(state),
        connections::problem(view),
        pause::invalid(view),
    ];
    let mut problems = Vec::from_iter(found.into_iter().flatten());
    problems.extend(queue::problems(state, progress));
    problems.extend(work.problems(state, leadership));
    problems.extend(turns::problems(view, status));
    problems.extend(commands::problems(state));
    problems.extend(listeners::problems(state, status));
    problems.extend(candidates::problems(state));
    problems.sort_by_key(|problem| (problem.reason, problem.effect));
    problems.dedup_by_key(|problem| problem.reason);
    problems.sort_by_key(|problem| problem.effect.min(Effect::Stalls));
    problems
}

fn invalid_spec(view: &View<'_>) -> Option<Problem> {
    let message = view.election.invalid.as_ref()?;
    Some(Problem::new(ProblemReason::InvalidSpec, Effect::Halts, message, "Select on the pods' own labels."))
}

/// The problems of an election whose spec this version cannot read.
pub fn of_frozen(view: &View<'_>, status: &Status) -> Vec<Problem> {
    let why = view.election.invalid.as_deref().unwrap_or_default();
    let remedy = "Mend the spec, or upgrade the operator.";
    let message = format!("the leader, labels and Services stay as they are, and no leader is replaced, because {why}");
    let mut problems = vec![Problem::new(ProblemReason::InvalidSpec, Effect::Halts, message, remedy)];
    if status.leader.is_none() {
        let message = "nobody leads, and nobody is promoted while the spec cannot be read";
        problems.push(Problem::new(ProblemReason::NoWorkingLeader, Effect::Degrades, message, remedy));
    }
    problems
}

/// The problem as the status stores it. It keeps the time and the quotation of its first report, so that a problem
/// which does not change writes nothing.
pub fn stored(view: &View<'_>, problem: &Problem) -> ReportedProblem {
    let (earlier, remedy) = (view.last_judged().problem(problem.reason), printable(&problem.remedy, api::MAX_MESSAGE));
    let is_unchanged = |earlier: &&ReportedProblem| {
        !problem.quote.is_empty() && earlier.remedy == remedy && earlier.message.starts_with(&problem.message)
    };
    let message = match earlier.filter(is_unchanged) {
        Some(earlier) => earlier.message.clone(),
        None => printable(&format!("{}{}", problem.message, problem.quote), api::MAX_MESSAGE),
    };
    let since = earlier.map_or_else(|| whole_seconds(view.now.wall), |earlier| earlier.since.clone());
    ReportedProblem { reason: problem.reason.to_string(), message, remedy, since }
}
