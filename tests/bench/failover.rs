//! A leader that goes without being asked: deleted, unplugged, or rolled.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use crate::{
    gauges,
    load::{self, Load},
    mirror::Mirror,
    samples::Samples,
    support::{fixtures::*, *},
};

/// The pods' preStop delay. It is shorter than the manual advises, so that a slow handover fails requests.
const DRAIN_SECONDS: u32 = 2;

pub async fn measure(w: &World, samples: &mut Samples) {
    w.beside("deleted", async |w| deleted(w, samples).await).await;
    w.beside("rolled", async |w| rolled(w, samples).await).await;
    w.beside("unplugged", async |w| unplugged(w, false, samples).await).await;
    w.beside("unplugged-replica", async |w| unplugged(w, true, samples).await).await;
}

/// Measures from the request to delete the leader until a watch shows its successor's label.
async fn deleted(w: &World, samples: &mut Samples) {
    let (_operator, roles) = (gauges::start_operator(w), Mirror::roles(w).await);
    let names: Vec<String> = (0..33).map(|index| format!("web-{index:02}")).collect();
    w.apply(&election("web", json!({}))).await;
    for (index, name) in names.iter().enumerate() {
        w.apply(&pod(name, json!({"spec": template(DRAIN_SECONDS)["spec"]}))).await;
        roles.await_all(&[name], |_, _| true).await;
        let Some([leader, successor, _, _]) = names[..=index].last_chunk() else { continue };
        w.await_leader("web", leader).await;
        // The last pod must have finished starting, on the node too.
        w.await_lease_renewal().await;
        let began = Instant::now();
        w.delete(&format!("pods/{leader}")).await;
        samples.add_time("deleted", roles.await_value(successor, "leader").await - began);
        w.await_gone(&format!("pods/{leader}")).await;
    }
}

async fn rolled(w: &World, samples: &mut Samples) {
    let _operator = gauges::start_operator(w);
    roll(w, "rolled", samples).await;
}

pub async fn roll(w: &World, name: &str, samples: &mut Samples) {
    let mut template = template(DRAIN_SECONDS);
    template["spec"]["containers"][0]["readinessProbe"] = json!({"tcpSocket": {"port": 8080}, "periodSeconds": 1});
    w.apply(&workload("Deployment", 3, template)).await;
    w.apply(&election("web", json!({}))).await;
    w.kubectl(&["rollout", "status", "deployment/web"]).await;
    let mut leader = w.await_term_after("web", 0).await;
    for _ in 0..5 {
        let old = w.list("pods", "app=web").await;
        let load = Load::start(&w.address("web-leader").await.unwrap());
        w.kubectl(&["rollout", "restart", "deployment/web"]).await;
        for pod in &old {
            w.await_gone(&format!("pods/{}", text(&pod["metadata"]["name"]))).await;
        }
        leader = w.await_term_after("web", leader.token).await;
        load.first_answer(&leader.pod).await;
        let requests = load.finish().await;
        samples.add_count(&format!("{name}/requests"), requests.len());
        samples.add_count(&format!("{name}/failures"), load::failures(&requests));
    }
}

/// Measures from the old leader's last answer to the new leader's first answer.
async fn unplugged(w: &World, with_replica: bool, samples: &mut Samples) {
    let settings = json!({"ensembles": {"default": ensemble(json!({}))}});
    let first = w.place_operator(settings, &[], Placement { on_node_b: with_replica, ..Placement::default() });
    // The cuts are spread over the probe's period, or over the period of the Lease's renewals.
    let (name, spread) = if with_replica { ("unplugged/replica", 100) } else { ("unplugged", 50) };
    for (name, node) in [("far", "node-b"), ("near", "node-a")] {
        w.apply(&pod(name, json!({"spec": {"nodeName": node}}))).await;
    }
    w.await_ready(&["far", "near"]).await;
    w.apply(&election("web", json!({"probe": {"httpGet": {"port": 8080}}}))).await;
    for round in 0..10 {
        w.await_active(&first).await;
        w.await_leader("web", "far").await;
        let mut standby = w.operator_on(json!({})).await;
        w.await_lease_renewal().await;
        let load = Load::start(&w.address("web-leader").await.unwrap());
        sleep(Duration::from_millis(100 + round * spread)).await;
        run("lab", &["cut"]).await;
        let answered = load.first_answer("near").await;
        run("lab", &["heal"]).await;
        let requests = load.finish().await;
        let before =
            requests.iter().filter(|request| request.answer.as_deref() == Ok("far") && request.ended < answered);
        samples.add_time(name, answered - before.map(|request| request.sent).max().unwrap());
        standby.end("TERM").await;
        w.await_active(&first).await;
        w.step_down("web", w.await_leader("web", "near").await.token, None).await;
    }
}
