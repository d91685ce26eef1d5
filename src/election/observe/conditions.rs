//! Why the application's leader has no label.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::{id_advice, queue, winner};
use crate::{
    api::{LeaderState, ProblemReason},
    election::{
        model::{Effect, Leadership, Pod, Problem, seat},
        remedies,
        term::probe,
        view::{Mismatch, Place, View},
    },
    util::text::printable,
};

/// Leaves room in a message for the advice. The status has more of the id.
const ID_IN_MESSAGE: usize = 200;
const CHILDREN_NAMED: usize = 5;
const CHILD_IN_MESSAGE: usize = 64;

/// What does not pass without a change to the election.
pub fn problem(view: &View<'_>) -> Option<Problem> {
    if let Some(error) = view.election.pattern_error() {
        let remedy = "Mend idPattern. Until then the leader keeps its traffic, but the next leader is not found.";
        return Some(Problem::new(
            ProblemReason::InvalidPattern,
            Effect::Halts,
            format!("idPattern cannot be used: {error}"),
            remedy,
        ));
    }
    let head = view.places().first().filter(|head| !head.ours && view.election.spec.probe.is_none())?;
    matches!(head.mismatch?, Mismatch::Illegible | Mismatch::NoId)
        .then(|| Problem { effect: Effect::Blocks, ..unmatched(view, head) })
}

/// Whether the first seat is taken for that of a contender outside the cluster.
pub fn leads_elsewhere(view: &View<'_>) -> bool {
    let is_unmatched =
        |head: &Place<'_>| head.is_foreign_contender() && matches!(head.mismatch, Some(Mismatch::NoMember));
    view.places().first().is_some_and(is_unmatched)
        && (view.election.spec.probe.is_none() || passing(view).is_some_and(|pods| pods.is_empty()))
}

/// The condition LeaderElected while none of the pods leads. `None` if the cause is not particular to this mode.
pub fn without_leader(view: &View<'_>, rejoin_at: Option<Timestamp>) -> Option<Leadership> {
    let Some(head) = view.queue.as_ref()?.first().filter(|head| head.recipe.is_some()) else {
        let (message, remedy) = no_seat(view);
        return Some(Leadership::with_remedy(LeaderState::NoContenders, message, remedy));
    };
    Some(match (head.pod, head.mismatch) {
        (Some(pod), _) => held_back(view, rejoin_at, pod)?,
        (None, Some(Mismatch::Stale(pod))) => stale(head, pod),
        (None, _) if view.election.pattern_error().is_some() => Leadership::blocked(),
        // The operator holds that seat itself, for a pod of another election. So no id is at fault.
        (None, _) if head.seat.held && leads_elsewhere(view) => return None,
        (None, _) if leads_elsewhere(view) => Leadership::Unmatched(unmatched(view, head)),
        (None, _) if view.election.spec.probe.is_some() => undecided(view)?,
        (None, Some(Mismatch::Several(pods))) => ambiguous(head, pods),
        (None, _) => Leadership::Problem(unmatched(view, head)),
    })
}

/// Returns the finding and its remedy.
fn no_seat(view: &View<'_>) -> (String, String) {
    let (zookeeper, path) = (&view.facts.zookeeper, view.election.path());
    if zookeeper.is_path_missing {
        let full = zookeeper.path.as_ref().map_or(path, ToString::to_string);
        let message = format!("the path {full} does not exist on ensemble {}", view.election.spec.ensemble);
        return (
            message,
            "If the application has a leader, compare the path and the ensemble with its settings.".to_owned(),
        );
    }
    let mut children = Vec::from_iter(zookeeper.children.as_deref().unwrap_or_default());
    children.sort_by_key(|child| (!child.is_ephemeral, &child.name));
    let Some(first) = children.first() else {
        let remedy = "If the application has a leader, give the path of its ephemeral lock, or of the folder in which its \
                      contenders queue.";
        return ("the path is a persistent node with no children, so nobody has a seat".to_owned(), remedy.to_owned());
    };
    let mut names =
        Vec::from_iter(children.iter().take(CHILDREN_NAMED).map(|it| printable(&it.name, CHILD_IN_MESSAGE)));
    names.extend((children.len() > CHILDREN_NAMED).then(|| format!("and {} more", children.len() - CHILDREN_NAMED)));
    let remedy = if first.is_ephemeral {
        format!("If the ephemeral child is the lock, create the election again with the path {path}/{}", names[0])
    } else {
        "If the seats are below one of those children, create the election again with that path.".to_owned()
    };
    (format!("the path has no seat, only children that were ignored: {}", names.join(", ")), remedy)
}

fn held_back(view: &View<'_>, rejoin_at: Option<Timestamp>, pod: &Pod) -> Option<Leadership> {
    let has_won = |but: &str, remedy: &str| {
        Some(Leadership::with_remedy(
            LeaderState::LeaderNotReady,
            format!("pod {} has won, but {but}", pod.name),
            remedy,
        ))
    };
    if winner::of(view).is_none() {
        return has_won("is unready", "kubectl zoocrat doctor says why the pod is not Ready.");
    }
    // The pod's own words may change with every probe, and would each time be a write.
    if let Some(fault) = probe::record(view, pod).and_then(|record| record.outcome.fault()) {
        return has_won(&format!("fails the probe: {}", fault.message), remedies::for_observed_probe(fault.cause));
    }
    let at = winner::backs_off_until(view, rejoin_at)?;
    let message = format!("the last terms of pod {} failed; it leads again at {at:.0}", pod.name);
    Some(Leadership::new(LeaderState::BackingOff, message))
}

fn passing<'a>(view: &View<'a>) -> Option<Vec<&'a Arc<Pod>>> {
    queue::passing_holders(view.facts, view.memory, view.places())
}

/// Says why the probe has not shown who holds a nameless first seat.
fn undecided(view: &View<'_>) -> Option<Leadership> {
    Some(match passing(view).as_deref() {
        Some([]) => {
            let asked = *queue::possible_holders(view.facts, view.places()).first()?;
            let fault = probe::record(view, asked)?.outcome.fault()?;
            let message = format!("the first seat names no member, and none passes the probe: {}", fault.message);
            let remedy = remedies::for_observed_probe(fault.cause);
            Leadership::Problem(Problem::new(ProblemReason::NobodyPassesProbe, Effect::Degrades, message, remedy))
        }
        Some([one, other, ..]) => {
            let (one, other) = (&one.name, &other.name);
            let message =
                format!("the first seat names no member, and several pass the probe, such as {one} and {other}");
            let remedy = "Use a probe that only the leader passes.";
            Leadership::Problem(Problem::new(ProblemReason::AmbiguousLeader, Effect::Degrades, message, remedy))
        }
        _ => Leadership::new(LeaderState::HandingOver, "the members are being asked which of them leads"),
    })
}

fn unmatched(view: &View<'_>, head: &Place<'_>) -> Problem {
    let id = seat::show_id(head.id, ID_IN_MESSAGE);
    let message = match head.mismatch {
        _ if head.seat.payload.is_empty() => "the leader's seat has no id".to_owned(),
        Some(Mismatch::NoId) => {
            let pattern = view.election.spec.id_pattern.as_deref().unwrap_or_default().trim_end();
            format!("idPattern '{pattern}' finds no id in the leader's payload \"{id}\"")
        }
        _ => format!("the leader's id \"{id}\" matches no member"),
    };
    Problem::new(ProblemReason::UnmatchedLeader, Effect::Degrades, message, id_advice::advise(view, head))
}

fn ambiguous(head: &Place<'_>, [one, other]: [&Pod; 2]) -> Leadership {
    let id = seat::show_id(head.id, ID_IN_MESSAGE);
    let message = format!("the leader's id \"{id}\" matches several members, such as {} and {}", one.name, other.name);
    let remedy = "Narrow podSelector, or add a probe that only the leader passes.";
    Leadership::Problem(Problem::new(ProblemReason::AmbiguousLeader, Effect::Degrades, message, remedy))
}

fn stale(head: &Place<'_>, pod: &Pod) -> Leadership {
    let id = seat::show_id(head.id, ID_IN_MESSAGE);
    let message =
        format!("the first seat has the id \"{id}\", but is from before pod {} last started or joined", pod.name);
    let remedy = "If the seat does not expire, compare the clocks of ZooKeeper and the node.";
    Leadership::with_remedy(LeaderState::StaleSeat, message, remedy)
}
