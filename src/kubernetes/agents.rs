//! Learns from the agents' DaemonSet whether the agents are ready. Agents write nothing, and so cannot report that
//! themselves.

use std::time::{Duration, Instant};

use k8s_openapi::api::{
    apps::v1::{DaemonSet, DaemonSetStatus},
    core::v1::Pod,
};
use kube::{Api, Client, api::ListParams, core::Selector};
use tokio::{sync::watch, time::sleep};

use crate::{
    api::ProblemReason,
    apiserver::request::{ApiError, PAGE, TIMEOUT, within},
    election::{Agents, Effect, Problem},
};

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// How long agents may be unready before that is reported. A new node or a rollout leaves a shorter gap, which is no
/// cause to rewrite every status.
const PATIENCE: Duration = Duration::from_secs(10);
const NODES_NAMED: usize = 3;

/// Polls the named DaemonSet in the operator's own namespace, until the future is dropped.
pub async fn follow(client: Client, name: String, agents: watch::Sender<Agents>) {
    let (sets, pods) = (Api::<DaemonSet>::default_namespaced(client.clone()), Api::default_namespaced(client.clone()));
    let logs =
        format!("Look at kubectl describe daemonset {name} -n {}, and its pods' logs.", client.default_namespace());
    let mut told_at = None::<Instant>;
    loop {
        let set = within(TIMEOUT, sets.get(&name)).await;
        let status = set.as_ref().ok().and_then(|set| set.status.as_ref());
        let found = if status.is_some_and(is_whole) {
            Some(Agents::Ready)
        } else if told_at.is_some_and(|at| at.elapsed() < PATIENCE) {
            None
        } else {
            Some(match set {
                Ok(set) => describe(&set, &pods, &logs).await,
                Err(error) => missing(
                    Effect::Stalls,
                    &format!("the agent's DaemonSet cannot be read: {error}"),
                    "Run helm upgrade, to restore the DaemonSet and the operator's roles.",
                ),
            })
        };
        if let Some(found) = found {
            told_at = Some(Instant::now());
            agents.send_if_modified(|known| std::mem::replace(known, found.clone()) != found);
        }
        sleep(LOOK_EVERY).await;
    }
}

fn is_whole(status: &DaemonSetStatus) -> bool {
    status.number_ready >= status.desired_number_scheduled.max(1)
}

async fn describe(set: &DaemonSet, pods: &Api<Pod>, logs: &str) -> Agents {
    let status = set.status.clone().unwrap_or_default();
    if status.number_ready == 0 {
        // If the API server refuses to create the pods, there are no pods to look at.
        let is_refused = status.current_number_scheduled == 0 && status.desired_number_scheduled > 0;
        let hint = if is_refused { "The agents' namespace needs the Pod Security level privileged. " } else { "" };
        return missing(Effect::Stalls, "no agent is ready on any node", &format!("{hint}{logs}"));
    }
    // The nodes' names only add detail to the count, so a failure to list them is ignored.
    let nodes = unready_nodes(set, pods).await.unwrap_or_default();
    let names = nodes.iter().take(NODES_NAMED).map(String::as_str).collect::<Vec<_>>().join(", ");
    let message = format!(
        "no agent is ready on {} of {} nodes{}, where clients keep their connections to an old leader",
        status.desired_number_scheduled - status.number_ready,
        status.desired_number_scheduled,
        if names.is_empty() { names } else { format!(" ({names})") },
    );
    missing(Effect::Degrades, &message, logs)
}

fn missing(effect: Effect, why: &str, remedy: &str) -> Agents {
    Agents::Missing(Problem::new(
        ProblemReason::NoAgent,
        effect,
        format!("staleConnections is Reset, but {why}"),
        remedy,
    ))
}

async fn unready_nodes(set: &DaemonSet, pods: &Api<Pod>) -> Result<Vec<String>, ApiError> {
    let selector = set.spec.as_ref().and_then(|spec| Selector::try_from(spec.selector.clone()).ok());
    let (mut params, mut nodes) =
        (ListParams::default().labels_from(&selector.unwrap_or_default()).limit(PAGE), Vec::new());
    let is_ready = |pod: &Pod| {
        let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
        conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
    };
    loop {
        let page = within(TIMEOUT, pods.list(&params)).await?;
        nodes.extend(page.items.into_iter().filter(|pod| !is_ready(pod)).filter_map(|pod| pod.spec?.node_name));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() || nodes.len() >= NODES_NAMED {
            return Ok(nodes);
        }
    }
}
