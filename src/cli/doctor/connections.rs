//! What `doctor` looks for in open connections, beside what the status says.

use k8s_openapi::api::core::v1::ServiceSpec;

use super::inspection::{Inspection, Severity, target_of};
use crate::kubernetes::read_pod;

impl Inspection<'_> {
    /// Whether each TCP port of the Service goes to a gate in every member.
    pub fn is_gated(&self, spec: &ServiceSpec) -> bool {
        let tcp = spec.ports.iter().flatten().filter(|port| port.protocol.as_deref().is_none_or(|it| it == "TCP"));
        let targets = Vec::from_iter(tcp.map(target_of));
        self.members
            .iter()
            .map(|pod| read_pod(pod))
            .all(|pod| pod.has_gate() && targets.iter().all(|it| pod.has_gate_at(it)))
    }

    /// Warns of each way into a Service that the agent does not see.
    pub fn check_resets(&mut self, service: &str, spec: &ServiceSpec) {
        if !self.election.spec.relies_on_agent() {
            return;
        }
        let mut gaps = Vec::new();
        let is_gated = self.is_gated(spec);
        if spec.cluster_ip.as_deref() == Some("None") && !is_gated {
            gaps.push(", since it is headless".to_owned());
        }
        if spec.external_ips.as_ref().is_some_and(|addresses| !addresses.is_empty()) && !is_gated {
            gaps.push(" through its externalIPs".to_owned());
        }
        for port in spec.ports.iter().flatten() {
            let other = port.protocol.as_ref().filter(|protocol| *protocol != "TCP");
            gaps.extend(other.map(|protocol| format!(" on port {}, since that is {protocol}", port.port)));
        }
        for gap in gaps {
            self.note(
                Severity::Warning,
                format!("the agent cannot end connections to Service {service}{gap}"),
                "For TCP, use a gate. Or have the old leader close them on notLeader, or set staleConnections to Evict, or to Keep if they may stay.",
            );
        }
    }
}
