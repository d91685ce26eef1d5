//! The changes that put `zoocrat sidecar` beside a workload's server.

use anyhow::ensure;
use k8s_openapi::api::core::v1::Container;
use serde_json::{Value, json};

use super::{
    election,
    workload::{self, Changed, PROGRAM, Workload, add},
};
use crate::cli::member_flags::SidecarFlags;

pub const NAME: &str = "zoocrat-sidecar";
const PRE_STOP: &str = "/pre-stop";
/// The sidecar takes these fields from the server, so that hooks have the server's tools, settings, files and user.
const INHERITED: [&str; 7] =
    ["image", "imagePullPolicy", "env", "envFrom", "volumeMounts", "workingDir", "securityContext"];

pub fn inject(
    workload: &mut Workload<'_>,
    wanted: Option<&str>,
    image: Option<&str>,
    flags: &SidecarFlags,
) -> anyhow::Result<Changed> {
    let mut typed = workload.read()?;
    let (index, server) =
        workload::choose(&typed, wanted, waits_for_demotion).map(|(index, it)| (index, it.clone()))?;
    let earlier = typed.init_containers.iter().flatten().find(|container| container.name == NAME);
    let words = match (flags.words(), earlier.and_then(|it| it.command.as_deref())) {
        (words, Some([_, _, earlier @ ..])) if words.is_empty() => earlier.to_vec(),
        (words, _) => words.iter().map(|word| escape(word)).collect(),
    };
    let flags: SidecarFlags = workload::parse_flags(&words)?;
    let has_hook = flags.on_promote.is_some() || flags.on_demote.is_some() || flags.on_follow.is_some();
    let has_work = has_hook || flags.probe.is_some() || flags.check.is_some() || !flags.member.gates.is_empty();
    ensure!(has_work, "the sidecar would do nothing; give it a hook, such as --on-promote, or a --gate");
    workload::check_conflicts(&typed, &server, NAME, &flags.member)?;
    workload.provide(&typed, &server, image)?;

    let (pod, port) = (&mut workload.template()?["spec"], flags.member.port);
    let has_own_pre_stop =
        server.lifecycle.as_ref().is_some_and(|it| it.pre_stop.is_some()) && !waits_for_demotion(&server);
    if !has_own_pre_stop {
        pod["containers"][index]["lifecycle"]["preStop"] = json!({"httpGet": {"port": port, "path": PRE_STOP}});
    }
    let mut sidecar = beside(&pod["containers"][index]);
    typed.init_containers.iter_mut().for_each(|containers| containers.retain(|container| container.name != NAME));
    workload::equip(
        &mut sidecar,
        &typed,
        [vec![PROGRAM.to_owned(), "sidecar".to_owned()], words].concat(),
        &flags.member,
    );
    if flags.on_follow.is_some() {
        sidecar["readinessProbe"] = readiness_probe(port);
    }
    put(&mut pod["initContainers"], sidecar);

    let notes = [
        (true, "No hook runs and no gate opens without it."),
        (
            has_own_pre_stop && has_hook,
            "The server has a preStop hook of its own. Have it last until the demote hook has run.",
        ),
        (
            !flags.member.gates.is_empty(),
            "Clients must use the Service of this election, or the gate's port. The server's own port is not guarded.",
        ),
    ];
    Ok(Changed {
        spec: spec(&flags),
        notes: notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect(),
    })
}

/// Without this probe, a rollout could delete the last copy of the data before any new server has followed the leader.
/// A Ready sidecar stays Ready, because a late reply must not cost the leader its term.
fn readiness_probe(port: u16) -> Value {
    json!({"httpGet": {"port": port, "path": "/ready"}, "periodSeconds": 1, "failureThreshold": 1_000_000})
}

fn waits_for_demotion(container: &Container) -> bool {
    let get = container.lifecycle.as_ref().and_then(|lifecycle| lifecycle.pre_stop.as_ref()?.http_get.as_ref());
    get.is_some_and(|get| get.path.as_deref() == Some(PRE_STOP))
}

/// The kubelet would replace `$(NAME)` by a variable, and `$$` by `$`.
fn escape(word: &str) -> String {
    let is_special = |index: usize| word[index..].starts_with("$$") || word[index..].starts_with("$(");
    word.char_indices().flat_map(|(index, c)| std::iter::repeat_n(c, 1 + usize::from(is_special(index)))).collect()
}

/// An init container that is always restarted starts before the server, and stops after it.
fn beside(server: &Value) -> Value {
    let mut sidecar = json!({"name": NAME, "restartPolicy": "Always"});
    for field in INHERITED.into_iter().filter(|field| !server[field].is_null()) {
        sidecar[field] = server[field].clone();
    }
    // A quota may demand each amount that the server has.
    for (resource, request) in [("cpu", "10m"), ("memory", "16Mi")] {
        let (requested, limit) = (&server["resources"]["requests"][resource], &server["resources"]["limits"][resource]);
        if !requested.is_null() || !limit.is_null() {
            sidecar["resources"]["requests"][resource] = json!(request);
        }
        if !limit.is_null() {
            sidecar["resources"]["limits"][resource] = limit.clone();
        }
    }
    sidecar
}

/// A sidecar from an earlier injection keeps its resources, and all fields that an injection does not set.
fn put(containers: &mut Value, mut sidecar: Value) {
    add(containers, "name", sidecar.clone());
    let earlier = containers.as_array_mut().into_iter().flatten().find(|container| container["name"] == NAME);
    if let Some((earlier, new)) = earlier.and_then(Value::as_object_mut).zip(sidecar.as_object_mut()) {
        new.retain(|field, _| field != "resources" || !earlier.contains_key(field));
        earlier.retain(|field, _| !INHERITED.contains(&field.as_str()) && field != "readinessProbe");
        earlier.append(new);
    }
}

fn spec(flags: &SidecarFlags) -> Value {
    let port = flags.member.port;
    // Each of these starts a shell and a client, which takes far longer than an ordinary request.
    let get = |path: &str| json!({"httpGet": {"port": port, "path": path}, "timeoutMilliseconds": 2000});
    let mut probe = get("/probe");
    probe["periodMilliseconds"] = json!(1000);
    let mut service = election::service(&flags.member);
    service.iter_mut().filter(|_| flags.on_follow.is_some()).for_each(|service| service["followers"] = json!(true));
    json!({
        "path": "/services/{namespace}/{name}",
        "listener": {"port": port, "timeoutSeconds": 10},
        "probe": flags.probe.as_ref().map(|_| probe),
        "candidates": flags.check.as_ref().map(|_| json!({"check": get("/check")})),
        "service": service,
    })
}
