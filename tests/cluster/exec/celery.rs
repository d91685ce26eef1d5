//! Real Celery beat with Redis, on three nodes with the default chart. The conversion is the guide's, as it is typed there.

use crate::support::{fixtures::*, *};

/// The slot and the pod of each task in Redis. It fails if a slot's task was sent twice.
async fn sent(w: &World) -> Vec<(i64, String)> {
    let messages = w.kubectl(&["exec", "redis", "--", "redis-cli", "lrange", "celery", "0", "-1"]).await;
    let headers =
        messages.lines().rev().filter_map(|line| Some(serde_json::from_str::<Value>(line).ok()?["headers"].take()));
    let tasks = Vec::from_iter(headers.map(|it| (it["slot"].as_i64().unwrap(), text(&it["pod"]))));
    // The last task of a pod that is cut off can arrive late, so the order says nothing.
    let slots = std::collections::BTreeSet::from_iter(tasks.iter().map(|(slot, _)| slot));
    assert_eq!(slots.len(), tasks.len(), "a task was sent twice: {tasks:?}");
    tasks
}

/// Waits until one pod has sent three more tasks, and that pod is as wanted.
async fn await_sender(w: &World, is_wanted: impl Fn(&str) -> bool) -> String {
    let before = sent(w).await.len();
    eventually("the wanted pod sends tasks", async || match &sent(w).await[before..] {
        [.., (_, first), _, (_, last)] if first == last && is_wanted(last) => Ok(last.clone()),
        new => Err(format!("{new:?}")),
    })
    .await
}

#[tokio::test]
async fn no_task_is_sent_twice_through_the_conversion_releases_a_drain_and_a_cut() {
    solo_scenario("celery", async |w| {
        w.install_on_three_nodes().await;
        let server =
            json!([{"name": "redis", "image": "redis:7.4", "command": ["redis-server", "--protected-mode", "no"]}]);
        w.apply(&pod(
            "redis",
            json!({"metadata": {"labels": null}, "spec": {"nodeName": "node-a", "containers": server}}),
        ))
        .await;
        w.await_ready(&["redis"]).await;

        let guide = std::fs::read_to_string("docs/guides/singleton-worker.md").unwrap();
        let remedy = guide.lines().find_map(|line| line.strip_prefix("command: ")).unwrap();
        let mut command: Vec<String> = serde_yaml::from_str(remedy).unwrap();
        command[2] = command[2].replace("celery -A shop", &format!("{PYTHON} -m celery -A beat"));
        let apps = std::fs::canonicalize("tests/apps").unwrap().display().to_string();
        let mut spec =
            pod_with_host_files("", "", &[(&app_folder("celery"), "/opt/app"), (&apps, "/opt/tests")])["spec"].take();
        let env = json!([
            spec["containers"][0]["env"][0],
            {"name": "PYTHONPATH", "value": "/opt/app:/opt/tests"},
            {"name": "BROKER", "value": format!("redis://{}", socket_address(&w.pod_ip("redis").await, 6379))},
        ]);
        let alive = json!({"exec": {"command": ["test", "-e", "/tmp/beat.pid"]}, "initialDelaySeconds": 20});
        let changes = json!({"command": command, "env": env, "ports": null, "lifecycle": null, "livenessProbe": alive});
        spec["containers"][0] = with(spec["containers"][0].take(), changes);
        let labels = json!({"app": "worker"});
        let spec = with(spec, json!({"nodeName": null, "terminationGracePeriodSeconds": 30}));
        let deployment = workload("Deployment", 1, json!({"metadata": {"labels": labels}, "spec": spec}));
        w.apply(&with(
            deployment,
            json!({"metadata": {"name": "worker"}, "spec": {"selector": {"matchLabels": labels}}}),
        ))
        .await;
        w.await_rollout("deployment/worker").await;
        let plain = await_sender(w, |_| true).await;

        let block =
            |start: &str| guide.split("```sh\n").find(|it| it.starts_with(start)).unwrap().split("```").next().unwrap();
        w.plugin(&["--help"]).await;
        let in_namespace =
            r#"cd "$0"; PATH=$0:$PATH; kubectl() { command kubectl "$@" --namespace "$namespace"; }; namespace=$1"#;
        let script = format!("{in_namespace}\n{}{}", block("kubectl get deployment worker"), block("kubectl scale"));
        run("bash", &["-eo", "pipefail", "-c", &script, w.folder.to_str().unwrap(), &w.namespace]).await;
        let converted = await_sender(w, |pod| pod != plain).await;

        w.await_rollout("deployment/worker").await;
        w.kubectl(&["set", "env", "deployment/worker", "RELEASE=2"]).await;
        w.await_rollout("deployment/worker").await;
        let released = await_sender(w, |pod| pod != converted).await;
        assert_eq!(w.witness.terms("worker").await.len(), 2);

        w.kubectl(&["set", "env", "deployment/worker", "PYTHONPATH=/opt/app"]).await;
        w.await_finding("worker", "problem", "ReleaseFailed", 1).await;
        w.try_kubectl(&["rollout", "status", "deployment/worker", "--timeout=20s"], "").await.unwrap_err();
        let release_of = |pod: &str| pod.rsplit_once('-').unwrap().0.to_owned();
        let old = await_sender(w, |pod| release_of(pod) == release_of(&released)).await;
        w.kubectl(&["rollout", "undo", "deployment/worker"]).await;

        // A pod that leads again still has the files of its earlier term.
        let node_of = async |pod: &str| text(&w.get(&format!("pods/{pod}")).await["spec"]["nodeName"]);
        for to in [&released, &old] {
            assert_eq!(w.plugin(&["step-down", "worker", "--to", to]).await.0, 0);
            await_sender(w, |pod| pod == to).await;
        }
        let node = node_of(&old).await;
        w.kubectl(&["drain", &node, "--pod-selector=app=worker", "--delete-emptydir-data"]).await;
        await_sender(w, |pod| pod != old).await;
        w.kubectl(&["uncordon", &node]).await;

        let far = eventually("a pod is on node-b", async || {
            w.await_rollout("deployment/worker").await;
            let pods = w.list("pods", "app=worker").await;
            let Some(far) = pods.iter().find(|pod| pod["spec"]["nodeName"] == "node-b") else {
                w.kubectl(&["scale", "deployment/worker", &format!("--replicas={}", pods.len() + 1)]).await;
                return Err("none".to_owned());
            };
            Ok(text(&far["metadata"]["name"]))
        })
        .await;
        assert_eq!(w.plugin(&["step-down", "worker", "--to", &far]).await.0, 0);
        await_sender(w, |pod| pod == far).await;
        run("lab", &["cut"]).await;
        let last = await_sender(w, |pod| pod != far).await;
        heal_node_b().await;
        await_sender(w, |pod| pod == last).await;
    })
    .await;
}
