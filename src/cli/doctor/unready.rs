//! Why a pod is not ready. The operator keeps too little of a pod to know that.

use std::fmt;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube::ResourceExt;

use super::inspection::containers;
use crate::{api::MAX_DETAIL, cli::inject::sidecar, kubernetes::read_pod, util::text::printable};

/// The reasons for which a container waits during an ordinary start.
const STARTING: [&str; 2] = ["ContainerCreating", "PodInitializing"];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Unreadiness {
    /// The text is the scheduler's, if it has looked at the pod.
    Unscheduled(Option<String>),
    NodeLost(String),
    /// The pod's phase is Succeeded or Failed.
    Finished(String),
    CannotStart {
        container: String,
        reason: String,
    },
    Exited {
        container: String,
        code: i32,
        last_line: Option<String>,
    },
    Starting,
    /// The readiness probe that `inject` gives the sidecar fails.
    AwaitsHooks,
    /// All containers run, so a readiness probe or a readiness gate fails.
    Running,
}

impl Unreadiness {
    pub fn of(pod: &Pod) -> Self {
        let (facts, status) = (read_pod(pod), pod.status.clone().unwrap_or_default());
        let statuses = || status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
        match (facts.node, status.phase.as_deref()) {
            (None, _) => {
                let scheduled = status.conditions.iter().flatten().find(|it| it.type_ == "PodScheduled");
                Self::Unscheduled(scheduled.and_then(|it| it.message.clone()))
            }
            (_, Some(phase @ ("Succeeded" | "Failed"))) => Self::Finished(phase.to_owned()),
            (Some(node), _) if facts.node_lost => Self::NodeLost(node.into()),
            _ if facts.running => statuses().find_map(crash).unwrap_or_else(|| {
                let awaits_hooks = statuses().any(|it| it.name == sidecar::NAME && !it.ready);
                if awaits_hooks { Self::AwaitsHooks } else { Self::Running }
            }),
            _ => statuses().find_map(|it| crash(it).or_else(|| start_failure(it))).unwrap_or(Self::Starting),
        }
    }

    /// `pod` is one of the pods that have this cause.
    pub fn remedy(&self, pod: &Pod, is_observed: bool) -> String {
        let may_be_a_sidecar = containers(pod).nth(1).is_some();
        let pod = format!("{} -n {}", pod.name_any(), pod.namespace().unwrap_or_default());
        match self {
            Self::NodeLost(node) => format!("Bring the node back, or delete it. See kubectl describe node {node}"),
            Self::Finished(_) => "Delete the pod, or narrow podSelector.".to_owned(),
            Self::Exited { container, .. } if may_be_a_sidecar => {
                format!("If that is only a sidecar, set candidates.container. See kubectl logs {pod} -c {container}")
            }
            Self::Exited { container, .. } => format!("See kubectl logs {pod} -c {container}"),
            Self::Unscheduled(_) | Self::CannotStart { .. } | Self::Starting => {
                format!("See kubectl describe pod {pod}")
            }
            Self::AwaitsHooks => format!(
                "The pod is Ready once its demote and follow hooks have succeeded. See kubectl logs {pod} -c {}",
                sidecar::NAME
            ),
            Self::Running if is_observed => "Only a Ready pod gets a role and traffic.".to_owned(),
            Self::Running => "Only a Ready pod can lead. If a sidecar is the cause, set candidates.container. If the \
                              pods are Ready only while they lead, set candidates.requireReady: false."
                .to_owned(),
        }
    }
}

impl fmt::Display for Unreadiness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unscheduled(None) => write!(f, "Pending, and no scheduler has chosen a node"),
            Self::Unscheduled(Some(why)) => write!(f, "Pending, and not scheduled: {why}"),
            Self::NodeLost(node) => write!(f, "Kubernetes has lost contact with node {node}"),
            Self::Finished(phase) => write!(f, "the phase is {phase}"),
            Self::CannotStart { container, reason } => write!(f, "container {container} cannot start: {reason}"),
            Self::Exited { container, code, last_line } => {
                write!(f, "container {container} has exited with status {code}")?;
                last_line.iter().try_for_each(|line| write!(f, ", saying \"{line}\""))
            }
            Self::Starting => write!(f, "the containers have not all started yet"),
            Self::AwaitsHooks => write!(f, "the hooks have not given the server its role yet"),
            Self::Running => write!(f, "the containers run, but a readiness probe or gate does not pass"),
        }
    }
}

fn start_failure(container: &ContainerStatus) -> Option<Unreadiness> {
    let reason = container.state.as_ref()?.waiting.as_ref()?.reason.clone().filter(|it| !STARTING.contains(&&**it))?;
    Some(Unreadiness::CannotStart { container: container.name.clone(), reason })
}

/// The exit of a container that waits to be started again. An init container that has succeeded counts as ready.
fn crash(container: &ContainerStatus) -> Option<Unreadiness> {
    let mut states = [&container.state, &container.last_state].into_iter().flatten();
    let is_down = container.started != Some(true) && !container.ready;
    let exit = states.find_map(|state| state.terminated.as_ref()).filter(|_| is_down)?;
    let last_line = exit.message.as_ref().and_then(|message| message.lines().rfind(|line| !line.trim().is_empty()));
    let last_line = last_line.map(|line| printable(line, MAX_DETAIL));
    Some(Unreadiness::Exited { container: container.name.clone(), code: exit.exit_code, last_line })
}
