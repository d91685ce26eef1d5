//! A container's liveness probe, turned into a probe of the election's leader.

use k8s_openapi::api::core::v1::Probe;
use serde_json::{Value, json};

/// Fields that are not set get the kubelet's defaults. `None` for a probe that runs a command.
pub fn for_election(liveness: &Probe, startup: Option<&Probe>) -> Option<Value> {
    let mut probe = match liveness {
        Probe { http_get: Some(get), .. } => json!({"httpGet": get}),
        Probe { tcp_socket: Some(socket), .. } => json!({"tcpSocket": socket}),
        Probe { grpc: Some(grpc), .. } => json!({"grpc": grpc}),
        _ => return None,
    };
    // The operator always asks the pod's own address.
    probe.as_object_mut()?.values_mut().filter_map(Value::as_object_mut).for_each(|it| drop(it.remove("host")));
    let or = |value: Option<i32>, default: i64| value.filter(|value| *value > 0).map_or(default, i64::from);
    let time_to_start =
        |it: &Probe| or(it.initial_delay_seconds, 0) + or(it.period_seconds, 10) * or(it.failure_threshold, 3);
    // A new leader gets 60 seconds to start in any case.
    let delay = or(liveness.initial_delay_seconds, 0)
        .max(startup.map(time_to_start).filter(|seconds| *seconds > 60).unwrap_or(0));
    let milliseconds = |seconds: i64| json!(seconds.min(3600) * 1000);
    probe["leaderOnly"] = json!(true);
    probe["periodMilliseconds"] = milliseconds(or(liveness.period_seconds, 10));
    probe["timeoutMilliseconds"] = milliseconds(or(liveness.timeout_seconds, 1));
    probe["failureThreshold"] = json!(or(liveness.failure_threshold, 3).min(1000));
    if delay > 0 {
        probe["initialDelayMilliseconds"] = milliseconds(delay);
    }
    Some(probe)
}
