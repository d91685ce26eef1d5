//! The default chart in a lab with `LAB_NODES=3`, and control over what node-b holds, since the faults strike that node.

use std::time::Duration;

use super::{Leader, World, eventually, fixtures, json, run, servers::ask, socket_address, text, want};

pub const NODES: [&str; 3] = ["node-a", "node-b", "node-c"];
/// Of two servers with the same data, ZooKeeper prefers the one with the higher number as its leader.
pub const SERVER_ON_B: &str = "zoocrat-zookeeper-2";

/// A replica of the operator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Replica {
    Neither,
    Standby,
    Active,
}

/// Lets the scheduler choose only this node while `work` runs.
async fn scheduling_on(node: &str, work: impl Future<Output = ()>) {
    run("kubectl", &[&["cordon"], &Vec::from_iter(NODES.into_iter().filter(|other| *other != node))[..]].concat())
        .await;
    work.await;
    run("kubectl", &[&["uncordon"], &NODES[..]].concat()).await;
}

async fn drain(node: &str) {
    run("kubectl", &["drain", node, "--ignore-daemonsets", "--delete-emptydir-data", "--force", "--timeout=4m"]).await;
    run("kubectl", &["uncordon", node]).await;
}

impl World {
    /// The election `probed` has the default probe, and `plain` has none. Both have the pods on-a, on-b and on-c.
    pub async fn install_with_two_elections(&self) {
        self.install_on_three_nodes().await;
        self.apply(&fixtures::election("probed", json!({"probe": {"httpGet": {"port": 8080}}}))).await;
        self.apply(&fixtures::election("plain", json!({}))).await;
    }

    /// Installs the chart with no value that changes its pods, and starts the members on-a, on-b and on-c.
    pub async fn install_on_three_nodes(&self) {
        for node in NODES {
            self.apply(&fixtures::pod(&node.replace("node", "on"), json!({"spec": {"nodeName": node}}))).await;
        }
        run("kubectl", &[&["cordon"], &NODES[..]].concat()).await;
        self.helm(&["install", "zoocrat", "charts/zoocrat", "--set=crds.enabled=false"]).await;
        for (index, node) in ["node-a", "node-c", "node-b"].into_iter().enumerate() {
            let name = format!("zoocrat-zookeeper-{index}");
            let binding =
                json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": node}});
            let bind = async || self.try_kubectl(&["create", "-f", "-"], &binding.to_string()).await;
            eventually("the server is bound to its node", bind).await;
        }
        run("kubectl", &[&["uncordon"], &NODES[..]].concat()).await;
        self.await_rollout("deployment/zoocrat").await;
        self.await_rollout("statefulset/zoocrat-zookeeper").await;
    }

    /// Installs the chart, and a Deployment with the smallest election.
    pub async fn install_for_drains(&self) {
        self.install_whole_chart(&["--set=crds.enabled=false"]).await;
        self.await_servers_spread().await;
        self.apply(&fixtures::workload("Deployment", 3, fixtures::template(2))).await;
        self.apply(&fixtures::election("web", json!({}))).await;
        self.await_rollout("deployment/web").await;
        self.await_term_after("web", 0).await;
    }

    pub async fn drain_every_node(&self) {
        for node in NODES {
            drain(node).await;
            self.await_rollout("deployment/web").await;
        }
    }

    /// Drains node-b, and then gives the node its server back.
    pub async fn drain_node_b(&self) {
        drain("node-b").await;
        let move_back = async {
            self.kubectl(&["delete", "pod", SERVER_ON_B]).await;
            self.await_servers_spread().await;
        };
        scheduling_on("node-b", move_back).await;
    }

    pub async fn await_servers_spread(&self) {
        eventually("each node has a server", async || {
            let mut nodes =
                Vec::from_iter(self.bundled_servers().await.iter().map(|pod| pod["spec"]["nodeName"].to_string()));
            nodes.sort();
            want!(nodes, NODES.map(|node| json!(node).to_string()));
            Ok(())
        })
        .await;
    }

    /// Waits until all three servers serve, and gives the pod of ZooKeeper's own leader.
    pub async fn await_whole_ensemble(&self) -> String {
        eventually("all three servers serve", async || self.leading_server().await).await
    }

    async fn leading_server(&self) -> Result<String, String> {
        let mut leaders = Vec::new();
        for name in (0..3).map(|index| format!("zoocrat-zookeeper-{index}")) {
            leaders.extend((self.server_mode(&name).await? == "leader").then_some(name));
        }
        want!(leaders.len(), 1);
        Ok(leaders.remove(0))
    }

    /// `leader` or `follower`, if the server serves.
    pub async fn server_mode(&self, name: &str) -> Result<String, String> {
        let pod = self.try_get(&format!("pods/{name}")).await?;
        let address = pod["status"]["podIP"].as_str().ok_or(format!("{name} has no address"))?;
        let reply = ask(&socket_address(address, 2181), "srvr").await?;
        reply.lines().find_map(|line| line.strip_prefix("Mode: ")).map(str::to_owned).ok_or(format!("{name}: {reply}"))
    }

    /// Replaces a server with an empty one on the same node.
    pub async fn replace_server(&self, name: &str) {
        let path = format!("pods/{name}");
        let old = self.get(&path).await;
        let replace = async {
            self.force_delete(&path).await;
            eventually("the new server has a node", async || {
                let new = self.try_get(&path).await?;
                want!(
                    (new["metadata"]["uid"] == old["metadata"]["uid"], &new["spec"]["nodeName"]),
                    (false, &old["spec"]["nodeName"])
                );
                Ok(())
            })
            .await;
        };
        scheduling_on(&text(&old["spec"]["nodeName"]), replace).await;
    }

    /// Arranges which replica node-b has, and whether its server is ZooKeeper's leader. The active replica is
    /// otherwise on node-c, and the standby on node-a.
    pub async fn put_on_node_b(&self, replica: Replica, leading_server: bool) {
        for _ in 0..5 {
            match self.await_whole_ensemble().await {
                leader if (leader == SERVER_ON_B) != leading_server => self.replace_server(&leader).await,
                _ => break,
            }
        }
        assert_eq!(self.await_whole_ensemble().await == SERVER_ON_B, leading_server);
        let (active, standby) = match replica {
            Replica::Neither => ("node-c", "node-a"),
            Replica::Standby => ("node-c", "node-b"),
            Replica::Active => ("node-b", "node-a"),
        };
        if self.replica(true).await.1 != active {
            self.move_standby(active).await;
            self.move_replica(true, standby).await;
        }
        self.move_standby(standby).await;
        assert_eq!(self.replica(true).await.1, active);
    }

    async fn move_standby(&self, node: &str) {
        if self.replica(false).await.1 != node {
            self.move_replica(false, node).await;
        }
    }

    async fn move_replica(&self, is_active: bool, node: &str) {
        let (pod, _) = self.replica(is_active).await;
        // The new pod waits until the old pod has gone, so that it cannot take the Lease in place of the standby.
        run("kubectl", &[&["cordon"], &NODES[..]].concat()).await;
        self.kubectl(&["delete", "pod", &pod]).await;
        run("kubectl", &["uncordon", node]).await;
        scheduling_on(node, self.await_rollout("deployment/zoocrat")).await;
    }

    /// The pod and the node of the active replica, or of the standby.
    pub async fn replica(&self, is_active: bool) -> (String, String) {
        eventually("there is an active replica and a standby", async || {
            let (active, pods) =
                (self.active_replica().await?, self.list("pods", "app.kubernetes.io/component=operator").await);
            let pods =
                Vec::from_iter(pods.iter().map(|pod| (text(&pod["metadata"]["name"]), text(&pod["spec"]["nodeName"]))));
            want!((pods.len(), pods.iter().any(|(name, _)| *name == active)), (2, true));
            Ok(pods.into_iter().find(|(name, _)| (*name == active) == is_active).unwrap())
        })
        .await
    }

    /// Moves the leadership to this pod, and gives both replicas the time to ping its node.
    pub async fn lead_with(&self, election: &str, pod: &str) -> Leader {
        let leader = eventually(&format!("{pod} leads {election}"), async || {
            if self.labelled_leader(election).await?.pod != pod {
                let (code, _, error) = self.plugin(&["step-down", election, "--to", pod]).await;
                want!((code, &error), (0, &error));
            }
            self.labelled_leader(election).await
        })
        .await;
        assert_eq!(leader.pod, pod);
        self.outlast(Duration::from_secs(2)).await;
        leader
    }
}
