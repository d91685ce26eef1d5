//! The election that fits a workload. Notes for the user are comments in it, so that it can be applied as it is printed.

use anyhow::ensure;
use serde_json::{Value, json};

use super::{
    documents::to_yaml,
    workload::{Changed, Workload},
};
use crate::cli::output::clean;

const MAX_NAME: usize = 53;
/// A grant of this length outlasts the loss of the operator's active replica.
const GRANT_SECONDS: u64 = 20;
const MAX_GRANT_SECONDS: u64 = 300;

pub fn describe(workload: &Workload<'_>, changed: &Changed) -> anyhow::Result<String> {
    let (object, name) = (&*workload.object, name_for(workload.name()));
    let selector = match workload.is_pod() {
        true => json!({"matchLabels": object["metadata"]["labels"]}),
        false => object["spec"]["selector"].clone(),
    };
    ensure!(selector.is_object(), "{}: it has no selector", workload.title());
    // The short grace must be less than half the grant.
    let grant_seconds =
        GRANT_SECONDS.max(changed.flags.grace.unwrap_or_default().saturating_mul(2).as_secs().saturating_add(1));
    ensure!(
        grant_seconds <= MAX_GRANT_SECONDS,
        "--grace must be less than {} s. It applies only when a grant runs out; an ordinary stop gets the pod's grace period",
        MAX_GRANT_SECONDS / 2
    );
    let mut election = json!({
        "apiVersion": "zoocrat.io/v1alpha1",
        "kind": "LeaderElection",
        "metadata": {"name": name},
        "spec": {
            "path": format!("/jobs/{{namespace}}/{name}"),
            "podSelector": selector,
            "listener": {"port": changed.flags.port, "grantSeconds": grant_seconds},
        },
    });
    if let namespace @ Value::String(_) = &object["metadata"]["namespace"] {
        election["metadata"]["namespace"] = namespace.clone();
    }
    if let Some(probe) = &changed.probe {
        election["spec"]["probe"] = probe.clone();
    }
    let heading = format!("The election for {}. Its program does not start without it.", clean(&workload.title()));
    let restarts =
        "The program starts again whenever it exits. For a scheduled job, add mode: Selector and turns.schedule.";
    let notes = [heading.as_str(), restarts].into_iter().chain(changed.notes.iter().copied());
    Ok(notes.map(|note| format!("# {note}\n")).collect::<String>() + &to_yaml(&election)?)
}

/// An election's name must also suit a Service. A long one keeps its end, where Helm puts the name of the component.
fn name_for(workload: &str) -> String {
    let name = workload.replace(|c: char| !c.is_ascii_alphanumeric(), "-").to_lowercase();
    let name = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("le-{name}") };
    let end = &name[name.len().saturating_sub(MAX_NAME)..];
    end.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).trim_end_matches('-').to_owned()
}
