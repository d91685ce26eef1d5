//! A lost node and a faulty link, in a lab with `LAB_NODES=3`. The faults strike node-b.

use std::time::{Duration, Instant};

use crate::support::{fixtures::*, *};

/// The election `probed` has the default probe, and `plain` has none. Both have the pods on-a, on-b and on-c.
async fn two_elections(w: &World, spare_node: &str) {
    for node in ["a", "b", "c"] {
        w.apply(&pod(&format!("on-{node}"), json!({"spec": {"nodeName": format!("node-{node}")}}))).await;
    }
    w.await_ready(&["on-a", "on-b", "on-c"]).await;
    run("kubectl", &["cordon", spare_node]).await;
    w.install_chart_on_shared_zookeeper(&[]).await;
    w.apply(&election("probed", json!({"probe": {"httpGet": {"port": 8080}}}))).await;
    w.apply(&election("plain", json!({}))).await;
}

async fn lead_with(w: &World, election: &str, pod: &str) -> Leader {
    let leader = w.await_term_after(election, 0).await;
    if leader.pod != pod {
        w.step_down(election, leader.token, Some(pod)).await;
    }
    let leader = w.await_leader(election, pod).await;
    // Each replica must have had an answer from the node.
    w.outlast(Duration::from_secs(2)).await;
    leader
}

async fn time_until_another_answers(address: &str, cut: Instant) -> Duration {
    eventually("another node's pod answers", async || {
        // A request that still went to the unplugged pod would wait for seconds.
        let answer = tokio::time::timeout(Duration::from_millis(100), http_get(address, "/")).await;
        want!(answer.is_ok_and(|pod| pod.is_ok_and(|pod| pod != "on-b")), true);
        Ok(cut.elapsed())
    })
    .await
}

#[tokio::test]
async fn slow_a_lost_nodes_leaders_are_replaced_before_kubernetes_notices_whichever_replica_was_there() {
    for (spare_node, active_on) in [("node-b", "node-a"), ("node-c", "node-a"), ("node-c", "node-b")] {
        solo_scenario(&format!("lost-{spare_node}-{active_on}"), async |w| {
            two_elections(w, spare_node).await;
            w.make_active_on(active_on).await;
            let (probed, plain) = (lead_with(w, "probed", "on-b").await, lead_with(w, "plain", "on-b").await);
            let addresses = [w.address("probed-leader").await.unwrap(), w.address("plain-leader").await.unwrap()];
            run("lab", &["cut"]).await;
            let cut = Instant::now();
            let took = futures::future::join_all(addresses.iter().map(|it| time_until_another_answers(it, cut))).await;
            println!("no replica on {spare_node}, the active one on {active_on}: {took:.2?} with and without a probe");
            assert_eq!(condition(&w.get("pods/on-b").await, "Ready")["status"], "True");
            assert_eq!(w.end_reason("probed", &probed).await, "ProbeFailed");
            let past = w.past_term("plain", &plain).await;
            assert_eq!((&past["reason"], &past["detail"]), (&json!("NodeLost"), &json!("node node-b")));
            let lost =
                json!({"pod": "on-b", "reason": "CannotServe", "detail": "it is on a node that does not answer"});
            w.await_field("leaderelections/plain", "/status/notNext/0", lost).await;
        })
        .await;
    }
}

#[tokio::test]
async fn slow_a_faulty_link_of_the_active_replica_deposes_nobody_wherever_the_standby_is() {
    solo_scenario("faulty-link", async |w| {
        two_elections(w, "node-c").await;
        // The standby is on node-a, so it has no say about a leader there.
        for leader in ["on-c", "on-a"] {
            w.make_active_on("node-b").await;
            let before = [lead_with(w, "probed", leader).await, lead_with(w, "plain", leader).await];
            for (fault, milliseconds) in
                [(&["cut"][..], 2200), (&["cut"], 2200), (&["lose", "10"], 15_000), (&["lose", "30"], 30_000)]
            {
                w.make_active_on("node-b").await;
                run("lab", fault).await;
                await_clock(k8s_openapi::jiff::Timestamp::now() + Duration::from_millis(milliseconds)).await;
                run("lab", &["heal"]).await;
                w.outlast(Duration::from_secs(3)).await;
                let after = [w.await_term_after("probed", 0).await, w.await_term_after("plain", 0).await];
                assert_eq!(after, before, "{fault:?}");
            }
        }
    })
    .await;
}
