//! Stand-ins for networks that the lab does not have. Each rebuilds the one rule or setting that matters to the agent.

use crate::support::{fixtures::*, *};

/// A pod on node-a with idle connections to a leader on node-b.
struct IdleClient<'a> {
    w: &'a World,
    ip: String,
    service_ip: String,
    _processes: (OperatorProcess, Agent),
}

impl<'a> IdleClient<'a> {
    async fn start(w: &'a World, connections: usize) -> Self {
        let processes = (w.operator().await, w.agent().await);
        w.elect_redis(&["node-b", "node-b"], json!({})).await;
        let service_ip = text(&w.get("services/web-leader").await["spec"]["clusterIP"]);
        let pod = python_pod("client", "node-a", &format!("idle.py {service_ip} {REDIS} {connections}"));
        w.apply(&with(pod, json!({"metadata": {"labels": null}}))).await;
        w.await_ready(&["client"]).await;
        Self { w, ip: w.pod_ip("client").await, service_ip, _processes: processes }
    }

    async fn await_words(&self, words: &str) {
        eventually(&format!("the client says: {words}"), async || {
            let log = self.w.try_kubectl(&["logs", "client"], "").await?;
            log.contains(words).then_some(()).ok_or(log)
        })
        .await;
    }

    /// Gives the connections' entries in conntrack.
    async fn connect(&self) -> String {
        self.w.kubectl(&["exec", "client", "--", "touch", "/tmp/go"]).await;
        self.await_words("all are open").await;
        run("conntrack", &["--dump", "--src", &self.ip]).await
    }

    async fn assert_follows(&self) {
        let w = self.w;
        w.step_down("web", w.labelled_leader("web").await.unwrap().token, None).await;
        self.await_words("all are reset").await;
        eventually("the old leader has dropped its halves", async || {
            let sockets = w.kubectl(&["exec", "web-0", "--", "netstat", "-tn"]).await;
            want!(sockets.lines().filter(|it| it.contains(":6379 ") && it.contains("ESTABLISHED")).count(), 0);
            Ok(())
        })
        .await;
    }
}

/// k3s and kube-router have such a rule for every pod.
#[tokio::test]
async fn idle_clients_follow_where_invalid_packets_to_pods_are_dropped() {
    scenario("net-invalid", async |w| {
        let client = IdleClient::start(w, 8).await;
        let rule = format!("{} ct state invalid drop", to(&client.ip));
        let _firewall = Firewall::new("strict", &[("output", "filter", &rule), ("forward", "filter", &rule)]).await;
        client.connect().await;
        client.assert_follows().await;
    })
    .await;
}

/// A flowtable goes on forwarding a connection past conntrack for up to two seconds after its entry was deleted. Not every
/// kernel has flowtables, so a rule takes the packets away instead. A unit test covers the form of an offloaded entry.
#[tokio::test]
async fn idle_clients_follow_where_their_packets_pass_conntrack_by_for_a_while_as_in_a_flowtable() {
    scenario("net-flowtable", async |w| {
        let client = IdleClient::start(w, 8).await;
        client.connect().await;
        // Each connection loses its answers to the first three nudges, which take 1.2 seconds.
        let rule = format!("{} {} numgen inc mod 1000 < 24 counter drop", from(&client.ip), to(&client.service_ip));
        let _firewall = Firewall::new("offloading", &[("prerouting", "raw", &rule)]).await;
        client.assert_follows().await;
        assert!(run("nft", &["list table inet offloading"]).await.contains("counter packets 24 "));
    })
    .await;
}

#[tokio::test]
async fn idle_clients_follow_where_connections_are_in_a_conntrack_zone() {
    scenario("net-zone", async |w| {
        let client = IdleClient::start(w, 8).await;
        let rule = |matching: String, zone: u8| format!("{matching} ct zone set {zone}");
        // The node's own connections to the Service are in yet another zone.
        let rules = [rule(from(&client.ip), 7), rule(to(&client.ip), 7), rule(to(&client.service_ip), 8)];
        let chains =
            [("prerouting", "raw", &*rules[0]), ("prerouting", "raw", &rules[1]), ("output", "raw", &rules[2])];
        let _firewall = Firewall::new("zoned", &chains).await;
        let entries = client.connect().await;
        assert!(entries.contains("zone=7"), "{entries}");
        client.assert_follows().await;
    })
    .await;
}

/// Kernels before August 2022 have this limit by default.
#[tokio::test]
async fn five_thousand_idle_clients_follow_where_the_kernel_answers_a_thousand_challenges_a_second() {
    scenario("net-budget", async |w| {
        let client = IdleClient::start(w, 5000).await;
        for pod in ["client", "web-0"] {
            let pid = w.process_of(pod).await.to_string();
            run("nsenter", &["--target", &pid, "--net", "sysctl", "net.ipv4.tcp_challenge_ack_limit=1000"]).await;
        }
        client.connect().await;
        client.assert_follows().await;
    })
    .await;
}
