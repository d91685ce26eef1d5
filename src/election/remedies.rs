//! The remedy for each cause of a failed write, probe or listener call.

use super::model::FaultCause;
use crate::api::notice::NOT_PROMOTED;

pub const MEND_ACL: &str = "Mend the ACL in ZooKeeper, or give the ensemble credentials with its setting auth. To observe, \
                            the right to read is enough.";

pub const RESTORE_ROLES: &str = "The operator lacks a right. Run helm upgrade --reset-then-reuse-values with the same chart, or apply the kustomization \
     again, to restore its roles.";

pub fn for_write(cause: FaultCause) -> &'static str {
    match cause {
        FaultCause::Forbidden => {
            "If an admission policy or webhook refuses, have it let the operator's service account through. If the \
             operator lacks a right, run helm upgrade --reset-then-reuse-values with the same chart, or apply the kustomization \
             again, to restore its roles."
        }
        FaultCause::Rejected => "Have that admission policy or webhook let the operator's service account through.",
        FaultCause::Dropped => "Look for a mutating webhook, or for a CRD that is older than the operator.",
        FaultCause::DisruptionBudget => {
            "The eviction is tried again until the PodDisruptionBudget allows it. Mend the other pods, or delete this pod."
        }
        _ => "Look at the operator's log, and at the API server, its webhooks and ZooKeeper.",
    }
}

pub fn for_probe(cause: FaultCause) -> &'static str {
    match cause {
        FaultCause::NotHttp => "That port speaks TLS, or no HTTP at all. Set scheme: HTTPS, or use grpc or tcpSocket.",
        FaultCause::NotTls => {
            "That port speaks no TLS, or none that is version 1.2 or later. Remove scheme: HTTPS, or use tcpSocket."
        }
        FaultCause::NotGrpc => "That port speaks no gRPC, or only with TLS. Use httpGet or tcpSocket.",
        FaultCause::Status(400) => {
            "If that port speaks TLS, set scheme: HTTPS. Otherwise check the path and the headers."
        }
        FaultCause::Status(..500) => {
            "The pods answer, but not at that path. Check the path, which must need no login. Without leaderOnly, \
             followers must pass the probe too."
        }
        FaultCause::Status(_) => {
            "The pods answer that they are unwell. Look at their logs. If only a leader passes, set probe.leaderOnly."
        }
        _ => for_connection(cause).unwrap_or("Look at the pods' logs, and compare the probe with their ports."),
    }
}

/// In mode Observe, an error status is how an application says that it does not lead.
pub fn for_observed_probe(cause: FaultCause) -> &'static str {
    match cause {
        FaultCause::Status(405 | 500..) => {
            "The application says that it does not serve as the leader. If that lasts, look at its log."
        }
        FaultCause::Status(401..500) => {
            "Either the application does not serve as the leader, or the probe's path is wrong or needs a login."
        }
        _ => for_probe(cause),
    }
}

pub fn for_listener(cause: FaultCause) -> &'static str {
    match cause {
        FaultCause::Status(401) => {
            "The pod must read the operator's key from its annotation zoocrat.io/key, in a volume that has no subPath."
        }
        FaultCause::Status(NOT_PROMOTED) => "The leader's sidecar has restarted. If this lasts, ask for a step-down.",
        FaultCause::Status(404 | 405) => "Compare listener.path with the path at which the pod takes a POST.",
        _ => for_connection(cause).unwrap_or("Look at the pod's log. The listener must answer with 2xx."),
    }
}

fn for_connection(cause: FaultCause) -> Option<&'static str> {
    Some(match cause {
        FaultCause::Silence => {
            "Either the process hangs, or the operator cannot reach it. Look at the pod's node, and for a NetworkPolicy."
        }
        FaultCause::ClosedPort => {
            "Check that the pods listen on that port, and not only on 127.0.0.1. A container that is restarting refuses too."
        }
        FaultCause::UnknownPortName => "Give a container port that name, or use a number.",
        _ => return None,
    })
}
