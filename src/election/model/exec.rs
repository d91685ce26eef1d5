//! What a pod's spec and status say about the container that runs `zoocrat exec`.

use std::time::Duration;

use k8s_openapi::{apimachinery::pkg::util::intstr::IntOrString, jiff::Timestamp};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exec {
    pub container: Box<str>,
    /// The pod's grace period, or that of its deletion.
    pub grace: Duration,
    /// When the grace period of the pod's deletion ends, rounded down to whole seconds.
    pub deadline: Option<Timestamp>,
    pub has_pre_stop: bool,
    /// The port of each of the kubelet's probes of the container. `None` for a probe that runs a command.
    pub probes: Box<[Option<IntOrString>]>,
    pub readiness_gate: ReadinessGate,
}

/// The state of the readiness gate that `zoocrat inject` adds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ReadinessGate {
    Closed,
    /// The pod is Ready only while it leads.
    OnTrial,
    /// The pod's template has been accepted for good, or the pod has no such gate.
    #[default]
    Open,
}

impl ReadinessGate {
    /// The status, the reason and the message of the pod's condition.
    pub fn condition(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Closed => ("False", "NotAccepted", "the command of this template has not passed its trial"),
            Self::OnTrial => ("True", "OnTrial", "this pod runs the command of its template on trial"),
            Self::Open => ("True", "Accepted", "this template has passed its trial, or needs none"),
        }
    }
}
