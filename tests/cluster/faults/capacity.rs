//! The limit on the seats of one session.

use crate::support::{fixtures::*, *};

const PODS: usize = 8;
const ELECTIONS: usize = 46;

async fn seated(w: &World) -> Vec<(String, u64)> {
    let count = |it: &Value| (text(&it["metadata"]["name"]), it["status"]["participantCount"].as_u64().unwrap_or(0));
    w.list("leaderelections", "").await.iter().map(count).collect()
}

async fn await_total(w: &World, total: u64) -> Vec<(String, u64)> {
    eventually("the session is as full as it may be", async || {
        let seated = seated(w).await;
        want!(seated.iter().map(|(_, count)| count).sum::<u64>(), total);
        Ok(seated)
    })
    .await
}

#[tokio::test]
async fn seats_that_would_keep_zookeeper_from_restarting_are_refused_and_handovers_go_on() {
    scenario("capacity", async |w| {
        // With 6,065 bytes for each seat, 296 fit in one namespace's share, and 346 are more than ZooKeeper can read back.
        let (mut server, prefix) = (w.zookeeper().await, "领".repeat(2000));
        let settings = json!({"connectString": server.address, "namespace": prefix, "sessionTimeoutSeconds": 10});
        let other = format!("--watch-namespace=capacity-other-{}", std::process::id());
        let mut operator = w.spawn_operator(json!({"ensembles": {"default": settings}}), &[&other]);
        w.ready_pods(PODS).await;
        let only_first = json!({"matchLabels": {"alone": "yes"}});
        w.label("pods/web-0", json!({"alone": "yes"})).await;
        w.apply(&election("one", json!({"podSelector": only_first}))).await;
        w.apply(&election("all", json!({}))).await;
        let (alone, first) = (w.await_leader("one", "web-0").await, w.await_leader("all", "web-0").await);
        // The elections are created one at a time. All at once can make a proof overdue, and a new session fills up in
        // another order.
        for name in (0..ELECTIONS).map(|index| format!("e{index:02}")) {
            w.apply(&election(&name, json!({"service": null}))).await;
            w.await_field(&format!("leaderelections/{name}"), "/status/observedGeneration", json!(1)).await;
        }

        let seated = await_total(w, 296).await;
        let (refused, _) = seated.iter().find(|(name, count)| name != "one" && *count == 0).unwrap();
        let message = w.await_condition(refused, "Stalled", "True", "TooManySeats").await;
        assert!(message.starts_with("8 of the eligible pods cannot be seated: the paths of all seats"), "{message}");
        w.await_condition(refused, "LeaderElected", "False", "Blocked").await;
        w.await_finding(refused, "problem", "TooManySeats: 8 of", 1).await;

        w.step_down("all", first.token, None).await;
        w.await_leader("all", "web-1").await;
        w.step_down("one", alone.token, None).await;
        w.await_term_after("one", alone.token).await;

        // The members that wait for a seat take the room that a deleted election leaves.
        w.delete("leaderelections/all").await;
        w.await_gone("leaderelections/all").await;
        await_total(w, 296).await;
        w.beside("capacity-other", async |other| drop(other.elect(json!({"path": "/other"}), 2).await)).await;

        operator.end("KILL").await;
        eventually("the session has expired", async || {
            want!(server.figure("zk_ephemerals_count").await?, "0");
            Ok(())
        })
        .await;
        server.kill().await;
        server.start().await;
    })
    .await;
}
