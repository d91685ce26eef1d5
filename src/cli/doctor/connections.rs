//! What `doctor` looks for in open connections, beside what the status says.

use k8s_openapi::api::core::v1::ServiceSpec;

use super::inspection::{Inspection, Severity};

impl Inspection<'_> {
    /// Warns of each way into a Service that the agent does not see.
    pub fn check_resets(&mut self, service: &str, spec: &ServiceSpec) {
        if !self.election.spec.relies_on_agent() {
            return;
        }
        let mut gaps = Vec::new();
        if spec.cluster_ip.as_deref() == Some("None") {
            gaps.push(", since it is headless".to_owned());
        }
        if spec.external_ips.as_ref().is_some_and(|addresses| !addresses.is_empty()) {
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
                "Have the old leader close them on notLeader, or set staleConnections to Evict, or to Keep if they may stay.",
            );
        }
    }
}
