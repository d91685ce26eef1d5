//! What choosing a successor costs, and a drain of the leader's node.

use std::time::Instant;

use tokio::time::sleep;

use crate::{
    load::{self, Load},
    samples::Samples,
    step_down::{LEAD_IN, PROXY_REST},
    support::*,
};

const ROUNDS: usize = 40;

/// Four elections among the same five pods take turns, so that a noisy minute hits all alike.
pub async fn step_downs(w: &World, samples: &mut Samples) {
    let _operator = crate::gauges::start_operator(w);
    for (index, name) in w.ready_pods(5).await.iter().enumerate() {
        w.label(&format!("pods/{name}"), json!({"index": index.to_string()})).await;
        let hang = if index == 4 { "until wget -q -O /dev/null 127.0.0.1:8081; do :; done; kill -STOP $!" } else { "" };
        let script = format!("echo 7 >/tmp/offset; httpd -f -p 8081 -h /tmp >/dev/null 2>&1 & {hang}");
        w.kubectl(&["exec", name, "--", "sh", "-c", &script]).await;
    }
    let prefer = ["0", "1"].map(|index| json!({"podSelector": {"matchLabels": {"index": index}}}));
    let chosen =
        |port: u16| json!({"candidates": {"check": {"httpGet": {"port": port, "path": "/offset"}}, "prefer": prefer}});
    let elections = [
        ("plain", json!({})),
        ("chosen", chosen(8080)),
        ("followers", with(chosen(8080), json!({"service": {"followers": true}}))),
        ("hung", chosen(8081)),
    ];
    for (name, spec) in &elections {
        w.apply(&fixtures::election(name, spec.clone())).await;
        w.await_leader(name, "web-0").await;
    }
    w.await_field("leaderelections/hung", "/status/notNext/2/detail", json!("no answer within 500ms")).await;
    for (name, _) in elections.iter().cycle().take(ROUNDS * elections.len()) {
        step_down(w, name, samples).await;
    }
}

async fn step_down(w: &World, election: &str, samples: &mut Samples) {
    // The followers' Service takes kube-proxy's next batch.
    sleep(PROXY_REST + LEAD_IN).await;
    let status = w.election(election).await["status"].clone();
    let load = Load::start(&w.address(&format!("{election}-leader")).await.unwrap());
    sleep(LEAD_IN).await;
    let began = Instant::now();
    w.step_down(election, &status["term"], None).await;
    let answered = load.first_answer(&text(&status["next"]["pod"])).await - began;
    sleep(PROXY_REST).await;
    samples.add_time(&format!("choice/{election}"), answered);
    samples.add_count("choice/failures", load::failures(&load.finish().await));
}

/// The leader has a disruption budget of its own, so only its handover lets a drain end.
pub async fn drains(w: &World, samples: &mut Samples) {
    let _operator = w.operator_reading_nodes();
    w.apply(&fixtures::workload("Deployment", 3, fixtures::template(2))).await;
    w.apply(&fixtures::election("web", json!({"candidates": {"leaveCordonedNodes": true}}))).await;
    w.kubectl(&["create", "pdb", "leader", "--selector=role.zoocrat.io/web=leader", "--min-available=1"]).await;
    for _ in 0..10 {
        w.await_rollout("deployment/web").await;
        let leader = w.await_term_after("web", 0).await;
        let node = text(&w.get(&format!("pods/{}", leader.pod)).await["spec"]["nodeName"]);
        let (load, began) = (Load::start(&w.address("web-leader").await.unwrap()), Instant::now());
        run("kubectl", &["drain", &node, "--pod-selector=app=web", "--timeout=80s"]).await;
        samples.add_time("drain/time", began.elapsed());
        assert_eq!(w.end_reason("web", &leader).await, "NodeCordoned");
        let requests = load.finish().await;
        samples.add_count("drain/requests", requests.len());
        samples.add_count("drain/failures", load::failures(&requests));
        run("kubectl", &["uncordon", &node]).await;
    }
}
