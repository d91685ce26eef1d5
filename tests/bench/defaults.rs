//! The chart with no value set, on three nodes. The operator is the image that `make dist` builds.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use crate::{
    fleet::{self, ELECTIONS, MEMBERS},
    gauges, kept,
    load::{self, Load},
    mirror::Mirror,
    phantoms::Phantoms,
    samples::Samples,
    server::Server,
    support::*,
};

const CUTS: u64 = 5;
/// The agent searches conntrack once in this time.
const IDLE: Duration = Duration::from_secs(60);
const ORDEAL: Duration = Duration::from_secs(600);

pub async fn measure(w: &World, trial: &str, samples: &mut Samples) {
    load_image(w).await;
    match trial {
        "cuts" => cuts(w, samples).await,
        "drains" => drains(w, samples).await,
        "kept" => kept::by_default(w, samples).await,
        "loss" => packet_loss(w, samples).await,
        "starved" => starved(w, samples).await,
        "idle" => idle(w, samples).await,
        _ => panic!("there is no trial named {trial:?}"),
    }
}

pub async fn load_image(w: &World) {
    let unpack =
        r#"tar -xzf target/dist/kubectl-zoocrat-"$0"-linux-*.tar.gz -C "$1" && lab load-image "$1/kubectl-zoocrat""#;
    let folder = w.folder.join("release");
    std::fs::create_dir(&folder).unwrap();
    run("sh", &["-c", unpack, env!("CARGO_PKG_VERSION"), folder.to_str().unwrap()]).await;
}

/// Measures from the old leader's last answer to the new leader's first answer.
async fn cuts(w: &World, samples: &mut Samples) {
    w.install_with_two_elections().await;
    for (case, replica, leading_server) in [("leader", Replica::Neither, false), ("all", Replica::Active, true)] {
        for round in 0..CUTS {
            w.put_on_node_b(replica, leading_server).await;
            let mut loads = Vec::new();
            for name in ["probed", "plain"] {
                w.lead_with(name, "on-b").await;
                loads.push((name, Load::start(&w.address(&format!("{name}-leader")).await.unwrap())));
            }
            // The cuts are spread over the period of the pings and of the Lease's renewals.
            sleep(Duration::from_millis(100 + round * 1000 / CUTS)).await;
            run("lab", &["cut"]).await;
            for (name, load) in &loads {
                let (old, new) = load.first_change("on-b").await;
                samples.add_time(&format!("default/{case}/{name}"), new - old);
            }
            heal_node_b().await;
            futures::future::join_all(loads.into_iter().map(|(_, load)| load.finish())).await;
        }
    }
}

async fn drains(w: &World, samples: &mut Samples) {
    w.install_for_drains().await;
    let load = Load::start(&w.address("web-leader").await.unwrap());
    w.drain_every_node().await;
    let requests = load.finish().await;
    for request in &requests {
        if let Err(error) = &request.answer {
            eprintln!("bench: a request that was sent {:.3?} ago failed: {error}", request.sent.elapsed());
        }
    }
    samples.add_count("default/drain/requests", requests.len());
    samples.add_count("default/drain/failures", load::failures(&requests));
}

/// The replica that loses packets soon loses the Lease too. It is then made active again, until it has been so for the
/// whole time.
async fn packet_loss(w: &World, samples: &mut Samples) {
    w.install_with_two_elections().await;
    w.lead_with("probed", "on-c").await;
    w.lead_with("plain", "on-a").await;
    let count_terms = async || w.witness.terms("probed").await.len() + w.witness.terms("plain").await.len();
    let (before, mut suffered, mut takeovers) = (count_terms().await, Duration::ZERO, 0);
    while suffered < ORDEAL {
        w.put_on_node_b(Replica::Active, false).await;
        let (active, _) = w.replica(true).await;
        run("lab", &["lose", "30"]).await;
        let began = Instant::now();
        while suffered + began.elapsed() < ORDEAL && w.active_replica().await.unwrap() == active {
            sleep(Duration::from_millis(500)).await;
        }
        // The standby's first seconds belong to the fault.
        sleep(Duration::from_secs(5)).await;
        suffered += began.elapsed();
        takeovers += usize::from(w.active_replica().await.unwrap() != active);
        run("lab", &["heal"]).await;
    }
    samples.add_count("default/loss/deposed", count_terms().await - before);
    samples.add_count("default/loss/takeovers", takeovers);
}

async fn install_beside_phantoms(w: &World) -> Phantoms {
    w.install_whole_chart(&["--set=crds.enabled=false"]).await;
    Phantoms::start(w).await
}

/// Sets the quota that a limit of 50m gives, on a container that already runs.
fn hold_to_50m(pid: u32) {
    let groups = std::fs::read_to_string(format!("/proc/{pid}/cgroup")).unwrap();
    let group = groups.lines().filter_map(|line| line.rsplit(':').next()).find(|it| it.contains("k8s.io")).unwrap();
    let files = [format!("/sys/fs/cgroup{group}/cpu.max"), format!("/sys/fs/cgroup/cpu{group}/cpu.cfs_quota_us")];
    std::fs::write(files.iter().find(|file| std::fs::exists(file).unwrap()).unwrap(), "5000").unwrap();
}

async fn starved(w: &World, samples: &mut Samples) {
    let phantoms = install_beside_phantoms(w).await;
    let port = free_port();
    let server = Server::start(port, || Some("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n".to_owned()));
    let elections = phantoms.elections_with(w, 200, 3, &json!({"probe": {"httpGet": {"port": port}}})).await;
    Mirror::leaders(w).await.await_all(&fleet::names(&elections, ""), |_, _| true).await;
    for is_active in [false, true] {
        hold_to_50m(w.process_of(&w.replica(is_active).await.0).await);
    }
    let connections = server.connections();
    sleep(ORDEAL).await;
    samples.add("default/starved/probes", (server.connections() - connections) as f64 / ORDEAL.as_secs_f64());
    let elections = w.list("leaderelections", "").await;
    let deposed = elections.iter().map(|it| it["status"]["history"].as_array().map_or(0, Vec::len));
    samples.add_count("default/starved/deposed", deposed.sum());
}

async fn idle(w: &World, samples: &mut Samples) {
    let phantoms = install_beside_phantoms(w).await;
    let elections = phantoms.elections(w, ELECTIONS, MEMBERS).await;
    Mirror::leaders(w).await.await_all(&fleet::names(&elections, ""), |_, _| true).await;
    fleet::await_endpoints(w, &elections).await;
    let server = socket_address(&w.pod_ip(&w.await_whole_ensemble().await).await, 2181);
    let pid = w.process_of(&w.replica(true).await.0).await;
    let agents = w.list("pods", "app.kubernetes.io/component=agent").await;
    let agent = agents.iter().find(|pod| pod["spec"]["nodeName"] == "node-a").unwrap();
    let agent = w.process_of(&text(&agent["metadata"]["name"])).await;
    // No agent runs on the phantoms' node, which every election reports once.
    w.await_problems(&elections[ELECTIONS - 1].name, &["NoAgent"]).await;
    sleep(IDLE).await;
    let (writes, cpu) = (gauges::writes_with(&server).await, gauges::cpu_time_of(pid));
    let agents_cpu = gauges::cpu_time_of(agent);
    sleep(IDLE).await;
    samples.add("default/agent/cpu", (gauges::cpu_time_of(agent) - agents_cpu).div_duration_f64(IDLE));
    samples.add("default/agent/memory", gauges::peak_memory_of(agent));
    samples.add("default/idle/cpu", (gauges::cpu_time_of(pid) - cpu).div_duration_f64(IDLE));
    samples.add("default/idle/writes", gauges::writes_with(&server).await - writes);
    samples.add("default/idle/memory", gauges::peak_memory_of(pid));
}
