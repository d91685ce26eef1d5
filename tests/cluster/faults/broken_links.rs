//! One replica loses its connection to ZooKeeper, or the connection of its watches.

use std::time::Duration;

use crate::support::*;

#[tokio::test]
async fn a_replica_that_is_cut_from_zookeeper_gives_way_and_no_term_ends() {
    scenario("give-way", async |w| {
        let link = Link::to(SHARED_ZOOKEEPER).await;
        let active = w.operator_on(json!({"connectString": link.address})).await;
        let leader = w.elect(json!({"whenDisconnected": "Demote"}), 1).await;
        let standby = w.operator().await;
        let mut java = w.java("latch", "/web", "java").await;
        java.send("join").await;
        w.await_agreement(&mut java, &["web-0", "java"]).await;
        let (znodes, traffic) = (w.znodes("/web").await, w.traffic("web-leader").await);
        let (seats, oracle) = (znodes.seats().await, w.oracle(w.prometheus_for(&[&active, &standby])));

        link.set_cut(true);
        w.await_active(&standby).await;
        znodes.await_adoption(&seats).await;
        oracle.during(znodes.outlast_a_session(15)).await;
        oracle.await_quiet().await;
        assert!(active.log().contains("giving way to a standby that reaches ZooKeeper"));
        assert_eq!(w.active_replica().await.unwrap(), standby.name);
        assert_eq!((w.witness.terms("web").await, java.events().await), (vec![leader], vec![]));
        traffic.assert_went_to(&["web-0"]).await;
    })
    .await;
}

#[tokio::test]
async fn the_lease_stays_while_the_standby_would_lose_another_ensemble() {
    scenario("no-better", async |w| {
        let (actives, standbys) = (Link::to(SHARED_ZOOKEEPER).await, Link::to(SHARED_ZOOKEEPER).await);
        let settings = |default: &str, other: &str| {
            let one = |servers| ensemble(json!({"connectString": servers, "sessionTimeoutSeconds": 10}));
            json!({"ensembles": {"default": one(default), "other": one(other)}})
        };
        let active = w.operator_with(settings(&actives.address, SHARED_ZOOKEEPER)).await;
        let leader = w.elect(json!({}), 1).await;
        let standby = w.operator_with(settings(SHARED_ZOOKEEPER, &standbys.address)).await;

        standbys.set_cut(true);
        actives.set_cut(true);
        assert_eq!(w.end_reason("web", &leader).await, "Disconnected");
        // A standby gives an attempt to connect two seconds, and offers to take over if it reaches every ensemble.
        w.assert_throughout(Duration::from_secs(2) + MARGIN, async || {
            assert_eq!(w.active_replica().await.unwrap(), active.name);
        })
        .await;
        standbys.set_cut(false);
        w.await_active(&standby).await;
        w.await_term_after("web", leader.token).await;
    })
    .await;
}

#[tokio::test]
async fn watches_that_fall_into_a_black_hole_are_noticed_and_replaced() {
    scenario("dead-watch", async |w| {
        let link = Link::to("127.0.0.1:6443").await;
        let placement = Placement { api_server: Some(&link.address), ..Placement::default() };
        let operator = w.place_operator(json!({"ensembles": {"default": ensemble(json!({}))}}), &[], placement);
        w.elect(json!({}), 2).await;

        link.strand(HTTP2);
        w.delete("pods/web-0").await;
        w.await_leader("web", "web-1").await;
        let log = operator.log();
        // Without pings it would wait until the watch is overdue, and say that there was no answer.
        assert!(log.contains("cannot watch pods: the connection to the API server broke or fell silent"), "{log}");
        assert_eq!(http_get(&operator.address, "/readyz").await.unwrap(), "ok");
    })
    .await;
}
