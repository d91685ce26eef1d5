//! The chart, installed in a test's namespace under the Helm release name `zoocrat`.

use super::{Value, World, eventually, http_get, json, lab_setting, run, socket_address, text, try_run, want};

/// The flag that puts elections at the paths that `znodes` and `java` look at.
pub const PREFIX_BY_NAMESPACE: &str = "--set-json=zookeeper.namespace=\"{namespace}\"";

pub fn shared_zookeeper_for_pods() -> String {
    socket_address(&lab_setting("LAB_ADDRESS"), 2181)
}

impl World {
    pub async fn try_helm(&self, args: &[&str]) -> Result<String, String> {
        try_run("helm", &[args, &["--namespace", &self.namespace]].concat(), "").await
    }

    pub async fn helm(&self, args: &[&str]) -> String {
        self.try_helm(args).await.unwrap_or_else(|error| panic!("helm {args:?} failed: {error}"))
    }

    /// Installs the chart without the agent, which shows that all its other pods meet the level `restricted`.
    pub async fn install_chart(&self, values: &[&str]) -> String {
        run("kubectl", &["label", "namespace", &self.namespace, "pod-security.kubernetes.io/enforce=restricted"]).await;
        self.install_whole_chart(&[&["--set=agent.enabled=false"], values].concat()).await
    }

    /// Installs or upgrades the chart, and waits. Unless the values set `watchNamespaces`, it needs a `solo_scenario`.
    pub async fn install_whole_chart(&self, values: &[&str]) -> String {
        self.helm(&[&["upgrade", "--install", "zoocrat", "charts/zoocrat", "--wait", "--timeout=4m"], values].concat())
            .await
    }

    pub async fn install_chart_on_shared_zookeeper(&self, values: &[&str]) {
        let connect = format!("--set=crds.enabled=false,zookeeper.connectString={}", shared_zookeeper_for_pods());
        self.install_chart(&[&[&connect, PREFIX_BY_NAMESPACE], values].concat()).await;
    }

    /// Lifts the restrictions that [`install_chart`](Self::install_chart) puts on the namespace's pods.
    pub async fn allow_privileged_pods(&self) {
        let level = "pod-security.kubernetes.io/enforce=privileged";
        run("kubectl", &["label", "--overwrite", "namespace", &self.namespace, level]).await;
    }

    /// Moves the Lease to a replica on this node.
    pub async fn make_active_on(&self, wanted: &str) {
        eventually(&format!("the active replica is on {wanted}"), async || {
            let active = format!("pods/{}", self.active_replica().await?);
            let node = self.try_get(&active).await?["spec"]["nodeName"].clone();
            if node != wanted {
                self.kubectl(&["delete", &active]).await;
                self.await_rollout("deployment/zoocrat").await;
            }
            want!(node, wanted);
            Ok(())
        })
        .await;
    }

    /// The active replica's answer at `/readyz`.
    pub async fn readiness(&self) -> Result<String, String> {
        let ip = text(&self.try_get(&format!("pods/{}", self.active_replica().await?)).await?["status"]["podIP"]);
        Ok(http_get(&socket_address(&ip, 8080), "/readyz").await.unwrap_or_else(|reply| reply))
    }

    /// Makes three volumes that belong to this user. Their storage class has the namespace's name.
    pub async fn three_volumes(&self, owner: u32) {
        for index in 0..3 {
            let (name, folder) = (format!("{}-{index}", self.namespace), self.folder.join(format!("volume-{index}")));
            std::fs::create_dir(&folder).unwrap();
            std::os::unix::fs::chown(&folder, Some(owner), Some(owner)).unwrap();
            let spec = json!({
                "capacity": {"storage": "2Gi"}, "accessModes": ["ReadWriteOnce"],
                "hostPath": {"path": folder}, "storageClassName": self.namespace,
            });
            let volume =
                json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec});
            self.try_kubectl(&["create", "-f", "-"], &volume.to_string()).await.unwrap();
        }
    }

    /// Makes a volume for each of three servers, and gives the flag for an ensemble that uses them.
    pub async fn three_servers_with_volumes(&self) -> String {
        self.three_volumes(1000).await;
        format!(
            "--set=zookeeper.replicas=3,zookeeper.persistence.enabled=true,zookeeper.persistence.storageClass={}",
            self.namespace
        )
    }

    pub async fn bundled_servers(&self) -> Vec<Value> {
        self.list("pods", "app.kubernetes.io/component=zookeeper").await
    }

    /// The connect string that the chart's notes give to users' clients.
    pub async fn advertised_servers(&self) -> String {
        let notes = self.helm(&["get", "notes", "zoocrat"]).await;
        notes.split_whitespace().find(|word| word.contains(":2181")).unwrap().trim_end_matches('.').to_owned()
    }

    /// Removes the CRD, so that the cluster is as a new user has it.
    pub async fn remove_crd(&self) {
        run("kubectl", &["delete", "-f", "crds"]).await;
    }
}
