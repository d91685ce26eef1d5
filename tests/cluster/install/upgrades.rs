//! Changes of the chart's values under traffic.

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn solo_helm_upgrade_moves_no_leader_and_fails_no_request_while_java_waits() {
    solo_scenario("upgrade", async |w| {
        w.ready_pods(1).await;
        w.install_chart_on_shared_zookeeper(&[]).await;
        w.apply(&election("web", json!({}))).await;
        let leader = w.await_leader("web", "web-0").await;
        let mut java = w.java("latch", "/web", "java").await;
        java.send("join").await;
        w.await_agreement(&mut java, &["web-0", "java"]).await;
        let (znodes, traffic) = (w.znodes("/web").await, w.traffic("web-leader").await);

        for values in
            [&["--set=logLevel=debug"][..], &["--set=replicaCount=1"], &["--set=replicaCount=1,logLevel=debug"]]
        {
            let seats = znodes.seats().await;
            w.install_chart_on_shared_zookeeper(values).await;
            znodes.await_adoption(&seats).await;
        }
        assert_eq!(w.await_leader("web", "web-0").await, leader);
        assert_eq!(java.events().await, [""; 0]);
        traffic.assert_went_to(&["web-0"]).await;
        w.step_down("web", leader.token, None).await;
        java.await_leading().await;
    })
    .await;
}
