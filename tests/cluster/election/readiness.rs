//! `candidates.container` and `requireReady`.

use std::time::{Duration, Instant};

use crate::support::{fixtures::*, *};

/// A pod with a sidecar that exits when it is told to, and from then on exits at once whenever it is started.
fn with_shipper(name: &str) -> Value {
    let mut pod = pod(name, json!({"spec": {"volumes": [{"name": "state", "emptyDir": {}}]}}));
    let shipper = json!({
        "name": "shipper",
        "image": "busybox:1.37",
        "command": ["sh", "-c", "trap 'exit 0' TERM; until [ -e /state/crash ]; do sleep 0.5; done; exit 1"],
        "volumeMounts": [{"name": "state", "mountPath": "/state"}],
    });
    pod["spec"]["containers"].as_array_mut().unwrap().push(shipper);
    pod
}

#[tokio::test]
async fn a_sidecar_that_crashes_in_every_pod_moves_nobody_and_the_named_container_still_counts() {
    scenario("sidecar", async |w| {
        let _operator = w.operator().await;
        for name in ["web-0", "web-1"] {
            w.apply(&with_shipper(name)).await;
        }
        w.await_ready(&["web-0", "web-1"]).await;
        w.apply(&election("web", json!({}))).await;
        let leader = w.await_leader("web", "web-0").await;
        let mut java = w.java_joins(&["web-0", "web-1", "java"]).await;
        w.apply(&service("mine", json!({}))).await;
        w.edit_spec(json!({"candidates": {"container": "web"}})).await;
        let message = w.await_condition("web", "Stalled", "True", "ServiceConflict").await;
        assert!(
            message.starts_with("Service mine") && message.contains("Set publishNotReadyAddresses: true"),
            "{message}"
        );

        let traffic = w.traffic("web-leader").await;
        for name in ["web-0", "web-1"] {
            // The command may end with its container.
            let _ = w.try_kubectl(&["exec", name, "--container=shipper", "--", "touch", "/state/crash"], "").await;
        }
        for path in ["pods/web-0", "pods/web-1"] {
            eventually("the shipper is in a crash loop", async || {
                let pod = w.get(path).await;
                want!(pod["status"]["containerStatuses"][0]["restartCount"].as_i64() > Some(0), true);
                want!(condition(&pod, "Ready")["status"], "False");
                Ok(())
            })
            .await;
        }
        w.await_condition("web", "LeaderElected", "False", "ServiceConflict").await;
        w.patch("services/mine", json!({"spec": {"publishNotReadyAddresses": true}})).await;
        w.await_answer("mine", "web-0").await;
        assert_eq!(w.await_leader("web", "web-0").await, leader);
        assert_eq!(w.plugin(&["await", "--timeout=0"]).await.0, 0);
        w.await_finding("web", "ok", "2 of 2 selected pods are eligible", 0).await;
        traffic.assert_went_to(&["web-0"]).await;
        w.await_agreement(&mut java, &["web-0", "web-1", "java"]).await;

        let _ = w.try_kubectl(&["exec", "web-0", "--container=web", "--", "killall", "httpd"], "").await;
        w.await_leader("web", "web-1").await;
        assert!(["ContainerRestarted", "PodNotReady"].contains(&w.end_reason("web", &leader).await.as_str()));

        w.edit_spec(json!({"candidates": null})).await;
        w.await_field("services/web-leader", "/spec/publishNotReadyAddresses", Value::Null).await;
        java.await_leading().await;
    })
    .await;
}

#[tokio::test]
async fn an_application_that_is_ready_only_while_it_leads_gets_to_lead_and_is_replaced_when_it_hangs() {
    scenario("leader-only", async |w| {
        let _operator = w.operator().await;
        let pods = w.listening_pods(0).await;
        for name in ["web-0", "web-1"] {
            let mut pod = pods.pod(name).await;
            pod["spec"]["containers"][0]["readinessProbe"] = json!({"tcpSocket": {"port": 9}, "periodSeconds": 60});
            w.apply(&pod).await;
            w.await_field(&format!("pods/{name}"), "/status/phase", json!("Running")).await;
        }
        w.apply(&election("web", json!({}))).await;
        let remedy = w.await_finding("web", "problem", "not ready: web-0, web-1", 1).await["remedy"].clone();
        assert!(text(&remedy).contains("candidates.requireReady: false"));

        let probe =
            json!({"httpGet": {"port": 9090, "path": "/primary"}, "timeoutMilliseconds": 1500, "leaderOnly": true});
        pods.answer_at("/primary", &["", "fail"]);
        let listener = json!({"port": 9090, "timeoutSeconds": 600});
        w.edit_spec(json!({"candidates": {"requireReady": false}, "probe": probe, "listener": listener})).await;
        let first = w.await_leader("web", "web-0").await;
        let mut java = w.java_joins(&["web-0", "web-1", "java"]).await;

        // The pod fails the probe as soon as it obeys notLeader. The handover waits for its reply all the same.
        pods.answer(|_, event| if event == "notLeader" { Reaction::Hold("") } else { Reaction::with(OK) });
        w.step_down("web", first.token, None).await;
        pods.await_call("web-0", "notLeader", |_| true).await;
        pods.answer(|_, event| match event {
            "notLeader" => Reaction::Hold(""),
            "/primary" => Reaction::with(ERROR),
            _ => Reaction::with(OK),
        });
        pods.await_count("/primary", pods.heard("/primary").len() + 5).await;
        assert!(pods.heard("/primary").iter().all(|heard| heard.pod == "web-0"), "a follower was asked");
        pods.answer_at("/primary", &["fail", ""]);
        let second = w.await_leader("web", "web-1").await;

        pods.answer_at("/primary", &["fail", "hang"]);
        java.await_leading().await;
        assert_eq!(w.end_reason("web", &second).await, "ProbeFailed");
    })
    .await;
}

/// The containers of a pod on a lost node go on counting as ready, since no kubelet says otherwise.
#[tokio::test]
async fn slow_a_leader_on_a_lost_node_is_replaced_though_only_its_container_counts() {
    solo_scenario("lost-container", async |w| {
        for (name, node) in [("web-0", "node-b"), ("web-1", "node-a")] {
            w.apply(&pod(name, json!({"spec": {"nodeName": node}}))).await;
        }
        w.await_ready(&["web-0", "web-1"]).await;
        // With no answer to its pings, the operator has only Kubernetes' word.
        block_pings(true).await;
        let _operator = w.operator().await;
        w.apply(&election("web", json!({"candidates": {"container": "web"}}))).await;
        let leader = w.await_leader("web", "web-0").await;
        let cut = Instant::now();
        run("lab", &["cut"]).await;
        w.await_leader("web", "web-1").await;
        assert_eq!(w.end_reason("web", &leader).await, "PodNotReady");
        assert_eq!(w.get("pods/web-0").await["status"]["containerStatuses"][0]["ready"], true);
        assert!(cut.elapsed() > Duration::from_secs(10), "something else has ended the term");
        let finding = w
            .await_finding("web", "warning", "not ready: web-0; Kubernetes has lost contact with node node-b", 0)
            .await;
        assert!(text(&finding["remedy"]).ends_with("kubectl describe node node-b"), "{finding}");
    })
    .await;
}
