//! The election that fits a workload. Notes for the user are comments in it, so that it can be applied as it is printed.

use anyhow::ensure;
use k8s_openapi::api::core::v1::{Container, Probe};
use serde_json::{Value, json};

use super::{
    documents::to_yaml,
    workload::{Changed, Workload},
};
use crate::cli::output::clean;

const MAX_NAME: usize = 53;
/// A grant of this length outlasts the loss of the operator's active replica.
const GRANT_SECONDS: u16 = 20;

pub fn describe(workload: &Workload<'_>, changed: &Changed) -> anyhow::Result<String> {
    let (object, name) = (&*workload.object, name_for(workload.name()));
    let selector = match workload.is_pod() {
        true => json!({"matchLabels": object["metadata"]["labels"]}),
        false => object["spec"]["selector"].clone(),
    };
    ensure!(selector.is_object(), "{}: it has no selector", workload.title());
    let mut election = json!({
        "apiVersion": "zoocrat.io/v1alpha1",
        "kind": "LeaderElection",
        "metadata": {"name": name},
        "spec": {
            "path": format!("/jobs/{{namespace}}/{name}"),
            "podSelector": selector,
            "listener": {"port": changed.port, "grantSeconds": GRANT_SECONDS},
        },
    });
    if let namespace @ Value::String(_) = &object["metadata"]["namespace"] {
        election["metadata"]["namespace"] = namespace.clone();
    }
    let mut notes = vec![format!("The election for {}. Its program does not start without it.", workload.title())];
    let Container { liveness_probe, readiness_probe, startup_probe, lifecycle, .. } = &changed.container;
    if !changed.was_guarded && [liveness_probe, readiness_probe, startup_probe].iter().any(|probe| probe.is_some()) {
        notes.push("The program's probes were removed, since a standby would fail them.".to_owned());
        if let Some(probe) = liveness_probe.as_ref().and_then(|probe| leaders_probe(probe, startup_probe.as_ref())) {
            election["spec"]["probe"] = probe;
            notes.push("The election's probe takes the place of the liveness probe.".to_owned());
        }
    }
    if lifecycle.as_ref().is_some_and(|lifecycle| lifecycle.post_start.is_some()) {
        notes.push("The postStart hook also runs on a standby, and must succeed without the program.".to_owned());
    }
    Ok(notes.iter().map(|note| format!("# {}\n", clean(note))).collect::<String>() + &to_yaml(&election)?)
}

/// An election's name must also suit a Service. A long one keeps its end, where Helm puts the name of the component.
fn name_for(workload: &str) -> String {
    let name = workload.replace(|c: char| !c.is_ascii_alphanumeric(), "-").to_lowercase();
    let name = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("le-{name}") };
    let end = &name[name.len().saturating_sub(MAX_NAME)..];
    end.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).trim_end_matches('-').to_owned()
}

/// The liveness probe as the election's, with the kubelet's defaults. `None` for a probe that runs a command.
fn leaders_probe(liveness: &Probe, startup: Option<&Probe>) -> Option<Value> {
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
    let delay = or(liveness.initial_delay_seconds, 0).max(startup.map_or(0, time_to_start));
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
