//! The election that fits a workload. Notes for the user are comments in it, so that it can be applied as it is printed.

use anyhow::ensure;
use serde_json::{Value, json};

use super::{
    documents::to_yaml,
    workload::{Changed, Workload},
};
use crate::{
    api::GatePorts,
    cli::{member_flags::MemberFlags, output::clean},
};

const MAX_NAME: usize = 53;

pub fn describe(workload: &Workload<'_>, changed: &Changed) -> anyhow::Result<String> {
    let (object, name) = (&*workload.object, name_for(workload.name()));
    let selector = match workload.is_pod() {
        true => json!({"matchLabels": object["metadata"]["labels"]}),
        false => object["spec"]["selector"].clone(),
    };
    ensure!(selector.is_object(), "{}: it has no selector", workload.title());
    let mut spec = changed.spec.as_object().cloned().unwrap_or_default();
    spec.retain(|_, value| !value.is_null());
    let mut election = json!({"apiVersion": "zoocrat.io/v1alpha1", "kind": "LeaderElection", "metadata": {"name": name}, "spec": spec});
    election["spec"]["podSelector"] = selector;
    election["spec"]["path"] = json!(changed.spec["path"].as_str().map(|path| path.replace("{name}", &name)));
    if let namespace @ Value::String(_) = &object["metadata"]["namespace"] {
        election["metadata"]["namespace"] = namespace.clone();
    }
    let notes = changed.notes.join("\n# ");
    Ok(format!("# The election for {}. {notes}\n{}", clean(&workload.title()), to_yaml(&election)?))
}

/// A Service that has the server's ports, and goes to the gates. `None` if there is no gate.
pub fn service(flags: &MemberFlags) -> Option<Value> {
    let port = |gate: &GatePorts| json!({"name": format!("tcp-{}", gate.server), "port": gate.server, "gatePort": gate.listen});
    (!flags.gates.is_empty()).then(|| json!({"ports": Vec::from_iter(flags.gates.iter().map(port))}))
}

/// An election's name must also suit a Service. A long one keeps its end, where Helm puts the name of the component.
fn name_for(workload: &str) -> String {
    let name = workload.replace(|c: char| !c.is_ascii_alphanumeric(), "-").to_lowercase();
    let name = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("le-{name}") };
    let end = &name[name.len().saturating_sub(MAX_NAME)..];
    end.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).trim_end_matches('-').to_owned()
}
