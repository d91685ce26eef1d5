//! A listener answers `notLeader` or `stateChanged` with an error.

use std::time::Duration;

use crate::support::{fixtures::*, *};

fn refuse(listener: &ScriptedListener, pods: &'static [&str], refused: &'static str) {
    listener.answer(move |pod, event| Reaction::with(if pods.contains(&pod) && event == refused { ERROR } else { OK }));
}

#[tokio::test]
async fn a_follower_that_refuses_state_changed_is_a_problem_and_serves_no_reads_while_another_does() {
    scenario("repoint", async |w| {
        let (operator, listener) = (w.operator().await, w.listening_pods(3).await);
        w.apply(&election("web", json!({"service": {"followers": true}, "listener": {"port": 9090}}))).await;
        let first = w.await_leader("web", "web-0").await;
        w.await_followers(&["web-1", "web-2"]).await;
        let oracle = w.oracle(w.prometheus_for(&[&operator]));

        refuse(&listener, &["web-2"], "stateChanged");
        let second = w.hand_over(&first, "web-1").await;
        w.await_followers(&["web-0"]).await;
        let message = "pod web-2 has not accepted stateChanged, and may not know who leads: 500 from /";
        oracle.await_warning("ZoocratListenerFailing", &[message, "must answer with 2xx"]).await;
        let problem = w.await_problems("web", &["StateChangedFailed"]).await.remove(0);
        w.await_event("Warning", "StateChangedFailed", &format!("{message}. {}", text(&problem["remedy"]))).await;

        // When no follower accepts, the Service is not emptied.
        refuse(&listener, &["web-1", "web-2"], "stateChanged");
        w.step_down("web", second.token, Some("web-0")).await;
        w.await_leader("web", "web-0").await;
        w.await_followers(&["web-1", "web-2"]).await;
        refuse(&listener, &["web-2"], "stateChanged");
        w.await_followers(&["web-1"]).await;
        listener.answer_all();
        w.await_followers(&["web-1", "web-2"]).await;
        oracle.await_quiet().await;
    })
    .await;
}

#[tokio::test]
async fn not_leader_is_repeated_until_it_succeeds_and_the_handover_waits_up_to_the_timeout() {
    scenario("two-primaries", async |w| {
        let (operator, listener) = (w.operator().await, w.listening_pods(2).await);
        let spec = json!({"service": {"followers": true}, "listener": {"port": 9090, "timeoutSeconds": 3600}});
        w.apply(&election("web", spec)).await;
        let first = w.await_leader("web", "web-0").await;
        let oracle = w.oracle(w.prometheus_for(&[&operator]));

        // A success within the timeout lets the handover go on, and nothing sooner does.
        refuse(&listener, &["web-0"], "notLeader");
        w.step_down("web", first.token, None).await;
        listener.await_count("notLeader", 4).await;
        assert_eq!(listener.heard("isLeader").len(), 1);
        listener.answer_all();
        w.await_leader("web", "web-1").await;
        w.await_followers(&["web-0"]).await;
        w.await_problems("web", &[]).await;

        w.edit_spec(json!({"listener": {"timeoutSeconds": 3}})).await;
        refuse(&listener, &["web-1"], "notLeader");
        let (code, _, error) = w.plugin(&["step-down"]).await;
        let message = "pod web-1 has not accepted notLeader, and may still act as the leader: 500 from /";
        assert!(code == 1 && error.contains(message), "{code}: {error}");
        let (asked, promoted) = (listener.await_call("web-1", "notLeader", |_| true).await, listener.heard("isLeader"));
        assert!(promoted[2].at - asked.at > Duration::from_millis(2500), "{:?}", listener.story());
        w.await_leader("web", "web-0").await;
        oracle.await_warning("ZoocratListenerFailing", &[message]).await;
        eventually("the old leader is no follower either", async || {
            want!(w.list("pods", "follower.zoocrat.io/web").await.len(), 0);
            Ok(())
        })
        .await;

        listener.answer_all();
        w.await_followers(&["web-1"]).await;
        assert_eq!(w.election("web").await["status"]["oldLeaders"], Value::Null);
        oracle.await_quiet().await;
    })
    .await;
}
