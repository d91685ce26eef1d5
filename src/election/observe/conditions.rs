//! Why the application's leader has no label.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::{id_advice, queue, winner};
use crate::{
    api::Reason,
    election::{
        model::{ConditionValue, Pod, Problem, blocked, seat},
        term::probe,
        view::{Mismatch, Place, View},
    },
    util::text::printable,
};

/// Leaves room in a message for the advice. The status has more of the id.
const ID_IN_MESSAGE: usize = 200;
const CHILDREN_NAMED: usize = 5;
const CHILD_IN_MESSAGE: usize = 64;
const EMPTY_PATH: &str = "the path is a persistent node with no children, so nobody has a seat; if the application has a \
                          leader, give the path of its ephemeral lock, or of the folder in which its contenders queue";

/// What does not pass without a change to the election.
pub fn problem(view: &View<'_>) -> Option<Problem> {
    if let Some(error) = view.election.pattern_error() {
        return Some(Problem { reason: Reason::InvalidPattern, message: format!("idPattern cannot be used: {error}") });
    }
    let head = view.places().first().filter(|head| !head.ours && view.election.spec.probe.is_none())?;
    matches!(head.mismatch?, Mismatch::Illegible | Mismatch::NoId)
        .then(|| Problem { reason: Reason::UnmatchedLeader, message: unmatched(view, head) })
}

/// Whether the first seat is taken for that of a contender outside the cluster.
pub fn leads_elsewhere(view: &View<'_>) -> bool {
    let is_unmatched =
        |head: &Place<'_>| head.is_foreign_contender() && matches!(head.mismatch, Some(Mismatch::NoMember));
    view.places().first().is_some_and(is_unmatched)
        && (view.election.spec.probe.is_none() || passing(view).is_some_and(|pods| pods.is_empty()))
}

/// The condition LeaderElected while none of the pods leads. `None` if the cause is not particular to this mode.
pub fn without_leader(view: &View<'_>, rejoin_at: Option<Timestamp>) -> Option<ConditionValue> {
    let Some(head) = view.queue.as_ref()?.first().filter(|head| head.recipe.is_some()) else {
        return Some((false, Reason::NoContenders, no_seat(view)));
    };
    let (reason, message) = match (head.pod, head.mismatch) {
        (Some(pod), _) => held_back(view, rejoin_at, pod)?,
        (None, Some(Mismatch::Stale(pod))) => (Reason::StaleSeat, stale(head, pod)),
        (None, _) if view.election.pattern_error().is_some() => return Some(blocked()),
        // The operator holds that seat itself, for a pod of another election. So no id is at fault.
        (None, _) if head.seat.held && leads_elsewhere(view) => return None,
        (None, _) if view.election.spec.probe.is_some() => undecided(view, head)?,
        (None, Some(Mismatch::Several(pods))) => (Reason::AmbiguousLeader, ambiguous(head, pods)),
        (None, _) => (Reason::UnmatchedLeader, unmatched(view, head)),
    };
    Some((leads_elsewhere(view), reason, message))
}

fn no_seat(view: &View<'_>) -> String {
    let (zookeeper, path) = (&view.facts.zookeeper, view.election.path());
    if zookeeper.is_path_missing {
        let full = zookeeper.path.as_ref().map_or(path, ToString::to_string);
        return format!(
            "the path {full} does not exist on ensemble {}; if the application has a leader, compare both with its \
             settings",
            view.election.spec.ensemble
        );
    }
    let mut children = Vec::from_iter(zookeeper.children.as_deref().unwrap_or_default());
    children.sort_by_key(|child| (!child.is_ephemeral, &child.name));
    let Some(first) = children.first() else { return EMPTY_PATH.to_owned() };
    let mut names =
        Vec::from_iter(children.iter().take(CHILDREN_NAMED).map(|it| printable(&it.name, CHILD_IN_MESSAGE)));
    names.extend((children.len() > CHILDREN_NAMED).then(|| format!("and {} more", children.len() - CHILDREN_NAMED)));
    let advice = if first.is_ephemeral {
        format!("if the ephemeral one is the lock, create the election again with the path {path}/{}", names[0])
    } else {
        "if the seats are below one of those, create the election again with that path".to_owned()
    };
    format!("the path has no seat, only children that were ignored: {}; {advice}", names.join(", "))
}

fn held_back(view: &View<'_>, rejoin_at: Option<Timestamp>, pod: &Pod) -> Option<(Reason, String)> {
    let has_won = |but: &str| Some((Reason::LeaderNotReady, format!("pod {} has won, but {but}", pod.name)));
    if winner::of(view).is_none() {
        return has_won("is unready");
    }
    // The pod's own words may change with every probe, and would each time be a write.
    if let Some(fault) = probe::record(view, pod).and_then(|record| record.outcome.fault()) {
        return has_won(&format!("fails the probe: {}", fault.message));
    }
    let at = winner::backs_off_until(view, rejoin_at)?;
    Some((Reason::BackingOff, format!("the last terms of pod {} failed; it leads again at {at:.0}", pod.name)))
}

fn passing<'a>(view: &View<'a>) -> Option<Vec<&'a Arc<Pod>>> {
    queue::passing_holders(view.facts, view.memory, view.places())
}

/// Says why the probe has not shown who holds a nameless first seat.
fn undecided(view: &View<'_>, head: &Place<'_>) -> Option<(Reason, String)> {
    match passing(view).as_deref() {
        Some([]) if leads_elsewhere(view) => Some((Reason::UnmatchedLeader, unmatched(view, head))),
        Some([]) => {
            let asked = *queue::possible_holders(view.facts, view.places()).first()?;
            let got = &probe::record(view, asked)?.outcome.fault()?.message;
            Some((
                Reason::NobodyPassesProbe,
                format!("the first seat names no member, and none passes the probe: {got}"),
            ))
        }
        Some([one, other, ..]) => {
            let (one, other) = (&one.name, &other.name);
            let message = format!(
                "the first seat names no member, and several pass the probe, such as {one} and {other}; use a probe that \
                 only the leader passes"
            );
            Some((Reason::AmbiguousLeader, message))
        }
        _ => Some((Reason::HandingOver, "the members are being asked which of them leads".to_owned())),
    }
}

fn unmatched(view: &View<'_>, head: &Place<'_>) -> String {
    let id = seat::show_id(head.id, ID_IN_MESSAGE);
    let finding = match head.mismatch {
        _ if head.seat.payload.is_empty() => "the leader's seat has no id".to_owned(),
        Some(Mismatch::NoId) => {
            let pattern = view.election.spec.id_pattern.as_deref().unwrap_or_default().trim_end();
            format!("idPattern '{pattern}' finds no id in the leader's payload \"{id}\"")
        }
        _ => format!("the leader's id \"{id}\" matches no member"),
    };
    format!("{finding}; {}", id_advice::advise(view, head))
}

fn ambiguous(head: &Place<'_>, [one, other]: [&Pod; 2]) -> String {
    format!(
        "the leader's id \"{}\" matches several members, such as {} and {}; narrow podSelector, or add a probe that only \
         the leader passes",
        seat::show_id(head.id, ID_IN_MESSAGE),
        one.name,
        other.name
    )
}

fn stale(head: &Place<'_>, pod: &Pod) -> String {
    format!(
        "the first seat has the id \"{}\", but is from before pod {} last started or joined; if it does not expire, \
         compare the clocks of ZooKeeper and the node",
        seat::show_id(head.id, ID_IN_MESSAGE),
        pod.name
    )
}
