//! ZooKeeper and the API server go away and come back.

use crate::support::*;

#[tokio::test]
async fn a_short_zookeeper_outage_changes_nothing_and_a_long_one_ends_the_term() {
    scenario("zookeeper-away", async |w| {
        let mut zookeeper = w.zookeeper().await;
        let operator = w.operator_on(json!({"connectString": zookeeper.address, "sessionTimeoutSeconds": 30})).await;
        let first = w.elect(json!({}), 2).await;

        zookeeper.kill().await;
        w.await_condition("web", "Connected", "False", "Suspended").await;
        zookeeper.start().await;
        w.await_condition("web", "Connected", "True", "Reconnected").await;
        assert_eq!(w.await_leader("web", "web-0").await, first);

        zookeeper.kill().await;
        w.await_condition("web", "Connected", "False", "Lost").await;
        w.await_condition("web", "Degraded", "True", "Disconnected").await;
        w.await_no_leader("web").await;
        assert_eq!(w.end_reason("web", &first).await, "Disconnected");
        assert_eq!(http_get(&operator.address, "/healthz").await.unwrap(), "ok");

        // This wait makes the outage longer than the session. The server brings the old seats back all the same.
        w.znodes("/web").await.outlast_a_session(25).await;
        zookeeper.start().await;
        assert_eq!(w.await_term_after("web", first.token).await.pod, "web-0");
        w.znodes_on(&zookeeper.address, "/web").await.await_ids(&["web-0", "web-1"]).await;
    })
    .await;
}

#[tokio::test]
async fn an_operator_that_starts_before_zookeeper_says_so_and_waits() {
    scenario("zookeeper-late", async |w| {
        let mut zookeeper = w.zookeeper().await;
        zookeeper.kill().await;
        let _operator = w.operator_on(json!({"connectString": zookeeper.address})).await;
        w.ready_pods(1).await;
        w.apply(&fixtures::election("web", json!({}))).await;
        let problem = w.await_problems("web", &["Disconnected"]).await.remove(0);
        assert_eq!(problem["message"], "the operator does not reach ensemble default, so nobody is promoted");
        w.await_condition("web", "Ready", "False", "Progressing").await;
        zookeeper.start().await;
        w.await_leader("web", "web-0").await;
    })
    .await;
}

#[tokio::test]
async fn slow_an_api_server_outage_longer_than_the_session_and_then_flapping_moves_no_leader() {
    solo_scenario("api-away", async |w| {
        let settings = json!({"sessionTimeoutSeconds": 10});
        let replicas = [w.operator_on(settings.clone()).await, w.operator_on(settings).await];
        let leader = w.elect(json!({}), 2).await;
        let znodes = w.znodes("/web").await;
        let traffic = w.traffic("web-leader").await;

        w.witness.accept_gaps();
        run("lab", &["stop-api"]).await;
        znodes.outlast_a_session(10).await;
        znodes.await_ids(&["web-0", "web-1"]).await;
        for replica in &replicas {
            assert_eq!(http_get(&replica.address, "/healthz").await.unwrap(), "ok");
            assert!(http_get(&replica.address, "/readyz").await.unwrap_err().contains("cannot use the Lease"));
        }
        run("lab", &["start-api"]).await;
        for lets_it_renew in [false, true, false] {
            if lets_it_renew {
                w.await_lease_renewal().await;
            }
            run("lab", &["stop-api"]).await;
            run("lab", &["start-api"]).await;
        }
        run("lab", &["heal"]).await;

        w.await_decisions().await;
        assert_eq!(w.await_leader("web", "web-0").await, leader);
        let next = w.hand_over(&leader, "web-1").await;
        traffic.assert_went_to(&["web-0", "web-1"]).await;
        assert_eq!(w.witness.terms("web").await, [leader, next]);

        // The kubelets' watches come back up to a minute late, so wait here and not in the next test.
        for node in ["node-a", "node-b"] {
            w.apply(&fixtures::pod(node, json!({"spec": {"nodeName": node}}))).await;
        }
        w.await_ready(&["node-a", "node-b"]).await;
    })
    .await;
}
