//! Metrics, logs, and how GitOps tools judge an election.

use crate::support::{fixtures::*, *};

async fn await_data_for_the_dashboard(prometheus: &Prometheus) {
    let expressions = dashboard_queries(None);
    assert!(expressions.len() >= 10);
    for expression in expressions {
        eventually(&expression, async || prometheus.values(&expression).await?.pop().ok_or("no data".to_owned())).await;
    }
}

async fn reset_a_connection_and_take_a_turn(w: &World) {
    let leader = w.elect_redis(&["node-a", "node-b"], json!({})).await;
    let kept = KeptConnection::open(&w.redis_address("web-leader").await, "web-0").await;
    w.step_down("web", leader.token, None).await;
    kept.await_reset().await;

    // The web server answers a POST with 200 only for a script.
    let script =
        "mkdir /tmp/cgi-bin; printf '#!/bin/sh\\necho; echo done' >/tmp/cgi-bin/turn; chmod +x /tmp/cgi-bin/turn";
    w.kubectl(&["exec", "web-0", "--container=web", "--", "sh", "-c", script]).await;
    let selector = json!({"matchLabels": {"name": "web-0"}});
    let listener = json!({"port": 8080, "path": "/cgi-bin/turn"});
    w.apply(&election("job", json!({"mode": "Selector", "podSelector": selector, "listener": listener}))).await;
}

#[tokio::test]
async fn every_dashboard_query_has_data_in_prometheus_and_a_deleted_elections_series_go() {
    scenario("prometheus", async |w| {
        let operator = w.operator().await;
        let standby = w.operator().await;
        let prometheus = w.prometheus_for(&[&operator, &standby]);
        let _listener = w.listening_pods(2).await;
        w.apply(&election(
            "web",
            json!({"listener": {"port": 9090}, "probe": {"tcpSocket": {"port": 8080}, "timeoutMilliseconds": 5000}}),
        ))
        .await;
        let mut leader = w.await_leader("web", "web-0").await;
        prometheus.await_values("sort(zoocrat_lease_held)", &["0", "1"]).await;
        for count in ["1", "2"] {
            w.step_down("web", leader.token, None).await;
            leader = w.await_term_after("web", leader.token).await;
            prometheus.await_values("zoocrat_terms_ended_total{election='web', reason='SteppedDown'}", &[count]).await;
        }
        prometheus.await_values("sum(zoocrat_handover_duration_seconds_count)", &["2"]).await;
        prometheus.await_values("zoocrat_listener_calls_total{event='isLeader', result='success'}", &["3"]).await;
        prometheus.await_values("zoocrat_election_participants * zoocrat_election_leader_present", &["2"]).await;
        prometheus.await_values("zoocrat_zookeeper_session_state{ensemble='default', state='Connected'}", &["1"]).await;

        let node = text(&w.get(&format!("pods/{}", leader.pod)).await["spec"]["nodeName"]);
        assert_eq!(w.election("web").await["status"]["leader"]["node"], node);
        let own = format!("zoocrat_election_leader_info{{pod='{}', node='{node}'}}", leader.pod);
        prometheus.await_values(&format!("{} and on (pod, node) {own}", dashboard_query("Leaders")), &["1"]).await;
        prometheus.await_values("count(zoocrat_election_leader_info)", &["1"]).await;
        for shown in [
            w.plugin(&["status"]).await.1,
            w.plugin(&["status", "web"]).await.1,
            w.kubectl(&["get", "le", "-o=wide"]).await,
        ] {
            assert!(shown.contains(&leader.pod) && shown.contains(&node), "{shown}");
        }

        // Neither a job between turns nor an election with no members is trouble.
        let hourly = json!({"autoRequeue": true, "maxSeconds": 1, "intervalSeconds": 3600});
        w.apply(&election("hourly", json!({"mode": "Selector", "turns": hourly}))).await;
        w.apply(&election("idle", json!({"podSelector": {"matchLabels": {"app": "idle"}}}))).await;
        w.await_condition("hourly", "LeaderElected", "False", "BetweenTurns").await;
        prometheus.await_values("count(zoocrat_election_leader_present == 0)", &["2"]).await;
        assert_eq!(prometheus.values(&dashboard_query("Without a leader")).await.unwrap(), ["0"]);

        w.beside("prometheus-more", async |more| {
            let (its_operator, agent) = (more.operator().await, more.agent().await);
            w.scrape_addresses(&[&operator.address, &standby.address, &its_operator.address, &agent.address]);
            reset_a_connection_and_take_a_turn(more).await;
            await_data_for_the_dashboard(&prometheus).await;
        })
        .await;
        w.scrape(&[&operator, &standby]);

        w.freeze(&leader.pod).await;
        w.step_down("web", leader.token, None).await;
        prometheus
            .await_values("sum(zoocrat_write_failures_total{target='pod', cause='refused'}) > bool 0", &["1"])
            .await;
        w.thaw().await;
        w.kubectl(&["delete", "le", "web"]).await;
        prometheus.await_values("{election='web'}", &[]).await;
    })
    .await;
}

#[tokio::test]
async fn the_json_log_has_one_line_for_each_change_of_leader_and_no_other() {
    scenario("logs", async |w| {
        let operator = w.spawn_operator(json!({"ensembles": {"default": ensemble(json!({}))}}), &["--log-format=json"]);
        let first = w.elect(json!({}), 2).await;
        let second = w.hand_over(&first, "web-1").await;
        let znodes = w.znodes("/web").await;
        let foreign = znodes.sit(b"vm\n{\"level\":\"ERROR\"}").await;
        w.delete("pods/web-0").await;
        w.await_field("leaderelections/web", "/status/participants/1/id", json!(r#"vm\n{"level":"ERROR"}"#)).await;
        w.delete("pods/web-1").await;
        w.await_condition("web", "LeaderElected", "True", "ForeignLeader").await;
        znodes.client.delete(&foreign, None).await.unwrap();
        w.await_condition("web", "LeaderElected", "False", "NoMembers").await;
        operator.await_log("ForeignLeaderLeft").await;
        // Further writes of the status, with the same leader, must add no line.
        w.await_decisions().await;

        let mut lines: Vec<Value> = operator.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        // A busy machine can miss a renewal of the Lease, which is worth a warning.
        lines.retain(|line| line["level"] != "WARN" || !line["span"].is_null());
        let after_start: Vec<&Value> =
            lines.iter().skip_while(|line| line["message"] != "the leader has changed").collect();
        assert!(
            after_start.iter().all(|line| line["span"]["election"] == format!("{}/web", w.namespace)),
            "{lines:#?}"
        );
        let changes: Vec<Value> = after_start
            .iter()
            .map(|line| json!([line["leader"], line["term"], line["previous"], line["reason"]]))
            .collect();
        let id = r#"vm\n{"level":"ERROR"}"#;
        let expected = json!([
            ["web-0", first.token, null, "Vacant"],
            ["web-1", second.token, "web-0", "SteppedDown"],
            [id, null, "web-1", "PodDeleted"],
            [null, null, id, "ForeignLeaderLeft"],
        ]);
        assert_eq!(json!(changes), expected);
    })
    .await;
}

#[tokio::test]
async fn helm_and_argo_cd_judge_real_statuses_rightly() {
    scenario("gitops-health", async |w| {
        let deploy =
            async |name: &str, spec: Value, timeout: &str| w.deploy_with_helm(&election(name, spec), timeout).await;
        assert!(deploy("web", json!({}), "6s").await.unwrap_err().contains("InProgress"));
        assert_eq!(w.argo_health("web").await, "Progressing");

        let link = Link::to(SHARED_ZOOKEEPER).await;
        let mut operator = w.operator_on(json!({"connectString": link.address, "sessionTimeoutSeconds": 10})).await;
        deploy("web", json!({}), "1m").await.unwrap();
        assert_eq!(w.argo_health("web").await, "Healthy");
        assert!(w.kubectl_waits("web", "Ready", "0").await && !w.kubectl_waits("web", "LeaderElected", "0").await);
        assert!(deploy("lost", json!({"ensemble": "other"}), "4m").await.unwrap_err().contains("Failed"));
        assert_eq!(w.argo_health("lost").await, "Degraded");

        w.ready_pods(1).await;
        deploy(
            "turns",
            json!({"mode": "Selector", "turns": {"autoRequeue": true, "maxSeconds": 1, "intervalSeconds": 3600}}),
            "1m",
        )
        .await
        .unwrap();
        w.await_condition("turns", "LeaderElected", "False", "BetweenTurns").await;
        assert_eq!([w.argo_health("web").await, w.argo_health("turns").await], ["Healthy"; 2]);

        link.set_cut(true);
        w.await_condition("turns", "Degraded", "True", "Disconnected").await;
        assert!(w.kubectl_waits("turns", "Ready", "0").await);
        assert_eq!(w.argo_health("turns").await, "Healthy");
        link.set_cut(false);
        w.await_leader("web", "web-0").await;

        // A new spec that no operator has seen is not yet ready, whatever the old conditions say.
        operator.end("TERM").await;
        assert!(deploy("web", json!({"participantId": "{ip}"}), "6s").await.is_err());
        assert_eq!(w.argo_health("web").await, "Progressing");
    })
    .await;
}
