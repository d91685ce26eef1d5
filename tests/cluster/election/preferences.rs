//! `candidates.prefer`, returning, and cordoned nodes.

use std::time::Duration;

use crate::support::{fixtures::*, *};

fn by_label(value: &str) -> Value {
    json!({"podSelector": {"matchLabels": {"tier": value}}})
}

async fn pods_on(w: &World, nodes: &[&str]) {
    let names = Vec::from_iter((0..nodes.len()).map(|index| format!("web-{index}")));
    for (name, node) in names.iter().zip(nodes) {
        let mut pod = with(pod(name, json!({})), template(2));
        pod["spec"]["nodeName"] = json!(node);
        w.apply(&pod).await;
    }
    w.await_ready(&names).await;
}

#[tokio::test]
async fn the_preferred_member_leads_and_is_returned_to_but_never_past_java() {
    scenario("prefer", async |w| {
        let _operator = w.operator_reading_nodes();
        pods_on(w, &["node-a", "node-a", "node-b", "node-a"]).await;
        w.label("pods/web-3", json!({"tier": "best"})).await;
        let on_node_b = json!({"nodeSelector": {"matchLabels": {"kubernetes.io/hostname": "node-b"}}});
        w.apply(&election("web", json!({"candidates": {"prefer": [by_label("best"), on_node_b]}}))).await;
        let first = w.await_leader("web", "web-3").await;
        w.await_next(Some("web-2"), &["web-0 LessPreferred", "web-1 LessPreferred"]).await;

        // A named successor wins, and without returnAfterSeconds it stays.
        w.step_down("web", first.token, Some("web-0")).await;
        let second = w.await_leader("web", "web-0").await;
        w.await_next(Some("web-3"), &["web-2 LessPreferred", "web-1 LessPreferred"]).await;
        let third = w.hand_over(&second, "web-3").await;
        // The most preferred member steps down, and does not win again.
        let fourth = w.hand_over(&third, "web-2").await;

        let traffic = w.traffic("web-leader").await;
        let return_after = Duration::from_secs(2);
        w.edit_spec(json!({"candidates": {"returnAfterSeconds": return_after.as_secs()}})).await;
        let since = std::time::Instant::now();
        let fifth = w.await_leader("web", "web-3").await;
        assert!(since.elapsed().as_secs_f64() > 1.0, "it did not wait");
        assert_eq!(w.end_reason("web", &fourth).await, "Returned");
        traffic.assert_went_to(&["web-2", "web-3"]).await;

        let mut java = w.java_joins(&["web-3", "web-0", "web-1", "web-2", "java"]).await;
        let sixth = w.hand_over(&fifth, "web-2").await;
        w.await_agreement(&mut java, &["web-2", "java", "web-0", "web-1", "web-3"]).await;
        w.assert_throughout(return_after + MARGIN, async || {
            assert_eq!(w.await_leader("web", "web-2").await, sixth);
            assert_eq!(java.events().await, [""; 0]);
        })
        .await;
        java.send("leave").await;
        let seventh = w.await_leader("web", "web-3").await;
        assert_eq!(w.witness.terms("web").await, [first, second, third, fourth, fifth, sixth, seventh]);
    })
    .await;
}

#[tokio::test]
async fn a_mistake_in_candidates_is_named_and_deposes_nobody() {
    scenario("mistakes", async |w| {
        let (_operator, leader) = w.standard(2).await;
        let own_key = json!({"podSelector": {"matchLabels": {"role.zoocrat.io/web": "follower"}}});
        let app = json!({"podSelector": {"matchLabels": {"app": "web"}}});
        for (candidates, kind, reason, words) in [
            (json!({"container": "wbe"}), "Stalled", "UnknownContainer", "Name one of the pod's containers: web"),
            (json!({"leaveCordonedNodes": true}), "Stalled", "CannotReadNodes", "Set the chart value rbac.nodes=true"),
            (json!({"prefer": [app, by_label("none")]}), "Ready", "UnmatchedPreference", "prefer[1] matches no member"),
            (
                json!({"prefer": [own_key], "returnAfterSeconds": 1}),
                "Ready",
                "UnmatchedPreference",
                "This election writes",
            ),
        ] {
            let applied = w.apply(&election("web", json!({"candidates": candidates}))).await;
            w.await_field(
                "leaderelections/web",
                "/status/observedGeneration",
                applied["metadata"]["generation"].clone(),
            )
            .await;
            let message = w.await_condition("web", kind, "True", reason).await;
            assert!(message.contains(words), "{message}");
            let (severity, code) = if kind == "Stalled" { ("problem", 1) } else { ("warning", 0) };
            w.await_finding("web", severity, reason, code).await;
        }
        // The last mistake asks for a return after one second.
        w.assert_throughout(Duration::from_secs(1) + MARGIN, async || {
            assert_eq!(w.witness.terms("web").await, std::slice::from_ref(&leader));
        })
        .await;
    })
    .await;
}

async fn node_watches() -> usize {
    let metrics = run("kubectl", &["get", "--raw", "/metrics"]).await;
    let is_count = |line: &&str| {
        ["apiserver_longrunning_requests{", "resource=\"nodes\"", "scope=\"cluster\"", "verb=\"WATCH\""]
            .iter()
            .all(|part| line.contains(part))
    };
    metrics.lines().find(is_count).unwrap().rsplit(' ').next().unwrap().parse().unwrap()
}

async fn await_node_watches(count: usize) {
    eventually("so many watch the nodes", async || {
        want!(node_watches().await, count);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn solo_a_drain_gets_past_the_leaders_own_disruption_budget_and_no_request_fails() {
    solo_scenario("drain", async |w| {
        pods_on(w, &["node-b", "node-b", "node-a"]).await;
        w.install_chart_on_shared_zookeeper(&["--set=replicaCount=1"]).await;
        w.apply(&election("web", json!({}))).await;
        let first = w.await_leader("web", "web-0").await;
        let others = node_watches().await;
        w.edit_spec(json!({"candidates": {"leaveCordonedNodes": true}})).await;
        await_node_watches(others + 1).await;
        let budget = ["create", "pdb", "leader", "--selector=role.zoocrat.io/web=leader", "--min-available=1"];
        w.kubectl(&budget).await;

        // The only member on another node is behind Java, so the leader has no better member to hand over to.
        w.annotate("pods/web-2", json!({"retired.zoocrat.io/web": "yes"})).await;
        let mut java = w.java_joins(&["web-0", "web-1", "java"]).await;
        w.annotate("pods/web-2", json!({"retired.zoocrat.io/web": null})).await;
        w.await_queue("web", &["web-0", "web-1", "java", "web-2"]).await;
        let traffic = w.traffic("web-leader").await;
        run("kubectl", &["cordon", "node-b"]).await;
        let message = w.await_condition("web", "Ready", "True", "CannotHandOver").await;
        assert!(message.starts_with("pod web-0 stays on its cordoned node"), "{message}");
        run("kubectl", &["uncordon", "node-b"]).await;
        w.await_condition("web", "Ready", "True", "Running").await;
        for taint in ["karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler"] {
            run("kubectl", &["taint", "node", "node-b", &format!("{taint}:NoSchedule")]).await;
            w.await_condition("web", "Ready", "True", "CannotHandOver").await;
            run("kubectl", &["taint", "node", "node-b", &format!("{taint}-")]).await;
            w.await_condition("web", "Ready", "True", "Running").await;
        }
        assert_eq!(java.events().await, [""; 0]);
        java.send("leave").await;
        java.send("join").await;
        w.await_agreement(&mut java, &["web-0", "web-1", "web-2", "java"]).await;

        run("kubectl", &["drain", "node-b", "--force", "--pod-selector=app=web", "--timeout=80s"]).await;
        let second = w.await_leader("web", "web-2").await;
        traffic.assert_went_to(&["web-0", "web-2"]).await;
        let past = w.past_term("web", &first).await;
        assert_eq!((&past["reason"], &past["detail"]), (&json!("NodeCordoned"), &json!("node node-b")));
        assert_eq!(w.witness.terms("web").await, [first, second]);

        w.edit_spec(json!({"candidates": null})).await;
        await_node_watches(others).await;
    })
    .await;
}
