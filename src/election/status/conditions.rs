//! The election's conditions, which follow from its problems and from who leads.

use super::{leader_elected, pause, problems, progress::Progress, wording::whole_seconds, work::Assessment};
use crate::{
    api::{self, Condition, HealthReason, PauseState, ProblemReason, Status, Truth},
    election::{
        model::{Connection, Effect, Leadership, Problem},
        term::State,
        view::View,
    },
    util::text::printable,
};

/// Whether a condition holds, its reason and its message.
type Verdict = (bool, &'static str, String);

/// Sets the problems and the conditions.
pub fn update<'a>(state: &State<'a>, progress: &Progress<'a>, status: &mut Status) {
    let view = state.view;
    let leadership = leader_elected::judge(state, status.leader.as_ref(), progress);
    let work = Assessment::of(state, &leadership);
    let problems = problems::all(state, progress, &leadership, &work, status);
    status.no_working_leader_since = work.lacking_since.clone();
    status.paused_until = view.election.pause().end().filter(|_| view.is_paused()).map(whole_seconds);

    set(view, status, Condition::READY, ready(state, progress, &leadership, &work, &problems));
    set(view, status, Condition::LEADER_ELECTED, elected(view, &leadership));
    set(view, status, Condition::CONNECTED, connected(view));
    set_problems(view, status, &problems);
    if let Some((reason, message)) = pause::judge(state) {
        let invalid = pause::invalid(view).map(|problem| naming(view, false, &problem));
        set(
            view,
            status,
            Condition::PAUSED,
            invalid.unwrap_or((reason != PauseState::Resumed, reason.into(), message)),
        );
    }
}

pub fn announce_handover(view: &View<'_>, pod: &str, status: &mut Status) {
    set(view, status, Condition::LEADER_ELECTED, elected(view, &leader_elected::handing_over(pod)));
}

pub fn announce_freeze(view: &View<'_>, status: &mut Status) {
    let problems = problems::of_frozen(view, status);
    problems.first().into_iter().for_each(|worst| set(view, status, Condition::READY, naming(view, false, worst)));
    set_problems(view, status, &problems);
    if status.leader.is_none() {
        set(view, status, Condition::LEADER_ELECTED, elected(view, &Leadership::blocked()));
    }
}

/// Sets `status.problems`, and the conditions Stalled and Degraded.
fn set_problems(view: &View<'_>, status: &mut Status, problems: &[Problem]) {
    status.problems = problems.iter().map(|problem| problems::stored(view, problem)).collect();
    let absent = |reason: HealthReason| (false, reason.into(), String::new());
    let stalling = problems.iter().find(|problem| problem.effect != Effect::Degrades);
    set(
        view,
        status,
        Condition::STALLED,
        stalling.map_or(absent(HealthReason::NotStalled), |it| naming(view, true, it)),
    );
    let degraded = match problems.first() {
        None => absent(HealthReason::NoProblems),
        Some(worst) if worst.effect == Effect::Halts => absent(HealthReason::NotRunning),
        Some(worst) => {
            let reasons = Vec::from_iter(problems.iter().map(|problem| problem.reason.to_string()));
            (true, worst.reason.into(), format!("status.problems has {}", reasons.join(", ")))
        }
    };
    set(view, status, Condition::DEGRADED, degraded);
}

/// Whether true or false, Ready names the worst problem, since `kubectl get` shows its reason.
fn ready(
    state: &State<'_>,
    progress: &Progress<'_>,
    leadership: &Leadership,
    work: &Assessment,
    problems: &[Problem],
) -> Verdict {
    let (view, election) = (state.view, state.view.election);
    let stops_work = |problem: &&Problem| match problem.effect {
        Effect::Halts => true,
        Effect::Blocks => work.needs_leader,
        Effect::Stalls | Effect::Degrades => problem.reason == ProblemReason::NoWorkingLeader,
    };
    let was_ready = view.last_judged().is_ready();
    let is_settled = was_ready && election.status.observed_generation == election.generation;
    // Before the first term, the election was Ready only because it needed no leader. After an edit of the spec, a tool
    // that waits for Ready must see a leader work with the new spec.
    let awaits_first_leader = work.needs_leader && !work.has_worked && !(is_settled && state.term.is_some());
    if let Some(problem) = problems.first().filter(stops_work) {
        // Helm prints only this message, so the message has the likely cause too.
        let (holds, reason, message) = naming(view, false, problem);
        let cause = problems.get(1).filter(|_| problem.reason == ProblemReason::NoWorkingLeader);
        let cause = cause.map(|cause| format!(" {}: {}", cause.reason, naming(view, false, cause).2));
        (holds, reason, message + &cause.unwrap_or_default())
    } else if awaits_first_leader {
        let (holds, _, why) = elected(view, leadership);
        let message = if holds { format!("{why}, and has yet to show that it works") } else { why };
        (false, HealthReason::Progressing.into(), message)
    } else if !is_settled && progress.is_busy(view) {
        (false, HealthReason::Progressing.into(), "seats, labels and Services are being written".to_owned())
    } else if let Some(problem) = problems.first() {
        naming(view, true, problem)
    } else if let Some((reason, message)) = pause::judge(state).filter(|_| view.is_paused()) {
        (true, reason.into(), message)
    } else {
        let stray = view.places().iter().find(|place| place.recipe.is_none()).map(|stray| {
            format!(
                "; the child \"{}\" of the path is not a seat, and Curator lists it as a participant",
                stray.seat.name
            )
        });
        (true, HealthReason::Running.into(), format!("the election has no problem{}", stray.unwrap_or_default()))
    }
}

fn elected(view: &View<'_>, leadership: &Leadership) -> Verdict {
    match leadership {
        Leadership::State { state, message, remedy } => {
            let remedy = remedy.as_ref().map(|remedy| format!(". {remedy}")).unwrap_or_default();
            (leadership.holds(), state.into(), format!("{message}{remedy}"))
        }
        Leadership::Problem(problem) | Leadership::Unmatched(problem) => naming(view, leadership.holds(), problem),
    }
}

fn connected(view: &View<'_>) -> Verdict {
    let (ensemble, connection) = (&view.election.spec.ensemble, view.connection());
    let message = match connection {
        Connection::Connected | Connection::Reconnected => "the session is alive".to_owned(),
        Connection::Connecting | Connection::Suspended => {
            format!("the connection to ensemble {ensemble} dropped; the session has not expired yet")
        }
        Connection::Lost => format!("there is no session with ensemble {ensemble}"),
    };
    (connection.is_up(), connection.reason().into(), message)
}

fn naming(view: &View<'_>, holds: bool, problem: &Problem) -> Verdict {
    (holds, problem.reason.into(), problems::stored(view, problem).in_full())
}

fn set(view: &View<'_>, status: &mut Status, kind: &str, (holds, reason, message): Verdict) {
    let truth = if holds { Truth::True } else { Truth::False };
    let unchanged =
        status.condition(kind).filter(|old| old.status == truth).map(|old| old.last_transition_time.clone());
    let condition = Condition {
        kind: kind.to_owned(),
        status: truth,
        reason: reason.to_owned(),
        message: printable(&message, api::MAX_MESSAGE),
        last_transition_time: unchanged.unwrap_or(whole_seconds(view.now.wall)),
        observed_generation: view.election.generation,
    };
    match status.conditions.iter_mut().find(|old| old.kind == kind) {
        Some(old) => *old = condition,
        None => status.conditions.push(condition),
    }
}
