//! What the agent resets, when, and what it must leave alone.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::support::{fixtures::*, *};

const CUT: &str = "connections_cut_total";
const WAITING: &str = "connections_waiting";
const LABEL: &str = "/metadata/labels/zoocrat.io~1stale-connections";

/// A plain Service for one pod, and its address.
async fn service_for(w: &World, pod: &str) -> String {
    w.apply(&unmarked_service(pod, json!({"selector": {"name": pod}, "ports": redis_ports()}))).await;
    w.redis_address(pod).await
}

/// Hands over without sending a request through the Service. A request that the old leader is slow to answer would be
/// cut, and counted.
async fn hand_over(w: &World, from: &Leader, to: &str) -> Leader {
    w.step_down("web", from.token, None).await;
    eventually(&format!("{to} leads"), async || {
        let leader = w.labelled_leader("web").await?;
        want!(leader.pod, to);
        Ok(leader)
    })
    .await
}

async fn direct(w: &World, pod: &str) -> String {
    socket_address(&w.pod_ip(pod).await, REDIS)
}

#[tokio::test]
async fn only_connections_through_the_steered_service_to_the_old_leader_are_reset() {
    scenario("reset", async |w| {
        let (_operator, mut agent) = (w.operator().await, w.agent().await);
        let first = w.elect_redis(&["node-a", "node-b"], json!({})).await;
        let service = w.redis_address("web-leader").await;
        let mut bystanders = Bystanders::default();
        bystanders.add(&direct(w, "web-0").await, "web-0").await;
        bystanders.add(&service_for(w, "web-0").await, "web-0").await;

        // The old leader has a connection of its own to another server, also through a Service.
        let upstream = service_for(w, "web-1").await;
        let (mut old, _) = (
            KeptConnection::open(&direct(w, "web-0").await, "web-0").await,
            KeptConnection::open(&upstream, "web-1").await,
        );
        let upstream = text(&w.get("services/web-1").await["spec"]["clusterIP"]);
        assert_eq!(old.command(&format!("REPLICAOF {upstream} {REDIS}")).await.unwrap(), "+OK");
        let outgoing = format!("--state ESTABLISHED --src {} --dst {upstream}", w.pod_ip("web-0").await);
        let link = eventually("web-0 replicates", async || entry(&outgoing).await.ok_or(String::new())).await;

        let kept = KeptConnection::open(&service, "web-0").await;
        let (again, _) = tokio::join!(kept.reconnect_from_same_port(), hand_over(w, &first, "web-1"));
        let mut again = again.unwrap();
        assert_eq!(again.pod, "web-1");
        bystanders.add(&service, "web-1").await;
        assert_eq!(agent.metric(CUT).await, 1);

        // An agent that starts searches the whole table.
        assert!(agent.daemon.end("TERM").await.success());
        let agent = w.agent().await;
        w.assert_throughout(AGENT_SEARCHES, async || {
            assert_eq!((agent.metric(CUT).await, agent.metric("errors_total").await), (0, 0));
        })
        .await;
        bystanders.assert_untouched().await;
        assert_eq!(again.ask().await.unwrap(), "web-1");
        assert_eq!(entry(&outgoing).await, Some(link));
    })
    .await;
}

#[tokio::test]
async fn slow_thousands_of_clients_that_reconnect_at_once_are_each_reset_once_in_every_handover() {
    scenario("reset-many", async |w| {
        rlimit::increase_nofile_limit(u64::MAX).unwrap();
        let (_operator, _agent) = (w.operator().await, w.agent().await);
        let mut leader = w.elect_redis(&["node-b", "node-a"], json!({})).await;
        let (service, mut clients) = (w.redis_address("web-leader").await, Vec::new());
        for _ in 0..5000 {
            clients.push(KeptConnection::open(&service, "web-0").await);
        }
        for next in ["web-1", "web-0"].repeat(3) {
            let follow = async |client: KeptConnection| {
                client.await_reset().await;
                KeptConnection::try_open(&service).await.unwrap()
            };
            (clients, leader) =
                tokio::join!(futures::future::join_all(clients.into_iter().map(follow)), hand_over(w, &leader, next));
            assert!(clients.iter().all(|client| client.pod == next));
        }
    })
    .await;
}

#[tokio::test]
async fn a_new_connection_from_a_port_that_the_agent_is_resetting_reaches_the_new_leader() {
    scenario("reset-port", async |w| {
        let (_operator, agent) = (w.operator().await, w.agent().await);
        let first = w.elect_redis(&["node-a", "node-b"], json!({})).await;
        let kept = KeptConnection::open(&w.redis_address("web-leader").await, "web-0").await;
        // The client is gone, and the agent never sees a reset, so it sets a trap for the port in every round.
        let (client, server) = kept.ends();
        let resets = format!("{} tcp flags & rst == rst drop", to(&server.ip().to_string()));
        let _firewall = Firewall::new("port", &[("output", "raw", &resets)]).await;
        kept.abort();

        w.step_down("web", first.token, None).await;
        agent.await_metric(CUT, 1).await;
        eventually("the agent has stopped with a trap set", async || {
            agent.daemon.signal("CONT").await;
            agent.daemon.signal("STOP").await;
            entry_between(client, server).await.ok_or(String::new())
        })
        .await;
        let mut again = KeptConnection::open_from(client, server).await.unwrap();
        agent.daemon.signal("CONT").await;
        w.assert_throughout(AGENT_SEARCHES, async || assert_eq!(again.ask().await.unwrap(), "web-1")).await;
    })
    .await;
}

#[tokio::test]
async fn with_keep_nothing_is_reset_and_the_label_follows_the_election() {
    scenario("reset-label", async |w| {
        let (_operator, _agent) = (w.operator().await, w.agent().await);
        let first = w.elect_redis(&["node-a", "node-b"], json!({"staleConnections": "Keep"})).await;
        w.apply(&service("own", json!({"ports": redis_ports()}))).await;
        let mut kept = KeptConnection::open(&w.redis_address("own").await, "web-0").await;
        hand_over(w, &first, "web-1").await;
        // An agent cuts nothing before the node routes to the new leader.
        KeptConnection::open(&w.redis_address("own").await, "web-1").await;
        w.assert_throughout(AGENT_SEARCHES, async || assert_eq!(kept.ask().await.unwrap(), "web-0")).await;

        let ask_for = async |what: &str, label: Value| {
            w.patch("leaderelections/web", json!({"spec": {"staleConnections": what}})).await;
            for service in ["services/own", "services/web-leader"] {
                w.await_field(service, LABEL, label.clone()).await;
            }
        };
        ask_for("Reset", json!("Reset")).await;
        kept.await_reset().await;
        ask_for("Keep", Value::Null).await;
        ask_for("Reset", json!("Reset")).await;
        w.label("services/own", json!({"zoocrat.io/election": null})).await;
        w.await_field("services/own", LABEL, Value::Null).await;
    })
    .await;
}

#[tokio::test]
async fn connections_through_a_load_balancers_address_or_to_a_node_local_service_are_ended_too() {
    scenario("reset-kinds", async |w| {
        let (_operator, agent) = (w.operator().await, w.agent().await);
        let first = w.elect_redis(&["node-a", "node-b"], json!({})).await;
        w.apply(&service("balanced", json!({"type": "LoadBalancer", "ports": redis_ports()}))).await;
        w.apply(&service("local", json!({"internalTrafficPolicy": "Local", "ports": redis_ports()}))).await;
        // This address is on the cable's network, so the nodes have a route to it.
        let ip = if lab_address().is_ipv4() { "10.200.0.99" } else { "fd00:200::99" };
        w.patch_status("services/balanced", json!({"loadBalancer": {"ingress": [{"ip": ip}]}})).await;
        let balanced = KeptConnection::open(&socket_address(ip, REDIS), "web-0").await;
        let local = KeptConnection::open(&w.redis_address("local").await, "web-0").await;

        hand_over(w, &first, "web-1").await;
        balanced.await_reset().await;
        local.await_reset().await;
        agent.await_metric(CUT, 2).await;
    })
    .await;
}

#[tokio::test]
async fn connections_are_reset_though_the_new_leader_is_on_the_same_node_and_refuses_a_port() {
    scenario("reset-closed", async |w| {
        let (_operator, _agent) = (w.operator().await, w.agent().await);
        let first = w.elect_redis(&["node-b", "node-a"], json!({})).await;
        w.apply(&service("one-port", json!({"ports": [{"port": REDIS}]}))).await;
        let kept = KeptConnection::open(&w.redis_address("one-port").await, "web-0").await;
        let mut next = KeptConnection::open(&direct(w, "web-1").await, "web-1").await;
        assert_eq!(next.command("CONFIG SET port 6380").await.unwrap(), "+OK");
        hand_over(w, &first, "web-1").await;
        kept.await_reset().await;
    })
    .await;
}

#[tokio::test]
async fn with_no_leader_both_ends_of_a_connection_are_reset() {
    scenario("reset-vacant", async |w| {
        let (_operator, agent) = (w.operator().await, w.agent().await);
        w.elect_redis(&["node-b"], json!({})).await;
        let kept = KeptConnection::open(&w.redis_address("web-leader").await, "web-0").await;

        w.annotate("pods/web-0", json!({"retired.zoocrat.io/web": "true"})).await;
        agent.await_metric(CUT, 1).await;
        kept.await_reset().await;
        eventually("the old leader has dropped its half", async || {
            let sockets = w.kubectl(&["exec", "web-0", "--", "netstat", "-tn"]).await;
            want!(sockets.lines().filter(|it| it.contains(":6379 ") && it.contains("ESTABLISHED")).count(), 0);
            Ok(())
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn by_default_and_with_evict_kept_connections_are_reset_and_short_requests_finish() {
    scenario("reset-default", async |w| {
        let settings = json!({"ensembles": {"default": ensemble(json!({}))}});
        let (_operator, _agent) = (w.spawn_operator(settings, &["--agent=agents"]), w.agent().await);
        let mut leader = w.elect_redis(&["node-a", "node-b"], json!({"staleConnections": null})).await;
        let service = w.redis_address("web-leader").await;
        for (policy, next) in [(Value::Null, "web-1"), (json!("Evict"), "web-0")] {
            w.edit_spec(json!({"staleConnections": policy})).await;
            let kept = KeptConnection::open(&service, &leader.pod).await;
            // Each request takes a third of a second, so some are always under way.
            let request_for_ever = async || {
                for _ in 0..1000 {
                    let mut connection = KeptConnection::try_open(&service).await.unwrap();
                    assert_eq!(connection.command("BLPOP nothing 0.3").await.unwrap(), "*-1");
                }
            };
            tokio::select! {
                _ = futures::future::join_all((0..4).map(|_| request_for_ever())) => panic!("the handover takes too long"),
                next = async {
                    let next = hand_over(w, &leader, next).await;
                    kept.await_reset().await;
                    w.outlast(AGENT_SEARCHES).await;
                    next
                } => leader = next,
            }
        }
    })
    .await;
}

#[tokio::test]
async fn an_agent_that_cannot_see_cuts_nothing_though_its_probes_are_dropped() {
    scenario("reset-blind", async |w| {
        let _operator = w.operator().await;
        w.elect_redis(&["node-b"], json!({})).await;
        let (service, link) = (w.redis_address("web-leader").await, Link::to("127.0.0.1:6443").await);
        let kept = KeptConnection::open(&service, "web-0").await;
        let agent = w.agent_with(Placement { api_server: Some(&link.address), ..Placement::default() }, &[]).await;

        // The last that the agent sees is a Service with no leader.
        w.annotate("pods/web-0", json!({"retired.zoocrat.io/web": "true"})).await;
        kept.await_reset().await;
        link.set_cut(true);
        eventually("the agent is not ready", async || agent.readiness().await.err().ok_or(String::new())).await;
        let ip = text(&w.get("services/web-leader").await["spec"]["clusterIP"]);
        let hops = if lab_address().is_ipv4() { "ip ttl" } else { "ip6 hoplimit" };
        let _firewall = Firewall::new("blind", &[("output", "raw", &format!("{} {hops} 1 drop", to(&ip)))]).await;
        w.annotate("pods/web-0", json!({"retired.zoocrat.io/web": null})).await;
        let mut bystanders = Bystanders::default();
        bystanders.add(&service, "web-0").await;

        agent.await_metric(WAITING, 1).await;
        w.assert_throughout(AGENT_SEARCHES, async || assert_eq!(agent.metric(CUT).await, 1)).await;
        bystanders.assert_untouched().await;
    })
    .await;
}

#[tokio::test]
async fn an_agent_whose_view_is_behind_cuts_nobody_off_from_the_new_leader() {
    scenario("reset-behind", async |w| {
        let _operator = w.operator().await;
        let first = w.elect_redis(&["node-a", "node-b"], json!({})).await;
        let (service, link) = (w.redis_address("web-leader").await, Link::to("127.0.0.1:6443").await);
        let kept = KeptConnection::open(&service, "web-0").await;
        let agent = w.agent_with(Placement { api_server: Some(&link.address), ..Placement::default() }, &[]).await;

        link.set_cut(true);
        hand_over(w, &first, "web-1").await;
        let mut bystanders = Bystanders::default();
        bystanders.add(&service, "web-1").await;
        // By the agent's old EndpointSlices, the connection to the new leader is stale.
        agent.await_metric(WAITING, 1).await;
        let reply =
            eventually("the agent is not ready", async || agent.readiness().await.err().ok_or(String::new())).await;
        assert!(reply.contains("not watching"), "{reply}");
        assert_eq!(agent.metric(CUT).await, 0);

        link.set_cut(false);
        kept.await_reset().await;
        agent.await_metric(WAITING, 0).await;
        assert_eq!(agent.metric(CUT).await, 1);
        bystanders.assert_untouched().await;
    })
    .await;
}

#[tokio::test]
async fn a_tenant_cannot_end_the_connections_of_another_namespace() {
    scenario("reset-victim", async |victim| {
        let _operator = victim.operator().await;
        victim.elect_redis(&["node-a", "node-b"], json!({})).await;
        // The victim's second port has a number that a tenant can take as a NodePort.
        let ports = json!([{"name": "a", "port": REDIS}, {"name": "b", "port": 30079, "targetPort": REDIS}]);
        let all = victim.apply(&unmarked_service("all", json!({"selector": {"app": "web"}, "ports": ports}))).await;
        let (all, mut bystanders) = (text(&all["spec"]["clusterIP"]), Bystanders::default());
        for (port, pod) in [(REDIS, "web-0"), (REDIS, "web-1"), (30079, "web-0"), (30079, "web-1")] {
            bystanders.add(&socket_address(&all, port), pod).await;
        }
        bystanders.add(&victim.redis_address("web-leader").await, "web-0").await;
        let steered = victim.get("services/web-leader").await["spec"]["clusterIP"].clone();

        let tenant = async |w: &World| {
            let agent = w.agent_with(Placement::default(), &["--watch-namespace", &victim.namespace]).await;
            let labels = json!({"zoocrat.io/election": "web", "zoocrat.io/stale-connections": "Reset"});
            let spec = json!({"type": "NodePort", "externalIPs": [all, steered], "ports": [{"port": REDIS, "nodePort": 30079}]});
            w.apply(&with(service("web-leader", spec), json!({"metadata": {"labels": labels}}))).await;
            let point_at = async |pod: &str| {
                let labels = with(labels.clone(), json!({"kubernetes.io/service-name": "web-leader"}));
                w.apply(&json!({
                    "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": {"name": "mine", "labels": labels},
                    "addressType": if lab_address().is_ipv4() { "IPv4" } else { "IPv6" },
                    "endpoints": [{"addresses": [victim.pod_ip(pod).await]}], "ports": [{"name": "", "port": REDIS}],
                }))
                .await;
            };
            // The tenant's own connections show that the agent acts on what the tenant writes.
            point_at("web-0").await;
            for (from, to) in [("web-0", "web-1"), ("web-1", "web-0")] {
                let own = KeptConnection::open(&w.redis_address("web-leader").await, from).await;
                point_at(to).await;
                own.await_reset().await;
            }
            victim.assert_throughout(AGENT_SEARCHES, async || assert_eq!(agent.metric(CUT).await, 2)).await;
        };
        victim.beside("reset-tenant", tenant).await;
        bystanders.assert_untouched().await;
    })
    .await;
}

/// Keeps node-a's kube-proxy stopped for as long as it lives.
struct StoppedProxy(String);

/// kube-proxy's parent is nsenter, which stops itself when its child stops, and wakes the child when it is woken.
impl StoppedProxy {
    async fn new() -> Self {
        let parent = std::fs::read_to_string(lab_folder().join("pid/kube-proxy-node-a")).unwrap().trim().to_owned();
        run("pkill", &["-STOP", "--parent", &parent]).await;
        eventually("nsenter has stopped too", async || {
            want!(run("ps", &["-o", "state=", "-p", &parent]).await, "T\n");
            Ok(())
        })
        .await;
        Self(parent)
    }
}

impl Drop for StoppedProxy {
    fn drop(&mut self) {
        assert!(std::process::Command::new("kill").args(["-CONT", &self.0]).status().unwrap().success());
    }
}

#[tokio::test]
async fn solo_nothing_is_cut_while_kube_proxy_still_routes_to_the_old_leader() {
    solo_scenario("reset-proxy", async |w| {
        let (_operator, agent) = (w.operator().await, w.agent().await);
        let first = w.elect_redis(&["node-a", "node-b"], json!({})).await;
        let service = w.redis_address("web-leader").await;
        let mut early = KeptConnection::open(&service, "web-0").await;

        // Leadership moves to web-1 and back, and this node's kube-proxy sees neither move.
        let stopped = StoppedProxy::new().await;
        w.step_down("web", first.token, None).await;
        agent.await_metric(WAITING, 1).await;
        let second = eventually("web-1 leads", async || w.labelled_leader("web").await).await;
        w.step_down("web", second.token, None).await;
        agent.await_metric(WAITING, 0).await;

        w.step_down("web", w.await_leader("web", "web-0").await.token, None).await;
        agent.await_metric(WAITING, 1).await;
        let late = KeptConnection::open(&service, "web-0").await;
        agent.await_metric(WAITING, 2).await;
        assert_eq!(early.ask().await.unwrap(), "web-0");
        assert_eq!(agent.metric(CUT).await, 0);

        drop(stopped);
        early.await_reset().await;
        late.await_reset().await;
    })
    .await;
}

/// Has node-a give this address to its next pod. The plugin host-local goes on from the last address that it gave.
async fn reuse(address: &str) {
    let before: IpAddr = match address.parse().unwrap() {
        IpAddr::V4(ip) => Ipv4Addr::from_bits(ip.to_bits() - 1).into(),
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() - 1).into(),
    };
    let node = std::fs::read_to_string(lab_folder().join("pid/node-a")).unwrap();
    let folder = format!("/proc/{}/root/var/lib/cni/networks/pods", node.trim());
    eventually("the address is free", async || {
        want!(std::fs::exists(format!("{folder}/{address}")).unwrap(), false);
        Ok(())
    })
    .await;
    std::fs::write(format!("{folder}/last_reserved_ip.0"), before.to_string()).unwrap();
    // The node would go on sending to the old pod's MAC address for half a minute.
    run("ip", &["neighbour", "flush", "to", address]).await;
}

#[tokio::test]
async fn solo_a_new_pod_with_the_old_leaders_address_is_left_alone() {
    solo_scenario("reset-reuse", async |w| {
        let _operator = w.operator().await;
        w.elect_redis(&["node-a", "node-b"], json!({})).await;
        let (service, address) = (w.redis_address("web-leader").await, w.pod_ip("web-0").await);
        // The client never closes this connection, so its conntrack entry outlives the pod.
        let _leftover = KeptConnection::open(&service, "web-0").await;
        w.delete("pods/web-0").await;
        let second = w.await_leader("web", "web-1").await;

        reuse(&address).await;
        w.apply(&redis_pod("newcomer", "node-a")).await;
        w.await_queue("web", &["web-1", "newcomer"]).await;
        assert_eq!(w.pod_ip("newcomer").await, address);
        let mut bystanders = Bystanders::default();
        bystanders.add(&direct(w, "newcomer").await, "newcomer").await;
        bystanders.add(&service_for(w, "newcomer").await, "newcomer").await;

        let agent = w.agent().await;
        agent.await_metric(CUT, 1).await;
        let kept = KeptConnection::open(&service, "web-1").await;
        hand_over(w, &second, "newcomer").await;
        // Until the reset, a new connection would reach web-1, and might be cut too.
        kept.await_reset().await;
        bystanders.add(&service, "newcomer").await;
        w.assert_throughout(AGENT_SEARCHES, async || assert_eq!(agent.metric(CUT).await, 2)).await;
        bystanders.assert_untouched().await;
    })
    .await;
}
