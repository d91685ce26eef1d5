//! Turns.

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::support::{fixtures::*, *};

const LISTENER_TIMEOUT: Duration = Duration::from_secs(5);
/// A turn that is shorter than this has ended at once.
const BRIEF_TURN: Duration = Duration::from_secs(1);

fn taking_turns(turns: Value) -> Value {
    let listener = json!({"port": 9090, "timeoutSeconds": LISTENER_TIMEOUT.as_secs()});
    election("web", json!({"mode": "Selector", "turns": turns, "listener": listener}))
}

/// Lets this pod's turn return, and holds the others open.
fn finish_turn(listener: &ScriptedListener, pod: &str) {
    let finished: Arc<str> = pod.into();
    listener.answer(move |pod, event| {
        if event == "takeLeadership" && *finished != *pod { Reaction::Hold("") } else { Reaction::with(OK) }
    });
}

fn time(value: &Value) -> Timestamp {
    text(value).parse().unwrap()
}

#[tokio::test]
async fn seven_selectors_each_lead_once_and_leave() {
    scenario("seven-once", async |w| {
        let mut operator = w.operator().await;
        let listener = w.listening_pods(7).await;
        listener.hold("takeLeadership");
        w.apply(&taking_turns(json!({}))).await;
        let names: Vec<String> = (0..7).map(|index| format!("web-{index}")).collect();
        for (index, name) in names.iter().enumerate() {
            let turn = w.await_leader("web", name).await;
            assert_eq!(w.queue("web").await, names[index..]);
            assert!(w.znodes("/web").await.seats().await.iter().all(|seat| seat.name.contains("-lock-")));
            finish_turn(&listener, name);
            assert_eq!(w.end_reason("web", &turn).await, "TurnFinished");
        }
        w.await_condition("web", "LeaderElected", "False", "NoEligibleMember").await;
        w.await_no_leader("web").await;

        operator.end("KILL").await;
        let operator = w.operator().await;
        w.await_active(&operator).await;
        w.annotate("pods/web-3", json!({"retired.zoocrat.io/web": null})).await;
        listener.await_count("takeLeadership", 8).await;
        let turns = names.iter().chain([&names[3]]).map(|name| format!("{name} takeLeadership Elected"));
        assert_eq!(listener.story(), turns.collect::<Vec<_>>());
    })
    .await;
}

#[tokio::test]
async fn seven_selectors_with_auto_requeue_stay_seven_and_rotate() {
    scenario("seven-rotate", async |w| {
        let _operator = w.operator().await;
        let listener = w.listening_pods(7).await;
        listener.hold("takeLeadership");
        w.apply(&taking_turns(json!({"autoRequeue": true}))).await;
        let mut names: Vec<String> = (0..7).map(|index| format!("web-{index}")).collect();
        for turn in 0..9 {
            w.await_leader("web", &names[0]).await;
            assert_eq!(w.queue("web").await, names);
            let heard = listener.await_count("takeLeadership", turn + 1).await.remove(turn);
            let ids: Vec<String> =
                heard.body["participants"].as_array().unwrap().iter().map(|it| text(&it["id"])).collect();
            assert_eq!((&heard.pod, &ids), (&names[0], &names));
            // A turn that ends at once would rejoin only after a pause.
            w.assert_throughout(BRIEF_TURN, async || assert_eq!(listener.heard("takeLeadership").len(), turn + 1))
                .await;
            finish_turn(&listener, &names[0]);
            names.rotate_left(1);
        }
        assert_eq!(listener.heard("notLeader").len(), 0);
    })
    .await;
}

#[tokio::test]
async fn a_turn_outlasts_the_timeout_and_ends_in_each_way_that_it_can() {
    scenario("turn-ends", async |w| {
        let mut operator = w.operator().await;
        let listener = w.listening_pods(5).await;
        // The head of a reply does not end the turn. Only the end of its body does.
        listener.answer(|_, event| {
            if event == "takeLeadership" {
                Reaction::Hold("HTTP/1.1 200 OK\r\n\r\nworking")
            } else {
                Reaction::with(OK)
            }
        });
        w.apply(&taking_turns(json!({}))).await;
        let first = w.await_leader("web", "web-0").await;
        w.assert_throughout(LISTENER_TIMEOUT + MARGIN, async || {
            assert!(listener.heard("takeLeadership").iter().all(|heard| heard.pod == "web-0" && !heard.hung_up));
        })
        .await;
        operator.end("TERM").await;
        let _operator = w.operator().await;
        assert_eq!(listener.await_count("takeLeadership", 2).await[1].body["term"], first.token);
        assert_eq!(w.await_leader("web", "web-0").await, first);

        listener.answer(|pod, event| match (pod, event) {
            ("web-1", "takeLeadership") => Reaction::with(ERROR),
            ("web-2", "takeLeadership") => Reaction::with(""),
            ("web-3", "takeLeadership") => Reaction::Flood,
            (_, "takeLeadership") => Reaction::Hold(""),
            _ => Reaction::with(OK),
        });
        w.hand_over(&first, "web-4").await;
        w.label("pods/web-4", json!({"app": "other"})).await;
        w.await_condition("web", "LeaderElected", "False", "NoEligibleMember").await;
        listener.await_call("web-4", "takeLeadership", |heard| heard.hung_up).await;

        let history = w.election("web").await["status"]["history"].clone();
        let reasons: Vec<String> = history.as_array().unwrap().iter().rev().map(|past| text(&past["reason"])).collect();
        assert_eq!(reasons, ["SteppedDown", "TurnFailed", "ListenerFailed", "TurnFinished", "Deselected"]);
        let told: Vec<String> = listener.heard("notLeader").into_iter().map(|heard| heard.pod).collect();
        assert_eq!(told, ["web-0", "web-2", "web-4"], "only those whose call did not return");
    })
    .await;
}

#[tokio::test]
async fn a_restart_resets_neither_max_seconds_nor_the_interval() {
    scenario("clocks", async |w| {
        let mut operator = w.operator().await;
        let spec = |turns: Value| json!({"mode": "Selector", "turns": with(json!({"autoRequeue": true, "intervalSeconds": 3600}), turns)});
        let first = w.elect(spec(json!({})), 2).await;
        let since = time(&w.election("web").await["status"]["leader"]["since"]);

        // The turn is already older than its new limit, so the first thing that the next replica does is to end it.
await_clock(since + SignedDuration::from_secs(3)).await;
        operator.end("TERM").await;
        w.apply(&election("web", spec(json!({"maxSeconds": 3})))).await;
        operator = w.operator().await;
        assert_eq!(w.end_reason("web", &first).await, "TimeUp");
        let waiting = w.await_condition("web", "LeaderElected", "False", "BetweenTurns").await;
        assert_eq!(waiting, format!("pod web-1 takes the next turn at {:.0}", since + SignedDuration::from_hours(1)));
        w.await_condition("web", "Ready", "True", "Running").await;
        assert_eq!(w.election("web").await["status"]["turns"]["lastResult"], Value::Null, "no listener has said");
        w.await_no_leader("web").await;
        w.await_queue("web", &["web-1", "web-0"]).await;

        operator.end("TERM").await;
        let _operator = w.operator().await;
w.await_decisions().await;
        assert_eq!(w.await_condition("web", "LeaderElected", "False", "BetweenTurns").await, waiting);

        w.apply(&election("web", spec(json!({"maxSeconds": 1, "intervalSeconds": 3})))).await;
        let history = eventually("four turns have ended", async || {
            let history = w.election("web").await["status"]["history"].as_array().unwrap().clone();
            if history.len() >= 4 { Ok(history) } else { Err(format!("{history:?}")) }
        })
        .await;
        assert_eq!(time(&history[history.len() - 1]["from"]), since);
        for pair in history.windows(2) {
            let (later, earlier) = (&pair[0], &pair[1]);
            assert_ne!(later["pod"], earlier["pod"]);
            assert_eq!(later["reason"], "TimeUp");
            assert!(time(&later["to"]).duration_since(time(&later["from"])).as_secs() >= 1);
            assert!(time(&later["from"]).duration_since(time(&earlier["from"])).as_secs() >= 3);
        }
    })
    .await;
}

#[tokio::test]
async fn turns_that_end_at_once_back_off() {
    scenario("no-spin", async |w| {
        let _operator = w.operator().await;
        let listener = w.listening_pods(1).await;
        w.apply(&taking_turns(json!({"autoRequeue": true}))).await;
        let turns = listener.await_count("takeLeadership", 5).await;
        // A busy machine can stretch a turn past the second that makes it count as brief, so this is the least bound.
        assert!(turns.windows(2).all(|pair| (pair[1].at - pair[0].at).as_millis() >= 500), "{turns:?}");
        w.await_condition("web", "LeaderElected", "False", "BackingOff").await;
    })
    .await;
}

#[tokio::test]
async fn after_an_expired_session_every_pod_gets_a_turn_and_two_requests_end_one() {
    scenario("expiry-turns", async |w| {
        let settings = json!({"sessionTimeoutSeconds": 8});
        let mut operator = w.operator_on(settings.clone()).await;
        let first = w.elect(json!({"mode": "Selector", "turns": {"autoRequeue": true}}), 3).await;
        operator.end("KILL").await;
        w.znodes("/web").await.await_ids(&[]).await;
        let _operator = w.operator_on(settings).await;

        let mut terms = vec![first];
        for pod in ["web-1", "web-2", "web-0"] {
            let turn = w.await_leader("web", pod).await;
            w.await_decisions().await;
            terms.push(turn.clone());
            assert_eq!(w.witness.terms("web").await, terms);
            tokio::join!(w.step_down("web", turn.token, None), w.step_down("web", turn.token, None));
        }
    })
    .await;
}
