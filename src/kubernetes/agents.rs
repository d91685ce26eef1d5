//! Finds the agents' pods, and the nodes that have none.

use std::{collections::BTreeMap, fmt::Debug, net::SocketAddr};

use k8s_openapi::api::{
    apps::v1::DaemonSet,
    core::v1::{Node, Pod},
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::ListParams,
    core::{PartialObjectMeta, Selector},
};
use serde::de::DeserializeOwned;

use super::stranded;
use crate::apiserver::request::{ApiError, PAGE, TIMEOUT, within};

/// The variable in which the agent gets the address to listen on.
const LISTEN: &str = "ZOOCRAT_LISTEN";

pub enum AgentPod {
    /// The DaemonSet has no pod for the node.
    Absent,
    NotRunning,
    Running {
        name: String,
        address: Option<SocketAddr>,
    },
    /// Kubernetes has lost the node, so it has no clients that matter.
    OnLostNode,
}

pub struct Census {
    /// The DaemonSet wants pods and has none, as when the API server refuses to create them.
    pub is_refused: bool,
    pub by_node: BTreeMap<String, AgentPod>,
}

/// Reads the named DaemonSet in the operator's own namespace.
pub async fn census(client: &Client, name: &str, may_read_nodes: bool) -> Result<Census, ApiError> {
    let set = within(TIMEOUT, Api::<DaemonSet>::default_namespaced(client.clone()).get(name)).await?;
    let selector = set.spec.as_ref().and_then(|spec| Selector::try_from(spec.selector.clone()).ok());
    let mut by_node = BTreeMap::new();
    if may_read_nodes {
        let nodes = Api::<PartialObjectMeta<Node>>::all(client.clone());
        each(&nodes, Selector::default(), |node| drop(by_node.insert(node.name_any(), AgentPod::Absent))).await?;
    }
    let pods = Api::<Pod>::default_namespaced(client.clone());
    each(&pods, selector.unwrap_or_default(), |pod| by_node.extend(agent(&pod))).await?;
    let is_refused = set.status.is_some_and(|it| it.current_number_scheduled == 0 && it.desired_number_scheduled > 0);
    Ok(Census { is_refused, by_node })
}

async fn each<K>(api: &Api<K>, selector: Selector, mut visit: impl FnMut(K)) -> Result<(), ApiError>
where
    K: Resource + Clone + Debug + DeserializeOwned,
{
    let mut params = ListParams::default().labels_from(&selector).limit(PAGE);
    loop {
        let page = within(TIMEOUT, api.list(&params)).await?;
        page.items.into_iter().for_each(&mut visit);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}

fn agent(pod: &Pod) -> Option<(String, AgentPod)> {
    let (spec, status) = (pod.spec.as_ref()?, pod.status.as_ref()?);
    // Until it is scheduled, a DaemonSet's pod names its node only in its affinity.
    let wanted = || {
        let affinity = spec.affinity.as_ref()?.node_affinity.as_ref()?;
        let term =
            affinity.required_during_scheduling_ignored_during_execution.as_ref()?.node_selector_terms.first()?;
        term.match_fields.as_ref()?.first()?.values.as_ref()?.first().cloned()
    };
    let address = || {
        let listen = spec.containers.first()?.env.as_ref()?.iter().find(|it| it.name == LISTEN)?.value.as_ref()?;
        Some(SocketAddr::new(status.pod_ip.as_ref()?.parse().ok()?, listen.rsplit(':').next()?.parse().ok()?))
    };
    let agent = if stranded::is_node_lost(status) {
        AgentPod::OnLostNode
    } else if status.container_statuses.iter().flatten().any(|container| container.ready) {
        AgentPod::Running { name: pod.name_any(), address: address() }
    } else {
        AgentPod::NotRunning
    };
    Some((spec.node_name.clone().or_else(wanted)?, agent))
}
