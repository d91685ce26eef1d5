//! A real Prometheus, with the chart's alerts.

use std::{path::Path, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::ListParams};
use tokio::{process::Command, task::JoinSet};

use super::{Daemon, OperatorProcess, Value, World, eventually, free_port, http_get, json, socket_address, text, want};

pub struct Prometheus {
    address: String,
    discovery: JoinSet<()>,
    _daemon: Daemon,
}

impl World {
    /// Starts a Prometheus that scrapes replicas that are local processes.
    pub fn prometheus_for(&self, replicas: &[&OperatorProcess]) -> Prometheus {
        self.scrape(replicas);
        self.prometheus()
    }

    /// Changes the replicas that Prometheus scrapes.
    pub fn scrape(&self, replicas: &[&OperatorProcess]) {
        write_targets(&self.folder, replicas.iter().map(|replica| replica.address.clone()).collect());
    }

    /// Has Prometheus scrape these addresses, at which any programs may serve metrics.
    pub fn scrape_addresses(&self, addresses: &[&str]) {
        write_targets(&self.folder, addresses.iter().map(ToString::to_string).collect());
    }

    /// Starts a Prometheus that scrapes every replica of the chart in this namespace, ready or not, as the manual says.
    /// Debian's build cannot ask Kubernetes for the replicas itself.
    pub fn prometheus_for_chart(&self) -> Prometheus {
        let (mut prometheus, folder) = (self.prometheus(), self.folder.clone());
        let pods = Api::<Pod>::namespaced(self.client.clone(), &self.namespace);
        prometheus.discovery.spawn(async move {
            let replicas = ListParams::default().labels("app.kubernetes.io/component=operator");
            while let Ok(pods) = pods.list(&replicas).await {
                let addresses = pods.into_iter().filter_map(|pod| pod.status?.pod_ip);
                write_targets(&folder, addresses.map(|ip| socket_address(&ip, 8080)).collect());
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
        prometheus
    }

    fn prometheus(&self) -> Prometheus {
        let discovery = json!({"files": [self.folder.join("targets.json")], "refresh_interval": "1s"});
        let (address, file) = (format!("127.0.0.1:{}", free_port()), self.folder.join("prometheus.yaml"));
        let settings = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [std::fs::canonicalize("charts/zoocrat/files/alerts.yaml").unwrap()],
            "scrape_configs": [{"job_name": "zoocrat", "honor_labels": true, "file_sd_configs": [discovery]}],
        });
        std::fs::write(&file, settings.to_string()).unwrap();
        let mut command = Command::new("prometheus");
        command.args(["--web.listen-address", &address, "--storage.tsdb.path=data", "--config.file"]).arg(file);
        let name = format!("{}-prometheus", self.namespace);
        Prometheus {
            address,
            discovery: JoinSet::new(),
            _daemon: Daemon::start(&name, command.current_dir(&self.folder)),
        }
    }
}

fn write_targets(folder: &Path, addresses: Vec<String>) {
    std::fs::write(folder.join("targets.new"), json!([{"targets": addresses}]).to_string()).unwrap();
    std::fs::rename(folder.join("targets.new"), folder.join("targets.json")).unwrap();
}

impl Prometheus {
    async fn series(&self, expression: &str) -> Result<Vec<Value>, String> {
        let encoded: String = expression.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let reply = http_get(&self.address, &format!("/api/v1/query?query={encoded}")).await?;
        Ok(serde_json::from_str::<Value>(&reply).unwrap()["data"]["result"].as_array().unwrap().clone())
    }

    pub async fn values(&self, expression: &str) -> Result<Vec<String>, String> {
        Ok(self.series(expression).await?.iter().map(|series| text(&series["value"][1])).collect())
    }

    pub async fn await_values(&self, expression: &str, values: &[&str]) {
        eventually(expression, async || {
            want!(self.values(expression).await?, values);
            Ok(())
        })
        .await;
    }

    /// The alerts whose expression holds, whether or not it has held for long enough to fire.
    pub async fn alerts(&self) -> Result<Vec<String>, String> {
        Ok(self.series("ALERTS").await?.iter().map(|series| text(&series["metric"]["alertname"])).collect())
    }
}

/// The queries of the dashboard's panel with this title, or of all its panels, with their variables filled in.
pub fn dashboard_queries(title: Option<&str>) -> Vec<String> {
    let dashboard: Value =
        serde_json::from_slice(&std::fs::read("charts/zoocrat/files/dashboard.json").unwrap()).unwrap();
    let panels =
        dashboard["panels"].as_array().unwrap().iter().filter(|it| title.is_none_or(|title| it["title"] == title));
    let queries = panels.flat_map(|panel| panel["targets"].as_array().unwrap()).map(|target| text(&target["expr"]));
    queries
        .map(|it| it.replace("$namespace", ".*").replace("$election", ".*").replace("$__rate_interval", "1m"))
        .collect()
}

pub fn dashboard_query(title: &str) -> String {
    dashboard_queries(Some(title)).remove(0)
}
