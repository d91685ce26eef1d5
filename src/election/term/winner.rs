//! Mode Observe: when the pod that has won the application's election may have a term, and the traffic.

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;

use super::{
    probe,
    rejoin::rejoin_at,
    stage::{Stage, Term},
    turns,
};
use crate::{
    api::EndReason,
    election::{
        model::{Pod, seat},
        view::{Mismatch, View, observe, unfitness_to_lead},
    },
};

/// How long Services stay with a pod that has lost its seat, while the next winner has yet to pass the probe. To close
/// them would use up kube-proxy's one batch of that second, and keep clients from a winner that is ready sooner.
const PATIENCE: Duration = Duration::from_millis(750);

/// The pod that holds the first seat, if it is fit to lead.
pub fn of<'a>(view: &View<'a>) -> Option<&'a Arc<Pod>> {
    let pod = view.places().first().filter(|_| view.observes())?.pod?;
    (unfitness_to_lead(view.election, pod).next().is_none() && view.other_recipe().is_none()).then_some(pod)
}

/// Whether nothing keeps the winner from leading.
pub fn is_due(view: &View<'_>, term: Option<Term<'_>>) -> bool {
    let serves = |pod: &Arc<Pod>| view.election.spec.probe.is_none() || probe::passes(view, pod);
    of(view).is_some_and(serves) && backs_off_until(view, term).is_none()
}

/// Only for the pod whose terms have failed. Another winner does not pay for them.
pub fn backs_off_until(view: &View<'_>, term: Option<Term<'_>>) -> Option<Timestamp> {
    let has_failed = term?.claim.pod_uid == of(view)?.uid;
    rejoin_at(view, term).filter(|_| has_failed)
}

/// Until when the last leader keeps the Services, in the hope that the next is about to pass the probe.
pub fn awaited_until(view: &View<'_>, term: Option<Term<'_>>) -> Option<Timestamp> {
    let Stage::Over(EndReason::SeatLost, at) = term?.stage else { return None };
    let is_probed = view.observes() && view.election.spec.probe.is_some();
    Some(turns::after(at, PATIENCE)).filter(|until| is_probed && *until > view.now.wall)
}

/// The pods to ask whether they serve as the leader, while no term goes on.
pub fn suspects<'a>(view: &View<'a>) -> Vec<&'a Arc<Pod>> {
    let mut pods = observe::possible_holders(view.facts, view.places());
    pods.extend(of(view).filter(|winner| pods.iter().all(|pod| pod.uid != winner.uid)));
    pods
}

/// Whether every eligible member counts as a contender, because the seats do not show who waits.
pub fn all_members_contend(view: &View<'_>) -> bool {
    let Some(head) = view.places().first() else {
        return view.record.claim().is_some_and(|claim| seat::is_single_node(&claim.seat));
    };
    if head.is_nameless() && view.election.spec.probe.is_some() {
        return true;
    }
    // Otherwise the leader may be among them.
    let is_accounted_for = head.ours || matches!(head.mismatch, Some(Mismatch::NoMember | Mismatch::Stale(_)));
    seat::is_single_node(&head.seat.name) && is_accounted_for
}
