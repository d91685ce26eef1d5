//! A Patroni cluster in pods.

use super::{
    App, Value, World, eventually, http_get, json, lab_setting, servers::ZooKeeperServer, socket_address, text,
    try_run, want,
};

/// What the example advises.
pub fn patroni_readiness() -> Value {
    json!({"httpGet": {"port": 8008, "path": "/readiness"}, "failureThreshold": 5})
}

impl World {
    /// Three members on a ZooKeeper of their own, whose sessions last 8 s.
    pub async fn start_patroni(&self, readiness: Value) -> ZooKeeperServer {
        let zookeeper = self.zookeeper_with("clientPortAddress=0.0.0.0\nmaxSessionTimeout=8000").await;
        let address = zookeeper.address.replace("127.0.0.1", &lab_setting("LAB_ADDRESS"));
        let app = App { name: "postgres", script: "patroni.sh", package: "patroni", replicas: 3, readiness };
        self.start_app(app, &address).await;
        zookeeper
    }

    /// Waits until Patroni itself has a running primary and two replicas that stream. Gives them, the primary first.
    pub async fn await_patroni(&self) -> Vec<String> {
        eventually("Patroni's cluster is whole", async || {
            let mut members = Vec::new();
            for pod in self.list("pods", "app=postgres").await {
                let api = socket_address(pod["status"]["podIP"].as_str().ok_or("a pod has no IP")?, 8008);
                let state: Value = serde_json::from_str(&http_get(&api, "/health").await?).unwrap();
                let is_primary = http_get(&api, "/primary").await.is_ok();
                want!(is_primary || state["replication_state"] == "streaming", true);
                members.push((!is_primary, text(&pod["metadata"]["name"])));
            }
            members.sort();
            want!(Vec::from_iter(members.iter().map(|(follows, _)| *follows)), [false, true, true]);
            Ok(members.into_iter().map(|(_, name)| name).collect())
        })
        .await
    }

    /// What `patronictl switchover` sends. It is refused until the candidate has told ZooKeeper that it is well.
    pub async fn switch_patroni_over(&self, from: &str, to: &str) {
        let url = format!("http://{}/switchover", socket_address(&self.pod_ip(from).await, 8008));
        let body = json!({"leader": from, "candidate": to}).to_string();
        let curl = ["--fail-with-body", "--silent", "--show-error", "--noproxy", "*", "--data", &body, &url];
        let candidate = socket_address(&self.pod_ip(to).await, 8008);
        // The reply also says "failed" for one that is only slow, so the candidate has the last word.
        eventually("Patroni has switched over", async || match http_get(&candidate, "/primary").await {
            Ok(_) => Ok(()),
            Err(_) => try_run("curl", &curl, "").await.map(drop),
        })
        .await;
    }
}
