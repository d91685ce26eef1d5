//! Cleans up after an election that no longer exists.

use std::sync::Arc;

use super::{
    model::{ApiStep, Election, Memory, Now, Plan, Pod, PodKeys, Service, Step, Work},
    steps::services,
};

/// Removes every trace of the election from pods and Services.
pub fn dissolve(election: &str, pods: &[Arc<Pod>], services: &[Arc<Service>], memory: &Memory, now: Now) -> Plan {
    let labelled = pods.iter().filter(|pod| pod.election_keys.contains_key(election));
    let mut wanted: Vec<Step> = services::close_orphans(election, services).collect();
    wanted.extend(services::disown(election, services));
    wanted.extend(labelled.map(|pod| Step::from(ApiStep::Label { pod: pod.clone(), keys: PodKeys::default() })));
    memory.lanes.schedule(
        Plan { settled: wanted.is_empty(), ..Plan::default() },
        wanted.into_iter().map(Work::from).collect(),
        now.instant,
    )
}

/// Whether [`dissolve`] has cause to run. A pod that is only retired may be waiting for an election yet to be made.
pub fn has_left_traces(election: &str, pods: &[Arc<Pod>], services: &[Arc<Service>]) -> bool {
    pods.iter().any(|pod| pod.keys_of(election).by_operator())
        || services::close_orphans(election, services).next().is_some()
}

/// Whether the leader of a deleted election may still have its role or its traffic. `successor` is the election that has
/// the name now. A successor stores its first claim only after it has demoted every pod.
pub fn may_still_lead(
    election: &str,
    successor: Option<&Election>,
    pods: &[Arc<Pod>],
    services: &[Arc<Service>],
) -> bool {
    let has_role = pods.iter().any(|pod| pod.keys_of(election).leads());
    successor.is_none_or(|successor| successor.record().claim().is_none())
        && (has_role || services::close_orphans(election, services).next().is_some())
}
