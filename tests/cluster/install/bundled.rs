//! The chart's own ZooKeeper.

use std::time::Duration;

use crate::support::{fixtures::*, *};

const SERVERS: &str = "statefulset/zoocrat-zookeeper";

/// With `web` and its two pods in place, restarts every server under traffic.
async fn restart_moves_no_leader(w: &World) {
    let leader = w.await_leader("web", "web-0").await;
    let traffic = w.traffic("web-leader").await;

    let addresses = async || w.bundled_servers().await.into_iter().map(|pod| text(&pod["status"]["podIP"]));
    let before: Vec<String> = addresses().await.collect();
    w.kubectl(&["rollout", "restart", SERVERS]).await;
    w.await_rollout(SERVERS).await;
    assert_eq!(addresses().await.filter(|address| !before.contains(address)).count(), 3);

    w.await_condition("web", "Connected", "True", "Reconnected").await;
    let next = w.hand_over(&leader, "web-1").await;
    traffic.assert_went_to(&["web-0", "web-1"]).await;
    assert_eq!(w.witness.terms("web").await, [leader, next]);
}

#[tokio::test]
async fn slow_three_bundled_servers_with_volumes_all_change_their_addresses_and_no_leader_moves() {
    solo_scenario("bundled", async |w| {
        w.ready_pods(2).await;
        w.three_servers_with_volumes().await;
        let lab = format!("--set=crds.enabled=false,zookeeper.persistence.storageClass={}", w.namespace);
        w.install_chart(&["--values=manifests/production-values.yaml", &lab]).await;
        w.apply(&election("web", json!({}))).await;
        restart_moves_no_leader(w).await;
    })
    .await;
}

#[tokio::test]
async fn slow_a_restart_that_begins_while_one_of_three_servers_is_away_waits_for_it() {
    solo_scenario("bundled-early", async |w| {
        w.ready_pods(2).await;
        w.install_chart(&[
            "--set=crds.enabled=false,zookeeper.replicas=3,zookeeper.private=false",
            PREFIX_BY_NAMESPACE,
        ])
        .await;
        w.apply(&election("web", json!({}))).await;
        w.await_leader("web", "web-0").await;
        let mut java = w.java_in("default", &w.advertised_servers().await, "/web", "java", &[]).await;
        java.send("join").await;
        w.await_agreement(&mut java, &["web-0", "web-1", "java"]).await;

        // A rollout begins with the last server, and does not look at the others.
        run("kubectl", &["cordon", "node-a", "node-b"]).await;
        w.delete("pods/zoocrat-zookeeper-0").await;
        w.await_field("pods/zoocrat-zookeeper-0", "/status/phase", json!("Pending")).await;
        let return_late = async {
            eventually("the last server is to stop", async || {
                want!(w.try_get("pods/zoocrat-zookeeper-2").await?["metadata"]["deletionTimestamp"].is_null(), false);
                Ok(())
            })
            .await;
            // The operator bears the loss of the quorum for 0.6 of the session's 15 seconds.
            w.assert_throughout(Duration::from_secs(9) + 2 * MARGIN, async || {
                assert_eq!(w.keys("web-0").await["role.zoocrat.io/web"], "leader");
            })
            .await;
            run("kubectl", &["uncordon", "node-a", "node-b"]).await;
        };
        tokio::join!(restart_moves_no_leader(w), return_late);
        w.await_agreement(&mut java, &["web-1", "java", "web-0"]).await;
    })
    .await;
}

#[tokio::test]
async fn solo_where_openshift_is_found_the_server_runs_under_an_id_that_it_does_not_choose() {
    solo_scenario("assigned-id", async |w| {
        // The lab has no such admission, so the test does what OpenShift's does.
        let flags = ["--api-versions=security.openshift.io/v1", "--set=crds.enabled=false,agent.enabled=false"];
        let manifests = w.helm(&[&["template", "zoocrat", "charts/zoocrat"], &flags[..]].concat()).await;
        assert!(!manifests.contains("runAsUser"));
        w.try_kubectl(&["apply", "-f", "-"], &manifests).await.unwrap();
        let ids = json!({"runAsUser": 1_000_680_000, "runAsGroup": 0, "fsGroup": 1_000_680_000});
        for workload in ["statefulsets/zoocrat-zookeeper", "deployments/zoocrat"] {
            w.patch(workload, json!({"spec": {"template": {"spec": {"securityContext": ids}}}})).await;
        }
        w.kubectl(&["delete", "pods", "--all", "--force"]).await;
        w.elect(json!({}), 1).await;
        let password = w.own_secret("password").await;
        w.try_kubectl(&["apply", "-f", "-"], &manifests).await.unwrap();
        assert_eq!(w.own_secret("password").await, password);
        assert_eq!(w.kubectl(&["exec", "zoocrat-zookeeper-0", "--", "id", "-u"]).await.trim(), "1000680000");
    })
    .await;
}
