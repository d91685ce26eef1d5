//! Gates: how soon traffic follows the leader, and what passing through a gate costs beside HAProxy.

use std::time::Instant;

use tokio::time::sleep;

use crate::{
    defaults, gauges,
    kept::{AFTERMATH, Clients, FEW},
    load::Load,
    samples::Samples,
    step_down::{LEAD_IN, PROXY_REST},
    support::*,
};

const HAPROXY: u16 = 26379;
/// Each takes two files in a proxy, and some machines allow a process no more than 20,000.
const OPEN_CONNECTIONS: usize = 9800;

/// The pod's web server ends as soon as the pod is deleted.
async fn create(w: &World, name: &str) {
    let pod = redis_pod(name, if name == "web-0" { "node-b" } else { "node-a" });
    w.apply(&with_sidecar(&pod, &["--container=web", GATE_FLAG, "--gate=18080:8080"]).await).await;
    w.await_ready(&[name]).await;
}

/// The Service `plain` follows the same election with no gate.
async fn elect(w: &World) -> (OperatorProcess, Leader) {
    defaults::load_image(w).await;
    let operator = gauges::start_operator(w);
    futures::join!(create(w, "web-0"), create(w, "web-1"));
    let ports = json!([
        {"name": "http", "port": 80, "targetPort": 8080, "gatePort": 18080},
        {"name": "redis", "port": REDIS, "gatePort": GATE},
    ]);
    w.apply(&gated_election(json!({"service": {"ports": ports}, "staleConnections": "Keep"}))).await;
    w.apply(&fixtures::service("plain", json!({}))).await;
    let leader = w.await_term_after("web", 0).await;
    w.await_follower(other_than(&leader)).await;
    (operator, leader)
}

pub async fn step_downs(w: &World, samples: &mut Samples) {
    let ((_operator, mut leader), plain) = (elect(w).await, w.address("plain").await.unwrap());
    let clients = Clients::start(&w.redis_address("web-leader").await, FEW, &leader.pod).await;
    for name in ["gate/busy", "gate/agent"] {
        let mut agents = Vec::new();
        if name == "gate/agent" {
            agents.extend([w.agent().await, w.place_agent(Placement { on_node_b: true, ..Placement::default() }, &[])]);
            w.edit_spec(json!({"staleConnections": "Reset"})).await;
            // The last handover has left the clients with the follower's gate, so the agent resets them at once.
            agents[0].await_metric("connections_cut_total", FEW).await;
            sleep(AFTERMATH).await;
            clients.take_resets();
        }
        let step_downs = async {
            for round in 0..20 {
                let (load, next) = (Load::start(&plain), other_than(&leader));
                sleep(LEAD_IN + PROXY_REST / 20 * round).await;
                let began = Instant::now();
                w.step_down("web", leader.token, None).await;
                samples.add_time(&format!("{name}/moved"), clients.await_all_at(next).await.1 - began);
                samples.add_time(&format!("{name}/plain"), load.first_answer(next).await - began);
                load.finish().await;
                leader = w.await_leader("web", next).await;
                sleep(AFTERMATH).await;
                clients
                    .take_resets()
                    .into_iter()
                    .for_each(|resets| samples.add_count(&format!("{name}/resets"), resets));
            }
        };
        tokio::select! {
            () = step_downs => {}
            () = w.keep_changing_a_service() => panic!("the other Service has stopped changing"),
        }
        w.delete("services/other").await;
    }
}

pub async fn deletions(w: &World, samples: &mut Samples) {
    let (_operator, mut leader) = elect(w).await;
    let [gated, plain] = [w.address("web-leader").await.unwrap(), w.address("plain").await.unwrap()];
    for _ in 0..20 {
        let (path, next) = (format!("pods/{}", leader.pod), other_than(&leader));
        w.await_follower(next).await;
        sleep(AFTERMATH).await;
        let loads = [Load::start(&gated), Load::start(&plain)];
        sleep(LEAD_IN).await;
        let began = Instant::now();
        w.delete(&path).await;
        for (load, name) in loads.iter().zip(["gate/deleted/answered", "gate/deleted/plain"]) {
            samples.add_time(name, load.first_answer(next).await - began);
        }
        sleep(AFTERMATH).await;
        let [requests, _] = futures::future::join_all(loads.map(Load::finish)).await.try_into().ok().unwrap();
        let failures = Vec::from_iter(requests.into_iter().filter_map(|request| request.answer.err()));
        failures.iter().for_each(|failure| eprintln!("bench: a request has failed: {failure:?}"));
        let refused = failures.iter().filter(|it| it.contains("refused") || it.contains("timed out")).count();
        samples.add_count("gate/deleted/refused", refused);
        samples.add_count("gate/deleted/cut", failures.len() - refused);
        w.await_gone(&path).await;
        create(w, &leader.pod).await;
        leader = w.await_leader("web", next).await;
    }
}

/// A pod whose containers are HAProxy, Redis and the sidecar. Both proxies dial the pod's own address.
async fn pod_with_haproxy() -> Value {
    let mut pod = fixtures::pod_with_host_files("web-0", "node-a", &[(&app_folder("haproxy"), "/opt/app")]);
    let settings = format!(
        "global\nmaxconn {}\nlisten redis\nmode tcp\nbind :{HAPROXY}\ntimeout connect 10s\ntimeout client 1h\n\
         timeout server 1h\nserver own $(hostname -i):{REDIS}",
        OPEN_CONNECTIONS + 100
    );
    let script = format!("echo \"{settings}\" >/tmp/settings; exec /opt/app/usr/sbin/haproxy -f /tmp/settings");
    let containers = pod["spec"]["containers"].as_array_mut().unwrap();
    containers[0] = with(containers[0].take(), json!({"name": "haproxy", "command": ["sh", "-c", script]}));
    containers.push(redis_template()["spec"]["containers"][1].take());
    containers[1]["command"].as_array_mut().unwrap().push(json!(format!("--maxclients {}", OPEN_CONNECTIONS + 100)));
    with_sidecar(&pod, &["--container=redis", GATE_FLAG]).await
}

/// The requests a second, and the 99th percentile of their times in seconds.
async fn redis_benchmark(ip: &str, port: u16, flags: &str) -> (f64, f64) {
    let flags = format!("--csv -h {ip} -p {port} {flags}");
    let output = run("redis-benchmark", &Vec::from_iter(flags.split(' '))).await.replace('"', "");
    let [names, values] = [0, 1].map(|line| output.lines().nth(line).unwrap().split(','));
    let field =
        |name: &str| names.clone().zip(values.clone()).find(|it| it.0 == name).unwrap().1.parse::<f64>().unwrap();
    (field("rps"), field("p99_latency_ms") / 1e3)
}

pub async fn traffic(w: &World, samples: &mut Samples) {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    defaults::load_image(w).await;
    let _operator = gauges::start_operator(w);
    w.apply(&pod_with_haproxy().await).await;
    w.await_ready(&["web-0"]).await;
    w.apply(&gated_election(json!({}))).await;
    let ip = w.pod_ip("web-0").await;
    let proxies = [("gate", GATE, w.sidecar_of("web-0").await), ("HAProxy", HAPROXY, w.process_of("web-0").await)];
    for (name, port, pid) in proxies {
        let address = socket_address(&ip, port);
        KeptConnection::open(&address, "web-0").await;
        samples.add(&format!("through/{name}/idle"), gauges::private_memory_of(pid));
        let mut connections = Vec::new();
        for _ in 0..OPEN_CONNECTIONS {
            connections.push(KeptConnection::try_open(&address).await.unwrap());
        }
        samples.add(&format!("through/{name}/open"), gauges::private_memory_of(pid));
        drop(connections);
        sleep(AFTERMATH).await;
    }

    // The three ways take turns, so that a noisy minute hits all alike.
    for _ in 0..9 {
        for (name, port) in [("gate", GATE), ("HAProxy", HAPROXY), ("direct", REDIS)] {
            let (rate, p99) = redis_benchmark(&ip, port, "-t ping_mbulk -c 50 -n 100000").await;
            samples.add(&format!("through/{name}/rate"), rate);
            samples.add(&format!("through/{name}/p99"), p99);
            let (megabytes, _) = redis_benchmark(&ip, port, "-t set -d 1000000 -c 4 -n 1500").await;
            samples.add(&format!("through/{name}/bulk"), megabytes * 1e6);
        }
    }
}
