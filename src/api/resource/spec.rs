//! What a user declares. The doc comments here are what `kubectl explain` shows.

#![allow(clippy::duplicated_attributes, reason = "two print columns may have the same type")]

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    candidates::Candidates,
    id_pattern::MAX_PATTERN,
    probe::Probe,
    schema::{DNS_LABEL, number, pod_port, root, url_path_rules},
    selector::LabelSelector,
    status::Status,
    turns::Turns,
    when_disconnected::WhenDisconnected,
};
use crate::api::protocol::keys::OwnService;

pub const DEFAULT_ENSEMBLE: &str = "default";

/// Which pods take part, where their queue is in ZooKeeper, and what follows the leader.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "zoocrat.io",
    version = "v1alpha1",
    kind = "LeaderElection",
    shortname = "le",
    namespaced,
    status = "Status",
    doc = "LeaderElection runs an Apache Curator election on ZooKeeper for a set of pods, labels the leader, and points Services at it.",
    printcolumn(name = "Mode", type_ = "string", json_path = ".spec.mode"),
    printcolumn(name = "Leader", type_ = "string", json_path = ".status.leader.pod"),
    printcolumn(name = "Participants", type_ = "integer", json_path = ".status.participantCount"),
    printcolumn(name = "Term", type_ = "integer", json_path = ".status.term"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(
        name = "State",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"LeaderElected\")].reason"
    ),
    printcolumn(name = "Leader ID", type_ = "string", json_path = ".status.leader.id", priority = "1"),
    printcolumn(name = "Node", type_ = "string", json_path = ".status.leader.node", priority = "1"),
    printcolumn(name = "Path", type_ = "string", json_path = ".status.path", priority = "1"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!has(self.turns) || self.mode == 'Selector'", "message": "turns is for mode Selector only"},
    {"rule": "has(self.listener) || !has(self.service) || self.service.ports.all(a, !has(a.gatePort))", "message": "gatePort needs a listener, which tells the gates who leads; add listener: {port: 9090}"},
    {"rule": "!has(self.idPattern) || self.mode == 'Observe'", "message": "idPattern is for mode Observe only"},
    {"rule": "!has(self.listener) || !has(self.listener.grantSeconds) || self.mode != 'Observe'", "message": "listener.grantSeconds does not apply to mode Observe, where the next leader does not wait for the operator"},
    {"rule": "!has(self.staleConnections) || self.staleConnections != 'Evict' || self.mode != 'Selector'", "message": "staleConnections: Evict would evict a pod after every turn of mode Selector; use Reset"},
    {
        "rule": "self.mode == 'Latch' || !has(self.candidates) || !(has(self.candidates.check) || has(self.candidates.prefer) || has(self.candidates.leaveCordonedNodes) && self.candidates.leaveCordonedNodes)",
        "message": "candidates.check, prefer and leaveCordonedNodes are for mode Latch only; other modes have container and requireReady",
    },
]))]
pub struct Spec {
    /// The ZooKeeper path of the election's queue. `{namespace}` stands for the election's namespace. The path cannot
    /// be changed.
    #[schemars(length(max = 512), extend("x-kubernetes-validations" = path_rules()))]
    pub path: String,

    /// Lets elections in different namespaces share one path and one queue. Each of them must set this field.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared_path: bool,

    /// With Latch, a pod leads until it goes. With Selector, the pods take turns. With Observe, the application runs
    /// the election, and the operator only reads it. The mode cannot be changed.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-validations" = [immutable("mode")]))]
    pub mode: Mode,

    /// Selects the members among the pods of this namespace.
    pub pod_selector: LabelSelector,

    /// Which of the operator's ZooKeeper clusters, or ensembles, to use. The ensemble cannot be changed.
    #[serde(default = "default_ensemble")]
    #[schemars(length(max = 63), pattern(DNS_LABEL), extend("x-kubernetes-validations" = [immutable("ensemble")]))]
    pub ensemble: String,

    /// Each pod's id in ZooKeeper, by default its name. It can have `{name}`, `{namespace}`, `{ip}`, `{node}` and
    /// `{ordinal}`. In mode Observe it is the id to look for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 128), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^([^{}]|[{](name|namespace|ip|ordinal|node)[}])*$')",
        "message": "participantId may use braces only as {name}, {namespace}, {ip}, {ordinal} or {node}",
    }]))]
    pub participant_id: Option<String>,

    /// In mode Observe, a regular expression whose first group finds the leader's id in ZooKeeper's data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = MAX_PATTERN))]
    pub id_pattern: Option<String>,

    /// Whether the leader stays (Keep) or loses its traffic (Demote) while ZooKeeper is away. By default the leader
    /// stays on a private ensemble and in mode Observe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when_disconnected: Option<WhenDisconnected>,

    /// What becomes of connections to an old leader. By default they are reset after one second. Reset does not wait,
    /// Keep leaves them open, and Evict also evicts the pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stale_connections: Option<StaleConnections>,

    /// Makes the Service NAME-leader, which reaches the leader only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<ServiceSpec>,

    /// The operator's own test of the leader. A leader that fails the probe is replaced by a member that passes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<Probe>,

    /// Which members may lead, and which of them leads next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub candidates: Option<Candidates>,

    /// Where the operator sends events to the members. `zoocrat exec` and `zoocrat sidecar` need a listener.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listener: Option<Listener>,

    /// When turns start and end, in mode Selector.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turns: Option<Turns>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Latch,
    Selector,
    Observe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StaleConnections {
    Keep,
    Reset,
    Evict,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Listener {
    /// The pod's port, by number or name.
    #[schemars(schema_with = "pod_port")]
    pub port: IntOrString,

    /// The path that events are POSTed to.
    #[serde(default = "root")]
    #[schemars(length(max = 512), extend("x-kubernetes-validations" = url_path_rules()))]
    pub path: String,

    /// How long the operator waits for a reply. This also limits each hook, but not a turn.
    #[serde(default = "number::<10>")]
    #[schemars(range(min = 1, max = 3600))]
    pub timeout_seconds: i32,

    /// With Silent, a leader that `kubectl zoocrat close` takes out of the election is not told to stop leading.
    #[serde(default)]
    pub close_mode: CloseMode,

    /// How long the leader may work after it last heard from the operator. No other pod leads in that time. `zoocrat
    /// exec` needs this field. An edit applies from the next term.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 6, max = 300))]
    pub grant_seconds: Option<u16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CloseMode {
    #[default]
    NotifyLeader,
    Silent,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServiceSpec {
    /// The Service's ports.
    #[schemars(length(min = 1, max = 32), extend(
        "x-kubernetes-list-type" = "map",
        "x-kubernetes-list-map-keys" = ["port", "protocol"],
        "x-kubernetes-validations" = [{
            "rule": "size(self) == 1 || self.all(a, has(a.name) && self.exists_one(b, has(b.name) && a.name == b.name))",
            "message": "when there are several ports, each needs a name of its own",
        }, {
            "rule": "self.all(a, !has(a.gatePort) || a.protocol == 'TCP')",
            "message": "gatePort is for TCP only",
        }],
    ))]
    pub ports: Vec<ServicePort>,

    /// Also makes the Service NAME-followers, which reaches the followers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub followers: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServicePort {
    /// The port's name. Each of several ports needs a name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub name: Option<String>,

    /// The Service's port.
    #[schemars(range(min = 1, max = 65535))]
    pub port: i32,

    /// The pod's port, by number or name. The default is `port`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "pod_port")]
    pub target_port: Option<IntOrString>,

    /// The port of the pods' gate. The leader's Service then goes to the gate, and not to `targetPort`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 65535))]
    pub gate_port: Option<u16>,

    /// The IP protocol.
    #[serde(default)]
    pub protocol: Protocol,

    /// A hint for load balancers and meshes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 317))]
    pub app_protocol: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Protocol {
    #[default]
    Tcp,
    Udp,
    Sctp,
}

impl Spec {
    pub fn id_template(&self) -> &str {
        self.participant_id.as_deref().unwrap_or("{name}")
    }

    pub fn evicts(&self) -> bool {
        self.stale_connections == Some(StaleConnections::Evict)
    }

    /// Whether only the agent makes open connections follow the leader.
    pub fn relies_on_agent(&self) -> bool {
        matches!(self.stale_connections, None | Some(StaleConnections::Reset))
    }

    pub fn candidates(&self) -> &Candidates {
        static UNSET: Candidates = Candidates::UNSET;
        self.candidates.as_ref().unwrap_or(&UNSET)
    }

    pub fn grant_seconds(&self) -> Option<u16> {
        self.listener.as_ref()?.grant_seconds
    }

    /// `None` unless the mode is Selector.
    pub fn turns(&self) -> Option<&Turns> {
        static UNSET: Turns = Turns::UNSET;
        (self.mode == Mode::Selector).then(|| self.turns.as_ref().unwrap_or(&UNSET))
    }

    pub fn wants(&self, kind: OwnService) -> bool {
        self.service.as_ref().is_some_and(|service| kind == OwnService::Leader || service.followers)
    }

    /// The ports of one of the election's own Services, as the API server stores them.
    pub fn ports_of(&self, kind: OwnService) -> impl Iterator<Item = ServicePort> {
        self.service.iter().flat_map(|service| &service.ports).map(move |port| {
            let gate = port.gate_port.filter(|_| kind == OwnService::Leader).map(|gate| IntOrString::Int(gate.into()));
            let target = gate.or_else(|| port.target_port.clone()).unwrap_or(IntOrString::Int(port.port));
            ServicePort { target_port: Some(target), gate_port: None, ..port.clone() }
        })
    }

    pub fn gate_ports(&self) -> impl Iterator<Item = u16> {
        self.service.iter().flat_map(|service| &service.ports).filter_map(|port| port.gate_port)
    }

    /// Finds what the schema cannot refuse.
    pub fn validate(&self, election: &str) -> Result<(), String> {
        match self.pod_selector.key_written_by(election) {
            Some(key) => Err(format!("podSelector uses {key}, which this election writes")),
            None => Ok(()),
        }
    }
}

impl Listener {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.unsigned_abs().into())
    }
}

fn default_ensemble() -> String {
    DEFAULT_ENSEMBLE.to_owned()
}

fn immutable(field: &str) -> Value {
    json!({"rule": "self == oldSelf", "message": format!("{field} is immutable: delete the election and create it again")})
}

fn path_rules() -> Value {
    json!([
        {"rule": "self.startsWith('/')", "message": "path must start with '/'"},
        {"rule": "!self.endsWith('/') && !self.contains('//')", "message": "path must not end with '/' or contain '//'"},
        {"rule": "!self.matches('/[.][.]?(/|$)')", "message": "path must not have a '.' or '..' segment"},
        {
            "rule": r"!self.matches(r'[\x00-\x1F\x7F-\x9F\x{E000}-\x{F8FF}\x{FFF0}-\x{10FFFF}]')",
            "message": "path has a character that ZooKeeper does not allow: a control character, a private-use one, or one above U+FFEF such as an emoji",
        },
        immutable("path"),
    ])
}
