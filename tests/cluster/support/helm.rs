//! The chart, installed in a test's namespace as the release `zoocrat`.

use super::{SHARED_ZOOKEEPER, World, run, try_run};

impl World {
    pub async fn try_helm(&self, args: &[&str]) -> Result<String, String> {
        try_run("helm", &[args, &["--namespace", &self.namespace]].concat(), "").await
    }

    pub async fn helm(&self, args: &[&str]) -> String {
        self.try_helm(args).await.unwrap_or_else(|error| panic!("helm {args:?} failed: {error}"))
    }

    /// Installs or upgrades, and waits. Unless the values narrow what it watches, this is for a `solo_scenario`.
    pub async fn install_chart(&self, values: &[&str]) -> String {
        run("kubectl", &["label", "namespace", &self.namespace, "pod-security.kubernetes.io/enforce=restricted"]).await;
        self.helm(&[&["upgrade", "--install", "zoocrat", "charts/zoocrat", "--wait", "--timeout=4m"], values].concat())
            .await
    }

    /// With the paths that `znodes` and `java` look at.
    pub async fn install_chart_on_shared_zookeeper(&self, values: &[&str]) {
        let connect = format!("--set=crds.enabled=false,zookeeper.connectString={SHARED_ZOOKEEPER}");
        self.install_chart(&[&[&connect, "--set-json=zookeeper.namespace=\"{namespace}\""], values].concat()).await;
    }

    /// Leaves the cluster as a new user has it.
    pub async fn remove_crd(&self) {
        run("kubectl", &["delete", "-f", "crds"]).await;
    }
}
