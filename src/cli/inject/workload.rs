//! A workload in a manifest, and the changes that `exec` and `sidecar` both need.
//!
//! A manifest stays untyped, so that it keeps the fields which this version does not know.

use anyhow::{Context, bail, ensure};
use clap::{Args, Command, FromArgMatches};
use k8s_openapi::api::core::v1::{Container, PodSpec};
use serde_json::{Value, json};

use crate::{api::keys, cli::member_flags::MemberFlags};

/// The name of the init container and of the volume.
const NAME: &str = "zoocrat";
const FOLDER: &str = "/opt/zoocrat";
pub const PROGRAM: &str = "/opt/zoocrat/zoocrat";
/// The volume with the operator's key. Its file is the default of `--key-file`.
const KEY_VOLUME: &str = "zoocrat-key";
const KEY_FOLDER: &str = "/run/zoocrat";
const PORT_NAME: &str = "events";

/// What the workload's election must know.
pub struct Changed {
    /// The election's spec, apart from its selector. `{name}` in its path stands for its name.
    pub spec: Value,
    /// What the user should know. The first note says what happens without the election.
    pub notes: Vec<&'static str>,
}

pub struct Workload<'a> {
    pub object: &'a mut Value,
    /// Where the pod's spec is.
    pointer: &'static str,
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

    /// The pod's template, or the Pod itself.
    pub fn template(&mut self) -> anyhow::Result<&mut Value> {
        self.object.pointer_mut(self.pointer.trim_end_matches("/spec")).context("it has no pod template")
    }

    /// A typed copy of the pod's spec. It answers questions, and shows that the fields which are changed have their right types.
    pub fn read(&self) -> anyhow::Result<PodSpec> {
        ensure!(!self.name().is_empty(), "it has no name");
        let pod = self.object.pointer(self.pointer).context("it has no pod spec")?;
        serde_path_to_error::deserialize(pod).context("its pod spec cannot be read")
    }

    /// Adds the program and the key to the pod. `image` of `None` keeps the image of an earlier injection.
    pub fn provide(&mut self, typed: &PodSpec, container: &Container, image: Option<&str>) -> anyhow::Result<()> {
        let pod = &mut self.template()?["spec"];
        add_copy(pod, typed, container, image);
        let key = json!({"items": [{"path": "key", "fieldRef": {"fieldPath": keys::KEY_FIELD}}]});
        add(&mut pod["volumes"], "name", json!({"name": KEY_VOLUME, "downwardAPI": key}));
        if self.is_pod() && self.object["metadata"]["labels"].as_object().is_none_or(|labels| labels.is_empty()) {
            // The election needs a label to select.
            self.object["metadata"]["labels"] = json!({"app": self.name().trim_end_matches('-')});
        }
        Ok(())
    }
}

pub fn runs_zoocrat(container: &Container) -> bool {
    container.env.iter().flatten().any(|variable| variable.name == keys::POD_UID)
}

fn all_containers(pod: &PodSpec) -> impl Iterator<Item = &Container> {
    pod.containers.iter().chain(pod.init_containers.iter().flatten())
}

/// `was_chosen` recognizes the container that an earlier injection was for.
pub fn choose<'a>(
    pod: &'a PodSpec,
    wanted: Option<&str>,
    was_chosen: impl Fn(&Container) -> bool,
) -> anyhow::Result<(usize, &'a Container)> {
    let is_wanted = |container: &Container| match wanted {
        Some(name) => container.name == name,
        None => pod.containers.len() == 1 || was_chosen(container),
    };
    let names = Vec::from_iter(pod.containers.iter().map(|container| container.name.as_str())).join(", ");
    ensure!(!pod.containers.is_empty(), "it has no container");
    let found = pod.containers.iter().enumerate().find(|(_, container)| is_wanted(container));
    found.with_context(|| format!("it has several containers; choose one with --container: {names}"))
}

pub fn parse_flags<T: Args + FromArgMatches>(words: &[String]) -> anyhow::Result<T> {
    let matches = T::augment_args(Command::new("zoocrat").no_binary_name(true)).try_get_matches_from(words);
    matches.and_then(|matches| T::from_arg_matches(&matches)).context("its flags for zoocrat cannot be read")
}

/// `own` names the container that runs zoocrat, or is going to.
pub fn check_conflicts(pod: &PodSpec, container: &Container, own: &str, flags: &MemberFlags) -> anyhow::Result<()> {
    let all = || all_containers(pod);
    if let Some(other) = all().find(|other| other.name != own && runs_zoocrat(other)) {
        bail!("container {} already runs zoocrat exec or sidecar, and a pod can have only one", other.name);
    }
    for port in flags.ports() {
        let has_port = |user: &Container| user.ports.iter().flatten().any(|it| it.container_port == i32::from(port));
        if let Some(user) = all().find(|user| has_port(user) && !runs_zoocrat(user)) {
            let flag = if port == flags.port { "--port" } else { "--gate" };
            bail!("container {} uses port {port}; give another with {flag}", user.name);
        }
    }
    let was_injected = all().any(runs_zoocrat);
    for (name, folder) in [(NAME, FOLDER), (KEY_VOLUME, KEY_FOLDER)] {
        let is_taken = all().any(|other| other.name == name)
            || pod.volumes.iter().flatten().any(|volume| volume.name == name)
            || container.volume_mounts.iter().flatten().any(|mount| mount.mount_path == folder);
        ensure!(
            was_injected || !is_taken,
            "it already has a container or a volume named {name}, or a mount at {folder}"
        );
    }
    Ok(())
}

/// Gives a container all that it needs to run zoocrat with this command.
pub fn equip(container: &mut Value, pod: &PodSpec, command: Vec<String>, flags: &MemberFlags) {
    container["command"] = json!(command);
    let uid = json!({"name": keys::POD_UID, "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}});
    add(&mut container["env"], "name", uid);
    let mut ports = all_containers(pod).flat_map(|it| it.ports.iter().flatten());
    let name = ports.all(|it| it.name.as_deref() != Some(PORT_NAME)).then_some(PORT_NAME);
    for port in flags.ports() {
        let declared = match name.filter(|_| port == flags.port) {
            Some(name) => json!({"containerPort": port, "name": name}),
            None => json!({"containerPort": port}),
        };
        add(&mut container["ports"], "containerPort", declared);
    }
    for (name, folder) in [(NAME, FOLDER), (KEY_VOLUME, KEY_FOLDER)] {
        add(&mut container["volumeMounts"], "mountPath", json!({"name": name, "mountPath": folder, "readOnly": true}));
    }
    // So `doctor` can quote why zoocrat has exited.
    container["terminationMessagePolicy"] = json!("FallbackToLogsOnError");

    // zoocrat must be able to signal a program that changes its user.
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
pub fn add(list: &mut Value, key: &str, item: Value) {
    let mut items = if let Value::Array(items) = list.take() { items } else { Vec::new() };
    if !items.iter().any(|old| old[key] == item[key]) {
        items.push(item);
    }
    *list = Value::Array(items);
}
