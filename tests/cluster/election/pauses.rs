//! Pause and resume.

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn a_paused_leader_stays_whatever_ails_it_and_that_is_told() {
    scenario("pause", async |w| {
        let operator = w.operator().await;
        let oracle = w.oracle(w.prometheus_for(&[&operator]));
        let probe = json!({"httpGet": {"port": 8080}, "timeoutMilliseconds": 1500, "failureThreshold": 1});
        let first = w.elect(json!({"probe": probe}), 2).await;
        let mut java = w.java_joins(&["web-0", "web-1", "java"]).await;

        let said = "paused until it is resumed; a leader that fails is not replaced";
        assert_eq!(w.plugin(&["pause"]).await, (0, format!("web is {said}\n"), String::new()));
        w.await_event("Normal", "Paused", said).await;
        assert!(
            w.plugin(&["status", "web"])
                .await
                .1
                .lines()
                .any(|line| line.starts_with("Paused:") && line.ends_with(said))
        );
        assert!(w.kubectl(&["get", "le"]).await.contains("Paused"));
        oracle.prometheus.await_values("zoocrat_election_paused", &["1"]).await;

        w.kubectl(&["exec", "web-0", "--", "killall", "-STOP", "httpd"]).await;
        w.await_condition("web", "LeaderElected", "False", "LeaderUnwell").await;
        w.await_finding(
            "web",
            "problem",
            "LeaderUnwell: pod web-0 fails the probe (no answer within 1.5s), and stays",
            1,
        )
        .await;
        eventually("the alerts' expressions hold", async || {
            let alerts = oracle.prometheus.alerts().await?;
            want!(
                ["ZoocratLeaderUnreachable", "ZoocratPauseForgotten"].map(|name| alerts.contains(&name.into())),
                [true; 2]
            );
            Ok(())
        })
        .await;

        // The leader's container restarts, and serves again. The restart ends the term only when the pause ends.
        let _ = w.try_kubectl(&["exec", "web-0", "--", "killall", "-KILL", "httpd"], "").await;
        w.await_field("pods/web-0", "/status/containerStatuses/0/restartCount", json!(1)).await;
        assert_eq!(w.await_leader("web", "web-0").await, first);
        let message = w.await_condition("web", "Paused", "True", "Paused").await;
        assert!(message.ends_with("when the pause ends, the term ends with ContainerRestarted"), "{message}");
        assert_eq!(java.events().await, [""; 0]);
        assert_eq!(w.plugin(&["resume"]).await, (0, "web is no longer paused\n".to_owned(), String::new()));
        let second = w.await_leader("web", "web-1").await;
        assert_eq!(w.end_reason("web", &first).await, "ContainerRestarted");
        oracle.prometheus.await_values("zoocrat_election_paused", &["0"]).await;

        // A step-down and the loss of the pod are not held back.
        assert_eq!(w.plugin(&["pause", "--for=1d"]).await.0, 0);
        w.step_down("web", second.token, None).await;
        java.await_leading().await;
        java.send("leave").await;
        w.await_leader("web", "web-0").await;
        w.delete("pods/web-0").await;
        w.await_leader("web", "web-1").await;
        w.await_condition("web", "Paused", "True", "PausedUntil").await;
    })
    .await;
}

#[tokio::test]
async fn a_timed_pause_ends_by_itself_and_a_turn_that_it_held_does_not_run_again() {
    scenario("pause-turn", async |w| {
        let _operator = w.operator().await;
        let pods = w.listening_pods(2).await;
        pods.hold("takeLeadership");
        w.apply(&election("web", json!({"mode": "Selector", "listener": {"port": 9090}}))).await;
        let first = w.await_leader("web", "web-0").await;

        w.annotate("leaderelections/web", json!({"zoocrat.io/paused": "2h"})).await;
        let message = w.await_condition("web", "Stalled", "True", "InvalidPause").await;
        assert!(message.starts_with("the election is not paused: zoocrat.io/paused is \"2h\""), "{message}");
        let (code, _, error) = w.plugin(&["pause", "--for=2"]).await;
        assert!(code == 2 && error.contains("write a time with its unit"), "{error}");

        assert_eq!(w.plugin(&["pause"]).await.0, 0);
        pods.answer(
            |pod, event| {
                if (pod, event) == ("web-1", "takeLeadership") { Reaction::Hold("") } else { Reaction::with(OK) }
            },
        );
        eventually("the turn has returned", async || {
            want!(w.await_condition("web", "Paused", "True", "Paused").await.ends_with("TurnFinished"), true);
            Ok(())
        })
        .await;
        assert_eq!(w.plugin(&["pause", "--for=3s"]).await.0, 0);
        w.await_leader("web", "web-1").await;
        w.await_condition("web", "Paused", "False", "Resumed").await;
        assert_eq!(w.end_reason("web", &first).await, "TurnFinished");
        pods.await_call("web-1", "takeLeadership", |_| true).await;
        assert_eq!(pods.story(), ["web-0 takeLeadership Elected", "web-1 takeLeadership Elected"]);
    })
    .await;
}
