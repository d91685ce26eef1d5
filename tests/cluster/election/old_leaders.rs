//! What follows a term without holding up the next: a late `notLeader`, and an eviction.

use std::time::Duration;

use crate::support::{fixtures::*, *};

const OLD_LEADERS: &str = "/status/oldLeaders";
/// The operator evicts an old leader this long after the status names a new one.
const EVICTION_DELAY: Duration = Duration::from_secs(3);

#[tokio::test]
async fn a_leader_that_hung_is_told_once_it_answers_again_also_by_a_new_replica() {
    scenario("told-late", async |w| {
        let mut operator = w.operator().await;
        let listener = w.listening_pods(3).await;
        w.apply(&election("web", json!({"listener": {"port": 9090, "timeoutSeconds": 1}}))).await;
        let first = w.await_leader("web", "web-0").await;
        listener.answer(|pod, _| if pod == "web-0" { Reaction::Hold("") } else { Reaction::with(OK) });
        let second = w.hand_over(&first, "web-1").await;
        w.hand_over(&second, "web-2").await;
        let uid = &w.get("pods/web-0").await["metadata"]["uid"];
        let owed = json!({"pod": "web-0", "podUID": uid, "term": first.token, "reason": "SteppedDown", "awaitsNotLeader": true});
        w.await_field("leaderelections/web", OLD_LEADERS, json!([owed])).await;
        w.await_finding("web", "problem", "NotLeaderFailed: pod web-0 has not accepted notLeader", 1).await;

        operator.end("TERM").await;
        listener.await_count("notLeader", 2).await;
        let (_operator, missed) = (w.operator().await, listener.heard("notLeader").len());
        listener.await_count("notLeader", missed + 1).await;
        listener.answer_all();
        w.await_field("leaderelections/web", OLD_LEADERS, Value::Null).await;
        let told = listener.heard("notLeader");
        let last = told.last().unwrap();
        assert_eq!((&*last.pod, &last.body["term"], &last.body["reason"]), ("web-0", &json!(first.token), &json!("SteppedDown")));
w.assert_throughout(SLOWEST_RETRY, async || assert_eq!(listener.heard("notLeader").len(), told.len())).await;
    })
    .await;
}

#[tokio::test]
async fn solo_a_leader_whose_node_was_cut_off_is_told_when_it_is_back() {
    solo_scenario("told-healed", async |w| {
        let (operator, listener) = (w.operator().await, w.listening_pods(0).await);
        for (name, node) in [("far", "node-b"), ("near", "node-a")] {
            w.apply(&with(listener.pod(name).await, json!({"spec": {"nodeName": node}}))).await;
        }
        w.await_ready(&["far", "near"]).await;
        let spec = json!({"listener": {"port": 9090, "timeoutSeconds": 1}, "probe": {"httpGet": {"port": 8080}}});
        w.apply(&election("web", spec)).await;
        let first = w.await_leader("web", "far").await;

        run("lab", &["cut"]).await;
        w.await_field("leaderelections/web", "/status/leader/pod", json!("near")).await;
        operator.await_metric_at_least("listener_calls_total", &[r#"event="notLeader""#, FAILURE], 2).await;
        assert_eq!(listener.heard("notLeader").len(), 0);
        run("lab", &["heal"]).await;
        let told = listener.await_call("far", "notLeader", |_| true).await;
        assert_eq!((&told.body["term"], &told.body["reason"]), (&json!(first.token), &json!("ProbeFailed")));
        w.await_field("leaderelections/web", OLD_LEADERS, Value::Null).await;
    })
    .await;
}

#[tokio::test]
async fn the_old_leader_is_evicted_once_another_has_the_traffic_and_its_budget_allows() {
    scenario("evict", async |w| {
        let values = format!("--set=watchNamespaces={{{}}},replicaCount=1", w.namespace);
        w.install_chart_on_shared_zookeeper(&[&values]).await;
        w.allow_privileged_pods().await;
        w.apply(&workload("StatefulSet", 2, redis_template())).await;
        w.await_rollout("statefulset/web").await;
        w.apply(&election("web", json!({"service": {"ports": redis_ports()}}))).await;
        w.await_queue("web", &["web-0", "web-1"]).await;
        let uid = async |pod: &str| w.try_get(&format!("pods/{pod}")).await.map(|pod| pod["metadata"]["uid"].clone());
        let originals = [uid("web-0").await, uid("web-1").await];
        // A term that ended before the election asked for evictions causes no eviction.
        let first = w.hand_over(&w.await_leader("web", "web-0").await, "web-1").await;

        w.patch("leaderelections/web", json!({"spec": {"staleConnections": "Evict"}})).await;
        let message = w.await_condition("web", "Stalled", "True", "CannotEvict").await;
        assert!(message.ends_with("rbac.evict=true, or add the kustomize component evict."), "{message}");
        w.kubectl(&["create", "pdb", "web", "--selector=app=web", "--min-available=2"]).await;
        w.helm(&["upgrade", "zoocrat", "charts/zoocrat", "--reuse-values", "--set=rbac.evict=true", "--wait"]).await;
        w.await_condition("web", "Ready", "True", "Running").await;

        let service = w.redis_address("web-leader").await;
        let mut kept = KeptConnection::open(&service, "web-1").await;
        let second = w.hand_over(&first, "web-0").await;
        let message = w.await_condition("web", "Ready", "True", "CannotEvict").await;
        assert!(message.starts_with("cannot evict pod web-1") && message.contains("disruption budget"), "{message}");
        w.await_finding("web", "problem", "CannotEvict: cannot evict pod web-1", 1).await;

        // A pod that leads again is spared, and with no leader nobody is evicted.
        w.hand_over(&second, "web-1").await;
        w.await_field("leaderelections/web", "/status/oldLeaders/0/pod", json!("web-0")).await;
        let retire = async |pod: &str, mark: Value| {
            w.annotate(&format!("pods/{pod}"), json!({"retired.zoocrat.io/web": mark})).await
        };
        retire("web-0", json!("true")).await;
        retire("web-1", json!("true")).await;
        w.await_no_leader("web").await;
        w.kubectl(&["delete", "pdb", "web"]).await;
        w.assert_throughout(SLOWEST_RETRY + MARGIN, async || assert_eq!(kept.ask().await.unwrap(), "web-1")).await;

        retire("web-0", Value::Null).await;
        let last = w.await_leader("web", "web-0").await;
        tokio::time::timeout(PATIENCE, kept.end()).await.unwrap();
        assert_eq!(KeptConnection::try_open(&service).await.unwrap().pod, "web-0");
        w.await_queue("web", &["web-0", "web-1"]).await;
        let replacement = uid("web-1").await;
        assert_ne!(replacement, originals[1]);
        w.await_condition("web", "Ready", "True", "Running").await;
        w.assert_throughout(EVICTION_DELAY + MARGIN, async || {
            assert_eq!([uid("web-0").await, uid("web-1").await], [originals[0].clone(), replacement.clone()]);
        })
        .await;
        assert_eq!(w.await_leader("web", "web-0").await, last);
        assert_eq!(w.election("web").await["status"]["oldLeaders"], Value::Null);
    })
    .await;
}
