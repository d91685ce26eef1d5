//! What a rollout and a scale-down cost, with no field set for them.

use crate::support::{fixtures::*, *};

const COST: &str = "/metadata/annotations/controller.kubernetes.io~1pod-deletion-cost";

/// Restarts the workload's pods, and returns how many handovers that took.
async fn roll(w: &World, workload: &str) -> usize {
    let before = w.witness.terms("web").await;
    w.kubectl(&["rollout", "restart", workload]).await;
    w.await_rollout(workload).await;
    eventually("the old pods are gone, and a new one leads", async || {
        let pods = w.list("pods", "app=web").await;
        want!(pods.iter().all(|pod| pod["metadata"]["deletionTimestamp"].is_null()), true);
        want!(w.labelled_leader("web").await?.token > before.last().unwrap().token, true);
        Ok(())
    })
    .await;
    w.witness.terms("web").await.len() - before.len()
}

async fn install(w: &World, kind: &str, replicas: u32) -> Leader {
    w.apply(&election("web", json!({}))).await;
    w.apply(&workload(kind, replicas, template(0))).await;
    w.await_field("leaderelections/web", "/status/participantCount", json!(replicas)).await;
    w.await_term_after("web", 0).await
}

#[tokio::test]
async fn rolling_a_deployment_takes_one_handover_and_scaling_it_down_none() {
    scenario("roll-deploy", async |w| {
        let _operator = w.operator().await;
        install(w, "Deployment", 3).await;
        for _ in 0..2 {
            assert_eq!(roll(w, "deployment/web").await, 1);
        }

        // The newest pod is the one that a ReplicaSet would remove first.
        let mut pods = w.list("pods", "app=web").await;
        pods.sort_by_key(|pod| text(&pod["metadata"]["creationTimestamp"]));
        let (newest, leader) = (text(&pods[2]["metadata"]["name"]), w.await_term_after("web", 0).await);
        if leader.pod != newest {
            w.step_down("web", leader.token, Some(&newest)).await;
        }
        let leader = w.await_leader("web", &newest).await;
        w.kubectl(&["scale", "deployment/web", "--replicas=1"]).await;
        w.await_queue("web", &[&newest]).await;
        assert_eq!(w.await_leader("web", &newest).await, leader);
    })
    .await;
}

#[tokio::test]
async fn rolling_a_stateful_set_takes_at_most_two_handovers() {
    scenario("roll-set", async |w| {
        let _operator = w.operator().await;
        let leader = install(w, "StatefulSet", 4).await;
        // The worst case: the leader goes first, and the queue is in the order in which the others go.
        for name in ["web-3", "web-2", "web-1", "web-0"] {
            let path = format!("pods/{name}");
            w.annotate(&path, json!({"retired.zoocrat.io/web": "yes"})).await;
            w.await_role(name, None).await;
            w.annotate(&path, json!({"retired.zoocrat.io/web": null})).await;
            w.await_field("leaderelections/web", "/status/participants/3/pod", json!(name)).await;
        }
        assert_eq!(w.await_term_after("web", leader.token).await.pod, "web-3");
        assert_eq!(roll(w, "statefulset/web").await, 2);
    })
    .await;
}

#[tokio::test]
async fn a_member_that_stays_goes_before_one_that_a_rollout_will_replace_but_not_before_java() {
    scenario("roll-java", async |w| {
        let _operator = w.operator().await;
        let add = async |name: &str, hash: &str| {
            let metadata = json!({"generateName": format!("web-{hash}-"), "labels": {"pod-template-hash": hash}});
            w.apply(&pod(name, json!({"metadata": metadata}))).await
        };
        let mut last = Value::Null;
        for name in ["web-0", "web-1", "web-2"] {
            last = add(name, "old").await;
        }
        w.await_ready(&["web-0", "web-1", "web-2"]).await;
        w.apply(&election("web", json!({}))).await;
        let first = w.await_leader("web", "web-0").await;
        let mut java = w.java_joins(&["web-0", "web-1", "web-2", "java"]).await;
        await_next_second().await;
        let new = add("web-3", "new").await;
        assert_ne!(new["metadata"]["creationTimestamp"], last["metadata"]["creationTimestamp"]);
        w.await_queue("web", &["web-0", "web-1", "web-2", "java", "web-3"]).await;
        let second = w.hand_over(&first, "web-1").await;

        java.send("leave").await;
        w.await_next(Some("web-3"), &["web-2 AboutToBeReplaced", "web-0 AboutToBeReplaced"]).await;
        w.hand_over(&second, "web-3").await;
        assert_eq!(java.events().await, [""; 0]);
    })
    .await;
}

#[tokio::test]
async fn the_deletion_cost_stays_while_a_pod_leads_any_election_and_is_never_put_over_another() {
    scenario("deletion-cost", async |w| {
        let (_operator, first) = w.standard(2).await;
        let (ours, key) = (json!("2000002181"), "controller.kubernetes.io/pod-deletion-cost");
        let cost = async |pod: &str| w.get(&format!("pods/{pod}")).await.pointer(COST).cloned().unwrap_or_default();
        assert_eq!((cost("web-0").await, cost("web-1").await), (ours.clone(), Value::Null));
        w.annotate("pods/web-0", json!({key: null})).await;
        w.await_field("pods/web-0", COST, ours.clone()).await;

        w.apply(&election("other", json!({}))).await;
        w.await_leader("other", "web-0").await;
        w.annotate("pods/web-1", json!({key: "-5"})).await;
        w.hand_over(&first, "web-1").await;
        assert_eq!((cost("web-0").await, cost("web-1").await), (ours, json!("-5")));

        for name in ["web", "other"] {
            w.delete(&format!("leaderelections/{name}")).await;
        }
        w.await_field("pods/web-0", COST, Value::Null).await;
        w.await_role("web-1", None).await;
        assert_eq!(cost("web-1").await, "-5");
    })
    .await;
}
