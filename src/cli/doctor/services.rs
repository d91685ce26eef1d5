//! What `doctor` looks for in Services, beside what the operator reports of them.

use k8s_openapi::api::core::v1::{Pod, Service, ServiceSpec};
use kube::ResourceExt;

use super::inspection::{Finding, Inspection, Severity};
use crate::{
    api::{
        Condition,
        keys::{self, OwnService},
    },
    cli::{cluster::FetchedElection, verify},
};

/// The Services that are marked for an election that does not exist, so that no status can tell of them.
pub fn strays<'a>(services: &'a [Service], elections: &[FetchedElection]) -> Vec<&'a Service> {
    let is_missing = |name: &String| elections.iter().all(|found| found.election.name != *name);
    services.iter().filter(|service| service.labels().get(keys::ELECTION).is_some_and(is_missing)).collect()
}

pub fn marked_for(service: &Service) -> &str {
    service.labels().get(keys::ELECTION).map_or("", String::as_str)
}

pub fn stray_finding(severity: Severity, stray: &Service) -> Finding {
    Finding {
        severity,
        message: format!(
            "Service {} is marked for the election {:?}, which does not exist",
            stray.name_any(),
            marked_for(stray)
        ),
        remedy: Some(format!(
            "Correct its label {}, which a prefix from kustomize does not change. To stop using zoocrat, remove that label, and give the Service your own selector.",
            keys::ELECTION
        )),
    }
}

fn selector(service: &Service) -> impl Iterator<Item = (&String, &String)> {
    service.spec.iter().flat_map(|spec| spec.selector.iter().flatten())
}

impl Inspection<'_> {
    /// `is_current` says whether the status can be believed.
    pub fn check_services(&mut self, strays: &[&Service], is_current: bool) {
        let name = &self.election.name;
        let has_none = self.steered.is_empty() && self.election.spec.service.is_none();
        for stray in strays {
            // A Service that a deleted election has left closed is only a warning, unless this election has no Service.
            let is_open = selector(stray).any(|(_, value)| value != keys::NOBODY);
            self.findings
                .push(stray_finding(if has_none || is_open { Severity::Problem } else { Severity::Warning }, stray));
        }
        if has_none && strays.is_empty() {
            let remedy =
                format!("To get such a Service, set spec.service, or label a Service {}={name}", keys::ELECTION);
            self.note(Severity::Ok, "this election has no Service", &remedy);
        }
        let is_follower = |pod: &&Pod| pod.labels().contains_key(&keys::PodKey::Follower.of(name));
        if self.election.spec.wants(OwnService::Followers) && !self.members.iter().any(is_follower) {
            let message =
                format!("Service {} reaches nobody, since no member follows", OwnService::Followers.name(name));
            let remedy = if self.observes() {
                "A follower is Ready and does not lead. If the application has a queue, a follower also needs an entry there that names the pod."
            } else {
                "kubectl zoocrat status says what keeps each member out."
            };
            self.note(Severity::Warning, message, remedy);
        }
        let leader =
            verify::named_leader(self.election).filter(|_| self.election.status.holds(Condition::LEADER_ELECTED));
        for service in self.steered.clone() {
            if let Some(leader) = leader.filter(|_| is_current) {
                self.note(Severity::Ok, format!("Service {} selects {leader}", service.name_any()), "");
            }
            if let Some(spec) = &service.spec {
                self.check_reach(&service.name_any(), spec);
                self.check_resets(&service.name_any(), spec);
            }
        }
    }

    /// Reports each steered Service that selects no ready pod. It is used when the status cannot be believed.
    pub fn check_selected_pods(&mut self) {
        let key = keys::PodKey::Member.of(&self.election.name);
        for service in self.steered.clone() {
            let selected = selector(service).find(|(selected, _)| **selected == key).map(|(_, uid)| uid);
            let is_there = |uid| {
                self.pods
                    .iter()
                    .any(|pod| pod.metadata.uid.as_ref() == Some(uid) && verify::is_ready(self.election, pod))
            };
            if selected.is_some_and(|uid| !is_there(uid)) {
                self.note(Severity::Problem, format!("Service {} selects no ready pod", service.name_any()), "");
            }
        }
    }

    fn check_reach(&mut self, service: &str, spec: &ServiceSpec) {
        let is_local = |policy: &Option<String>| policy.as_deref() == Some("Local");
        if is_local(&spec.internal_traffic_policy) {
            self.note(
                Severity::Warning,
                format!(
                    "Service {service} has internalTrafficPolicy Local, so only pods on the leader's node reach it"
                ),
                "Remove that field.",
            );
        }
        if is_local(&spec.external_traffic_policy) {
            self.note(
                Severity::Warning,
                format!(
                    "Service {service} has externalTrafficPolicy Local, so from outside only the leader's node answers"
                ),
                "A load balancer then follows a handover only as fast as its health checks. The policy Cluster has no such delay.",
            );
        }
        if spec.cluster_ip.as_deref() == Some("None") && !self.is_gated(spec) {
            self.note(
                Severity::Ok,
                format!(
                    "Service {service} is headless, so clients follow the leader once their cached DNS answer expires"
                ),
                "",
            );
        }
    }
}
