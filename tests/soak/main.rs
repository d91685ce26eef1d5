//! Seeded random faults on the real cluster, and a checker for what was recorded. Run it with `make soak`.
//!
//! `SOAK_SEED` fixes the order and length of the faults, and `SOAK_SECONDS` how long they go on.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "this is how a test fails")]

mod faults;
mod history;
#[path = "../cluster/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the cluster tests use the rest")]
mod support;
mod workers;

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{Router, extract::Path, routing::get};

use self::{
    faults::{Fault, Stage},
    history::{History, Round, Write},
    support::{fixtures::*, *},
    workers::Workers,
};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// A store that refuses a token smaller than the largest it has seen. Returns its port.
async fn start_store(history: Arc<Mutex<History>>) -> u16 {
    let write = async move |Path((pod, token)): Path<(String, i64)>| {
        let writes = &mut history.lock().unwrap().writes;
        let accepted = writes.iter().rfind(|write| write.accepted).is_none_or(|latest| token >= latest.term.token);
        writes.push(Write { term: Leader { pod, token }, accepted });
    };
    let port = free_port();
    let socket = tokio::net::TcpListener::bind(("10.200.0.1", port)).await.unwrap();
    tokio::spawn(async { axum::serve(socket, Router::new().route("/{pod}/{token}", get(write))).await });
    port
}

/// Pods that write to the store for as long as their downward API file has a token. They dawdle between reading the
/// token and using it, as a real program does.
fn writers(store: u16) -> Value {
    let mut template = template(1);
    let write = format!(
        "while true; do token=$(cat /election/token); sleep 0.3; [ -z \"$token\" ] || timeout 2 wget -qO- 10.200.0.1:{store}/$POD/$token; done"
    );
    let container = &mut template["spec"]["containers"][0];
    container["command"][2] = json!(format!("({write}) & {}", text(&container["command"][2])));
    container["volumeMounts"] = json!([{"name": "election", "mountPath": "/election"}]);
    let token = json!({"path": "token", "fieldRef": {"fieldPath": "metadata.annotations['term.zoocrat.io/web']"}});
    let spread = json!({"topologyKey": "kubernetes.io/hostname", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "web"}}});
    let spec = json!({"volumes": [{"name": "election", "downwardAPI": {"items": [token]}}], "topologySpreadConstraints": [spread]});
    workload("StatefulSet", 3, with(template, json!({"spec": spec})))
}

#[tokio::test]
async fn promises_hold_through_random_faults() {
    let (seed, seconds) = (setting("SOAK_SEED", 1), setting("SOAK_SECONDS", 600));
    solo_scenario("soak", async |w| {
        let history = Arc::new(Mutex::new(History::default()));
        let mut stage = Stage::set(w).await;
        w.apply(&writers(start_store(history.clone()).await)).await;
        w.apply(&election("web", json!({"probe": {"httpGet": {"port": 8080}, "timeoutMilliseconds": 1000}}))).await;
        w.apply(&election("kept", json!({"ensemble": "private"}))).await;
        w.await_rollout("statefulset/web").await;
        let workers = Workers::start(w).await;
        let oracle = w.oracle(w.prometheus_for(&stage.operators()));

        let mut java = w.java_on(&stage.quorum.connect_string(), "latch", "/web", "java").await;
        let contend = async {
            loop {
                java.send("join").await;
                java.await_leading_within(Duration::from_secs(seconds + 600)).await;
                let labelled = w.list("pods", "role.zoocrat.io/web=leader").await;
                history
                    .lock()
                    .unwrap()
                    .java_terms
                    .push(labelled.iter().map(|pod| text(&pod["metadata"]["name"])).collect());
                java.send("leave").await;
                java.await_following().await;
            }
        };
        // ZooKeeper, labels, status and the Service agree on a pod, and the store takes that pod's writes.
        let settle = async || {
            eventually("all is well again", async || {
                let leader = w.agreed_leader("web").await?;
                want!(w.queue("web").await.len(), 4);
                want!(
                    history.lock().unwrap().writes.last().map(|write| (write.term.clone(), write.accepted)),
                    Some((leader.clone(), true))
                );
                Ok(leader)
            })
            .await
        };
        let inflict = async {
            let (mut rng, began) = (fastrand::Rng::with_seed(seed), Instant::now());
            let (mut deck, mut before) = (Vec::new(), settle().await);
            while began.elapsed().as_secs() < seconds {
                if deck.is_empty() {
                    deck = Fault::ALL.to_vec();
                    rng.shuffle(&mut deck);
                }
                let (fault, length, server) =
                    (deck.pop().unwrap(), Duration::from_millis(rng.u64(1000..20_000)), rng.usize(0..3));
                let (kept, takeovers) = (w.await_term_after("kept", 0).await, stage.takeovers());
                let runs = workers.await_running().await;
                futures::join!(
                    oracle.during(stage.inflict(fault, &before, server, length)),
                    workers.strike(fault, &runs)
                );
                let healed = Instant::now();
                let after = settle().await;
                let later_runs = workers.await_running().await;
                let round = Round {
                    commands_stopped: [0, 1].map(|index| runs[index] != later_runs[index]),
                    private_term_ended: w.await_term_after("kept", 0).await != kept,
                    was_taken_over: stage.takeovers() > takeovers,
                    fault,
                    before: std::mem::replace(&mut before, after.clone()),
                    after,
                    recovery: healed.elapsed(),
                };
                println!("{:>4} s  {round:.1?}", began.elapsed().as_secs());
                history.lock().unwrap().rounds.push(round);
            }
        };
        tokio::select! {
            () = contend => {}
            () = inflict => {}
        }

        let terms = w.witness.terms("web").await;
        let history = history.lock().unwrap();
        println!("seed {seed}: {}", history.summary(&terms));
        println!("{} runs of commands, of which none overlapped", workers.runs());
        assert_eq!(history.judge(&terms), [""; 0]);
    })
    .await;
}
