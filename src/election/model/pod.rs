//! A pod, and what zoocrat has written on it.

use std::net::IpAddr;

use k8s_openapi::{apimachinery::pkg::util::intstr::IntOrString, jiff::Timestamp};
use litemap::LiteMap;

use super::{
    exec::Exec,
    outcome::{Fault, FaultCause},
    seat::Tag,
};
use crate::{
    api::{
        Claim, Token, Uid, Version,
        grant::{NOT_STARTED, WORK_FINISHED},
        keys::{self, PodKey},
        notice::{HOOK_FAILED, REFUSED},
    },
    util::{Labels, Shrink},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub name: String,
    pub uid: Uid,
    pub tag: Tag,
    pub version: Version,
    pub created: Timestamp,
    pub labels: Labels,
    /// zoocrat's keys on the pod, by election.
    pub election_keys: LiteMap<String, PodKeys>,
    /// The pod's address. It is absent once the pod has finished, because the address may then be another pod's.
    pub ip: Option<IpAddr>,
    /// The pod's address in the other IP family.
    pub second_ip: Option<IpAddr>,
    /// The pod's hostname, if that is not its name.
    pub hostname: Option<String>,
    pub subdomain: Option<String>,
    /// No process in the pod is older than this.
    pub started: Timestamp,
    /// The named TCP ports of the pod's containers.
    pub ports: Box<[(String, u16)]>,
    pub node: Option<Box<str>>,
    /// The address of the pod's node.
    pub host_ip: Option<IpAddr>,
    /// The containers include init containers, since a sidecar is one.
    pub containers: Box<[Container]>,
    /// Whether the pod is Ready, or would be without the readiness gate that the operator sets.
    pub ready: bool,
    /// All of the pod's containers run, apart from init containers.
    pub running: bool,
    /// Kubernetes has given up the pod's node, so what the containers last reported means nothing.
    pub node_lost: bool,
    pub terminating: bool,
    /// The pod's phase is Succeeded or Failed.
    pub finished: bool,
    /// The pod's containers are not restarted when they succeed, as in a Job.
    pub runs_to_completion: bool,
    /// How often all containers together have restarted.
    pub restarts: i64,
    pub revision: Option<Revision>,
    pub deletion_cost: DeletionCost,
    pub exec: Option<Box<Exec>>,
    /// A container runs `zoocrat sidecar`.
    pub has_sidecar: bool,
    /// The ports on which `exec` or the sidecar has a gate.
    pub gates: Box<[u16]>,
    /// A hash of the public key in the pod's annotation.
    pub key: Option<Tag>,
    /// A volume of the pod has that annotation.
    pub mounts_key: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Container {
    pub name: Box<str>,
    pub ready: bool,
    pub running: bool,
    pub restarts: i32,
}

/// Which template of which Deployment, StatefulSet or DaemonSet a pod was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision {
    pub workload: Tag,
    pub template: Tag,
}

/// Who has set the pod's `pod-deletion-cost` annotation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum DeletionCost {
    #[default]
    Unset,
    Leaders,
    Others,
}

impl Pod {
    pub fn container(&self, name: Option<&str>) -> Option<&Container> {
        self.containers.iter().find(|container| Some(&*container.name) == name)
    }

    /// How often this container has restarted. With no such container, how often all containers have.
    pub fn restarts_of(&self, container: Option<&str>) -> i64 {
        self.container(container).map_or(self.restarts, |container| container.restarts.into())
    }

    pub fn has_restarted_since(&self, claim: &Claim) -> bool {
        self.restarts_of(claim.container.as_deref()) > claim.restarts
    }

    /// The deletion cost that goes with these keys of one election. Every write of keys sets it.
    pub fn deletion_cost_with(&self, election: &str, keys: &PodKeys) -> DeletionCost {
        let leads = keys.leads() || self.election_keys.iter().any(|(other, keys)| other != election && keys.leads());
        match self.deletion_cost {
            DeletionCost::Others => DeletionCost::Others,
            _ if leads => DeletionCost::Leaders,
            _ => DeletionCost::Unset,
        }
    }

    /// The name of this port, if it is a name and the pod has no port with that name.
    pub fn lacks_name<'a>(&self, port: &'a IntOrString) -> Option<&'a str> {
        match port {
            IntOrString::String(name) if self.port(port).is_none() => Some(name),
            _ => None,
        }
    }

    pub fn has_gate(&self) -> bool {
        !self.gates.is_empty()
    }

    pub fn has_gate_at(&self, port: &IntOrString) -> bool {
        self.gates.iter().any(|gate| self.port(port) == Some((*gate).into()))
    }

    /// Whether this failure of an event is the answer of the pod's sidecar that a hook has failed.
    pub fn reports_failed_hook(&self, fault: &Fault) -> bool {
        self.has_sidecar && fault.cause == FaultCause::Status(HOOK_FAILED)
    }

    /// Describes a failed event for the history. The user of `exec` or a sidecar has written no listener, so for those
    /// the description is only what the pod has said of its command or its hook.
    pub fn describe_listener_fault(&self, fault: &Fault) -> String {
        let is_from_exec =
            self.exec.is_some() && matches!(fault.cause, FaultCause::Status(REFUSED | WORK_FINISHED | NOT_STARTED));
        let own_words = fault.body.clone().filter(|_| is_from_exec || self.reports_failed_hook(fault));
        own_words.unwrap_or_else(|| format!("listener: {fault}"))
    }

    pub fn has_sidecar_or_gate(&self) -> bool {
        self.has_sidecar || self.has_gate()
    }

    /// The number of this port of the pod.
    pub fn port(&self, port: &IntOrString) -> Option<i32> {
        match port {
            IntOrString::Int(number) => Some(*number),
            IntOrString::String(name) => self.ports.iter().find(|(own, _)| own == name).map(|(_, it)| (*it).into()),
        }
    }

    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.ip.into_iter().chain(self.second_ip)
    }

    pub fn keys_of(&self, election: &str) -> &PodKeys {
        static NONE: PodKeys = PodKeys(LiteMap::new());
        self.election_keys.get(election).unwrap_or(&NONE)
    }
}

/// One election's labels and annotations on one pod.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodKeys(LiteMap<PodKey, String>);

impl PodKeys {
    pub fn get(&self, key: PodKey) -> Option<&str> {
        self.0.get(&key).map(String::as_str)
    }

    pub fn has(&self, key: PodKey) -> bool {
        self.0.contains_key(&key)
    }

    pub fn token(&self, key: PodKey) -> Option<Token> {
        self.get(key)?.parse().ok()
    }

    /// Whether the pod bears this term's token, which it gets with its promotion.
    pub fn has_term(&self, token: Token) -> bool {
        self.token(PodKey::Term) == Some(token)
    }

    pub fn leads(&self) -> bool {
        self.get(PodKey::Role) == Some(keys::LEADER)
    }

    pub fn set(&mut self, key: PodKey, value: Option<impl ToString>) {
        match value {
            Some(value) => self.0.insert(key, value.to_string()),
            None => self.0.remove(&key),
        };
        self.0.shrink_to_fit();
    }

    /// Whether the operator has written here. `retired` alone does not show that, since anyone sets it.
    pub fn by_operator(&self) -> bool {
        self.0.keys().any(|key| *key != PodKey::Retired)
    }
}
