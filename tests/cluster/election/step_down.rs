//! Step-down requests.

use crate::support::*;

#[tokio::test]
async fn a_step_down_ends_one_term_and_refuses_no_connection() {
    scenario("step-down", async |w| {
        let (_operator, first) = w.standard(4).await;
        let traffic = w.traffic("web-leader").await;
        let seen_by_traffic = async |pod| {
            let leader = w.await_leader("web", pod).await;
            traffic.await_answer(pod).await;
            leader
        };

        w.step_down("web", first.token, None).await;
        let second = seen_by_traffic("web-1").await;
        w.await_queue("web", &["web-1", "web-2", "web-3", "web-0"]).await;
        assert_eq!(w.end_reason("web", &first).await, "SteppedDown");

        w.step_down("web", second.token, Some("web-0")).await;
        let third = seen_by_traffic("web-0").await;
        w.await_queue("web", &["web-0", "web-2", "web-3", "web-1"]).await;

        // A replay does nothing, and a successor that is left over from the last request is no obstacle.
        w.step_down("web", first.token, Some("web-0")).await;
        w.await_decisions().await;
        assert_eq!(w.labelled_leader("web").await, Ok(third.clone()));
        w.annotate("leaderelections/web", json!({"zoocrat.io/step-down": third.token.to_string()})).await;
        let fourth = w.await_leader("web", "web-2").await;

        traffic.assert_went_to(&["web-0", "web-1", "web-0", "web-2"]).await;
        assert_eq!(w.witness.terms("web").await, [first, second, third, fourth]);
    })
    .await;
}

#[tokio::test]
async fn a_sole_member_that_steps_down_leads_again_without_a_gap() {
    scenario("sole", async |w| {
        let (_operator, mut leader) = w.standard(1).await;
        let traffic = w.traffic("web-leader").await;
        for _ in 0..12 {
            w.step_down("web", leader.token, None).await;
            leader = w.await_term_after("web", leader.token).await;
        }
        w.znodes("/web").await.await_ids(&["web-0"]).await;
        traffic.assert_went_to(&["web-0"]).await;

        let history = w.election("web").await["status"]["history"].clone();
        let recorded: Vec<i64> =
            history.as_array().unwrap().iter().map(|past| past["term"].as_i64().unwrap()).collect();
        let last_ten: Vec<i64> =
            w.witness.terms("web").await.iter().rev().skip(1).take(10).map(|term| term.token).collect();
        assert_eq!(recorded, last_ten);
    })
    .await;
}

#[tokio::test]
async fn a_bad_request_changes_nothing_and_gets_one_warning() {
    scenario("bad-request", async |w| {
        let (_operator, leader) = w.standard(3).await;
        let znodes = w.znodes("/web").await;
        let retire = async |pod: &str, value: Value| {
            w.annotate(&format!("pods/{pod}"), json!({"retired.zoocrat.io/web": value})).await
        };
        retire("web-1", json!("")).await;
        retire("web-2", json!("")).await;
        w.await_queue("web", &["web-0"]).await;
        let foreign = znodes.sit(b"vm").await;
        retire("web-2", Value::Null).await;
        w.await_queue("web", &["web-0", "vm", "web-2"]).await;

        let (token, future) = (leader.token.to_string(), (leader.token + 1).to_string());
        for (step_down, successor, warning) in [
            (
                "now\x1b",
                None,
                "zoocrat.io/step-down is \"now\\u{1b}\", but a token is a whole number, as status.term shows it",
            ),
            (&future, None, &format!("there is no term {future}; take the token from status.term")),
            (&token, Some("ghost"), "the successor ghost is not a member of this election"),
            (&token, Some("web-1"), "the successor web-1 is not eligible: Retired"),
            (&token, Some("web-2"), "the successor web-2 waits behind a foreign contender, which is never overtaken"),
        ] {
            w.step_down("web", step_down, successor).await;
            assert_eq!(w.await_event("Warning", "StepDownRefused", warning).await, 1);
            assert_eq!(w.election("web").await["status"]["refusedRequest"]["message"], warning);
        }

        // The refusal stands when its cause has gone.
        znodes.client.delete(&foreign, None).await.unwrap();
        w.await_queue("web", &["web-0", "web-2"]).await;
        w.await_decisions().await;
        assert_ne!(w.election("web").await["status"]["refusedRequest"], Value::Null);
        assert_eq!(w.witness.terms("web").await, std::slice::from_ref(&leader));

        w.step_down("web", &token, None).await;
        w.await_leader("web", "web-2").await;
        assert_eq!(w.election("web").await["status"]["refusedRequest"], Value::Null);
    })
    .await;
}

#[tokio::test]
async fn after_a_hundred_handovers_everything_agrees_and_nothing_has_grown() {
    scenario("hundred", async |w| {
        let zookeeper = w.zookeeper().await;
        let operator = w.operator_on(json!({"connectString": zookeeper.address})).await;
        let mut leader = w.elect(json!({}), 3).await;
        let mut hand_over = async |times| {
            for _ in 0..times {
                w.step_down("web", leader.token, None).await;
                let next = async || {
                    w.labelled_leader("web")
                        .await
                        .and_then(|next| if next.token > leader.token { Ok(next) } else { Err(format!("{next:?}")) })
                };
                leader = eventually("the next pod leads", next).await;
            }
            assert_eq!(w.await_leader("web", &leader.pod).await, leader);
            let counts = ["zk_watch_count", "zk_znode_count", "zk_global_sessions"].map(|name| zookeeper.figure(name));
            (operator.footprint(), futures::future::try_join_all(counts).await.unwrap())
        };
        let ([memory, threads, files], before) = hand_over(21).await;
        let ([memory_after, threads_after, files_after], after) = hand_over(102).await;
        assert_eq!(after, before);
        // Connections to the API server come and go. A leak of one in each handover would add a hundred.
        assert!(
            threads_after <= threads + 2 && files_after <= files + 10,
            "{threads} to {threads_after} threads, {files} to {files_after} files"
        );
        assert!(memory_after < memory + 2048, "{memory} KiB grew to {memory_after} KiB");
        w.znodes_on(&zookeeper.address, "/web").await.await_ids(&["web-0", "web-1", "web-2"]).await;
        w.await_queue("web", &["web-0", "web-1", "web-2"]).await;
        assert_eq!(w.witness.terms("web").await.len(), 124);
        let metrics = http_get(&operator.address, "/metrics").await.unwrap();
        assert!(metrics.contains("election=\"web\",reason=\"SteppedDown\"} 123\n"), "{metrics}");
    })
    .await;
}
