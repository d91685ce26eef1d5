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

/// Which pods contend, where in ZooKeeper, and what follows the leader.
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
    /// The ZooKeeper path under which contenders queue, as Curator is given it. {namespace} stands for the
    /// election's Kubernetes namespace, so that one manifest can serve in several. The ensemble's namespace is put
    /// before it. Immutable.
    #[schemars(length(max = 512), extend("x-kubernetes-validations" = path_rules()))]
    pub path: String,

    /// Says that this path is shared with an election in another namespace, on purpose. If both elections say so,
    /// their pods are one queue. Otherwise the later election does not run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared_path: bool,

    /// The Curator recipe. Latch (LeaderLatch): a pod leads until it goes. Selector (LeaderSelector): a pod takes a
    /// turn, then hands over. Or Observe: the application runs the election itself, and the operator only reads it.
    /// Immutable.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-validations" = [immutable("mode")]))]
    pub mode: Mode,

    /// The pods in this namespace that take part. A pod contends while it is Ready, has an IP, and is neither
    /// terminating nor retired. See candidates for other ideas of Ready.
    pub pod_selector: LabelSelector,

    /// Which of the ZooKeeper ensembles in the operator's settings to use. Immutable.
    #[serde(default = "default_ensemble")]
    #[schemars(length(max = 63), pattern(DNS_LABEL), extend("x-kubernetes-validations" = [immutable("ensemble")]))]
    pub ensemble: String,

    /// The id that other contenders see for each pod (Curator's id). {name}, {namespace}, {ip} and {node} stand for
    /// the pod's, and {ordinal} for the number that ends its name. Unset means {name}. In mode Observe it is the id to
    /// look for, and unset means any id with the pod's IP, name or DNS name as its host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 128), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^([^{}]|[{](name|namespace|ip|ordinal|node)[}])*$')",
        "message": "participantId may use braces only as {name}, {namespace}, {ip}, {ordinal} or {node}",
    }]))]
    pub participant_id: Option<String>,

    /// For mode Observe only: a regular expression over the bytes of a seat's payload, whose first group is the id.
    /// Unset means that the whole payload is the id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = MAX_PATTERN))]
    pub id_pattern: Option<String>,

    /// What happens to the leader when the operator cannot show that its ZooKeeper session is alive. Demote takes
    /// its role away before its seat can expire. Keep leaves it in place, which is safe only on a path with no foreign
    /// contenders. Unset means Keep in mode Observe, and on a private ensemble while the queue has no foreign seat;
    /// otherwise Demote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when_disconnected: Option<WhenDisconnected>,

    /// What becomes of the connections that are open to an old leader. If this is not set, the node agent resets those
    /// through a steered Service, one second after new connections have moved. Reset does not wait that second. Keep
    /// leaves them. Evict resets them too, and also evicts the old leader's pod, which the installation must allow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stale_connections: Option<StaleConnections>,

    /// Makes the operator create and own a ClusterIP Service, NAME-leader, that reaches the leader only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<ServiceSpec>,

    /// The operator's own check of the leader. A leader that fails it is deposed in favour of a member that passes
    /// it. Without a probe, a lost node is noticed too, but a leader that hangs stays until it is unready. In
    /// mode Observe it asks whether a pod serves as the leader: the winner gets traffic only while it passes, and when
    /// the first seat names no member, the one member that passes leads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<Probe>,

    /// Which members may lead, and which of them leads next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub candidates: Option<Candidates>,

    /// Makes the operator POST the events isLeader, notLeader, takeLeadership and stateChanged to the members, and
    /// with grants stillLeader.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listener: Option<Listener>,

    /// How turns are taken. For mode Selector only.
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
    /// The pod's port, as a number or as the name of a container port.
    #[schemars(schema_with = "pod_port")]
    pub port: IntOrString,

    /// The path to POST to. It may have a query.
    #[serde(default = "root")]
    #[schemars(length(max = 512), extend("x-kubernetes-validations" = url_path_rules()))]
    pub path: String,

    /// How long to wait for a reply. takeLeadership waits for as long as the turn lasts.
    #[serde(default = "number::<10>")]
    #[schemars(range(min = 1, max = 3600))]
    pub timeout_seconds: i32,

    /// With Silent, a leader that retires gets no notLeader.
    #[serde(default)]
    pub close_mode: CloseMode,

    /// Turns grants on, which `zoocrat exec` needs. The leader may act only for this long after the last renewal, and
    /// no other pod leads before it has stopped or that time has passed. An edit applies from the next term.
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

    /// Also makes the Service NAME-followers, with the same ports, which reaches the followers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub followers: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServicePort {
    /// The port's name. Required when there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub name: Option<String>,

    /// The port that the Service listens on.
    #[schemars(range(min = 1, max = 65535))]
    pub port: i32,

    /// The pod's port, as a number or as the name of a container port. Unset means the same as port.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "pod_port")]
    pub target_port: Option<IntOrString>,

    /// The port of the pods' gate, as given to `--gate`. The leader's Service then goes to the gate, and only the
    /// followers' Service goes to targetPort.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 65535))]
    pub gate_port: Option<u16>,

    /// The IP protocol.
    #[serde(default)]
    pub protocol: Protocol,

    /// The application protocol, as a hint for load balancers and meshes.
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
