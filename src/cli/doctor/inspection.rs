//! One election as `doctor` sees it, and what is found about it.

use k8s_openapi::{
    api::core::v1::{Container, Pod, Service, ServicePort},
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::ResourceExt;
use serde::Serialize;

use crate::{
    api::{
        Mode,
        keys::{self, PodKey},
    },
    election::Election,
};

const PODS_NAMED: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Ok,
    Warning,
    Problem,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

pub struct Inspection<'a> {
    pub election: &'a Election,
    /// All pods of the namespace, whether or not the election selects them.
    pub pods: &'a [Pod],
    pub members: Vec<&'a Pod>,
    pub steered: Vec<&'a Service>,
    pub findings: Vec<Finding>,
}

impl<'a> Inspection<'a> {
    pub fn new(election: &'a Election, pods: &'a [Pod], services: &'a [Service]) -> Self {
        Self {
            election,
            pods,
            members: pods.iter().filter(|pod| election.spec.pod_selector.matches(&pod.labels().into())).collect(),
            steered: services
                .iter()
                .filter(|service| service.labels().get(keys::ELECTION) == Some(&election.name))
                .collect(),
            findings: Vec::new(),
        }
    }

    pub fn observes(&self) -> bool {
        self.election.spec.mode == Mode::Observe
    }

    pub fn staying(&self) -> impl Iterator<Item = &'a Pod> {
        self.members.iter().copied().filter(|pod| pod.metadata.deletion_timestamp.is_none())
    }

    pub fn is_retired(&self, pod: &Pod) -> bool {
        !self.observes() && pod.annotations().contains_key(&PodKey::Retired.of(&self.election.name))
    }

    pub fn is_finished(&self) -> bool {
        self.election.is_finished(self.staying().map(|pod| self.is_retired(pod)), !self.steered.is_empty())
    }

    pub fn note(&mut self, severity: Severity, message: impl Into<String>, remedy: &str) {
        self.findings.push(Finding {
            severity,
            message: message.into(),
            remedy: (!remedy.is_empty()).then(|| remedy.to_owned()),
        });
    }
}

pub fn containers(pod: &Pod) -> impl Iterator<Item = &Container> {
    pod.spec.iter().flat_map(|spec| spec.containers.iter().chain(spec.init_containers.iter().flatten()))
}

pub fn list(pods: &[&Pod]) -> String {
    let mut names: Vec<String> = pods.iter().take(PODS_NAMED).map(|pod| pod.name_any()).collect();
    names.extend((pods.len() > PODS_NAMED).then(|| format!("and {} more", pods.len() - PODS_NAMED)));
    names.join(", ")
}

/// The pods' port to which a Service's port leads.
pub fn target_of(port: &ServicePort) -> IntOrString {
    port.target_port.clone().unwrap_or(IntOrString::Int(port.port))
}
