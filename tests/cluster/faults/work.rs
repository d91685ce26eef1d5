//! No leader works, though pods are Ready and terms may even begin. Nothing may stay green.

use crate::support::{fixtures::*, *};

async fn assert_no_tool_is_fooled(w: &World, spec: Value) {
    assert!(!w.kubectl_waits("web", "Ready", "1s").await);
    assert_eq!(w.argo_health("web").await, "Degraded");
    assert!(w.deploy_with_helm(&election("web", spec), "3s").await.unwrap_err().contains("InProgress"));
    assert_eq!(w.plugin(&["await", "--timeout=1s"]).await.0, 1);
}

#[tokio::test]
async fn when_every_is_leader_fails_step_down_fails_and_the_election_is_not_ready() {
    scenario("no-promotion", async |w| {
        let (operator, listener) = (w.operator().await, w.listening_pods(2).await);
        let spec = json!({"listener": {"port": 9090}});
        w.deploy_with_helm(&election("web", spec.clone()), "1m").await.unwrap();
        assert_eq!(w.election("web").await["status"]["leader"]["pod"], "web-0");
        assert!(w.kubectl_waits("web", "Ready", "0").await && w.argo_health("web").await == "Healthy");
        let oracle = w.oracle(w.prometheus_for(&[&operator]));

        listener.answer(|_, event| Reaction::with(if event == "isLeader" { ERROR } else { OK }));
        oracle
            .during(async {
                let (code, _, error) = w.plugin(&["step-down"]).await;
                let is_explained = error.contains("nobody leads web") && error.contains("(listener: 500 from /)");
                assert!(code == 1 && is_explained, "{code}: {error}");
                w.await_condition("web", "Ready", "True", "TermsKeepFailing").await;
                oracle.await_outage("ZoocratNoLeader", &["TermsKeepFailing: ", "500 from /", "2xx"]).await;
                w.await_problems("web", &["NoWorkingLeader", "TermsKeepFailing"]).await;
                assert_no_tool_is_fooled(w, spec).await;
                oracle.prometheus.await_values(&dashboard_query("Without a leader"), &["1"]).await;
            })
            .await;

        listener.answer_all();
        w.await_condition("web", "Ready", "True", "Running").await;
        oracle.prometheus.await_values("ALERTS{alertname='ZoocratNoLeader'}", &[]).await;
        assert_eq!(w.plugin(&["doctor"]).await.0, 0);
    })
    .await;
}

#[tokio::test]
async fn while_all_members_fail_the_probe_nobody_counts_as_elected() {
    scenario("all-unwell", async |w| {
        let (operator, listener) = (w.operator().await, w.listening_pods(2).await);
        let unwell = "HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n";
        listener.answer(move |_, _| Reaction::with(unwell));
        let spec = json!({"probe": {"httpGet": {"port": 9090, "path": "/health"}, "timeoutMilliseconds": 3000}});
        // The Service reaches the port that fails.
        let spec = with(spec, json!({"service": {"ports": [{"port": 80, "targetPort": 9090}]}}));
        let oracle = w.oracle(w.prometheus_for(&[&operator]));
        let broken = async {
            assert!(w.deploy_with_helm(&election("web", spec.clone()), "3s").await.is_err());
            w.await_condition("web", "LeaderElected", "False", "NobodyPassesProbe").await;
            assert!(!w.kubectl_waits("web", "LeaderElected", "1s").await);
            oracle.await_outage("ZoocratNoLeader", &["NobodyPassesProbe: ", "503 from /health", "their logs"]).await;
            assert_no_tool_is_fooled(w, spec.clone()).await;
            let (code, _, error) = w.plugin(&["step-down"]).await;
            assert!(code == 1 && error.contains("fails the probe"), "{code}: {error}");
            w.await_problems("web", &["NoWorkingLeader", "NobodyPassesProbe"]).await;
        };
        let was_ever_green = async {
            w.await_field("leaderelections/web", "/metadata/name", json!("web")).await;
            tokio::select! {
                is_green = w.kubectl_waits("web", "LeaderElected", "100s") => is_green,
                is_green = w.kubectl_waits("web", "Ready", "100s") => is_green,
            }
        };
        tokio::select! {
            () = oracle.during(broken) => {}
            is_green = was_ever_green => panic!("kubectl wait has ended, and has passed: {is_green}"),
        }

        listener.answer_all();
        w.await_condition("web", "Ready", "True", "Running").await;
        w.await_problems("web", &[]).await;
    })
    .await;
}

#[tokio::test]
async fn a_command_that_exits_at_once_in_every_pod_is_not_working() {
    scenario("bad-command", async |w| {
        let operator = w.operator().await;
        // The command fails from the moment that the journal has this word.
        let script = "while ! grep -q broken /shared; do echo $POD $ZOOCRAT_TERM >>/shared; sleep 0.05; done; exit 1";
        let journal = w.workers(&["node-a"; 2], script, grants(6)).await;
        let oracle = Oracle { work: Work::Journal(&journal), ..w.oracle(w.prometheus_for(&[&operator])) };
        w.await_condition("web", "Ready", "True", "Running").await;
        journal.await_more().await;

        journal.append("broken");
        oracle.await_outage("ZoocratNoLeader", &["TermsKeepFailing: ", "kubectl logs"]).await;
        // A term that begins and fails meanwhile turns nothing green.
        let term = w.election("web").await["status"]["term"].as_i64();
        let another_fails = eventually("another term has failed", async || {
            let status = w.election("web").await["status"].clone();
            assert_eq!(condition(&json!({"status": status}), "Ready")["reason"], "NoWorkingLeader");
            want!(status["history"][0]["term"].as_i64() > term, true);
            Ok(())
        });
        another_fails.await;
        assert_eq!(w.argo_health("web").await, "Degraded");
    })
    .await;
}

#[tokio::test]
async fn a_mistake_in_an_edit_shows_without_a_handover() {
    scenario("bad-edit", async |w| {
        let (_operator, listener) = (w.operator().await, w.listening_pods(2).await);
        let probe = json!({"httpGet": {"port": 9090, "path": "/health"}, "timeoutMilliseconds": 3000});
        let spec = json!({"listener": {"port": 9090}, "probe": probe});
        w.deploy_with_helm(&election("web", spec.clone()), "1m").await.unwrap();

        let edited = |edit| election("web", with(spec.clone(), edit));
        let refusal = w.deploy_with_helm(&edited(json!({"probe": {"httpGet": {"port": 9091}}})), "3s").await;
        assert!(refusal.unwrap_err().contains("InProgress"));
        w.deploy_with_helm(&edited(json!({"listener": {"port": 9091}})), "1m").await.unwrap();
        let problem = w.await_problems("web", &["StateChangedFailed"]).await.remove(0);
        assert!(text(&problem["message"]).starts_with("pods web-0, web-1 have not accepted"), "{problem}");
        assert_eq!(listener.heard("isLeader").len(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_step_down_fails_if_the_successor_fails_the_probe_or_does_not_answer() {
    scenario("bad-successor", async |w| {
        let (_operator, listener) = (w.operator().await, w.listening_pods(2).await);
        let probe = json!({"httpGet": {"port": 9090, "path": "/health"}, "timeoutMilliseconds": 3000});
        w.apply(&election("web", json!({"listener": {"port": 9090, "timeoutSeconds": 300}, "probe": probe}))).await;
        w.await_leader("web", "web-0").await;

        listener.answer(|pod, event| Reaction::with(if (pod, event) == ("web-1", "/health") { ERROR } else { OK }));
        let (code, _, error) = w.plugin(&["step-down", "--to", "web-1"]).await;
        assert!(code == 1 && error.contains("web-1 did not take over"), "{code}: {error}");

        w.await_leader("web", "web-0").await;
        listener.hold("isLeader");
        w.await_queue("web", &["web-0", "web-1"]).await;
        assert_eq!(w.plugin(&["step-down", "--timeout=1s"]).await.0, 1);
        let message = "the handover waits for pod web-1 to accept isLeader";
        eventually("the status names the open call", async || {
            want!(text(&condition(&w.election("web").await, "LeaderElected")["message"]).starts_with(message), true);
            Ok(())
        })
        .await;
    })
    .await;
}
