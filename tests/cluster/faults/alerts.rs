//! A Service is dead or wrong, and the alerts and the commands must say so.

use crate::support::{fixtures::*, *};

/// No command may name web-0 as the leader.
async fn assert_no_command_is_fooled(w: &World) {
    let stale = "the status is stale: it names pod web-0, which is gone";
    let (code, _, error) = w.plugin(&["await", "--timeout=0"]).await;
    assert!(code == 1 && error.contains(stale), "{error}");
    assert_eq!(w.plugin(&["await", "--pod=web-0", "--timeout=2s"]).await.0, 1);
    let (_, table, warning) = w.plugin(&["status"]).await;
    assert!(table.contains("Stale") && !table.contains("web-0"), "{table}");
    assert!(warning.starts_with("warning: the status of web may be stale: "), "{warning}");
    let object: Value = serde_json::from_str(&w.plugin(&["status", "web", "-o=json"]).await.1).unwrap();
    assert_eq!(
        (&object["status"]["leader"], &condition(&object, "LeaderElected")["message"]),
        (&Value::Null, &json!(stale))
    );
    assert_eq!(condition(&object, "Ready")["status"], "Unknown");
    let history = w.plugin(&["history"]).await.1;
    assert!(history.contains("<over, not recorded>") && !history.contains("<leading>"), "{history}");
    let (code, _, error) = w.plugin(&["step-down", "--to=web-0"]).await;
    assert!(code == 1 && error.contains(stale), "{error}");
    w.await_finding("web", "problem", stale, 1).await;
}

#[tokio::test]
async fn with_its_rights_removed_nothing_reports_the_deleted_leader() {
    scenario("no-rights", async |w| {
        w.ready_pods(2).await;
        w.install_chart_on_shared_zookeeper(&[&format!("--set=watchNamespaces={{{}}}", w.namespace)]).await;
        w.apply(&election("web", json!({}))).await;
        w.await_leader("web", "web-0").await;
        let oracle = w.oracle(w.prometheus_for_chart());
        oracle.await_quiet().await;

        // The watches go on until they are due to end, and only the writes are refused at once.
        let binding = w.kubectl(&["get", "rolebinding", "zoocrat-elections", "-o=json"]).await;
        w.kubectl(&["delete", "rolebinding", "zoocrat-elections"]).await;
        let account = format!("--as=system:serviceaccount:{}:zoocrat", w.namespace);
        eventually("the rights are gone", async || {
            w.try_kubectl(&["get", "pods", &account], "").await.err().ok_or(String::new())
        })
        .await;
        w.force_delete("pods/web-0").await;
        oracle.during(oracle.prometheus.await_values("zoocrat_election_leader_present == 1", &[])).await;
        oracle.await_outage("ZoocratWatchDown", &["cannot watch", "is forbidden", "restore its roles"]).await;
        assert_no_command_is_fooled(w).await;
        w.await_finding("web", "problem", "Service web-leader selects no ready pod", 1).await;
        assert!(w.readiness().await.unwrap().starts_with("HTTP/1.0 503"));
        w.await_field("deployments/zoocrat", "/status/readyReplicas", Value::Null).await;

        w.try_kubectl(&["create", "-f", "-"], &binding.replace("resourceVersion", "generateName")).await.unwrap();
        w.await_leader("web", "web-1").await;
        oracle.await_quiet().await;
        w.await_rollout("deployment/zoocrat").await;
    })
    .await;
}

#[tokio::test]
async fn with_the_operator_stopped_nothing_reports_the_deleted_leader() {
    scenario("no-operator", async |w| {
        let (mut operator, _) = w.standard(2).await;
        let oracle = w.oracle(w.prometheus_for(&[&operator]));
        oracle.await_quiet().await;
        let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_zoocrat"));
        let watch = Daemon::start(&format!("{}-watch", w.namespace), command.args(["watch", "-n", &w.namespace]));
        let await_line = async |text: &str| {
            eventually(text, async || Some(watch.log()).filter(|log| log.contains(text)).ok_or(watch.log())).await
        };
        await_line("leader=web-0").await;

        operator.end("KILL").await;
        w.force_delete("pods/web-0").await;
        oracle.await_outage("ZoocratNoActiveReplica", &["no operator is running", "Look at its pods"]).await;
        assert_no_command_is_fooled(w).await;
        assert!(await_line("Stale").await.contains("may be stale: no operator is running"));
    })
    .await;
}

#[tokio::test]
async fn each_way_in_which_a_service_misses_the_leader_raises_an_alert_with_its_cause() {
    scenario("astray", async |w| {
        let (operator, first) = w.standard(2).await;
        w.apply(&service("mine", json!({}))).await;
        let oracle = Oracle { work: Work::Service("mine"), ..w.oracle(w.prometheus_for(&[&operator])) };
        let unreachable = "ZoocratLeaderUnreachable";
        w.await_answer("mine", "web-0").await;
        oracle.await_quiet().await;

        w.freeze_any("service", "mine").await;
        w.step_down("web", first.token, None).await;
        oracle
            .await_outage(unreachable, &["cannot steer Service mine", "this service is frozen", "admission policy"])
            .await;
        w.await_answer("web-leader", "web-1").await;
        w.thaw().await;
        oracle.await_quiet().await;

        // kustomize's commonLabels adds a selector in this way.
        w.patch("services/mine", json!({"spec": {"selector": null}})).await;
        let selecting = service("mine", json!({"selector": {"app": "web"}}));
        w.try_kubectl(
            &["apply", "--server-side", "--force-conflicts", "--field-manager=tests", "-f", "-"],
            &selecting.to_string(),
        )
        .await
        .unwrap();
        oracle
            .await_outage(unreachable, &["Service mine has a selector that tests manages", "Remove the selector"])
            .await;

        w.apply(&service("mine", json!({"ports": [{"port": 80, "targetPort": "web"}]}))).await;
        oracle.await_outage(unreachable, &["the port named web, which pod web-1 lacks", "use a number"]).await;
        w.apply(&service("mine", json!({}))).await;
        oracle.await_quiet().await;

        // A latch's Service waits for a leader, also when every member has retired.
        for pod in ["web-0", "web-1"] {
            w.plugin(&["close", pod]).await;
        }
        oracle.await_outage("ZoocratNoLeader", &["retired: web-0, web-1", "requeue"]).await;
    })
    .await;
}
