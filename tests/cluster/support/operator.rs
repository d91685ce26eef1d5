//! Operator replicas as local processes, so that a test can stop, pause and kill them.

use std::{
    ops::{Deref, DerefMut},
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;
use tokio::process::Command;

use super::{
    Daemon, SHARED_ZOOKEEPER, Value, World, eventually, free_port, http_get, json, lab_folder, text, want, with,
};

/// Labels of the metrics that count probes and calls.
pub const SUCCESS: &str = r#"result="success""#;
pub const FAILURE: &str = r#"result="failure""#;

pub struct OperatorProcess {
    daemon: Daemon,
    pub name: String,
    pub address: String,
}

impl Deref for OperatorProcess {
    type Target = Daemon;

    fn deref(&self) -> &Daemon {
        &self.daemon
    }
}

impl DerefMut for OperatorProcess {
    fn deref_mut(&mut self) -> &mut Daemon {
        &mut self.daemon
    }
}

/// Settings for one ensemble. Each test's paths lie under its namespace's name.
pub fn ensemble(patch: Value) -> Value {
    with(json!({"connectString": SHARED_ZOOKEEPER, "namespace": "{namespace}"}), patch)
}

/// Where a replica runs. By default it is on node-a, and reaches the API server directly.
#[derive(Default)]
pub struct Placement<'a> {
    pub on_node_b: bool,
    pub api_server: Option<&'a str>,
    /// A command that runs the replica, such as a profiler.
    pub under: &'a [&'a str],
    /// Another build of zoocrat.
    pub program: Option<&'a str>,
}

impl World {
    pub async fn operator(&self) -> OperatorProcess {
        self.operator_on(json!({})).await
    }

    pub fn operator_reading_nodes(&self) -> OperatorProcess {
        let settings = json!({"ensembles": {"default": ensemble(json!({}))}});
        self.spawn_operator(settings, &["--read-nodes", "--log=debug"])
    }

    pub async fn operator_on(&self, default_ensemble: Value) -> OperatorProcess {
        self.operator_with(json!({"ensembles": {"default": ensemble(default_ensemble)}})).await
    }

    /// Starts a replica that runs this namespace's elections and has its Lease here. Returns once it is ready.
    pub async fn operator_with(&self, settings: Value) -> OperatorProcess {
        let operator = self.spawn_operator(settings, &["--log=trace"]);
        eventually("the operator is ready", async || http_get(&operator.address, "/readyz").await).await;
        operator
    }

    pub fn spawn_operator(&self, settings: Value, flags: &[&str]) -> OperatorProcess {
        self.place_operator(settings, flags, Placement::default())
    }

    pub fn place_operator(&self, settings: Value, flags: &[&str], placement: Placement<'_>) -> OperatorProcess {
        let port = free_port();
        let (name, address) = (format!("operator-{port}"), format!("127.0.0.1:{port}"));
        let settings_file = self.folder.join(format!("{name}.yaml"));
        std::fs::write(&settings_file, settings.to_string()).unwrap();
        let mut command = self.zoocrat_on(&name, placement);
        command.args(["run", "--listen", &address, "--watch-namespace", &self.namespace, "--config"]);
        // The chart sets the same variable.
        command
            .arg(settings_file)
            .args(flags)
            .env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0");
        OperatorProcess { daemon: Daemon::start(&format!("{}-{name}", self.namespace), &mut command), name, address }
    }

    /// A command that runs zoocrat on a node's own network and with this namespace as its own.
    pub(super) fn zoocrat_on(&self, name: &str, placement: Placement<'_>) -> Command {
        let kubeconfig_file = self.folder.join(format!("{name}.kubeconfig"));
        let mut kubeconfig: Value =
            serde_yaml::from_slice(&std::fs::read(lab_folder().join("kubeconfig")).unwrap()).unwrap();
        kubeconfig["contexts"][0]["context"]["namespace"] = json!(self.namespace);
        // The chart's admission policies apply to an account of this name, whatever its rights.
        kubeconfig["users"][0]["user"]["as"] = json!(format!("system:serviceaccount:{}:zoocrat", self.namespace));
        kubeconfig["users"][0]["user"]["as-groups"] = json!(["system:masters"]);
        if let Some(address) = placement.api_server {
            kubeconfig["clusters"][0]["cluster"]["server"] = json!(format!("https://{address}"));
        }
        std::fs::write(&kubeconfig_file, kubeconfig.to_string()).unwrap();

        let node = if placement.on_node_b { "node-b" } else { "node-a" };
        let neighbour = std::fs::read_to_string(lab_folder().join("pid").join(node)).unwrap();
        let mut command = Command::new("nsenter");
        command.args(["--target", neighbour.trim(), "--net"]).args(placement.under);
        command.arg(placement.program.unwrap_or(env!("CARGO_BIN_EXE_zoocrat"))).env("ZOOCRAT_NODE", node);
        command.env("KUBECONFIG", kubeconfig_file).env("HOSTNAME", name);
        command
    }

    /// The name of the replica that has the Lease.
    pub async fn active_replica(&self) -> Result<String, String> {
        let holder = text(&self.try_get("leases/zoocrat").await?["spec"]["holderIdentity"]);
        Ok(holder.split('_').next().unwrap().to_owned())
    }

    pub async fn await_active(&self, replica: &OperatorProcess) {
        eventually("the replica has the Lease", async || {
            want!(self.active_replica().await?, replica.name);
            Ok(())
        })
        .await;
    }

    /// Waits until a replica renews the Lease, which shows that it runs and reaches the API server.
    pub async fn await_lease_renewal(&self) {
        self.outlast(Duration::ZERO).await;
    }

    /// Lets this much time pass, and then waits for a renewal of the Lease. Use it only for a timeout that nothing
    /// shows the end of, and prefer [`assert_throughout`](Self::assert_throughout).
    pub async fn outlast(&self, length: Duration) {
        self.assert_throughout(length, async || {}).await;
    }

    /// Makes the assertions of `claim` again and again, until this much time has passed and a replica has renewed the
    /// Lease after that. So an operator that was starved of CPU time has still had its chance to break the claim.
    pub async fn assert_throughout(&self, length: Duration, mut claim: impl AsyncFnMut()) {
        let end = Timestamp::now() + length;
        eventually(&format!("the Lease is renewed after {end}"), async || {
            let lease = self.try_get("leases/zoocrat").await;
            claim().await;
            let renewed = text(&lease?["spec"]["renewTime"]);
            renewed.parse().is_ok_and(|at: Timestamp| at > end).then_some(()).ok_or(renewed)
        })
        .await;
    }
}

impl OperatorProcess {
    /// The sum of the series of a metric that have all these labels, each written as `name="value"`.
    pub async fn metric(&self, name: &str, labels: &[&str]) -> usize {
        read_metric(&self.address, &format!("zoocrat_{name}"), labels).await
    }

    pub async fn await_metric_at_least(&self, name: &str, labels: &[&str], least: usize) {
        eventually(&format!("{name} {labels:?} is at least {least}"), async || {
            let value = self.metric(name, labels).await;
            (value >= least).then_some(()).ok_or(value.to_string())
        })
        .await;
    }

    pub async fn await_log(&self, words: &str) {
        eventually(&format!("the operator logs {words:?}"), async || {
            let log = self.log();
            log.contains(words).then_some(()).ok_or(log)
        })
        .await;
    }
}

/// The sum of the series at this address that start with `name` and have all these labels.
pub(super) async fn read_metric(address: &str, name: &str, labels: &[&str]) -> usize {
    let page = http_get(address, "/metrics").await.unwrap();
    let series = page.lines().filter(|line| line.starts_with(name) && labels.iter().all(|label| line.contains(label)));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum()
}
