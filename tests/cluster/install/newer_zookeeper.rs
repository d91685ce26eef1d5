//! `make test-apps` runs the main scenarios in a lab with `LAB_ZOOKEEPER=3.9`.

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn the_labs_servers_are_of_version_3_9() {
    scenario("server-version", async |w| {
        let own = w.zookeeper().await;
        w.apply(&pod("server", json!({"spec": {"containers": [{"name": "server", "image": "zookeeper:3.9.4"}]}})))
            .await;
        w.await_ready(&["server"]).await;
        let in_pod = socket_address(&w.pod_ip("server").await, 2181);
        for address in [SHARED_ZOOKEEPER, &own.address, &in_pod] {
            let reply = eventually("the server serves", async || {
                servers::ask(address, "srvr").await.and_then(|it| if it.contains("Mode:") { Ok(it) } else { Err(it) })
            });
            let reply = reply.await;
            assert!(reply.contains("version: 3.9."), "{reply}");
        }
    })
    .await;
}
