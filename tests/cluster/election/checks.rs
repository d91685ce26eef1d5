//! `candidates.check`.

use crate::support::{fixtures::*, *};

/// A spec with a check whose timeout is so long that a busy machine does not fail it.
fn checked() -> Value {
    json!({"candidates": {"check": {"httpGet": {"port": 9090, "path": "/check"}, "timeoutMilliseconds": 3000}}})
}

#[tokio::test]
async fn the_highest_number_after_not_leader_wins_among_the_members_ahead_of_java() {
    scenario("check-numbers", async |w| {
        let _operator = w.operator().await;
        let pods = w.listening_pods(4).await;
        pods.answer_at("/check", &["5", "fail", "70\n", "9"]);
        w.apply(&election("web", with(checked(), json!({"listener": {"port": 9090, "timeoutSeconds": 600}})))).await;
        let first = w.await_leader("web", "web-2").await;
        let mut java = w.java_joins(&["web-2", "web-3", "web-0", "web-1", "java"]).await;
        w.await_next(Some("web-3"), &["web-0 LowerNumber", "web-1 FailsCheck"]).await;
        let (_, shown, _) = w.plugin(&["status", "web"]).await;
        let lines = Vec::from_iter(shown.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
        for line in ["Next: web-3", "web-0 LowerNumber", "web-1 FailsCheck: 500 from /check"] {
            assert!(lines.iter().any(|shown| shown == line), "{shown}");
        }

        // web-0 catches up only while the old leader handles notLeader, and then has a number that needs 64 bits.
        let traffic = w.traffic("web-leader").await;
        pods.answer(|pod, event| match (pod, event) {
            (_, "notLeader") => Reaction::Hold(""),
            ("web-3", "/check") => Reaction::body(9),
            (_, "/check") => Reaction::body(5),
            _ => Reaction::with(OK),
        });
        let catch_up = async {
            pods.await_call("web-2", "notLeader", |_| true).await;
            pods.answer_at("/check", &["18446744073709551615", "fail", "99999999999999999999", "9"]);
        };
        let ((code, said, passed_over), ()) = tokio::join!(w.plugin(&["step-down"]), catch_up);
        let second = w.await_leader("web", "web-0").await;
        assert_eq!((code, said), (0, format!("web-0 leads web (term {})\n", second.token)));
        assert!(passed_over.starts_with("passed over web-3"), "{passed_over}");
        traffic.assert_went_to(&["web-2", "web-0"]).await;

        // web-2 has the highest number, but is behind Java.
        w.await_agreement(&mut java, &["web-0", "web-1", "java", "web-3", "web-2"]).await;
        w.await_next(
            Some("java"),
            &["web-1 FailsCheck", "web-3 BehindForeignContender", "web-2 BehindForeignContender"],
        )
        .await;
        w.step_down("web", second.token, None).await;
        java.await_leading().await;
        w.await_agreement(&mut java, &["java", "web-3", "web-2", "web-1", "web-0"]).await;
        w.await_no_leader("web").await;

        java.send("leave").await;
        let third = w.await_leader("web", "web-2").await;
        assert_eq!(w.witness.terms("web").await, [first, second, third]);
    })
    .await;
}

#[tokio::test]
async fn with_nobody_passing_a_step_down_is_refused_and_a_lost_leader_is_not_replaced() {
    scenario("check-nobody", async |w| {
        let operator = w.operator().await;
        let oracle = w.oracle(w.prometheus_for(&[&operator]));
        let pods = w.listening_pods(3).await;
        w.apply(&election("web", checked())).await;
        let first = w.await_leader("web", "web-0").await;

        pods.answer_at("/check", &["", "fail", ""]);
        let (code, _, error) = w.plugin(&["step-down", "--to=web-1"]).await;
        assert_eq!(
            (code, error.as_str()),
            (1, "error: refused: the successor web-1 fails the check: 500 from /check\n")
        );
        pods.answer_at("/check", &["", "fail", "fail"]);
        let (code, _, error) = w.plugin(&["step-down"]).await;
        let why = "no other member passes the check; web-1: 500 from /check; web-2: 500 from /check";
        assert_eq!((code, error), (1, format!("error: refused: {why}\n")));
        w.await_finding("web", "warning", "NobodyPassesCheck: no other member passes", 0).await;
        assert_eq!(w.await_leader("web", "web-0").await, first);

        w.annotate("pods/web-0", json!({"retired.zoocrat.io/web": "yes"})).await;
        w.await_condition("web", "LeaderElected", "False", "NobodyPassesCheck").await;
        w.await_no_leader("web").await;
        w.await_next(None, &["web-1 FailsCheck", "web-2 FailsCheck", "web-0 Retired"]).await;
        oracle.await_outage("ZoocratNoLeader", &["fails candidates.check", "Mend a member"]).await;

        // A member that hangs holds up the choice of the other member for the check's timeout, and no longer.
        pods.answer_at("/check", &["", "hang", ""]);
        let second = w.await_leader("web", "web-2").await;
        w.annotate("pods/web-0", json!({"retired.zoocrat.io/web": null})).await;
        w.await_next(Some("web-0"), &["web-1 FailsCheck"]).await;
        let (code, _, passed_over) = w.plugin(&["step-down"]).await;
        assert_eq!((code, passed_over.as_str()), (0, "passed over web-1 (FailsCheck: no answer within 3s)\n"));
        let third = w.await_leader("web", "web-0").await;
        assert_eq!(w.witness.terms("web").await, [first, second, third]);
    })
    .await;
}
