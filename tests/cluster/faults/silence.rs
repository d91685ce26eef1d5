//! Leaders that are slow, still starting, or on a node that never answers. None of them is deposed without cause.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use crate::support::{fixtures::*, *};

#[tokio::test]
async fn slow_few_leaders_move_while_all_pods_are_slow_but_one_that_alone_is_slow_is_replaced() {
    solo_scenario("all-slow", async |w| {
        let (_operator, pods) = (w.operator().await, ["web-0", "web-1", "web-2"]);
        for name in pods {
            w.apply(&python_pod(name, "node-a", "slow_server.py")).await;
        }
        w.await_ready(&pods).await;
        let tell = async |pod: &str, path: &str| {
            let address = socket_address(&w.pod_ip(pod).await, 8080);
            eventually("the pod answers", async || http_get(&address, path).await).await;
        };
        let names = Vec::from_iter((0..30).map(|number| format!("web{number}")));
        for pod in pods {
            tell(pod, "/well").await;
        }
        for name in &names {
            let probe = json!({"httpGet": {"port": 8080, "path": "/slow"}});
            w.apply(&election(name, json!({"service": null, "probe": probe}))).await;
        }
        let terms = async || {
            for name in &names {
                w.await_condition(name, "LeaderElected", "True", "PodLeads").await;
            }
            Vec::from_iter(w.list("leaderelections", "").await.iter().map(|it| it["status"]["term"].clone()))
        };
        let before = terms().await;

        for pod in pods {
            tell(pod, "/busy").await;
        }
        w.outlast(Duration::from_secs(40)).await;
        for pod in pods {
            tell(pod, "/well").await;
        }
        let moved = before.iter().zip(terms().await).filter(|(before, after)| *before != after).count();
        println!("{moved} of 30 elections moved");
        assert!(moved <= 3);

        let slow = w.labelled_leader("web0").await.unwrap();
        tell(&slow.pod, "/stuck").await;
        assert_eq!(w.end_reason("web0", &slow).await, "ProbeFailed");
    })
    .await;
}

#[tokio::test]
async fn with_leader_only_a_new_leader_has_time_to_start_but_none_to_fail_again() {
    scenario("slow-start", async |w| {
        let (operator, pods) = (w.operator().await, w.listening_pods(2).await);
        let has_started = Arc::new(AtomicBool::new(false));
        let passes = has_started.clone();
        pods.answer(move |_, event| {
            Reaction::with(if event != "/health" || passes.load(Ordering::SeqCst) { OK } else { ERROR })
        });
        let probe =
            json!({"httpGet": {"port": 9090, "path": "/health"}, "leaderOnly": true, "timeoutMilliseconds": 3000});
        w.apply(&election("web", json!({"probe": probe}))).await;
        // Nine failures are three times as many as depose a leader.
        operator.await_metric_at_least("probes_total", &[FAILURE], 9).await;
        w.await_condition("web", "LeaderElected", "False", "HandingOver").await;
        has_started.store(true, Ordering::SeqCst);
        let first = w.await_leader("web", "web-0").await;
        assert_eq!(w.witness.terms("web").await, std::slice::from_ref(&first));

        has_started.store(false, Ordering::SeqCst);
        let past = w.past_term("web", &first).await;
        let [from, to] = ["from", "to"].map(|end| text(&past[end]).parse::<k8s_openapi::jiff::Timestamp>().unwrap());
        assert!(past["reason"] == "ProbeFailed" && to < from + Duration::from_secs(60), "{past}");
    })
    .await;
}

#[tokio::test]
async fn solo_a_node_that_never_answers_is_a_problem_and_one_that_has_answered_is_lost_when_it_stops() {
    solo_scenario("pings", async |w| {
        for (name, node) in [("far", "node-b"), ("near", "node-a")] {
            w.apply(&pod(name, json!({"spec": {"nodeName": node}}))).await;
        }
        w.await_ready(&["far", "near"]).await;
        block_pings(true).await;
        let _operator = w.operator().await;
        w.apply(&election("web", json!({}))).await;
        let first = w.await_leader("web", "far").await;
        let problem = w.await_problems("web", &["NodeDoesNotAnswer"]).await.remove(0);
        block_pings(false).await;
        assert!(text(&problem["message"]).contains("about 50 seconds"), "{problem}");
        w.await_problems("web", &[]).await;

        run("lab", &["cut"]).await;
        w.await_leader("web", "near").await;
        assert_eq!(condition(&w.get("pods/far").await, "Ready")["status"], "True");
        assert_eq!(w.end_reason("web", &first).await, "NodeLost");
    })
    .await;
}
