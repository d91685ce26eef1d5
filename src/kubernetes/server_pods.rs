//! Reads the pods of the bundled servers, and finds what is unwise about them.

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, ResourceExt};

use super::cache::raw;
use crate::{
    api::Warning,
    apiserver::request::{ApiError, TIMEOUT, within},
    election::Servers,
};

/// The label with which the chart gives the number of servers in a server's own ensemble.
const SIZE: &str = "zoocrat.io/servers";
/// The label of three servers that ask for a password.
const PASSWORD: &str = "zoocrat.io/password";

/// The pods of the bundled servers. A server whose pod does not exist is left out.
pub struct ServerPods(Vec<Pod>);

impl ServerPods {
    /// Reads pods in the operator's own namespace.
    pub async fn read(client: &Client, names: &[String]) -> Result<Self, ApiError> {
        let api = Api::<Pod>::default_namespaced(client.clone());
        let found = futures::future::try_join_all(names.iter().map(|name| within(TIMEOUT, api.get_opt(name)))).await?;
        Ok(Self(found.into_iter().flatten().collect()))
    }

    pub fn uids(&self) -> Servers {
        self.0.iter().map(|pod| raw::uid(&pod.metadata)).collect()
    }

    pub fn warning(&self, has_password: bool) -> Option<Warning> {
        let outdated = |pod: &Pod| single_server(pod).or_else(|| open_server(pod).filter(|_| has_password));
        self.0.iter().find_map(outdated).or_else(|| self.shared_node()).or_else(|| self.0.iter().find_map(unready))
    }

    fn shared_node(&self) -> Option<Warning> {
        let on_its_node = |pod: &&Pod| self.0.iter().filter(|other| node(other) == node(pod)).count();
        let pod = self.0.iter().rev().find(|pod| node(pod).is_some() && on_its_node(pod) > 1)?;
        Some(Warning {
            message: format!(
                "a majority of ZooKeeper's servers run on node {}, so no leader is replaced while that node is lost",
                node(pod)?
            ),
            remedy: format!(
                "Once a node without a server has room, move one server there: kubectl delete pod {} -n {}",
                pod.name_any(),
                pod.namespace()?
            ),
        })
    }
}

fn node(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref()
}

fn unready(pod: &Pod) -> Option<Warning> {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let is_ready = conditions.any(|it| it.type_ == "Ready" && it.status == "True");
    let (name, namespace) = (pod.name_any(), pod.namespace().filter(|_| !is_ready)?);
    Some(Warning {
        message: format!("ZooKeeper's server {name} is not ready, so the loss of another server may stop failovers"),
        remedy: format!(
            "A server takes about 40 seconds to start. After that, see kubectl describe pod {name} -n {namespace}"
        ),
    })
}

/// A StatefulSet of one server cannot grow, so it stays when the manifests of three are applied.
fn single_server(pod: &Pod) -> Option<Warning> {
    let owner = pod.owner_references().first().filter(|_| pod.labels().get(SIZE).is_some_and(|size| size == "1"))?;
    let claims = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    let claims: String =
        claims.filter_map(|it| Some(format!(" pvc/{}", it.persistent_volume_claim.as_ref()?.claim_name))).collect();
    Some(Warning {
        message: "ZooKeeper is still one server, though the operator's settings name three, so no leader is replaced \
                  while that server is away"
            .to_owned(),
        remedy: format!(
            "Delete that server, and apply the manifests again: kubectl delete statefulset/{}{claims} --cascade=foreground -n {}",
            owner.name,
            pod.namespace()?
        ),
    })
}

/// Three servers cannot take on a password one by one, so they stay when manifests with a password are applied.
fn open_server(pod: &Pod) -> Option<Warning> {
    let owner = pod.owner_references().first().filter(|_| !pod.labels().contains_key(PASSWORD))?;
    Some(Warning {
        message: "ZooKeeper's servers still ask for no password, so any pod that reaches them can disturb elections"
            .to_owned(),
        remedy: format!(
            "Stop the servers, and apply the manifests again: kubectl delete statefulset/{} --cascade=foreground -n {}",
            owner.name,
            pod.namespace()?
        ),
    })
}
