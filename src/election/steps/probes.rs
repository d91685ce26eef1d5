//! Which pods to probe, and when.

use std::sync::Arc;

use crate::election::{
    model::{Plan, Pod, ProbeCall, Step},
    term::{
        Stage, State,
        probe::{awaits_members, candidates, record},
    },
};

/// The probes that are due. The plan is told whose results to keep, and when the next is due.
pub fn due(state: &State<'_>, plan: &mut Plan) -> Vec<Step> {
    let view = state.view;
    let Some((probe, term)) = view.election.spec.probe.as_ref().zip(state.term) else { return Vec::new() };
    let period = probe.period();
    let mut steps = Vec::new();
    for pod in targets(state) {
        plan.probed.get_or_insert_default().push(pod.uid.clone());
        match record(view, pod).map(|record| record.began + period) {
            _ if pod.uid == term.claim.pod_uid && !term.is_released() && awaits_members(view, pod) => {}
            Some(due) if due > view.now.instant => plan.wake(due),
            _ => steps.push(Step::Probe(ProbeCall {
                pod: pod.clone(),
                probe: probe.clone(),
                term: term.token,
                began: view.now.instant,
            })),
        }
    }
    steps
}

/// The leader, and from its first failure on its possible successors, so that one is known by its last.
fn targets<'a>(state: &State<'a>) -> Vec<&'a Arc<Pod>> {
    let view = state.view;
    match state.term.map(|term| term.stage) {
        Some(Stage::Claimed(leader) | Stage::Leading(leader) | Stage::Ending(leader, _)) => {
            let suspect = record(view, leader).is_some_and(|record| record.failures > 0);
            [leader].into_iter().chain(candidates(view, leader).filter(|_| suspect)).collect()
        }
        // The handover stops waiting for `notLeader` if the pod turns out to be dead.
        Some(Stage::Released(leader, _)) => vec![leader],
        _ => Vec::new(),
    }
}
