//! When the pod that has won the application's election may have a term, and who contends beside it.

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::jiff::Timestamp;

use crate::election::{
    model::{
        Pod,
        seat::{self, Tag},
    },
    term::probe,
    view::{Mismatch, View},
};

/// The pod that holds the first seat, if it is fit to lead.
pub fn of<'a>(view: &View<'a>) -> Option<&'a Arc<Pod>> {
    let pod = view.places().first()?.pod?;
    (view.bars_to_leading(pod).next().is_none() && view.other_recipe().is_none()).then_some(pod)
}

/// Whether nothing keeps the winner from leading.
pub fn is_due(view: &View<'_>, rejoin_at: Option<Timestamp>) -> bool {
    let serves = |pod: &Arc<Pod>| view.election.spec.probe.is_none() || probe::passes(view, pod);
    of(view).is_some_and(serves) && backs_off_until(view, rejoin_at).is_none()
}

/// The back-off after failed terms holds only for the pod that had them. Another winner leads at once.
pub fn backs_off_until(view: &View<'_>, rejoin_at: Option<Timestamp>) -> Option<Timestamp> {
    let has_failed = view.record.claim()?.pod_uid == of(view)?.uid;
    rejoin_at.filter(|_| has_failed)
}

/// The pods that count as having a seat.
pub fn contenders(view: &View<'_>) -> BTreeSet<Tag> {
    if all_members_contend(view) {
        view.facts.pods.iter().map(|pod| pod.tag).collect()
    } else {
        view.places().iter().filter_map(|place| Some(place.pod?.tag)).collect()
    }
}

/// Whether every eligible member counts as a contender, because the seats do not show who waits.
fn all_members_contend(view: &View<'_>) -> bool {
    let Some(head) = view.places().first() else {
        return view.record.claim().is_some_and(|claim| seat::is_single_node(&claim.seat));
    };
    if head.is_nameless() && view.election.spec.probe.is_some() {
        return true;
    }
    // If the first seat is not accounted for, the leader may be among the members.
    let is_accounted_for = head.ours || matches!(head.mismatch, Some(Mismatch::NoMember | Mismatch::Stale(_)));
    seat::is_single_node(&head.seat.name) && is_accounted_for
}
