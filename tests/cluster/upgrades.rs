//! Upgrades of the chart, and restarts of its ZooKeeper, under traffic.

use crate::support::*;

#[tokio::test]
async fn helm_upgrade_moves_no_leader_and_fails_no_request_while_java_waits() {
    solo_scenario("upgrade", async |w| {
        w.ready_pods(1).await;
        w.install_chart_on_shared_zookeeper(&[]).await;
        w.apply(&fixtures::election("web", json!({}))).await;
        let leader = w.await_leader("web", "web-0").await;
        let mut java = w.java("latch", "/web", "java").await;
        java.send("join").await;
        w.await_agreement(&mut java, &["web-0", "java"]).await;
        let (znodes, traffic) = (w.znodes("/web").await, Traffic::start(w.address("web-leader").await.unwrap()).await);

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

#[tokio::test]
async fn three_bundled_servers_with_volumes_all_change_their_addresses_and_no_leader_moves() {
    solo_scenario("bundled", async |w| {
        w.ready_pods(2).await;
        for index in 0..3 {
            let (name, folder) = (format!("{}-{index}", w.namespace), w.folder.join(format!("volume-{index}")));
            std::fs::create_dir(&folder).unwrap();
            std::os::unix::fs::chown(&folder, Some(1000), Some(1000)).unwrap();
            let spec = json!({"capacity": {"storage": "2Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": folder}, "storageClassName": w.namespace});
            let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec});
            w.try_kubectl(&["create", "-f", "-"], &volume.to_string()).await.unwrap();
        }
        let class = format!("--set=zookeeper.persistence.enabled=true,zookeeper.persistence.storageClass={}", w.namespace);
        w.install_chart(&["--set=crds.enabled=false,zookeeper.replicas=3", &class]).await;
        w.apply(&fixtures::election("web", json!({}))).await;
        let leader = w.await_leader("web", "web-0").await;
        let traffic = Traffic::start(w.address("web-leader").await.unwrap()).await;

        let addresses = async || w.list("pods", "app.kubernetes.io/component=zookeeper").await.into_iter().map(|pod| text(&pod["status"]["podIP"]));
        let before: Vec<String> = addresses().await.collect();
        w.kubectl(&["rollout", "restart", "statefulset/zoocrat-zookeeper"]).await;
        w.kubectl(&["rollout", "status", "statefulset/zoocrat-zookeeper"]).await;
        assert_eq!(addresses().await.filter(|address| !before.contains(address)).count(), 3);

        w.await_condition("web", "Connected", "True", "Reconnected").await;
        w.step_down("web", leader.token, None).await;
        let next = w.await_leader("web", "web-1").await;
        traffic.assert_went_to(&["web-0", "web-1"]).await;
        assert_eq!(w.witness.terms("web").await, [leader, next]);
    })
    .await;
}
