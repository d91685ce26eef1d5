//! The default chart, one namespace that runs the examples, and a second namespace that does its worst.

use std::time::Duration;

use super::installation::assert_servers_admit_no_stranger;
use crate::support::{fixtures::*, *};

/// Longer than a grant, a session and three failures of the operator's liveness probe.
const SIEGE: Duration = Duration::from_secs(45);

/// Every election's term, and how often each container has restarted.
async fn calm(w: &World, victim: &World) -> Vec<String> {
    let restarts = "-o=jsonpath={range .items[*]}{.metadata.name} {..restartCount} {end}";
    vec![
        victim
            .kubectl(&["get", "leaderelections", "-o=jsonpath={.items[*].status.term} {.items[*].status.history}"])
            .await,
        victim
            .kubectl(&["logs", "--selector=app=worker", "--tail=-1"])
            .await
            .matches("working in term")
            .count()
            .to_string(),
        victim.kubectl(&["get", "pods", restarts]).await,
        w.kubectl(&["get", "pods", restarts]).await,
    ]
}

async fn create_elections(neighbour: &World, victims: [&str; 2]) {
    let create = async |name: &str, spec: Value| {
        drop(neighbour.apply(&election(name, with(spec, json!({"service": null})))).await)
    };
    for (index, path) in victims.into_iter().enumerate() {
        let above = path.rsplit_once('/').unwrap().0;
        for (name, path) in [
            ("same", path),
            ("zero", &format!("{path}/0")),
            ("latch", &format!("{path}/latch-0000000000")),
            ("above", above),
        ] {
            create(&format!("{name}-{index}"), json!({"path": path, "sharedPath": true})).await;
            create(&format!("{name}-{index}-spy"), json!({"path": path, "mode": "Observe"})).await;
        }
    }
    let turns = json!({"mode": "Selector", "turns": {"autoRequeue": true}, "listener": {"port": 9090}});
    create("babbler", with(turns, json!({"probe": {"httpGet": {"port": 9090}}}))).await;
    // Each of these seats takes 1.5 kB of the session's 2 MB. No kubelet runs their pods.
    let glutton = json!({"matchLabels": {"app": "glutton"}});
    for index in 0..150 {
        let (name, labels) = (format!("glutton-{index}"), &glutton["matchLabels"]);
        neighbour
            .apply(&pod(&name, json!({"metadata": {"labels": labels}, "spec": {"schedulerName": "nobody"}})))
            .await;
        let ready =
            json!({"phase": "Running", "podIP": "127.0.0.1", "conditions": [{"type": "Ready", "status": "True"}]});
        neighbour.patch_status(&format!("pods/{name}"), ready).await;
    }
    for index in 0..8 {
        create(
            &format!("glutton-{index}"),
            json!({"path": format!("/{index}/{}", "领".repeat(500)), "podSelector": glutton}),
        )
        .await;
    }
    neighbour.await_condition("same-0", "Stalled", "True", "SharedPath").await;
    eventually("the neighbour has all the seats that it can get", async || {
        let reasons = neighbour.kubectl(&["get", "leaderelections", "-o=jsonpath={..problems[*].reason}"]).await;
        reasons.contains("TooManySeats").then_some(()).ok_or(reasons)
    })
    .await;
}

async fn addresses(w: &World, labels: &str) -> Vec<(String, Value)> {
    w.list("pods", labels)
        .await
        .into_iter()
        .map(|pod| (text(&pod["status"]["podIP"]), pod["metadata"].clone()))
        .collect()
}

/// Waits until the neighbour has done each of these things so often.
async fn await_counts(neighbour: &World, kinds: &[&str], least: u64) -> Value {
    eventually(&format!("the neighbour has done {kinds:?} {least} times"), async || {
        let log = neighbour.kubectl(&["logs", "neighbour"]).await;
        assert!(!log.contains("FAILED"), "{log}");
        let counts: Value = serde_json::from_str(log.lines().last().unwrap_or_default()).map_err(|_| log.clone())?;
        kinds.iter().all(|kind| counts[kind].as_u64() >= Some(least)).then_some(counts).ok_or(log)
    })
    .await
}

async fn besiege(w: &World, victim: &World, neighbour: &World) {
    let image = concat!("zoocrat:", env!("CARGO_PKG_VERSION"));
    let worker = std::fs::read_to_string("manifests/examples/singleton-worker.yaml").unwrap();
    victim
        .try_kubectl(&["apply", "-f", "-"], &worker.replace(&format!("registry.example.com/team/{image}"), image))
        .await
        .unwrap();
    victim.kubectl(&["apply", "-f", "manifests/examples/web.yaml"]).await;
    let orders = neighbour.journal("orders");
    let mut nuisance = python_pod("neighbour", "node-b", "neighbour.py");
    let shared = json!({"name": "orders", "hostPath": {"path": neighbour.folder.join("orders")}});
    nuisance["spec"]["volumes"].as_array_mut().unwrap().push(shared);
    nuisance["spec"]["containers"][0]["volumeMounts"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "orders", "mountPath": "/shared/orders"}));
    neighbour.apply(&nuisance).await;
    neighbour.await_ready(&["neighbour"]).await;
    for name in ["web", "worker"] {
        victim.await_rollout(&format!("deployment/{name}")).await;
        victim.await_condition(name, "Ready", "True", "Running").await;
    }
    let leader = victim.await_term_after("web", 0).await;
    let (before, traffic) = (calm(w, victim).await, victim.traffic("web-leader").await);
    let active = w.active_replica().await.unwrap();

    let paths = [victim.election("web").await, victim.election("worker").await].map(|it| text(&it["status"]["path"]));
    create_elections(neighbour, [&paths[0], &paths[1]]).await;
    let seen = neighbour.kubectl(&["get", "leaderelections", "-o=yaml"]).await;
    assert!(!seen.contains(&leader.pod) && !seen.contains("id: worker-"));
    assert_servers_admit_no_stranger(w).await;

    // `inject` must not take a neighbour's Deployment for the operator.
    let labels = json!({"app.kubernetes.io/name": "zoocrat", "app.kubernetes.io/component": "operator"});
    neighbour.apply(&with(workload("Deployment", 0, template(0)), json!({"metadata": {"labels": labels}}))).await;
    let plain = workload("Deployment", 1, template(0)).to_string();
    let injected = try_run(env!("CARGO_BIN_EXE_zoocrat"), &["inject", "exec"], &plain).await.unwrap();
    assert!(injected.contains(&format!("\"{image}\"")), "{injected}");

    for (ip, metadata) in addresses(victim, "app=worker").await {
        orders.append(&format!("forge {ip} 9090 {}", text(&metadata["uid"])));
    }
    await_counts(neighbour, &["forge", "babble"], 30).await;

    let operators = addresses(w, "app.kubernetes.io/component=operator").await;
    let agents = addresses(w, "app.kubernetes.io/component=agent").await;
    let ports = Vec::from_iter(
        operators.iter().map(|it| (it, 8080)).chain([(agents.iter().min_by_key(|it| &it.0).unwrap(), 9742)]),
    );
    let mut processes = Vec::new();
    for ((ip, metadata), port) in &ports {
        processes.push(w.process_of(&text(&metadata["name"])).await);
        ["hold", "stuff", "scrape"].iter().for_each(|kind| orders.append(&format!("{kind} {ip} {port}")));
    }
    for (ip, metadata) in addresses(victim, "app=worker").await {
        if victim.labelled_leader("worker").await.unwrap().pod == metadata["name"] {
            processes.push(victim.process_of(&text(&metadata["name"])).await);
            ["hold", "upload"].iter().for_each(|kind| orders.append(&format!("{kind} {ip} 9090")));
        }
    }
    let servers = addresses(w, "app.kubernetes.io/component=zookeeper").await;
    servers.iter().for_each(|(ip, _)| orders.append(&format!("announce {ip} 2181")));
    let peaks = Vec::from_iter(processes.iter().map(|pid| peak_megabytes(*pid)));
    w.assert_throughout(SIEGE, async || {
        for ((ip, _), port) in &ports {
            assert!(http_get(&socket_address(ip, *port), "/metrics").await.unwrap().ends_with("# EOF"));
        }
    })
    .await;
    let counts = await_counts(neighbour, &["hold", "stuff", "scrape", "upload", "announce"], 640).await;
    let growth = Vec::from_iter(processes.iter().zip(peaks).map(|(pid, before)| peak_megabytes(*pid) - before));
    println!("the peaks of memory have grown by {growth:?} MB under {counts}");
    assert!(growth.iter().all(|megabytes| *megabytes < 16), "{growth:?}");
    assert_eq!((calm(w, victim).await, w.active_replica().await.unwrap()), (before.clone(), active));
    assert!(!w.kubectl(&["events"]).await.contains("Liveness probe failed"));

    // A new pod still gets a seat.
    victim.kubectl(&["scale", "deployment/web", "--replicas=4"]).await;
    victim.await_field("leaderelections/web", "/status/participantCount", json!(4)).await;

    // ZooKeeper lets anybody resume a session before it asks for the password.
    let seats = w.bundled_znodes("zoocrat-zookeeper-0", &paths[0]).await.seats().await;
    let session = seats.iter().find(|seat| seat.id == leader.pod).unwrap().session;
    neighbour.delete("pods/neighbour").await;
    neighbour.await_gone("pods/neighbour").await;
    std::fs::write(neighbour.folder.join("orders"), "").unwrap();
    servers.iter().for_each(|(ip, _)| orders.append(&format!("resume {ip} 2181 {session}")));
    neighbour.apply(&nuisance).await;
    neighbour.await_ready(&["neighbour"]).await;
    await_counts(neighbour, &["resume"], 1).await;
    w.outlast(SIEGE).await;
    neighbour.force_delete("pods/neighbour").await;
    assert_eq!(calm(w, victim).await[..2], before[..2]);

    neighbour.kubectl(&["delete", "leaderelections", "--all"]).await;
    victim.await_problems("web", &[]).await;
    traffic.assert_went_to(&[&leader.pod]).await;
    victim.step_down("web", leader.token, None).await;
    victim.await_term_after("web", leader.token).await;
    eventually("the neighbour's znodes are gone", async || {
        let mut children = w.bundled_znodes("zoocrat-zookeeper-0", "").await.client.list_children("/").await.unwrap();
        children.sort();
        want!(children, ["jobs", "services", "zoocrat", "zookeeper"]);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn slow_a_namespace_that_does_its_worst_costs_another_no_request_and_no_term() {
    solo_scenario("siege", async |w| {
        w.install_whole_chart(&["--set=crds.enabled=false"]).await;
        let test = async |victim: &World| {
            victim.beside("neighbour", async |neighbour| Box::pin(besiege(w, victim, neighbour)).await).await
        };
        w.beside("victim", test).await;
    })
    .await;
}
