//! Listener events in mode Latch.

use crate::support::{fixtures::*, *};

fn listening(listener: Value) -> Value {
    election("web", json!({"listener": with(json!({"port": "events", "timeoutSeconds": 120}), listener)}))
}

#[tokio::test]
async fn a_handover_waits_for_not_leader_and_then_for_is_leader() {
    scenario("listener-order", async |w| {
        let mut operator = w.operator().await;
        let listener = w.listening_pods(2).await;
        w.apply(&listening(json!({"path": "/on%20event?a=b"}))).await;
        let first = w.await_leader("web", "web-0").await;
        let pod = w.get("pods/web-0").await;
        let heard = listener.await_call("web-0", "isLeader", |_| true).await;
        assert!(heard.head.starts_with("POST /on%20event?a=b HTTP/1.1\r\n") && heard.head.contains("Content-Type: application/json\r\n"));
        let expected = json!({
            "event": "isLeader", "reason": "Elected", "election": "web", "namespace": w.namespace,
            "electionUID": w.election("web").await["metadata"]["uid"],
            "podUID": pod["metadata"]["uid"], "term": first.token, "connection": "Connected",
            "leader": {"id": "web-0", "pod": "web-0", "ip": pod["status"]["podIP"]},
            "participants": [{"id": "web-0", "pod": "web-0", "isLeader": true}, {"id": "web-1", "pod": "web-1", "isLeader": false}],
        });
        assert_eq!(heard.body, expected);
        let traffic = w.traffic("web-leader").await;

        listener.hold("notLeader");
        w.step_down("web", first.token, None).await;
        let heard = listener.await_call("web-0", "notLeader", |_| true).await;
        assert_eq!((&heard.body["term"], &heard.body["leader"]), (&json!(first.token), &Value::Null));
        assert_eq!(w.keys("web-0").await["role.zoocrat.io/web"], "follower");
        w.await_condition("web", "LeaderElected", "False", "HandingOver").await;
        w.znodes("/web").await.await_ids(&["web-0", "web-1"]).await;
        assert_eq!(w.keys("web-1").await["role.zoocrat.io/web"], "follower");

        // Each new replica repeats the open call, with the same token.
        operator.end("TERM").await;
        operator = w.operator().await;
        assert_eq!(listener.await_count("notLeader", 2).await[1].body["term"], first.token);
        listener.hold("isLeader");
        let heard = listener.await_call("web-1", "isLeader", |_| true).await;
        assert_eq!(w.keys("web-1").await["term.zoocrat.io/web"], heard.body["term"].to_string());
        operator.end("TERM").await;
        operator = w.operator().await;
        assert_eq!(listener.await_count("isLeader", 3).await[2].body["term"], heard.body["term"]);
w.await_decisions().await;
let selector = json!({"member.zoocrat.io/web": pod["metadata"]["uid"]});
assert_eq!(w.get("services/web-leader").await["spec"]["selector"], selector);
        w.await_answer("web-leader", "web-0").await;

        listener.answer_all();
        w.await_leader("web", "web-1").await;
        traffic.assert_went_to(&["web-0", "web-1"]).await;

        // A call that has succeeded is not repeated.
        operator.end("TERM").await;
        let _operator = w.operator().await;
w.await_decisions().await;
        let (not_leader, is_leader) = ("web-0 notLeader SteppedDown", "web-1 isLeader Elected");
        assert_eq!(listener.story(), ["web-0 isLeader Elected", not_leader, not_leader, is_leader, is_leader]);

        w.kubectl(&["delete", "le", "web"]).await;
        listener.await_call("web-1", "notLeader", |heard| heard.body["reason"] == "ElectionDeleted").await;
    })
    .await;
}

#[tokio::test]
async fn a_failed_is_leader_ends_the_term_and_the_pod_rejoins_with_back_off() {
    scenario("listener-fails", async |w| {
        let _operator = w.operator().await;
        let listener = w.listening_pods(4).await;
        listener.answer(|pod, event| match (pod, event) {
            ("web-0", "isLeader") => Reaction::with(ERROR),
            ("web-1", "isLeader") => Reaction::with("HTTP/1.1 307 Temporary Redirect\r\nLocation: /elsewhere\r\n\r\n"),
            ("web-2", _) => Reaction::Hold(""),
            _ => Reaction::Flood,
        });
        w.apply(&listening(json!({"timeoutSeconds": 3}))).await;
        w.await_leader("web", "web-3").await;
        let failed = |pod| [format!("{pod} isLeader Elected"), format!("{pod} notLeader ListenerFailed")];
        assert_eq!(listener.story()[..6], ["web-0", "web-1", "web-2"].map(failed).concat());
        w.await_field("leaderelections/web", "/status/participantCount", json!(4)).await;
        assert!(listener.heard("isLeader").iter().all(|heard| heard.head.starts_with("POST / ")));

        for pod in ["web-1", "web-2", "web-3"] {
            w.force_delete(&format!("pods/{pod}")).await;
        }
        w.await_condition("web", "LeaderElected", "False", "BackingOff").await;
        let attempts = listener.await_count("isLeader", 8).await;
        assert!(
            attempts[7].at - attempts[6].at >= std::time::Duration::from_secs(2),
            "the pause should have doubled twice"
        );
        w.await_no_leader("web").await;
        listener.answer_all();
        w.await_leader("web", "web-0").await;
    })
    .await;
}

#[tokio::test]
async fn a_closed_leader_loses_its_traffic_when_its_successor_fails_and_members_hear_that_nobody_leads() {
    scenario("successors-fail", async |w| {
        let _operator = w.operator().await;
        let listener = w.listening_pods(3).await;
        w.apply(&listening(json!({}))).await;
        w.await_leader("web", "web-0").await;
        listener.answer(|pod, event| match (pod, event) {
            ("web-1", "isLeader") => Reaction::with(ERROR),
            (_, "isLeader") => Reaction::Hold(""),
            _ => Reaction::with(OK),
        });
        w.annotate("pods/web-0", json!({"retired.zoocrat.io/web": "yes"})).await;
        let open = listener.await_call("web-2", "isLeader", |_| true).await;
        eventually("the Service is closed", async || w.is_closed("web-leader", "web").await).await;
        listener
            .await_call("web-1", "stateChanged", |heard| {
                heard.body["term"] == open.body["term"] && heard.body["leader"].is_null()
            })
            .await;
    })
    .await;
}

#[tokio::test]
async fn state_changed_tells_every_member_the_latest_and_nothing_waits_for_it() {
    scenario("state-changed", async |w| {
        let mut zookeeper = w.zookeeper().await;
        let _operator = w.operator_on(json!({"connectString": zookeeper.address, "sessionTimeoutSeconds": 40})).await;
        let listener = w.listening_pods(3).await;
        listener.answer(|pod, event| {
            if (pod, event) == ("web-2", "stateChanged") { Reaction::Hold("") } else { Reaction::with(OK) }
        });
        w.apply(&listening(json!({}))).await;
        let mut leader = w.await_leader("web", "web-0").await;
        for pod in ["web-0", "web-1", "web-2"] {
            assert_eq!(listener.await_call(pod, "stateChanged", |_| true).await.body["reason"], "Joined");
        }

        for next in ["web-1", "web-0", "web-1"] {
            w.step_down("web", leader.token, Some(next)).await;
            leader = w.await_leader("web", next).await;
            let names_leader = |heard: &Heard| heard.body["term"] == leader.token && !heard.body["leader"].is_null();
            let heard = listener.await_call("web-0", "stateChanged", names_leader).await;
            let ip = w.get(&format!("pods/{next}")).await["status"]["podIP"].clone();
            assert_eq!(heard.body["leader"], json!({"id": next, "pod": next, "ip": ip}));
            assert_eq!(heard.body["reason"], "LeaderChanged");
        }
        listener.answer_all();
        listener.await_call("web-2", "stateChanged", |heard| heard.body["term"] == leader.token).await;
        assert_eq!(listener.heard("stateChanged").iter().filter(|heard| heard.pod == "web-2").count(), 2);

        w.apply(&listener.pod("late").await).await;
        listener.await_call("late", "stateChanged", |heard| heard.body["reason"] == "Joined").await;
        zookeeper.kill().await;
        listener.await_call("web-0", "stateChanged", |heard| heard.body["connection"] == "Suspended").await;
        zookeeper.start().await;
        let heard =
            listener.await_call("web-0", "stateChanged", |heard| heard.body["connection"] == "Reconnected").await;
        assert_eq!(heard.body["reason"], "ConnectionChanged");
    })
    .await;
}

#[tokio::test]
async fn a_hung_listener_or_ensemble_delays_no_other_election_and_no_demotion() {
    scenario("hung", async |w| {
        let zookeeper = w.zookeeper().await;
        let shaky = ensemble(json!({"connectString": zookeeper.address, "sessionTimeoutSeconds": 10}));
        let _operator = w.operator_with(json!({"ensembles": {"default": ensemble(json!({})), "shaky": shaky}})).await;
        let listener = w.listening_pods(2).await;
        w.apply(&with(listening(json!({"timeoutSeconds": 3600})), json!({"spec": {"ensemble": "shaky"}}))).await;
        w.apply(&election("other", json!({}))).await;
        w.apply(&with(
            listening(json!({"timeoutSeconds": 3600})),
            json!({"metadata": {"name": "stuck"}, "spec": {"path": "/stuck"}}),
        ))
        .await;
        let stuck = w.await_leader("stuck", "web-0").await;
        w.await_leader("web", "web-0").await;

        listener.answer(|_, event| if event == "notLeader" { Reaction::with(OK) } else { Reaction::Hold("") });
        w.step_down("stuck", stuck.token, None).await;
        listener.await_call("web-1", "isLeader", |_| true).await;
        listener.answer(|_, _| Reaction::Hold(""));
        zookeeper.pause().await;
        w.step_down("other", w.await_leader("other", "web-0").await.token, None).await;
        let other = w.await_leader("other", "web-1").await;

        // Neither an open isLeader nor an open notLeader keeps a label or a Service.
        w.annotate("pods/web-1", json!({"retired.zoocrat.io/stuck": "yes"})).await;
        listener.await_call("web-1", "isLeader", |heard| heard.hung_up).await;
        assert_eq!(w.keys("web-1").await["role.zoocrat.io/stuck"], Value::Null);
        listener.await_call("web-0", "notLeader", |heard| heard.body["reason"] == "Disconnected").await;
        w.await_no_leader("web").await;
        w.step_down("other", other.token, None).await;
        w.await_leader("other", "web-0").await;

        zookeeper.resume().await;
        listener.answer_all();
        w.await_term_after("web", 0).await;
    })
    .await;
}

async fn seven_leaders_close_in_turn(w: &World, close_mode: &str) -> Vec<String> {
    let _operator = w.operator().await;
    let listener = w.listening_pods(7).await;
    w.apply(&listening(json!({"closeMode": close_mode}))).await;
    let names: Vec<String> = (0..7).map(|index| format!("web-{index}")).collect();
    for (index, name) in names.iter().enumerate() {
        w.await_leader("web", name).await;
        assert_eq!(w.queue("web").await, names[index..]);
        w.annotate(&format!("pods/{name}"), json!({"retired.zoocrat.io/web": "closed"})).await;
    }
    w.await_condition("web", "LeaderElected", "False", "NoEligibleMember").await;
    w.znodes("/web").await.await_ids(&[]).await;
    listener.story()
}

#[tokio::test]
async fn seven_latches_close_in_turn_and_each_hears_not_leader() {
    scenario("seven-notify", async |w| {
        let told = |index| [format!("web-{index} isLeader Elected"), format!("web-{index} notLeader Retired")];
        assert_eq!(seven_leaders_close_in_turn(w, "NotifyLeader").await, (0..7).flat_map(told).collect::<Vec<_>>());
    })
    .await;
}

#[tokio::test]
async fn seven_silent_latches_close_in_turn_and_none_hears_not_leader() {
    scenario("seven-silent", async |w| {
        let told = |index| format!("web-{index} isLeader Elected");
        assert_eq!(seven_leaders_close_in_turn(w, "Silent").await, (0..7).map(told).collect::<Vec<_>>());
    })
    .await;
}
