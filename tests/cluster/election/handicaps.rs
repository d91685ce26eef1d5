//! Members that are Ready, but cannot serve.

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn the_pod_of_a_job_leads_only_while_no_other_member_can_and_serves_no_reads() {
    scenario("migration", async |w| {
        let _operator = w.operator().await;
        w.apply(&pod("migrate", json!({"spec": {"restartPolicy": "Never"}}))).await;
        w.apply(&election("web", json!({"service": {"followers": true}}))).await;
        let alone = w.await_leader("web", "migrate").await;
        w.await_problems("web", &[]).await;

        w.ready_pods(3).await;
        let first = w.await_term_after("web", alone.token).await;
        assert_eq!(w.end_reason("web", &alone).await, "CannotServe");
        let others = Vec::from_iter(["web-0", "web-1", "web-2"].into_iter().filter(|pod| *pod != first.pod));
        w.await_followers(&others).await;
        let finding = w
            .await_finding("web", "warning", "MemberCannotServe: pod migrate is a member but runs to completion", 0)
            .await;
        assert!(text(&finding["remedy"]).contains("narrow podSelector"), "{finding}");

        // Its seat comes to the front on the way.
        let mut leader = first;
        for _ in 0..3 {
            w.step_down("web", leader.token, None).await;
            leader = w.await_term_after("web", leader.token).await;
        }
        assert_eq!(w.witness.terms("web").await.iter().filter(|term| term.pod == "migrate").count(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_selector_passes_over_members_that_lack_a_named_port_or_refuse_state_changed() {
    scenario("handicaps", async |w| {
        let (_operator, listener) = (w.operator().await, w.listening_pods(3).await);
        let mut portless = listener.pod("portless").await;
        portless["spec"]["containers"][0]["ports"] = Value::Null;
        w.apply(&portless).await;
        w.await_ready(&["portless"]).await;
        listener.answer(|pod, event| match (pod, event) {
            ("web-1", "stateChanged") => Reaction::with(ERROR),
            (_, "takeLeadership") => Reaction::Hold(""),
            _ => Reaction::with(OK),
        });
        let spec = json!({"mode": "Selector", "turns": {"autoRequeue": true}, "listener": {"port": 9090}});
        let spec = with(spec, json!({"service": {"ports": [{"port": 80, "targetPort": "http"}]}}));
        w.apply(&election("web", spec)).await;
        let mut leader = w.await_leader("web", "web-0").await;
        w.await_problems("web", &["StateChangedFailed", "MemberCannotServe"]).await;
        for next in ["web-2", "web-0"] {
            w.step_down("web", leader.token, None).await;
            leader = w.await_term_after("web", leader.token).await;
            assert_eq!(leader.pod, next);
        }
    })
    .await;
}
