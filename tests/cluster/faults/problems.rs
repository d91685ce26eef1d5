//! `status.problems`, and all that follows from it.

use std::collections::BTreeSet;

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn no_problem_hides_another_and_problems_that_stay_write_nothing() {
    scenario("problems", async |w| {
        let mut first = w.operator().await;
        let listener = w.listening_pods(2).await;
        w.apply(&election("web", json!({"listener": {"port": 9090}}))).await;
        w.await_leader("web", "web-0").await;
        w.await_condition("web", "Degraded", "False", "NoProblems").await;
        let second = w.operator().await;
        let oracle = w.oracle(w.prometheus_for(&[&first, &second]));

        // Each reply has other words, as a timestamp or a request id would give it.
        let count = std::sync::atomic::AtomicUsize::new(0);
        listener.answer(move |pod, _| match pod {
            "web-2" => {
                let number = count.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
                Reaction::With(format!("HTTP/1.1 500 Oops\r\nContent-Length: 4\r\n\r\n{number:04}"))
            }
            _ => Reaction::with(OK),
        });
        w.apply(&listener.pod("web-2").await).await;
        let prefer = json!([{"podSelector": {"matchLabels": {"no": "match"}}}]);
        w.edit_spec(json!({"staleConnections": "Reset", "candidates": {"prefer": prefer}})).await;
        w.annotate("leaderelections/web", json!({"zoocrat.io/paused": "yes"})).await;
        let reasons = ["StateChangedFailed", "NoAgent", "InvalidPause", "UnmatchedPreference"];
        w.await_problems("web", &reasons).await;
        oracle
            .await_warnings(&[
                ("ZoocratStaleConnections", &["NoAgent: ", "agent.enabled=true"]),
                ("ZoocratListenerFailing", &["StateChangedFailed: pod web-2", "500 from /"]),
                ("ZoocratElectionStalled", &["InvalidPause: ", "kubectl zoocrat resume"]),
            ])
            .await;
        let own = format!("zoocrat_election_problem{{namespace='{}'}}", w.namespace);
        oracle.prometheus.await_values(&own, &["1"; 4]).await;
        let problems = w.await_problems("web", &reasons).await;
        for problem in &problems {
            let note = format!("{}. {}", text(&problem["message"]), text(&problem["remedy"]));
            assert_eq!(w.await_event("Warning", &text(&problem["reason"]), &note).await, 1);
        }
        // The leader works through all of that.
        w.await_condition("web", "Ready", "True", "StateChangedFailed").await;
        w.await_condition("web", "Stalled", "True", "NoAgent").await;
        let degraded = w.await_condition("web", "Degraded", "True", "StateChangedFailed").await;
        assert_eq!(degraded, format!("status.problems has {}", reasons.join(", ")));
        let shown = w.plugin(&["status", "web"]).await.1;
        assert!(problems.iter().all(|problem| shown.contains(&text(&problem["remedy"]))), "{shown}");

        // Neither the retries nor a change of replica write anything.
        let (before, calls) = (w.versions().await, listener.heard("stateChanged").len());
        first.end("TERM").await;
        w.await_active(&second).await;
        let told = || BTreeSet::from_iter(listener.heard("stateChanged").into_iter().skip(calls).map(|it| it.pod));
        eventually("the new replica has called every member", async || {
            want!(told().len(), 3);
            Ok(())
        })
        .await;
        w.assert_throughout(STATUS_DELAY + MARGIN, async || assert_eq!(w.versions().await, before)).await;

        // A problem that stays keeps its time while the others go.
        listener.answer_all();
        w.annotate("leaderelections/web", json!({"zoocrat.io/paused": null})).await;
        w.edit_spec(json!({"candidates": null})).await;
        assert_eq!(w.await_problems("web", &["NoAgent"]).await, [problems[1].clone()]);
        w.edit_spec(json!({"staleConnections": null})).await;
        oracle.await_quiet().await;
        w.await_condition("web", "Degraded", "False", "NoProblems").await;
    })
    .await;
}

#[tokio::test]
async fn doctor_names_why_each_member_is_not_ready_and_warns_when_all_share_a_node() {
    scenario("causes", async |w| {
        let _operator = w.operator().await;
        w.apply(&pod("huge", json!({"spec": {"nodeSelector": {"size": "huge"}}}))).await;
        w.apply(&election("web", json!({}))).await;
        let pending = "not ready: huge; Pending, and not scheduled: 0/";
        let finding = w.await_finding("web", "problem", pending, 1).await;
        assert!(text(&finding["message"]).contains("didn't match Pod's node affinity/selector"), "{finding}");
        assert_eq!(finding["remedy"], format!("See kubectl describe pod huge -n {}", w.namespace));
        let why = w.await_condition("web", "LeaderElected", "False", "NoEligibleMember").await;
        assert_eq!(why, "no member is eligible: huge is not scheduled");
        w.await_condition("web", "Ready", "False", "Progressing").await;

        for name in ["web-0", "web-1"] {
            w.apply(&pod(name, json!({"spec": {"nodeName": "node-a"}}))).await;
        }
        w.await_finding("web", "warning", "all 2 eligible pods are on node node-a", 0).await;
        w.apply(&pod("web-2", json!({"spec": {"nodeName": "node-b"}}))).await;
        w.await_finding("web", "ok", "3 of 4 selected pods are eligible", 0).await;
        let report = w.plugin(&["doctor"]).await.1;
        assert!(!report.contains("are on node") && !report.contains("requireReady"), "{report}");
    })
    .await;
}
