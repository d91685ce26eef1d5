//! Compares a status with the live pods and the Lease, so that no command reports a leader that is gone.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

use super::{
    cluster::{Cluster, FetchedElection, ask},
    operators::Operators,
    output::clean,
};
use crate::{
    api::{Condition, LeaderState, Mode, Truth},
    election::Election,
    kubernetes::read_pod,
};

const READS_AT_ONCE: usize = 16;

/// Whether the pod is ready by the election's own rule, which its `candidates` can change.
pub fn is_ready(election: &Election, pod: &Pod) -> bool {
    election.finds_ready(&read_pod(pod))
}

/// The pod that the status names as the leader.
pub fn named_leader(election: &Election) -> Option<&String> {
    election.status.leader.as_ref()?.pod.as_ref()
}

/// Why the named leader cannot be leading. `pod` is the pod that now has the leader's name.
pub fn contradiction(election: &Election, pod: Option<&Pod>) -> Option<String> {
    let (name, claim) = (named_leader(election)?, election.status.claim.as_ref()?);
    let state = match pod.filter(|pod| pod.uid().as_deref() == Some(&claim.pod_uid.0)) {
        None => "is gone",
        // A turn under `exec` may finish after its pod is deleted.
        Some(pod)
            if election.spec.mode == Mode::Selector && read_pod(pod).exec.is_some_and(|it| it.deadline.is_some()) =>
        {
            return None;
        }
        Some(pod) if pod.metadata.deletion_timestamp.is_some() && election.spec.mode != Mode::Observe => {
            "is being deleted"
        }
        Some(pod) if !is_ready(election, pod) && !election.status.holds(Condition::PAUSED) => "is not ready",
        Some(_) => return None,
    };
    Some(format!("the status is stale: it names pod {name}, which {state}"))
}

/// Removes the leader from each status that the leader's pod contradicts. Returns warnings for the user.
pub async fn against_pods(cluster: &Cluster, found: &mut [FetchedElection]) -> BTreeSet<String> {
    let check = async |found: &mut FetchedElection| {
        let (election, name) = (&found.election, named_leader(&found.election)?);
        match ask(cluster.api::<Pod>(&election.namespace).get_opt(name)).await {
            Ok(pod) => withdraw_leader(found, contradiction(election, pod.as_ref())?),
            Err(error) if error.code() == Some(403) => {
                return Some("the status may be stale: you may not read the leader's pod".to_owned());
            }
            Err(error) => return Some(format!("the status may be stale: cannot read the leader's pod: {error}")),
        }
        None
    };
    stream::iter(found).map(check).buffer_unordered(READS_AT_ONCE).filter_map(std::future::ready).collect().await
}

/// Does what [`against_pods`] does, and prints its warnings. It also warns if no operator keeps a status current.
pub async fn fully(cluster: &Cluster, found: &mut [FetchedElection]) {
    if found.is_empty() {
        return;
    }
    let (mut warnings, operators) = tokio::join!(against_pods(cluster, found), Operators::find(cluster));
    warnings.extend(staleness_warnings(&operators, found));
    warnings.iter().for_each(|warning| warn(warning));
}

/// Warnings about the statuses that no operator keeps current, with one warning for each cause.
pub fn staleness_warnings(operators: &Operators, found: &[FetchedElection]) -> Vec<String> {
    let mut by_cause = BTreeMap::<String, Vec<&Election>>::new();
    for FetchedElection { election, .. } in found {
        operators.why_stale(election).into_iter().for_each(|cause| by_cause.entry(cause).or_default().push(election));
    }
    let warning = |(cause, elections): (String, Vec<&Election>)| match elections[..] {
        [only] => format!("the status of {} may be stale: {cause}", only.name),
        _ => format!("the status of each of {} elections may be stale: {cause}", elections.len()),
    };
    by_cause.into_iter().map(warning).collect()
}

pub fn warn(warning: &str) {
    eprintln!("warning: {}", clean(warning));
}

/// Removes the leader from the parsed status, and from the raw object that `-o json` prints.
fn withdraw_leader(found: &mut FetchedElection, why: String) {
    let status = &mut found.election.status;
    status.leader = None;
    status.participants.iter_mut().for_each(|participant| participant.is_leader = false);
    for condition in &mut status.conditions {
        let truth = match condition.kind.as_str() {
            Condition::LEADER_ELECTED => Truth::False,
            // A Ready that is already false keeps its own reason.
            Condition::READY if condition.holds() => Truth::Unknown,
            _ => continue,
        };
        (condition.status, condition.reason, condition.message) = (truth, LeaderState::Stale.to_string(), why.clone());
    }
    found.object["status"] = json!(status);
}
