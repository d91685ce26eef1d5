//! Mode Observe: when the winner has the traffic.

use std::time::Duration;

use zookeeper_client::{Acls, CreateMode};

use super::basics::observed;
use crate::support::{fixtures::*, *};

fn probed(spec: Value) -> Value {
    observed(with(json!({"probe": {"httpGet": {"port": 8080, "path": "/leader"}, "periodMilliseconds": 200}}), spec))
}

/// Has the pod pass the probe, or fail it.
async fn serve(w: &World, pod: &str, as_leader: bool) {
    w.kubectl(&["exec", pod, "--", if as_leader { "touch" } else { "rm" }, "/tmp/leader"]).await;
}

async fn take_lock(Znodes { client, path }: &Znodes, holder: &str) {
    let open = |mode: CreateMode| mode.with_acls(Acls::anyone_all());
    client.mkdir(path.rsplit_once('/').unwrap().0, &open(CreateMode::Persistent)).await.unwrap();
    client.create(path, holder.as_bytes(), &open(CreateMode::Ephemeral)).await.unwrap();
}

#[tokio::test]
async fn the_winner_has_the_traffic_while_it_passes_the_probe_and_the_other_members_follow() {
    scenario("probed-winner", async |w| {
        let mut operator = w.operator().await;
        w.ready_pods(2).await;
        w.apply(&probed(json!({"service": {"followers": true}}))).await;
        let lock = w.znodes("/web").await;
        take_lock(&lock, "web-0").await;
        // A pod that passes the probe does not lead unless it has the lock.
        serve(w, "web-1", true).await;
        w.await_finding("web", "problem", "Progressing: pod web-0 has won, but fails the probe: 404 from /leader", 1)
            .await;
        w.await_no_leader("web").await;
        w.await_only("web-followers", "web-1").await;

        serve(w, "web-0", true).await;
        let first = w.await_leader("web", "web-0").await;
        serve(w, "web-0", false).await;
        w.await_no_leader("web").await;
        assert_eq!(w.end_reason("web", &first).await, "ProbeFailed");
        operator.end("TERM").await;
        let operator = w.operator().await;
        w.await_active(&operator).await;
        operator.await_metric_at_least("probes_total", &[FAILURE], 3).await;
        w.await_decisions().await;
        assert_eq!(w.keys("web-0").await["follower.zoocrat.io/web"], Value::Null);
        serve(w, "web-0", true).await;
        w.await_term_after("web", first.token).await;
        w.await_only("web-followers", "web-1").await;

        println!("its session expires, and it takes the lock again");
        let traffic = [w.traffic("web-leader").await, w.traffic("web-followers").await];
        lock.client.delete(&lock.path, None).await.unwrap();
        w.await_queue("web", &[""; 0]).await;
        // With no winner in sight, Services would be closed after 0.75 seconds, and kube-proxy would then apply that.
        let selector = json!({"member.zoocrat.io/web": w.get("pods/web-0").await["metadata"]["uid"]});
        let stays_open = async || assert_eq!(w.get("services/web-leader").await["spec"]["selector"], selector);
        w.assert_throughout(Duration::from_millis(750) + PROXY_SYNC, stays_open).await;
        let kept = w.await_leader("web", "web-0").await;
        take_lock(&lock, "web-0").await;
        let last = w.await_term_after("web", kept.token).await;
        w.assert_throughout(PROXY_SYNC, stays_open).await;
        for (traffic, pod) in traffic.into_iter().zip(["web-0", "web-1"]) {
            traffic.assert_went_to(&[pod]).await;
        }

        println!("it gives up the lock, and stops serving");
        lock.client.delete(&lock.path, None).await.unwrap();
        serve(w, "web-0", false).await;
        w.await_no_leader("web").await;
        assert_eq!(w.end_reason("web", &last).await, "SeatLost");
        take_lock(&lock, "web-1").await;
        w.await_leader("web", "web-1").await;
        w.await_only("web-followers", "web-0").await;

        println!("it passes the probe, and never takes the lock again");
        lock.client.delete(&lock.path, None).await.unwrap();
        w.await_condition("web", "LeaderElected", "False", "NoContenders").await;
        w.await_no_leader("web").await;
    })
    .await;
}

#[tokio::test]
async fn a_silent_winner_loses_the_traffic_only_if_another_member_answers() {
    scenario("silent-winner", async |w| {
        let _operator = w.operator().await;
        w.ready_pods(2).await;
        serve(w, "web-0", true).await;
        w.apply(&probed(json!({}))).await;
        let lock = w.znodes("/web").await;
        take_lock(&lock, "web-0").await;
        let leader = w.await_leader("web", "web-0").await;

        for pod in ["web-1", "web-0"] {
            w.kubectl(&["exec", pod, "--", "kill", "-STOP", "-1"]).await;
        }
        let finding =
            "NobodyPassesProbe: pod web-0 fails the probe, but is not replaced, because no other member answers";
        assert!(text(&w.await_finding("web", "problem", finding, 1).await["remedy"]).contains("NetworkPolicy"));

        w.kubectl(&["exec", "web-1", "--", "kill", "-CONT", "-1"]).await;
        assert_eq!(w.end_reason("web", &leader).await, "ProbeFailed");
        w.await_no_leader("web").await;
    })
    .await;
}

#[tokio::test]
async fn when_the_seats_name_nobody_the_one_member_that_passes_leads() {
    scenario("nameless", async |w| {
        let mut operator = w.operator().await;
        w.ready_pods(2).await;
        w.apply(&probed(json!({}))).await;
        let znodes = w.znodes("/web").await;
        let (seat, _) = (znodes.sit(b"").await, znodes.sit(b"").await);
        let message = w.await_condition("web", "LeaderElected", "False", "NobodyPassesProbe").await;
        assert!(
            message.starts_with("the first seat names no member, and none passes the probe: 404 from /leader. Either"),
            "{message}"
        );

        serve(w, "web-1", true).await;
        let first = w.await_leader("web", "web-1").await;
        w.await_role("web-0", Some("follower")).await;
        operator.end("TERM").await;
        let operator = w.operator().await;
        w.await_active(&operator).await;
        operator.await_metric_at_least("probes_total", &[SUCCESS], 3).await;
        w.await_decisions().await;
        assert_eq!(w.await_leader("web", "web-1").await, first);

        // The old leader has yet to notice.
        serve(w, "web-0", true).await;
        znodes.client.delete(&seat, None).await.unwrap();
        let message = w.await_condition("web", "LeaderElected", "False", "AmbiguousLeader").await;
        assert!(message.contains("several pass the probe, such as web-0 and web-1"), "{message}");
        w.await_no_leader("web").await;
        serve(w, "web-1", false).await;
        let second = w.await_leader("web", "web-0").await;
        assert_eq!(w.witness.terms("web").await, [first, second]);
    })
    .await;
}

#[tokio::test]
async fn a_terminating_winner_keeps_its_traffic_while_it_holds_the_seat() {
    scenario("ending-winner", async |w| {
        let _operator = w.operator().await;
        w.apply(&pod("web-0", template(60))).await;
        w.apply(&pod("web-1", json!({}))).await;
        w.await_ready(&["web-0", "web-1"]).await;
        w.apply(&observed(json!({}))).await;
        let znodes = w.znodes("/web").await;
        let (seat, _) = (znodes.sit(b"web-0").await, znodes.sit(b"web-1").await);
        let leader = w.await_leader("web", "web-0").await;

        let traffic = w.traffic("web-leader").await;
        w.delete("pods/web-0").await;
        // The operator has seen the deletion once it has repaired a later change to a pod.
        w.label("pods/web-1", json!({"role.zoocrat.io/web": null})).await;
        w.await_role("web-1", Some("follower")).await;
        eventually("the endpoint is terminating", async || {
            let slices = w.list("endpointslices", "kubernetes.io/service-name=web-leader").await;
            want!(slices.iter().any(|slice| slice["endpoints"][0]["conditions"]["terminating"] == true), true);
            Ok(())
        })
        .await;
        w.assert_throughout(PROXY_SYNC, async || assert_eq!(w.agreed_leader("web").await.as_ref(), Ok(&leader))).await;
        let (code, findings, _) = w.plugin(&["doctor"]).await;
        assert!(code == 0 && findings.contains("web-0 leads web"), "{findings}");

        znodes.client.delete(&seat, None).await.unwrap();
        traffic.assert_went_to(&["web-0", "web-1"]).await;
        assert_eq!(w.end_reason("web", &leader).await, "PodDeleted");
        w.await_role("web-0", None).await;
        w.force_delete("pods/web-0").await;
    })
    .await;
}

#[tokio::test]
async fn open_connections_follow_an_observed_leader() {
    scenario("observed-reset", async |w| {
        let (_operator, _agent) = (w.operator().await, w.agent().await);
        for (name, node) in [("web-0", "node-a"), ("web-1", "node-b")] {
            w.apply(&redis_pod(name, node)).await;
        }
        w.await_ready(&["web-0", "web-1"]).await;
        w.apply(&observed(json!({"staleConnections": "Reset", "service": {"ports": redis_ports()}}))).await;
        let lock = w.znodes("/web").await;
        take_lock(&lock, "web-0").await;
        w.await_role("web-0", Some("leader")).await;
        let service = w.redis_address("web-leader").await;
        let kept = KeptConnection::open(&service, "web-0").await;

        lock.client.set_data(&lock.path, b"web-1", None).await.unwrap();
        kept.await_reset().await;
        KeptConnection::open(&service, "web-1").await;
    })
    .await;
}

#[tokio::test]
async fn an_observed_leader_is_evicted_once_another_has_the_traffic() {
    scenario("observed-evict", async |w| {
        let values = format!("--set=watchNamespaces={{{}}},replicaCount=1,rbac.evict=true", w.namespace);
        w.install_chart_on_shared_zookeeper(&[&values]).await;
        w.allow_privileged_pods().await;
        w.ready_pods(2).await;
        w.apply(&observed(json!({"staleConnections": "Evict"}))).await;
        let lock = w.znodes("/web").await;
        take_lock(&lock, "web-0").await;
        w.await_leader("web", "web-0").await;

        lock.client.set_data(&lock.path, b"web-1", None).await.unwrap();
        w.await_gone("pods/web-0").await;
        w.await_leader("web", "web-1").await;
        w.helm(&["uninstall", "zoocrat"]).await;
    })
    .await;
}
