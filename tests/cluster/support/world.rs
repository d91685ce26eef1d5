//! A test's own namespace, and plain access to what is in it.

use std::{panic::AssertUnwindSafe, path::PathBuf};

use futures::FutureExt;
use kube::{
    Client,
    api::{DeleteParams, GetParams, ListParams, Patch, PatchParams},
    core::Request,
};
use tokio::sync::{OnceCell, RwLock};

use super::{Value, eventually, json, lab_folder, run, try_run, witness::Witness};

pub use super::witness::FORGED;

static CLUSTER: RwLock<()> = RwLock::const_new(());

pub struct World {
    pub namespace: String,
    pub witness: Witness,
    /// A folder for the test's files.
    pub folder: PathBuf,
    pub client: Client,
}

/// Runs a test beside others.
pub async fn scenario(name: &str, test: impl AsyncFnOnce(&World)) {
    let _shared = CLUSTER.read().await;
    play(name, test).await;
}

/// Runs a test that disturbs the whole cluster, while no other runs.
pub async fn solo_scenario(name: &str, test: impl AsyncFnOnce(&World)) {
    let _exclusive = CLUSTER.write().await;
    play(name, async |world| {
        // An earlier test's namespace may still be going, and a chart that watches all would run its elections too.
        run("kubectl", &["delete", "leaderelections", "--all", "--all-namespaces"]).await;
        let result = AssertUnwindSafe(test(world)).catch_unwind().await;
        if result.is_err() {
            // Restoring the cluster removes a chart's operator, and its log with it.
            let log = ["logs", "--selector=app.kubernetes.io/component=operator", "--prefix", "--tail=60"];
            println!("{}", world.try_kubectl(&log, "").await.unwrap_or_else(|error| error));
        }
        restore_cluster().await;
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    })
    .await;
}

/// Undoes what a solo test did to the cluster. It also runs after a failure, so that later tests do not fail too.
async fn restore_cluster() {
    run("lab", &["heal"]).await;
    block_pings(false).await;
    run("kubectl", &["uncordon", "--selector=kubernetes.io/hostname"]).await;
    run(
        "kubectl",
        &[
            "delete",
            "-A",
            "deployments,statefulsets,daemonsets,clusterroles,clusterrolebindings",
            "-l",
            "app.kubernetes.io/name=zoocrat",
        ],
    )
    .await;
    // With Kubernetes 1.30, `kubectl delete --selector` fails for these kinds if nothing matches.
    for kind in ["validatingadmissionpolicybindings", "validatingadmissionpolicies"] {
        let path =
            format!("/apis/admissionregistration.k8s.io/v1/{kind}?labelSelector=app.kubernetes.io/name%3Dzoocrat");
        run("kubectl", &["delete", "--raw", &path]).await;
    }
    install_crd().await;
}

/// Drops the pings that a process on node-a sends to other nodes, as a firewall can. Only a solo test may do that.
pub async fn block_pings(is_blocked: bool) {
    let block = "add chain inet pings out { type filter hook output priority 0; }; \
                 add rule inet pings out oifname cable tcp dport 64999 drop";
    run("nft", &["add table inet pings;", if is_blocked { block } else { "delete table inet pings" }]).await;
}

/// Mends node-b's link, and waits for the node's next heartbeat. Short outages with no heartbeat between them add up,
/// and Kubernetes then marks the node's pods unready after the node is back.
pub async fn heal_node_b() {
    let read = ["get", "lease", "node-b", "--namespace=kube-node-lease", "--output=jsonpath={.spec.renewTime}"];
    let last = run("kubectl", &read).await;
    run("lab", &["heal"]).await;
    eventually("the kubelet has renewed its Lease", async || {
        (run("kubectl", &read).await != last).then_some(()).ok_or(String::new())
    })
    .await;
}

/// Runs a command in a node's network.
pub async fn on_node(node: &str, command: &[&str]) -> String {
    let init = std::fs::read_to_string(lab_folder().join("pid").join(node)).unwrap();
    run("nsenter", &[&["--target", init.trim(), "--net"], command].concat()).await
}

/// Also installs the chart's admission policies under other names, so that they hold for every test's operator.
async fn install_crd() {
    let flags = ["--set=nameOverride=lab,serviceAccount.name=zoocrat", "--show-only=templates/operator/policies.yaml"];
    let policies =
        run("helm", &[&["template", "lab", "charts/zoocrat", "--kube-version=1.34.0"], &flags[..]].concat()).await;
    try_run("kubectl", &["apply", "-f", "-"], &policies).await.unwrap();
    run("kubectl", &["apply", "--server-side", "--force-conflicts", "-f", "crds"]).await;
    eventually("the CRD is served", async || try_run("kubectl", &["get", "leaderelections"], "").await).await;
    // The API server gathers schemas once a second, so kubectl and Helm may get the CRD's schema that much later.
    eventually("its schema is published", async || try_run("kubectl", &["explain", "leaderelections"], "").await).await;
}

async fn play(name: &str, test: impl AsyncFnOnce(&World)) {
    static CRD: OnceCell<()> = OnceCell::const_new();
    let namespace = format!("{name}-{}", std::process::id());
    let folder = lab_folder().join(&namespace);
    CRD.get_or_init(install_crd).await;
    std::fs::create_dir(&folder).unwrap();
    run("kubectl", &["create", "namespace", &namespace]).await;
    let client = Client::try_default().await.unwrap();
    let witness = Witness::start(&client, &namespace).await;
    let world = World { namespace, witness, folder, client };
    eventually("pods can be created", async || world.try_get("serviceaccounts/default").await).await;

    let result = AssertUnwindSafe(test(&world)).catch_unwind().await;
    if result.is_err() {
        world.describe().await;
    }
    let violations = world.witness.violations().await;
    run("kubectl", &["delete", "namespace", &world.namespace, "--wait=false", "--ignore-not-found"]).await;
    assert_eq!(violations, [""; 0]);
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

impl World {
    /// Gives the test a second namespace.
    pub async fn beside(&self, name: &str, test: impl AsyncFnOnce(&World)) {
        play(name, test).await;
    }

    /// A second namespace with no witness, for a test that turns the cluster's history back.
    pub async fn unwitnessed(&self) -> World {
        let namespace = format!("{}-too", self.namespace);
        run("kubectl", &["create", "namespace", &namespace]).await;
        let witness = Witness::start(&self.client, &self.namespace).await;
        let world = World { namespace, witness, folder: self.folder.clone(), client: self.client.clone() };
        eventually("pods can be created", async || world.try_get("serviceaccounts/default").await).await;
        world
    }

    async fn describe(&self) {
        let objects = ["get", "pods,services", "--show-labels", "-o=wide"];
        let logs = ["logs", "--selector=app", "--prefix", "--tail=25", "--ignore-errors"];
        for args in [&objects[..], &["get", "le", "-o=yaml"], &["events"], &logs] {
            println!("{}", self.try_kubectl(args, "").await.unwrap_or_else(|error| error));
        }
        for log in std::fs::read_dir(lab_folder().join("log")).unwrap().map(Result::unwrap) {
            let is_of =
                |program| log.file_name().to_string_lossy().starts_with(&format!("{}-{program}", self.namespace));
            if is_of("operator") || is_of("agent") {
                let text = std::fs::read_to_string(log.path()).unwrap();
                let lines: Vec<&str> = text.lines().collect();
                println!("--- {:?}\n{}", log.file_name(), lines[lines.len().saturating_sub(60)..].join("\n"));
            }
        }
    }

    /// The first process of a pod's first container.
    pub async fn process_of(&self, pod: &str) -> u32 {
        self.process_at(pod, "/status/containerStatuses/0/containerID").await
    }

    /// The process of the sidecar that `zoocrat inject` has added to a pod.
    pub async fn sidecar_of(&self, pod: &str) -> u32 {
        self.process_at(pod, "/status/initContainerStatuses/1/containerID").await
    }

    async fn process_at(&self, pod: &str, pointer: &str) -> u32 {
        let id = text(self.get(&format!("pods/{pod}")).await.pointer(pointer).unwrap());
        let id = id.trim_start_matches("containerd://");
        let is_its = |pid: &u32| std::fs::read_to_string(format!("/proc/{pid}/cgroup")).is_ok_and(|it| it.contains(id));
        let pids = std::fs::read_dir("/proc").unwrap().filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
        pids.filter(is_its).min().unwrap()
    }

    pub async fn try_kubectl(&self, args: &[&str], input: &str) -> Result<String, String> {
        try_run("kubectl", &[&["-n", &self.namespace], args].concat(), input).await
    }

    pub async fn kubectl(&self, args: &[&str]) -> String {
        run("kubectl", &[&["-n", &self.namespace], args].concat()).await
    }

    /// Applies on the server's side, as the field manager `tests`.
    pub async fn try_apply(&self, object: &Value) -> Result<Value, String> {
        let kind = object["kind"].as_str().unwrap().to_lowercase();
        let path = format!("{kind}s/{}", object["metadata"]["name"].as_str().unwrap());
        let (request, name) = self.request(&path);
        self.send(request.patch(name, &PatchParams::apply("tests"), &Patch::Apply(object))).await
    }

    pub async fn apply(&self, object: &Value) -> Value {
        self.try_apply(object).await.unwrap()
    }

    /// Reads an object. `path` is a plural and a name, as in `pods/web-0`.
    pub async fn try_get(&self, path: &str) -> Result<Value, String> {
        let (request, name) = self.request(path);
        self.send(request.get(name, &GetParams::default())).await
    }

    pub async fn get(&self, path: &str) -> Value {
        self.try_get(path).await.unwrap()
    }

    pub async fn list(&self, plural: &str, labels: &str) -> Vec<Value> {
        let list = self.send(self.request(plural).0.list(&ListParams::default().labels(labels))).await.unwrap();
        list["items"].as_array().unwrap().clone()
    }

    /// Sends a merge patch, as `kubectl patch` does.
    pub async fn try_patch(&self, path: &str, patch: Value) -> Result<Value, String> {
        let (request, name) = self.request(path);
        let params = PatchParams { field_manager: Some("kubectl-patch".into()), ..PatchParams::default() };
        self.send(request.patch(name, &params, &Patch::Merge(patch))).await
    }

    pub async fn patch(&self, path: &str, patch: Value) -> Value {
        self.try_patch(path, patch).await.unwrap()
    }

    pub async fn patch_status(&self, path: &str, status: Value) {
        let ((request, name), patch) = (self.request(path), Patch::Merge(json!({"status": status})));
        self.send(request.patch_subresource("status", name, &PatchParams::default(), &patch)).await.unwrap();
    }

    pub async fn label(&self, path: &str, labels: Value) {
        self.patch(path, json!({"metadata": {"labels": labels}})).await;
    }

    pub async fn annotate(&self, path: &str, annotations: Value) {
        self.patch(path, json!({"metadata": {"annotations": annotations}})).await;
    }

    pub async fn delete(&self, path: &str) {
        let (request, name) = self.request(path);
        self.send(request.delete(name, &DeleteParams::background())).await.unwrap();
    }

    pub async fn force_delete(&self, path: &str) {
        let (request, name) = self.request(path);
        self.send(request.delete(name, &DeleteParams::background().grace_period(0))).await.unwrap();
    }

    pub async fn await_gone(&self, path: &str) {
        eventually(&format!("{path} is gone"), async || match self.try_get(path).await {
            Err(error) if error.contains("not found") => Ok(()),
            other => Err(format!("{other:?}")),
        })
        .await;
    }

    /// Waits until the field at a JSON pointer has this value. A missing field is null.
    pub async fn await_field(&self, path: &str, pointer: &str, value: Value) {
        eventually(&format!("{pointer} of {path} is {value}"), async || {
            super::want!(self.try_get(path).await?.pointer(pointer).cloned().unwrap_or_default(), value);
            Ok(())
        })
        .await;
    }

    fn request<'a>(&self, path: &'a str) -> (Request, &'a str) {
        let (plural, name) = path.split_once('/').unwrap_or((path, ""));
        let group = match plural {
            "leaderelections" => "apis/zoocrat.io/v1alpha1",
            "deployments" | "statefulsets" => "apis/apps/v1",
            "endpointslices" => "apis/discovery.k8s.io/v1",
            "leases" => "apis/coordination.k8s.io/v1",
            _ => "api/v1",
        };
        (Request::new(format!("/{group}/namespaces/{}/{plural}", self.namespace)), name)
    }

    async fn send(
        &self,
        request: Result<hyper::http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Value, String> {
        self.client.request(request.unwrap()).await.map_err(|error| match error {
            kube::Error::Api(status) => status.message,
            other => other.to_string(),
        })
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// `base` with `patch` merged into it.
pub fn with(mut base: Value, patch: Value) -> Value {
    match (&mut base, patch) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (key, change) in changes {
                let old = fields.remove(&key).unwrap_or_default();
                if !change.is_null() {
                    fields.insert(key, with(old, change));
                }
            }
            base
        }
        (_, patch) => patch,
    }
}
