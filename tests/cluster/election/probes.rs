//! The operator's own check of the leader.

use std::{
    collections::BTreeMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::support::{fixtures::*, *};

/// A probe whose timeout is so long that a busy machine does not fail it.
fn probe(check: Value) -> Value {
    with(check, json!({"timeoutMilliseconds": 1500}))
}

async fn signal_server(w: &World, pod: &str, signal: &str) {
    w.kubectl(&["exec", pod, "--", "killall", signal, "httpd"]).await;
}

#[tokio::test]
async fn a_hung_leader_is_deposed_for_the_first_member_that_passes_without_waiting_for_not_leader() {
    scenario("probe-hung", async |w| {
        let _operator = w.operator().await;
        let listener = w.listening_pods(4).await;
        listener.hold("notLeader");
        let spec = json!({"probe": probe(json!({"httpGet": {"port": "http"}})), "listener": {"port": 9090, "timeoutSeconds": 3600}});
        w.apply(&election("web", spec)).await;
        let first = w.await_leader("web", "web-0").await;

        signal_server(w, "web-1", "-STOP").await;
        signal_server(w, "web-0", "-STOP").await;
        let second = w.await_leader("web", "web-2").await;
        w.await_queue("web", &["web-2", "web-3", "web-1", "web-0"]).await;
        assert_eq!(w.end_reason("web", &first).await, "ProbeFailed");
        listener.await_call("web-0", "notLeader", |heard| heard.body["reason"] == "ProbeFailed").await;
        assert_eq!(w.witness.terms("web").await, [first, second.clone()]);

        // The call of notLeader is still open, and holds up neither the pod's next term nor a deletion.
        listener.answer(|pod, event| if (pod, event) == ("web-0", "notLeader") { Reaction::Hold("") } else { Reaction::with(OK) });
        signal_server(w, "web-0", "-CONT").await;
        w.step_down("web", second.token, Some("web-0")).await;
        let third = w.await_leader("web", "web-0").await;
        signal_server(w, "web-0", "-STOP").await;
        assert_eq!(w.end_reason("web", &third).await, "ProbeFailed");
        w.delete("leaderelections/web").await;
        w.znodes("/web").await.await_ids(&[]).await;
    })
    .await;
}

#[tokio::test]
async fn a_step_down_passes_over_a_frozen_follower_but_not_over_java() {
    scenario("probe-next", async |w| {
        let _operator = w.operator().await;
        let first = w.elect(json!({"probe": probe(json!({"httpGet": {"port": "http"}}))}), 3).await;
        let mut java = w.java_joins(&["web-0", "web-1", "web-2", "java"]).await;
        let traffic = w.traffic("web-leader").await;
        signal_server(w, "web-1", "-STOP").await;
        let (code, said, passed_over) = w.plugin(&["step-down"]).await;
        let second = w.await_leader("web", "web-2").await;
        assert_eq!((code, said), (0, format!("web-2 leads web (term {})\n", second.token)));
        assert!(passed_over.starts_with("passed over web-1"), "{passed_over}");
        traffic.assert_went_to(&["web-0", "web-2"]).await;
        w.await_agreement(&mut java, &["web-2", "java", "web-1", "web-0"]).await;

        w.step_down("web", second.token, None).await;
        java.await_leading().await;
        w.await_next(Some("web-0"), &["web-2 LaterInQueue", "web-1 FailsProbe"]).await;
        java.send("leave").await;
        let third = w.await_leader("web", "web-0").await;
        assert_eq!(w.witness.terms("web").await, [first, second, third]);

        // A named successor wins all the same, and the command fails when that pod is deposed.
        w.await_next(Some("web-2"), &["web-1 FailsProbe"]).await;
        let (code, _, error) = w.plugin(&["step-down", "--to=web-1"]).await;
        assert!(code == 1 && error.contains("the term of web-1 ended with ProbeFailed"), "{code}: {error}");
    })
    .await;
}

#[tokio::test]
async fn leaders_that_are_slow_to_start_are_deposed_ever_more_slowly_until_the_probe_gives_them_time() {
    scenario("probe-delay", async |w| {
        let _operator = w.operator().await;
        let pods = w.listening_pods(2).await;
        // Being promoted makes a pod fail for three seconds.
        let promoted = Mutex::new(BTreeMap::new());
        pods.answer(move |pod, event| {
            let mut promoted = promoted.lock().unwrap();
            match event {
                "isLeader" => drop(promoted.insert(pod.to_owned(), Instant::now())),
                "notLeader" => drop(promoted.remove(pod)),
                "/health" if promoted.get(pod).is_some_and(|at| at.elapsed().as_secs() < 3) => {
                    return Reaction::with(ERROR);
                }
                _ => {}
            }
            Reaction::with(OK)
        });
        let health = json!({"httpGet": {"port": 9090, "path": "/health"}, "periodMilliseconds": 200});
        w.apply(&election("web", json!({"probe": probe(health), "listener": {"port": 9090}}))).await;
        let message = w.await_finding("web", "warning", "ProbeKeepsFailing: ", 1).await;
        assert!(text(&message["remedy"]).contains("raise probe.initialDelayMilliseconds"), "{message}");
        let leader = eventually("a leader has outlasted its start", async || {
            let leader = w.agreed_leader("web").await?;
            let told = pods.await_call(&leader.pod, "isLeader", |heard| heard.body["term"] == leader.token).await.at;
            let is_late = |heard: &Heard| heard.pod == leader.pod && heard.at > told + Duration::from_secs(4);
            want!(pods.heard("/health").iter().any(is_late), true);
            want!(w.agreed_leader("web").await?, leader);
            Ok(leader)
        })
        .await;

        w.edit_spec(json!({"probe": {"initialDelayMilliseconds": 5000}})).await;
        w.await_field("leaderelections/web", "/status/participantCount", json!(2)).await;
        w.step_down("web", leader.token, None).await;
        let next = w.await_term_after("web", leader.token).await;
        let told = pods.await_call(&next.pod, "isLeader", |heard| heard.body["term"] == next.token).await.at;
        pods.await_call(&next.pod, "/health", |heard| heard.at > told + Duration::from_secs(5)).await;
        assert_eq!(w.witness.terms("web").await.last(), Some(&next));
    })
    .await;
}

#[tokio::test]
async fn an_operator_that_reaches_no_member_deposes_nobody_and_says_so() {
    scenario("probe-blind", async |w| {
        let operator = w.operator().await;
        let first = w.elect(json!({}), 2).await;
        w.apply(&election("web", json!({"probe": probe(json!({"tcpSocket": {"port": 9000}}))}))).await;
        let message = w.await_condition("web", "LeaderElected", "False", "NobodyPassesProbe").await;
        assert_eq!(message, "pod web-0 fails the probe, but is not replaced, because no other member passes it: cannot connect to port 9000: connection refused. Check that the pods listen on that port, and not only on 127.0.0.1. A container that is restarting refuses too.");
        w.await_event("Warning", "NobodyPassesProbe", &message).await;
        let versions = w.versions().await;
// Six failures are twice as many as depose a leader.
let failed = operator.metric("probes_total", &[FAILURE]).await;
operator.await_metric_at_least("probes_total", &[FAILURE], failed + 6).await;
        assert_eq!(w.versions().await, versions);
        w.await_answer("web-leader", "web-0").await;

        w.kubectl(&["exec", "web-1", "--", "httpd", "-p", "9000"]).await;
        w.await_leader("web", "web-1").await;
        assert_eq!(w.end_reason("web", &first).await, "ProbeFailed");
    })
    .await;
}

#[tokio::test]
async fn solo_an_unplugged_nodes_leader_is_replaced_before_kubernetes_notices_also_if_the_active_replica_was_there() {
    solo_scenario("unplugged", async |w| {
        for (name, node) in [("far", "node-b"), ("near", "node-a")] {
            w.apply(&pod(name, json!({"spec": {"nodeName": node}}))).await;
        }
        w.await_ready(&["far", "near"]).await;
        w.install_chart_on_shared_zookeeper(&[]).await;
        w.apply(&election("web", json!({"probe": {"httpGet": {"port": 8080}}}))).await;

        for active_on in ["node-a", "node-b"] {
            w.make_active_on(active_on).await;
            let leader = w.await_term_after("web", 0).await;
            if leader.pod != "far" {
                w.step_down("web", leader.token, Some("far")).await;
            }
            let leader = w.await_leader("web", "far").await;

            let address = w.address("web-leader").await.unwrap();
            run("lab", &["cut"]).await;
            let cut = Instant::now();
            eventually("the other node's pod answers", async || {
                // A request that still went to the unplugged pod would wait for seconds.
                want!(
                    tokio::time::timeout(Duration::from_millis(100), http_get(&address, "/")).await,
                    Ok(Ok("near".to_owned()))
                );
                Ok(())
            })
            .await;
            println!("with the active replica on {active_on}, traffic moved after {:.1?}", cut.elapsed());
            assert_eq!(condition(&w.get("pods/far").await, "Ready")["status"], "True");
            assert_eq!(w.end_reason("web", &leader).await, "ProbeFailed");
            run("lab", &["heal"]).await;
            // The status has a detail for as long as the next member fails the probe.
            w.await_field("leaderelections/web", "/status/next", json!({"id": "far", "pod": "far"})).await;
        }
    })
    .await;
}

#[tokio::test]
async fn http_probes_leave_conntrack_after_seconds_and_not_minutes() {
    scenario("probe-conntrack", async |w| {
        let _operator = w.operator().await;
        w.elect(json!({"probe": probe(json!({"httpGet": {"port": 8080}, "periodMilliseconds": 50}))}), 1).await;
        let ip = text(&w.get("pods/web-0").await["status"]["podIP"]);
        eventually("conntrack has 20 probes that are about to expire", async || {
            let entries =
                run("conntrack", &["-L", "-p", "tcp", "--dst", &ip, "--dport", "8080", "--state", "CLOSE"]).await;
            let seconds_left =
                entries.lines().map(|line| line.split_whitespace().nth(2).unwrap().parse::<u32>().unwrap());
            (seconds_left.filter(|left| *left <= 10).count() >= 20).then_some(()).ok_or(entries)
        })
        .await;
    })
    .await;
}
