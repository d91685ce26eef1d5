//! `service.followers`.

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn the_followers_service_changes_after_the_leaders_and_leaves_out_a_pod_that_was_deposed() {
    scenario("followers", async |w| {
        let _operator = w.operator().await;
        let pods = w.listening_pods(3).await;
        let probe = json!({"httpGet": {"port": 9090, "path": "/health"}, "timeoutMilliseconds": 3000});
        w.apply(&election("web", json!({"service": {"followers": true}, "probe": probe}))).await;
        let first = w.await_leader("web", "web-0").await;
        w.await_followers(&["web-1", "web-2"]).await;

        let second = w.hand_over(&first, "web-1").await;
        w.await_followers(&["web-0", "web-2"]).await;
        let version =
            async |path: &str| text(&w.get(path).await["metadata"]["resourceVersion"]).parse::<u64>().unwrap();
        assert!(version("services/web-leader").await < version("pods/web-0").await.min(version("pods/web-1").await));

        pods.answer_at("/health", &["", "fail", ""]);
        let third = w.await_leader("web", "web-2").await;
        assert_eq!(w.end_reason("web", &second).await, "ProbeFailed");
        w.await_next(Some("web-0"), &["web-1 FailsProbe"]).await;
        w.await_followers(&["web-0"]).await;
        pods.answer_all();
        w.await_followers(&["web-0", "web-1"]).await;

        // While Java leads, every pod is a follower.
        let mut java = w.java_joins(&["web-2", "web-0", "web-1", "java"]).await;
        for name in ["web-0", "web-1"] {
            w.annotate(&format!("pods/{name}"), json!({"retired.zoocrat.io/web": "yes"})).await;
        }
        w.await_queue("web", &["web-2", "java"]).await;
        w.await_finding("web", "warning", "Service web-followers reaches nobody", 0).await;
        w.step_down("web", third.token, None).await;
        java.await_leading().await;
        w.await_followers(&["web-2"]).await;

        w.patch("services/web-followers", json!({"spec": {"selector": {"app": "web"}}})).await;
        w.await_field("services/web-followers", "/spec/selector", json!({"follower.zoocrat.io/web": "true"})).await;
        w.edit_spec(json!({"service": {"followers": null}})).await;
        w.await_gone("services/web-followers").await;
        w.await_field("pods/web-2", "/metadata/labels/follower.zoocrat.io~1web", Value::Null).await;

        w.apply(&unmarked_service("web-followers", json!({}))).await;
        w.edit_spec(json!({"service": {"followers": true}})).await;
        let message = w.await_condition("web", "Stalled", "True", "ServiceConflict").await;
        assert!(message.starts_with("Service web-followers exists and was not made by zoocrat"), "{message}");
    })
    .await;
}
