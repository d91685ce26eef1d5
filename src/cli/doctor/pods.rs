//! What `doctor` looks for in an election's pods.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{Container, Pod},
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::ResourceExt;
use serde_json::json;

use super::{
    inspection::{Inspection, Severity, containers, list, target_of},
    unready::Unreadiness,
};
use crate::{
    cli::{cluster::FetchedElection, inject::sidecar, verify::is_ready},
    kubernetes::read_pod,
};

impl Inspection<'_> {
    pub fn check_members(&mut self) {
        if self.members.is_empty() {
            let selector = json!(self.election.spec.pod_selector);
            return self.note(
                Severity::Problem,
                format!("no pod matches podSelector {selector}"),
                &format!("Compare it with: kubectl get pods -n {} --show-labels. If the pods do not exist, the Events of their workload say why.", self.election.namespace),
            );
        }
        if self.is_finished() {
            let remedy = "To put a pod back: kubectl zoocrat requeue POD";
            return self.note(Severity::Ok, "every member has retired, so nobody leads", remedy);
        }
        let (retired, others): (Vec<&Pod>, Vec<&Pod>) = self.staying().partition(|pod| self.is_retired(pod));
        let (eligible, unready): (Vec<&Pod>, Vec<&Pod>) =
            others.into_iter().partition(|pod| is_ready(self.election, pod));
        let (overall, each) = if eligible.is_empty() {
            (Severity::Problem, Severity::Problem)
        } else {
            (Severity::Ok, Severity::Warning)
        };
        self.note(overall, format!("{} of {} selected pods are eligible", eligible.len(), self.members.len()), "");
        let mut by_cause = BTreeMap::<Unreadiness, Vec<&Pod>>::new();
        unready.into_iter().for_each(|pod| by_cause.entry(Unreadiness::of(pod)).or_default().push(pod));
        for (cause, pods) in by_cause {
            let remedy = cause.remedy(pods[0], self.observes());
            self.note(each, format!("not ready: {}; {cause}", list(&pods)), &remedy);
        }
        if !retired.is_empty() {
            self.note(each, format!("retired: {}", list(&retired)), "To put a pod back: kubectl zoocrat requeue POD");
        }
    }

    pub fn check_spread(&mut self) {
        let eligible = self.staying().filter(|pod| is_ready(self.election, pod) && !self.is_retired(pod));
        let nodes = Vec::from_iter(eligible.filter_map(|pod| pod.spec.as_ref()?.node_name.as_ref()));
        if let [node, _, ..] = nodes[..]
            && nodes.iter().all(|other| *other == node)
        {
            self.note(
                Severity::Warning,
                format!(
                    "all {} eligible pods are on node {node}, so none can take over if that node is lost",
                    nodes.len()
                ),
                "Give the pods topologySpreadConstraints with topologyKey: kubernetes.io/hostname.",
            );
        }
    }

    pub fn check_ports(&mut self) {
        let mut uses: Vec<(String, IntOrString, &str)> = Vec::new();
        for service in &self.steered {
            for port in service.spec.iter().flat_map(|spec| spec.ports.iter().flatten()) {
                let target = target_of(port);
                uses.push((
                    format!("Service {}", service.name_any()),
                    target,
                    port.protocol.as_deref().unwrap_or("TCP"),
                ));
            }
        }
        uses.extend(
            self.election
                .spec
                .listener
                .iter()
                .map(|listener| ("the listener".to_owned(), listener.port.clone(), "TCP")),
        );
        let probed = self.election.spec.probe.as_ref().and_then(|probe| probe.handler.port());
        uses.extend(probed.map(|port| ("the probe".to_owned(), port.clone(), "TCP")));
        let checked = self.election.spec.candidates().check.as_ref().and_then(|check| check.handler.port());
        uses.extend(checked.map(|port| ("the check".to_owned(), port.clone(), "TCP")));
        for (user, port, protocol) in uses {
            let lacking: Vec<&Pod> =
                self.members.iter().copied().filter(|pod| !may_serve(pod, &port, protocol)).collect();
            match &port {
                _ if lacking.is_empty() => {}
                IntOrString::String(name) => self.note(
                    Severity::Problem,
                    format!("{user} uses the port named {name}, which these pods lack: {}", list(&lacking)),
                    "Give a container port that name, or use a number.",
                ),
                IntOrString::Int(number) => self.note(
                    Severity::Warning,
                    format!("{user} uses port {number}, but these pods declare only others: {}", list(&lacking)),
                    "If the pods do not listen on that port, connections are refused.",
                ),
            }
        }
    }

    pub fn check_draining(&mut self) {
        let waits =
            |container: &Container| container.lifecycle.as_ref().is_some_and(|lifecycle| lifecycle.pre_stop.is_some());
        // Under `zoocrat exec` the next command starts only after this one has ended, so a delay would gain nothing.
        let needs_delay = |pod: &&Pod| {
            let read = read_pod(pod);
            read.exec.is_none() && !read.has_gate() && !containers(pod).any(waits)
        };
        let abrupt = Vec::from_iter(self.members.iter().copied().filter(needs_delay));
        if !self.steered.is_empty() && !abrupt.is_empty() {
            self.note(
                Severity::Warning,
                format!("no preStop delay, so a deleted leader may stop before traffic has moved: {}", list(&abrupt)),
                "Add to the container: lifecycle: {preStop: {sleep: {seconds: 5}}}",
            );
        }
    }

    /// Finds pods that run `zoocrat exec` in an election without grants. If the election has no listener, neither the
    /// operator nor `exec` can notice that mistake.
    pub fn check_exec(&mut self, neighbours: &[FetchedElection]) {
        let idle: Vec<&Pod> = self.members.iter().copied().filter(|pod| read_pod(pod).exec.is_some()).collect();
        if self.election.spec.grant_seconds().is_none() && !idle.is_empty() {
            let another_gives_grants = neighbours.iter().any(|it| it.election.spec.grant_seconds().is_some());
            self.note(
                if another_gives_grants { Severity::Warning } else { Severity::Problem },
                format!("this election gives no grants, so it starts no command under zoocrat exec: {}", list(&idle)),
                "If no other election has a listener for these pods, add: listener: {port: 9090, grantSeconds: 20}",
            );
        }
    }

    /// Finds sidecars that no election calls, and gates that the Services bypass.
    pub fn check_sidecars(&mut self, neighbours: &[FetchedElection]) {
        let idle = Vec::from_iter(self.members.iter().copied().filter(|pod| read_pod(pod).has_sidecar));
        if self.election.spec.listener.is_none() && !idle.is_empty() {
            let another_has_listener = neighbours.iter().any(|it| it.election.spec.listener.is_some());
            self.note(
                if another_has_listener { Severity::Warning } else { Severity::Problem },
                format!("this election has no listener, so it runs no hook and opens no gate: {}", list(&idle)),
                "If no other election has a listener for these pods, add: listener: {port: 9090}",
            );
        }
        let gated = Vec::from_iter(self.members.iter().map(|pod| read_pod(pod)).filter(|pod| pod.has_gate()));
        let ports =
            self.steered.iter().flat_map(|service| service.spec.iter().flat_map(|it| it.ports.iter().flatten()));
        let mut targets = ports.map(target_of);
        let is_bypassed =
            !self.steered.is_empty() && !targets.any(|port| gated.iter().any(|pod| pod.has_gate_at(&port)));
        if let Some(gate) = gated.first().and_then(|pod| pod.gates.first()).filter(|_| is_bypassed) {
            self.note(
                Severity::Warning,
                "the pods have gates, but no Service of the leader goes to a gate",
                &format!(
                    "Set gatePort: {gate} in the election's service.ports, or targetPort: {gate} in your own Service."
                ),
            );
        }
    }

    pub fn check_probe(&mut self) {
        let spec = &self.election.spec;
        if spec.probe.is_some() || spec.grant_seconds().is_some() || self.observes() || self.is_finished() {
            return;
        }
        let remedy = match self.members.iter().find_map(|pod| fitting_probe(pod)) {
            Some(probe) => format!("Add to the election: probe: {probe}"),
            None => "The pods declare no port. If they listen on one, add a probe of it to the election.".to_owned(),
        };
        self.note(
            Severity::Warning,
            "no probe, so a leader that hangs stays until Kubernetes calls it unready",
            &remedy,
        );
    }
}

/// Suggests a probe: a copy of the kubelet's probe if the operator can make it, or else a connection to a port of the pod.
fn fitting_probe(pod: &Pod) -> Option<String> {
    let servers = || containers(pod).filter(|container| container.name != sidecar::NAME);
    let probes = || servers().flat_map(|it| [&it.readiness_probe, &it.liveness_probe]).flatten();
    let gets = || probes().filter_map(|probe| probe.http_get.as_ref());
    // Headers may hold secrets, and are not printed.
    if let Some(get) = gets().find(|get| get.http_headers.is_none()) {
        let (path, port) = (json!(get.path.as_deref().unwrap_or("/")), json!(get.port));
        let scheme = if get.scheme.as_deref() == Some("HTTPS") { ", scheme: HTTPS" } else { "" };
        return Some(format!("{{httpGet: {{path: {path}, port: {port}{scheme}}}}}"));
    }
    if let Some(grpc) = probes().find_map(|probe| probe.grpc.as_ref()) {
        let service = grpc.service.as_ref().filter(|service| !service.is_empty());
        let service = service.map(|service| format!(", service: {}", json!(service))).unwrap_or_default();
        return Some(format!("{{grpc: {{port: {}{service}}}}}", grpc.port));
    }
    let probed = probes().filter_map(|probe| Some(&probe.tcp_socket.as_ref()?.port)).chain(gets().map(|get| &get.port));
    let declared = containers(pod).flat_map(|container| container.ports.iter().flatten());
    let declared = declared.filter(|port| port.protocol.as_deref().is_none_or(|protocol| protocol == "TCP"));
    let port = probed.cloned().chain(declared.map(|port| IntOrString::Int(port.container_port))).next()?;
    Some(format!("{{tcpSocket: {{port: {}}}}}", json!(port)))
}

/// A pod need not declare the ports that it listens on, so a pod that declares none gets the benefit of the doubt.
fn may_serve(pod: &Pod, wanted: &IntOrString, protocol: &str) -> bool {
    let declared: Vec<_> = containers(pod).flat_map(|container| container.ports.iter().flatten()).collect();
    let mut ports = declared.iter().filter(|port| port.protocol.as_deref().unwrap_or("TCP") == protocol);
    // The ports of zoocrat's sidecar say nothing about the server.
    let servers = pod.spec.iter().flat_map(|spec| &spec.containers);
    let declares_none =
        declared.is_empty() || (read_pod(pod).has_sidecar && servers.flat_map(|it| &it.ports).flatten().count() == 0);
    match wanted {
        IntOrString::String(name) => ports.any(|port| port.name.as_ref() == Some(name)),
        IntOrString::Int(number) => declares_none || ports.any(|port| port.container_port == *number),
    }
}
