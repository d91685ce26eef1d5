//! Problems with ZooKeeper, and with the queue on the election's path.

use super::progress::Progress;
use crate::{
    api::{ProblemReason, WhenDisconnected},
    election::{
        model::{Effect, FaultCause, FaultKind, MAX_SESSION_BYTES, Problem, Step, Work},
        remedies,
        term::State,
        view::View,
    },
};

pub fn problems(state: &State<'_>, progress: &Progress<'_>) -> impl Iterator<Item = Problem> + use<> {
    let (view, zookeeper) = (state.view, &state.view.facts.zookeeper);
    let found = [
        zookeeper.problem.clone().or_else(|| view.is_cut_off().then(|| disconnected(view))),
        refused_seat(view, progress),
        mixed_recipes(view),
        stray_node(view).or_else(|| nested_path(view)),
        unsafe_keep(view),
        full_session(state),
        shared_path(view),
        short_session(view),
    ];
    found.into_iter().flatten()
}

pub fn disconnected(view: &View<'_>) -> Problem {
    let message =
        format!("the operator does not reach ensemble {}, so nobody is promoted", view.election.spec.ensemble);
    let remedy =
        "Bring ZooKeeper back, or mend its address. The operator's log names the servers, and what its last try got.";
    Problem::new(ProblemReason::Disconnected, Effect::Degrades, message, remedy)
}

fn refused_seat(view: &View<'_>, progress: &Progress<'_>) -> Option<Problem> {
    let mut failures = progress.failures(view);
    let failure =
        failures.find(|it| matches!(it.work, Work::Due(Step::Seats(_))) && it.fault.kind == FaultKind::Refused)?;
    let message = format!("cannot {}: {}", failure.purpose, failure.fault.message);
    let (reason, remedy) = match failure.fault.cause {
        FaultCause::BelowContenders => (ProblemReason::ReservedPath, "Create the election again with another path."),
        _ => (ProblemReason::AccessDenied, remedies::MEND_ACL),
    };
    Some(Problem::new(reason, Effect::Blocks, message, remedy))
}

/// Whether some child of the path spoils the election, for Curator's clients as much as for the operator.
pub fn is_spoilt(view: &View<'_>) -> bool {
    mixed_recipes(view).is_some() || stray_node(view).is_some()
}

fn mixed_recipes(view: &View<'_>) -> Option<Problem> {
    let (other, (_, ours)) = view.other_recipe().zip(view.seats.recipe(view))?;
    let message = format!(
        "\"{}\" uses another recipe than {ours} on this path, and each recipe elects a leader of its own",
        other.shown_id(),
    );
    Some(Problem::new(ProblemReason::MixedRecipes, Effect::Blocks, message, "Use the same recipe, or another path."))
}

fn stray_node(view: &View<'_>) -> Option<Problem> {
    let places = view.places();
    let last_seat = places.iter().rposition(|place| place.recipe.is_some())?;
    let name = &places.iter().take(last_seat).find(|place| place.recipe.is_none())?.seat.name;
    let message = format!("the child \"{name}\" of the path is not a seat, but sorts before seats and blocks them");
    Some(Problem::new(ProblemReason::StrayNode, Effect::Blocks, message, "Delete that znode."))
}

/// The operator passes over another election's path, but a foreign contender that has come later may not.
fn nested_path(view: &View<'_>) -> Option<Problem> {
    let name = view.facts.zookeeper.nested_path.as_ref().filter(|_| !view.facts.zookeeper.private)?;
    view.seats.movable(view)?.iter().find(|place| place.is_foreign_contender() && !place.seat.held)?;
    let message =
        format!("the child \"{name}\" of the path belongs to another election, and Curator counts it as a seat");
    let remedy = "Move that election to a path that is not below this one. If it is gone, delete that znode.";
    Some(Problem::new(ProblemReason::StrayNode, Effect::Stalls, message, remedy))
}

fn unsafe_keep(view: &View<'_>) -> Option<Problem> {
    let keeps = view.election.spec.when_disconnected == Some(WhenDisconnected::Keep);
    let foreign = view.seats.movable(view)?.iter().find(|place| keeps && place.is_foreign_contender())?;
    let message = format!(
        "whenDisconnected is Keep, so the foreign contender \"{}\" could lead beside a kept leader",
        foreign.shown_id()
    );
    Some(Problem::new(ProblemReason::KeepWithForeignSeats, Effect::Stalls, message, "Set whenDisconnected: Demote."))
}

pub fn full_session(state: &State<'_>) -> Option<Problem> {
    let left_standing = state.seating.as_ref().map(|seating| seating.left_standing).filter(|count| *count > 0)?;
    let message = format!(
        "{left_standing} of the eligible pods cannot be seated: the paths of all seats on ensemble {} may have \
         {MAX_SESSION_BYTES} bytes, or ZooKeeper could not restart, and a namespace must leave a tenth of its room to others",
        state.view.election.spec.ensemble
    );
    let remedy = "Use shorter paths, or list the servers again as another ensemble.";
    Some(Problem::new(ProblemReason::TooManySeats, Effect::Blocks, message, remedy))
}

fn shared_path(view: &View<'_>) -> Option<Problem> {
    let owner = view.election.path_taken_by.as_ref()?;
    let message = format!("the earlier election {owner} has this path, so this election does not run");
    let lacking = if view.election.spec.shared_path { format!("{owner} too") } else { "each".to_owned() };
    let remedy =
        format!("{} If sharing is meant, set sharedPath: true on {lacking}.", view.seats.remedy_for_shared_path());
    Some(Problem::new(ProblemReason::SharedPath, Effect::Halts, message, remedy))
}

fn short_session(view: &View<'_>) -> Option<Problem> {
    let granted = view.facts.zookeeper.short_timeout?;
    let message = format!(
        "ZooKeeper granted a session of {granted:?}, too short for a standby to adopt the seats of a killed replica"
    );
    let remedy = "Raise sessionTimeoutSeconds, or the server's maxSessionTimeout.";
    Some(Problem::new(ProblemReason::ShortSession, Effect::Degrades, message, remedy))
}
