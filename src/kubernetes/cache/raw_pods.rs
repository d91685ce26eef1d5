//! Pods as they arrive, and their conversion to facts.

use std::time::Duration;

use k8s_openapi::{
    api::core::v1 as core,
    apimachinery::pkg::{apis::meta::v1::ObjectMeta, util::intstr::IntOrString},
};
use kube::Resource;
use litemap::LiteMap;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{
    raw::{Object, entry, lean_metadata, uid, version},
    raw_commands::Invocation,
};
use crate::{
    api::{
        Uid, Version,
        keys::{self, PodKey},
    },
    election::{self, DeletionCost, Exec, Pod, PodKeys, ReadinessGate, Revision, seat::Tag},
    util::{Labels, Shrink},
};

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = core::Pod)]
pub struct RawPod {
    #[serde(deserialize_with = "lean_metadata")]
    metadata: ObjectMeta,
    #[serde(default)]
    spec: PodSpec,
    #[serde(default)]
    status: PodStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    hostname: Option<String>,
    subdomain: Option<String>,
    node_name: Option<Box<str>>,
    restart_policy: String,
    termination_grace_period_seconds: Option<i64>,
    readiness_gates: Vec<core::PodReadinessGate>,
    containers: Vec<RawContainer>,
    init_containers: Vec<RawContainer>,
    volumes: Vec<Volume>,
}

/// A volume, or one source of a projected volume.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Volume {
    #[serde(rename = "downwardAPI")]
    downward_api: core::DownwardAPIProjection,
    projected: Projected,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Projected {
    sources: Option<Vec<Volume>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawContainer {
    name: Box<str>,
    command: Vec<String>,
    args: Vec<String>,
    ports: Vec<core::ContainerPort>,
    env: Vec<Variable>,
    lifecycle: Option<Lifecycle>,
    startup_probe: Option<RawProbe>,
    liveness_probe: Option<RawProbe>,
    readiness_probe: Option<RawProbe>,
}

#[derive(Clone, Debug, Deserialize)]
struct Variable {
    name: Box<str>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Lifecycle {
    pre_stop: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Deserialize)]
struct RawProbe {
    #[serde(rename = "tcpSocket", alias = "httpGet", alias = "grpc")]
    target: Option<ProbeTarget>,
}

#[derive(Clone, Debug, Deserialize)]
struct ProbeTarget {
    port: IntOrString,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodStatus {
    phase: String,
    #[serde(rename = "hostIP")]
    host_ip: String,
    #[serde(rename = "podIP")]
    pod_ip: String,
    #[serde(rename = "podIPs")]
    pod_ips: Vec<core::PodIP>,
    conditions: Vec<PodCondition>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct PodCondition {
    r#type: String,
    status: String,
    reason: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: Box<str>,
    ready: bool,
    restart_count: i32,
    state: ContainerState,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    running: Option<core::ContainerStateRunning>,
}

/// Reads a pod as the operator does.
pub fn read_pod(pod: &core::Pod) -> Pod {
    RawPod::deserialize(json!(pod)).map(Pod::trim).unwrap_or_default()
}

impl Object for Pod {
    type Raw = RawPod;

    fn trim(RawPod { mut metadata, spec, status }: RawPod) -> Self {
        let mut keys = LiteMap::<String, PodKeys>::new();
        for (entries, are_labels) in [(&metadata.labels, true), (&metadata.annotations, false)] {
            for (key, value) in entries.iter().flatten() {
                if let Some((key, election)) = PodKey::parse(key).filter(|(key, _)| key.is_label() == are_labels) {
                    keys.entry(election.to_owned()).or_default().set(key, Some(value));
                }
            }
        }
        keys.shrink_to_fit();
        let containers = status.container_statuses.iter().chain(&status.init_container_statuses);
        let describe = |RawContainer { name, .. }: &RawContainer| {
            let reported = containers.clone().find(|status| status.name == *name).cloned().unwrap_or_default();
            let (ready, running, restarts) = (reported.ready, reported.state.running.is_some(), reported.restart_count);
            election::Container { name: name.clone(), ready, running, restarts }
        };
        let described: Box<[_]> = spec.containers.iter().chain(&spec.init_containers).map(describe).collect();
        let running = described.iter().take(spec.containers.len()).all(|container| container.running);
        let (readiness, ready, own) = (status.condition("Ready"), is_ready(&spec, &status), spec.zoocrats_container());
        let arguments = own.into_iter().flat_map(|it| it.command.iter().chain(&it.args));
        let Invocation { is_sidecar, gates } = Invocation::of(arguments.map(String::as_str));
        let exec = own.filter(|_| !is_sidecar).map(|container| exec(&metadata, &spec, &status, container));
        let finished = matches!(status.phase.as_str(), "Succeeded" | "Failed");
        let ports = spec.containers.into_iter().chain(spec.init_containers).flat_map(|container| container.ports);
        let ports = ports.filter(|port| port.protocol.as_deref().is_none_or(|protocol| protocol == "TCP"));
        let name = metadata.name.take();
        let created = metadata.creation_timestamp.take().map(|time| time.0).unwrap_or_default();
        let starts = containers.clone().filter_map(|container| container.state.running.as_ref()?.started_at.as_ref());
        let address = |text: &str| text.parse().ok().filter(|_| !finished);
        let uid = uid(&metadata);
        Self {
            tag: Tag::of(&uid),
            uid,
            version: version(&metadata),
            created,
            started: starts.map(|time| time.0).min().unwrap_or(created),
            hostname: spec.hostname.filter(|hostname| Some(hostname) != name.as_ref()),
            subdomain: spec.subdomain,
            labels: metadata.labels.as_ref().map(Labels::from).unwrap_or_default(),
            name: name.unwrap_or_default(),
            election_keys: keys,
            ip: address(&status.pod_ip),
            second_ip: status.pod_ips.get(1).and_then(|second| address(&second.ip)),
            ports: ports.filter_map(|port| Some((port.name?, port.container_port.try_into().ok()?))).collect(),
            node: spec.node_name,
            host_ip: status.host_ip.parse().ok(),
            containers: described,
            ready,
            finished,
            exec,
            has_sidecar: is_sidecar,
            gates,
            key: entry(metadata.annotations.as_ref(), keys::KEY).map(|key| Tag::of_bytes(key.as_bytes())),
            mounts_key: spec.volumes.iter().any(Volume::has_key),
            running,
            // The kubelet always gives a reason. The node controller only sets the condition to false.
            node_lost: readiness.is_some_and(|ready| ready.status == "False" && ready.reason.is_empty()),
            revision: revision(&metadata),
            deletion_cost: match entry(metadata.annotations.as_ref(), keys::DELETION_COST).as_deref() {
                None => DeletionCost::Unset,
                Some(keys::LEADERS_COST) => DeletionCost::Leaders,
                Some(_) => DeletionCost::Others,
            },
            runs_to_completion: matches!(spec.restart_policy.as_str(), "Never" | "OnFailure"),
            terminating: metadata.deletion_timestamp.is_some(),
            restarts: containers.map(|container| i64::from(container.restart_count)).sum(),
        }
    }

    fn uid(&self) -> &Uid {
        &self.uid
    }

    fn version(&self) -> Version {
        self.version
    }
}

impl PodStatus {
    fn condition(&self, kind: &str) -> Option<&PodCondition> {
        self.conditions.iter().find(|condition| condition.r#type == kind)
    }

    fn holds(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition.status == "True")
    }
}

impl Volume {
    fn has_key(&self) -> bool {
        let mut fields = self.downward_api.items.iter().flatten().filter_map(|item| item.field_ref.as_ref());
        fields.any(|field| field.field_path == keys::KEY_FIELD)
            || self.projected.sources.iter().flatten().any(Self::has_key)
    }
}

impl PodSpec {
    /// The container that runs `exec` or `sidecar`.
    fn zoocrats_container(&self) -> Option<&RawContainer> {
        let mut all = self.containers.iter().chain(&self.init_containers);
        all.find(|container| container.env.iter().any(|it| *it.name == *keys::POD_UID))
    }

    fn has_our_gate(&self) -> bool {
        self.readiness_gates.iter().any(|gate| gate.condition_type == keys::RELEASE)
    }
}

fn is_ready(spec: &PodSpec, status: &PodStatus) -> bool {
    if !spec.has_our_gate() {
        return status.holds("Ready");
    }
    let mut gates = spec.readiness_gates.iter().map(|gate| gate.condition_type.as_str());
    status.holds("ContainersReady") && gates.all(|kind| kind == keys::RELEASE || status.holds(kind))
}

fn exec(metadata: &ObjectMeta, spec: &PodSpec, status: &PodStatus, container: &RawContainer) -> Box<Exec> {
    let probes = [&container.startup_probe, &container.liveness_probe, &container.readiness_probe];
    let grace = metadata.deletion_grace_period_seconds.or(spec.termination_grace_period_seconds);
    Box::new(Exec {
        container: container.name.clone(),
        grace: Duration::from_secs(grace.and_then(|it| u32::try_from(it).ok()).unwrap_or_default().into()),
        deadline: metadata.deletion_timestamp.as_ref().map(|time| time.0),
        has_pre_stop: container.lifecycle.as_ref().is_some_and(|lifecycle| lifecycle.pre_stop.is_some()),
        probes: probes.into_iter().flatten().map(|probe| probe.target.as_ref().map(|it| it.port.clone())).collect(),
        readiness_gate: match status.condition(keys::RELEASE).filter(|condition| condition.status == "True") {
            _ if !spec.has_our_gate() => ReadinessGate::Open,
            Some(condition) if condition.reason == ReadinessGate::OnTrial.condition().1 => ReadinessGate::OnTrial,
            Some(_) => ReadinessGate::Open,
            None => ReadinessGate::Closed,
        },
    })
}

/// Finds a pod's workload and template. A Deployment's pods are named after its ReplicaSets, whose names end with the
/// template's hash. The pods of a StatefulSet or a DaemonSet are named after the workload itself.
fn revision(metadata: &ObjectMeta) -> Option<Revision> {
    let (labels, stem) = (metadata.labels.as_ref()?, metadata.generate_name.as_ref()?.trim_end_matches('-'));
    let hash = labels.get("pod-template-hash").or_else(|| labels.get("controller-revision-hash"))?;
    let workload = stem.strip_suffix(hash).unwrap_or(stem);
    Some(Revision { workload: Tag::of_bytes(workload.as_bytes()), template: Tag::of_bytes(hash.as_bytes()) })
}
