//! The chart and the kustomize base: here the image, the RBAC and the bundled ZooKeeper are what runs.

use std::io::ErrorKind;

use tokio::{io::AsyncReadExt, net::TcpStream, time::timeout};

use crate::{
    support::{fixtures::*, *},
    trust::installation as trust,
};

const EXAMPLE: &str = "manifests/examples/web.yaml";

async fn example_fails_over(w: &World) -> Leader {
    w.kubectl(&["apply", "-f", EXAMPLE]).await;
    w.await_rollout("deployment/web").await;
    w.await_field("leaderelections/web", "/status/participantCount", json!(3)).await;
    let first = w.await_term_after("web", 0).await;
    w.delete(&format!("pods/{}", first.pod)).await;
    let second = w.await_term_after("web", first.token).await;
    assert_ne!(second.pod, first.pod);
    w.await_event("Normal", "LeaderElected", &format!("pod {} leads (term {})", second.pod, second.token)).await;
    second
}

async fn open_connection_follows(w: &World, leader: &Leader) -> Leader {
    let mut idle = TcpStream::connect(w.address("web-leader").await.unwrap()).await.unwrap();
    w.step_down("web", leader.token, None).await;
    let ended = timeout(PATIENCE, idle.read_u8()).await.expect("the connection has stayed with the old leader");
    assert_eq!(ended.unwrap_err().kind(), ErrorKind::ConnectionReset);
    w.await_problems("web", &[]).await;
    w.await_term_after("web", leader.token).await
}

#[tokio::test]
async fn solo_the_chart_with_no_values_routes_to_the_leader_and_can_be_removed() {
    solo_scenario("chart", async |w| {
        w.remove_crd().await;
        run("kubectl", &["delete", "validatingadmissionpolicybindings", "--all"]).await;
        assert!(
            w.install_whole_chart(&[]).await.contains("kind: LeaderElection"),
            "the notes should show the next step"
        );
        let replicas = w.list("pods", "app.kubernetes.io/component=operator").await;
        assert_eq!(replicas.len(), 2);
        assert_ne!(replicas[0]["spec"]["nodeName"], replicas[1]["spec"]["nodeName"]);
        let account = format!("--as=system:serviceaccount:{}:zoocrat", w.namespace);
        assert!(w.try_kubectl(&["get", "secrets", &account], "").await.unwrap_err().contains("Forbidden"));
        let leader = example_fails_over(w).await;
        let leader = open_connection_follows(w, &leader).await;
        trust::assert_operator_is_confined(w, &leader.pod).await;
        trust::assert_servers_admit_no_stranger(w).await;
        trust::assert_secret_is_discreet_and_comes_back(w).await;

        for (role, allowed, denied) in [("view", "list", "patch"), ("edit", "patch", "escalate")] {
            w.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role]).await;
            let can = async |args: &[&str]| w.try_kubectl(&[&["auth", "can-i", "--as", role], args].concat(), "").await;
            eventually("the role is aggregated", async || can(&[allowed, "leaderelections"]).await).await;
            assert!(
                can(&[denied, "leaderelections"]).await.is_err()
                    && can(&["patch", "leaderelections", "--subresource=status"]).await.is_err()
            );
        }

        // These steps use the role's other rights: repairing and deleting a Service, and taking over the Lease.
        let active = w.active_replica().await.unwrap();
        w.delete(&format!("pods/{active}")).await;
        w.await_gone(&format!("pods/{active}")).await;
        w.patch("services/web-leader", json!({"spec": {"selector": null}})).await;
        w.await_field(
            "services/web-leader",
            "/spec/selector",
            json!({"member.zoocrat.io/web": w.keys(&leader.pod).await["member.zoocrat.io/web"]}),
        )
        .await;
        assert_eq!(w.await_leader("web", &leader.pod).await, leader);
        w.patch("leaderelections/web", json!({"spec": {"service": null}})).await;
        w.await_gone("services/web-leader").await;

        // An application's own chart installs an election with zero replicas.
        let app = w.folder.join("app");
        std::fs::create_dir_all(app.join("templates")).unwrap();
        std::fs::write(app.join("Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
        let idle = election("idle", json!({"podSelector": {"matchLabels": {"app": "idle"}}}));
        std::fs::write(app.join("templates/election.yaml"), serde_yaml::to_string(&idle).unwrap()).unwrap();
        w.helm(&["install", "app", app.to_str().unwrap(), "--wait", "--timeout=2m"]).await;
        if lab_setting("LAB_HELM").starts_with("3.") {
            // Helm 3 waits for built-in kinds only.
            w.await_condition("idle", "Ready", "True", "Running").await;
        }
        assert_eq!(condition(&w.election("idle").await, "Ready")["status"], "True");

        w.helm(&["uninstall", "zoocrat", "--wait"]).await;
        assert_eq!(w.election("web").await["status"]["leader"]["pod"], leader.pod, "the CRD should be kept");
        w.kubectl(&["delete", "namespace", &w.namespace, "--timeout=2m"]).await;
    })
    .await;
}

#[tokio::test]
async fn solo_the_chart_can_use_an_existing_ensemble_and_refuses_unknown_values() {
    solo_scenario("chart-external", async |w| {
        let error = w
            .try_helm(&["install", "zoocrat", "charts/zoocrat", "--set=zookeeper.connectstring=zk"])
            .await
            .unwrap_err();
        assert!(error.contains("connectstring"), "{error}");

        w.install_chart_on_shared_zookeeper(&[]).await;
        assert_eq!(w.list("statefulsets", "").await, [""; 0]);
        let leader = example_fails_over(w).await;
        assert_eq!(w.znodes(&format!("/services/{}/web", w.namespace)).await.seats().await[0].id, leader.pod);
    })
    .await;
}

#[tokio::test]
async fn solo_the_kustomize_base_routes_to_the_leader() {
    solo_scenario("kustomize", async |w| {
        w.remove_crd().await;
        run("kubectl", &["apply", "-k", "manifests/base"]).await;
        run("kubectl", &["-n", "zoocrat", "rollout", "status", "deployment/zoocrat"]).await;
        let read_secret = ["get", "secret", "zoocrat-keys", "-n=zoocrat", "-o=jsonpath={.data}"];
        let secret = run("kubectl", &read_secret).await;
        run("kubectl", &["apply", "-k", "manifests/base"]).await;
        assert!(secret.contains("password") && secret == run("kubectl", &read_secret).await);
        open_connection_follows(w, &example_fails_over(w).await).await;
        run("kubectl", &["delete", "-k", "manifests/base"]).await;
    })
    .await;
}
