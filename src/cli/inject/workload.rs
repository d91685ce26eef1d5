//! The changes that put a workload's program under `zoocrat exec`.
//!
//! A manifest stays untyped, so that it keeps the fields which this version does not know.

use anyhow::{Context, bail, ensure};
use clap::Parser;
use k8s_openapi::api::core::v1::{Container, PodSpec};
use serde_json::{Value, json};

use super::probe;
use crate::{
    api::{StopSignal, keys},
    cli::exec_flags::ExecFlags,
};

/// The name of the init container and of the volume.
const NAME: &str = "zoocrat";
const FOLDER: &str = "/opt/zoocrat";
const PROGRAM: &str = "/opt/zoocrat/zoocrat";
/// The volume with the operator's key. Its file is the default of `exec --key-file`.
const KEY_VOLUME: &str = "zoocrat-key";
const KEY_FOLDER: &str = "/run/zoocrat";
const PORT_NAME: &str = "events";
/// A pod that is Ready while it is on trial must not count as available before the trial has ended.
const MIN_READY_SECONDS: i64 = 15;

pub struct Injection<'a> {
    pub container: Option<&'a str>,
    /// `None` keeps the image of an earlier injection.
    pub image: Option<&'a str>,
    pub flags: &'a ExecFlags,
}

/// What the workload's election must know.
pub struct Changed {
    pub flags: ExecFlags,
    pub probe: Option<Value>,
    /// What the user should know about running this pod as a standby.
    pub notes: Vec<&'static str>,
}

pub struct Workload<'a> {
    pub object: &'a mut Value,
    /// Where the pod's spec is.
    pointer: &'static str,
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct FlagsAlone {
    #[command(flatten)]
    flags: ExecFlags,
}

impl<'a> Workload<'a> {
    /// A Pod that is one of Helm's hooks, such as a test, runs once and is no workload.
    pub fn of(object: &'a mut Value) -> Option<Self> {
        let pointer = match (object["apiVersion"].as_str()?, object["kind"].as_str()?) {
            ("apps/v1", "Deployment" | "StatefulSet" | "DaemonSet") => "/spec/template/spec",
            ("v1", "Pod") if object["metadata"]["annotations"]["helm.sh/hook"].is_null() => "/spec",
            _ => return None,
        };
        Some(Self { object, pointer })
    }

    pub fn is_pod(&self) -> bool {
        self.object["kind"] == "Pod"
    }

    pub fn name(&self) -> &str {
        let metadata = &self.object["metadata"];
        metadata["name"].as_str().or(metadata["generateName"].as_str()).unwrap_or_default()
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.object["kind"].as_str().unwrap_or_default(), self.name())
    }

    pub fn has_container(&self, name: &str) -> bool {
        self.has_named("containers", name)
    }

    pub fn needs_image(&self) -> bool {
        !self.has_named("initContainers", NAME)
    }

    fn has_named(&self, list: &str, name: &str) -> bool {
        let items = self.object.pointer(self.pointer).and_then(|pod| pod[list].as_array());
        items.is_some_and(|items| items.iter().any(|item| item["name"] == name))
    }

    pub fn inject(&mut self, injection: &Injection<'_>) -> anyhow::Result<Changed> {
        let (is_pod, name) = (self.is_pod(), self.name().to_owned());
        ensure!(!name.is_empty(), "it has no name");
        let pod = self.object.pointer_mut(self.pointer).context("it has no pod spec")?;
        // The typed copy answers questions, and shows that the fields which are changed below have their right types.
        let typed: PodSpec = serde_path_to_error::deserialize(&*pod).context("its pod spec cannot be read")?;
        let (index, container) = choose(&typed, injection.container)?;
        let (command, flags) = command_line(container, injection.flags)?;
        check_conflicts(&typed, container, flags.port)?;

        change_container(&mut pod["containers"][index], &typed, command, flags.port);
        let removed = container.liveness_probe.as_ref().filter(|_| pod["containers"][index]["livenessProbe"].is_null());
        add_copy(pod, &typed, container, injection.image);
        let key = json!({"items": [{"path": "key", "fieldRef": {"fieldPath": keys::KEY_FIELD}}]});
        add(&mut pod["volumes"], "name", json!({"name": KEY_VOLUME, "downwardAPI": key}));
        if !is_pod {
            add(&mut pod["readinessGates"], "conditionType", json!({"conditionType": keys::RELEASE}));
            let seconds = &mut self.object["spec"]["minReadySeconds"];
            *seconds = json!(seconds.as_i64().unwrap_or_default().max(MIN_READY_SECONDS));
        } else if self.object["metadata"]["labels"].as_object().is_none_or(|labels| labels.is_empty()) {
            // The election needs a label to select.
            self.object["metadata"]["labels"] = json!({"app": name.trim_end_matches('-')});
        }
        let probe =
            self.keep_probe(removed.and_then(|it| probe::for_election(it, container.startup_probe.as_ref())))?;
        let has_hook = container.lifecycle.as_ref().is_some_and(|lifecycle| lifecycle.post_start.is_some());
        let has_claim = typed.volumes.iter().flatten().any(|volume| volume.persistent_volume_claim.is_some());
        let serves = container.ports.iter().flatten().any(|port| port.container_port != i32::from(flags.port));
        let notes = [
            (serves, "A Service of these pods also reaches the standbys, until you label it zoocrat.io/election=NAME."),
            (probe.is_some(), "The probe takes the place of the program's liveness probe, which a standby would fail."),
            (
                removed.is_some() && probe.is_none(),
                "The liveness probe was removed. To replace a leader that hangs, add: probe: {tcpSocket: {port: PORT}, leaderOnly: true}",
            ),
            (has_hook, "The postStart hook also runs on a standby, and must succeed without the program."),
            (has_claim, "Standbys mount the persistent volume too. With ReadWriteOnce, all pods must be on one node."),
        ];
        Ok(Changed {
            flags,
            probe,
            notes: notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect(),
        })
    }

    /// Stores a new probe in the pod's annotations, or reads the stored one. So a second run prints the same election.
    fn keep_probe(&mut self, new: Option<Value>) -> anyhow::Result<Option<Value>> {
        let pod = self.object.pointer_mut(self.pointer.trim_end_matches("/spec")).context("it has no pod template")?;
        let Some(probe) = new else {
            let stored = pod["metadata"]["annotations"][keys::PROBE].as_str().map(serde_json::from_str);
            return stored.transpose().with_context(|| format!("its annotation {} cannot be read", keys::PROBE));
        };
        let is_map = |value: &Value| value.is_object() || value.is_null();
        ensure!(
            is_map(&pod["metadata"]) && is_map(&pod["metadata"]["annotations"]),
            "its pod's annotations are not a map"
        );
        pod["metadata"]["annotations"][keys::PROBE] = json!(probe.to_string());
        Ok(Some(probe))
    }
}

fn is_guarded(container: &Container) -> bool {
    container.env.iter().flatten().any(|variable| variable.name == keys::POD_UID)
}

fn choose<'a>(pod: &'a PodSpec, wanted: Option<&str>) -> anyhow::Result<(usize, &'a Container)> {
    let is_wanted = |container: &Container| match wanted {
        Some(name) => container.name == name,
        None => pod.containers.len() == 1 || is_guarded(container),
    };
    let names = Vec::from_iter(pod.containers.iter().map(|container| container.name.as_str())).join(", ");
    ensure!(!pod.containers.is_empty(), "it has no container");
    let found = pod.containers.iter().enumerate().find(|(_, container)| is_wanted(container));
    found.with_context(|| format!("it has several containers; choose one with --container: {names}"))
}

/// The container's new command, and the flags in it. A container that is under `exec` already keeps its flags, unless new
/// ones are given.
fn command_line(container: &Container, flags: &ExecFlags) -> anyhow::Result<(Vec<String>, ExecFlags)> {
    let Container { name, image, command, lifecycle, .. } = container;
    let mut words = flags.words();
    let program = match command.as_deref().unwrap_or_default() {
        [] => bail!(
            "container {name} has no command, and the image's entrypoint is not known here; put the entrypoint into \
             command, and the image's Cmd into args if there are none. This prints both: docker image inspect --format \
             '{{{{json .Config.Entrypoint}}}} {{{{json .Config.Cmd}}}} {{{{.Config.StopSignal}}}}' {}",
            image.as_deref().unwrap_or("IMAGE")
        ),
        [program, exec, rest @ ..] if program == PROGRAM && exec == "exec" => {
            let end = rest.iter().position(|word| word == "--");
            let (earlier, program) = rest.split_at(end.context("its command runs zoocrat exec with no --")?);
            words = if words.is_empty() { earlier.to_vec() } else { words };
            &program[1..]
        }
        _ if is_guarded(container) => bail!("container {name} already runs zoocrat exec, in a way of its own"),
        program => program,
    };
    let declared = lifecycle.as_ref().and_then(|lifecycle| lifecycle.stop_signal.as_ref());
    if let Some(signal) = declared.filter(|_| !words.iter().any(|word| word.starts_with("--stop-signal"))) {
        let signal = StopSignal::parse(signal).map_err(anyhow::Error::msg).context("lifecycle.stopSignal")?;
        words.push(format!("--stop-signal={signal}"));
    }
    let FlagsAlone { flags } = FlagsAlone::try_parse_from(&words).context("its flags for exec cannot be read")?;
    let start = [PROGRAM, "exec"].map(str::to_owned).into_iter().chain(words).chain(["--".to_owned()]);
    Ok((start.chain(program.iter().cloned()).collect(), flags))
}

fn check_conflicts(pod: &PodSpec, container: &Container, port: u16) -> anyhow::Result<()> {
    let was_guarded = is_guarded(container);
    let all = || pod.containers.iter().chain(pod.init_containers.iter().flatten());
    if let Some(other) = all().find(|other| other.name != container.name && is_guarded(other)) {
        bail!("container {} already runs zoocrat exec, and a pod can have only one", other.name);
    }
    let is_ours = |user: &Container| was_guarded && user.name == container.name;
    let has_port = |user: &Container| user.ports.iter().flatten().any(|it| it.container_port == i32::from(port));
    if let Some(user) = all().find(|user| has_port(user) && !is_ours(user)) {
        bail!("container {} uses port {port}; give exec another, as in: zoocrat inject exec --port 9091", user.name);
    }
    for (name, folder) in [(NAME, FOLDER), (KEY_VOLUME, KEY_FOLDER)] {
        let is_taken = all().any(|other| other.name == name)
            || pod.volumes.iter().flatten().any(|volume| volume.name == name)
            || container.volume_mounts.iter().flatten().any(|mount| mount.mount_path == folder);
        ensure!(
            was_guarded || !is_taken,
            "it already has a container or a volume named {name}, or a mount at {folder}"
        );
    }
    Ok(())
}

fn change_container(container: &mut Value, pod: &PodSpec, command: Vec<String>, port: u16) {
    container["command"] = json!(command);
    let uid = json!({"name": keys::POD_UID, "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}});
    add(&mut container["env"], "name", uid);
    let mut ports =
        pod.containers.iter().chain(pod.init_containers.iter().flatten()).flat_map(|it| it.ports.iter().flatten());
    let declared = match ports.any(|it| it.name.as_deref() == Some(PORT_NAME)) {
        true => json!({"containerPort": port}),
        false => json!({"containerPort": port, "name": PORT_NAME}),
    };
    add(&mut container["ports"], "containerPort", declared);
    for (name, folder) in [(NAME, FOLDER), (KEY_VOLUME, KEY_FOLDER)] {
        add(&mut container["volumeMounts"], "mountPath", json!({"name": name, "mountPath": folder, "readOnly": true}));
    }

    // A standby runs no program, and would fail the program's probes.
    let own = container["ports"].as_array().into_iter().flatten().find(|it| it["containerPort"] == port);
    let names = [json!(port), own.map(|it| it["name"].clone()).unwrap_or_default()];
    let asks_exec = |probe: &Value| probe.pointer("/tcpSocket/port").is_some_and(|target| names.contains(target));
    if let Some(fields) = container.as_object_mut() {
        fields.retain(|field, probe| !field.ends_with("Probe") || asks_exec(probe));
        fields.entry("readinessProbe").or_insert(json!({"tcpSocket": {"port": port}, "periodSeconds": 2}));
    }
    // So `doctor` can quote why `exec` has exited.
    container["terminationMessagePolicy"] = json!("FallbackToLogsOnError");

    // `exec` must be able to signal a program that changes its user.
    if let Some(capabilities) = container.pointer_mut("/securityContext/capabilities") {
        let lists = |list: &str, wanted: &str| {
            let mut names = capabilities[list].as_array().into_iter().flatten().filter_map(Value::as_str);
            names.any(|name| name.to_uppercase().trim_start_matches("CAP_") == wanted)
        };
        if lists("add", "SETUID") && lists("drop", "ALL") && !lists("add", "KILL") {
            capabilities["add"].as_array_mut().into_iter().for_each(|added| added.push(json!("KILL")));
        }
    }
}

/// Adds the init container that copies the program, and its volume.
fn add_copy(pod: &mut Value, typed: &PodSpec, container: &Container, image: Option<&str>) {
    add(&mut pod["volumes"], "name", json!({"name": NAME, "emptyDir": {}}));
    let mut copy = json!({
        "name": NAME,
        "args": ["copy", FOLDER],
        "volumeMounts": [{"name": NAME, "mountPath": FOLDER}],
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": true,
            "runAsNonRoot": typed.security_context.as_ref().and_then(|it| it.run_as_user) != Some(0),
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    });
    // With the container's own amounts, the pod keeps its size and its quality of service, and a quota admits it.
    let resources = json!(container.resources);
    for (kind, resource) in ["requests", "limits"].into_iter().flat_map(|kind| [(kind, "cpu"), (kind, "memory")]) {
        if !resources[kind][resource].is_null() {
            copy["resources"][kind][resource] = resources[kind][resource].clone();
        }
    }
    add(&mut pod["initContainers"], "name", copy);
    let copy = pod["initContainers"].as_array_mut().into_iter().flatten().find(|it| it["name"] == NAME);
    if let Some((copy, image)) = copy.zip(image) {
        copy["image"] = json!(image);
    }
}

/// Appends the item to a list that may be missing, unless the list has an item with the same value of `key`.
fn add(list: &mut Value, key: &str, item: Value) {
    let mut items = if let Value::Array(items) = list.take() { items } else { Vec::new() };
    if !items.iter().any(|old| old[key] == item[key]) {
        items.push(item);
    }
    *list = Value::Array(items);
}
