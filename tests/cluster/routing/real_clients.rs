//! The promise Followed, with the chart's agent and the clients of `tests/clients`.

use std::collections::BTreeMap;

use tokio::process::Command;

use crate::support::{fixtures::*, *};

const PORTS: [(&str, u16); 4] = [("redis", 6379), ("postgresql", 5432), ("http", 8080), ("grpc", 50051)];
const KINDS: [&str; 6] = ["pool", "subscriber", "blocked", "transaction", "keepalive", "rpc"];

struct RealClients<'a> {
    w: &'a World,
    pods: Vec<&'static str>,
    processes: [(&'static str, Daemon); 2],
}

impl<'a> RealClients<'a> {
    /// Starts the clients in a pod on each node, on node-a's own network, and on another machine through the NodePorts.
    async fn start(w: &'a World, service: &Value) -> Self {
        let ports = |field: &str| {
            service["spec"]["ports"].as_array().unwrap().iter().map(|port| port[field].to_string()).collect()
        };
        let args = |host: String, field: &str| [vec![host], ports(field)].concat();
        // In a cluster with two IP families, the clients use both.
        let addresses = service["spec"]["clusterIPs"].as_array().unwrap();
        let (first, last) = (text(&addresses[0]), text(addresses.last().unwrap()));
        for (name, node, host) in [("on-node-a", "node-a", &last), ("on-node-b", "node-b", &first)] {
            let pod = python_pod(name, node, &format!("clients.py {}", args(host.clone(), "port").join(" ")));
            w.apply(&with(pod, json!({"metadata": {"labels": null}}))).await;
        }
        let start = |name: &'static str, place: &str, args: Vec<String>| {
            let mut command = Command::new("lab");
            command.args([place, PYTHON, "tests/clients/clients.py"]).args(args);
            (name, Daemon::start(&format!("{}-{name}", w.namespace), &mut command))
        };
        let processes = [
            start("host", "run", args(first, "port")),
            start("outside", "outside", args(lab_address().to_string(), "nodePort")),
        ];
        Self { w, pods: vec!["on-node-a", "on-node-b"], processes }
    }

    /// All that each client has said, by its place and kind.
    async fn stories(&self) -> Result<BTreeMap<String, Vec<String>>, String> {
        let mut logs = Vec::from_iter(self.processes.iter().map(|(place, process)| (*place, process.log())));
        for pod in &self.pods {
            logs.push((pod, self.w.try_kubectl(&["logs", pod], "").await?));
        }
        let story =
            |log: &str, kind| log.lines().filter_map(|line| Some(line.strip_prefix(kind)?.trim().to_owned())).collect();
        Ok(logs
            .iter()
            .flat_map(|(place, log)| KINDS.map(|kind| (format!("{place} {kind}"), story(log, kind))))
            .collect())
    }

    /// Waits until every client talks to this pod. Returns how often each client's connection has broken so far.
    async fn await_all_at(&self, pod: &str) -> Vec<usize> {
        eventually(&format!("every client is at {pod}"), async || {
            let stories = self.stories().await?;
            let behind =
                Vec::from_iter(stories.iter().filter(|(_, story)| story.last().is_none_or(|last| last != pod)));
            want!(behind, []);
            Ok(stories.values().map(|story| story.iter().filter(|said| *said == "broke").count()).collect())
        })
        .await
    }
}

async fn await_no_sockets(w: &World, pod: &str) {
    eventually(&format!("{pod} has dropped its halves, and with them the locks"), async || {
        let sockets = w.kubectl(&["exec", pod, "--", "netstat", "-tn"]).await;
        want!(Vec::from_iter(sockets.lines().filter(|line| line.contains("ESTABLISHED"))), [""; 0]);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn solo_real_clients_follow_the_leader_however_it_goes() {
    solo_scenario("clients", async |w| {
        let on_node_a = r"--set=replicaCount=1,nodeSelector.kubernetes\.io/hostname=node-a";
        w.install_chart_on_shared_zookeeper(&[on_node_a]).await;
        w.allow_privileged_pods().await;
        let members = [("web-0", "node-a"), ("web-1", "node-b"), ("web-2", "node-a")];
        for (name, node) in members {
            let mut pod = python_pod(name, node, "server.py");
            pod["spec"]["containers"][0]["readinessProbe"] =
                json!({"tcpSocket": {"port": 8080}, "periodSeconds": 1, "failureThreshold": 60});
            w.apply(&pod).await;
        }
        w.await_ready(&members.map(|(name, _)| name)).await;
        let ports = PORTS.map(|(name, port)| json!({"name": name, "port": port}));
        let spec = json!({"type": "NodePort", "ipFamilyPolicy": "PreferDualStack", "ports": ports});
        let service = w.apply(&service("db", spec)).await;
        let probe = json!({"httpGet": {"port": 8080}, "timeoutMilliseconds": 1000});
        w.apply(&election("web", json!({"probe": probe}))).await;
        let move_to = async |pod: &str| {
            let leader = eventually("a pod leads", async || w.labelled_leader("web").await).await;
            w.step_down("web", leader.token, Some(pod)).await;
            w.await_field("leaderelections/web", "/status/leader/pod", json!(pod)).await;
        };
        w.await_leader("web", "web-0").await;
        let mut clients = RealClients::start(w, &service).await;
        let before = clients.await_all_at("web-0").await;

        println!("with no agent they stay, until one starts late");
        move_to("web-1").await;
        w.await_leader("web", "web-1").await;
        w.assert_throughout(PROXY_SYNC, async || assert_eq!(clients.await_all_at("web-0").await, before)).await;
        w.helm(&["upgrade", "zoocrat", "charts/zoocrat", "--reuse-values", "--set=agent.enabled=true", "--wait"]).await;
        let before = clients.await_all_at("web-1").await;
        w.await_condition("web", "Ready", "True", "Running").await;

        println!("a step-down");
        move_to("web-0").await;
        let after = clients.await_all_at("web-0").await;
        assert!(before.iter().zip(&after).all(|(before, after)| after - before <= 2), "{:?}", clients.stories().await);
        await_no_sockets(w, "web-1").await;

        println!("there and back again, and on to a third");
        for pod in ["web-1", "web-0"] {
            move_to(pod).await;
        }
        // Clients may reach web-1 until each node has applied the last change, and their logs do not show when that is.
        w.outlast(PROXY_SYNC).await;
        clients.await_all_at("web-0").await;
        await_no_sockets(w, "web-1").await;

        println!("the agents restart in a handover");
        w.kubectl(&["delete", "pods", "--selector=app.kubernetes.io/component=agent", "--wait=false"]).await;
        move_to("web-2").await;
        clients.await_all_at("web-2").await;

        println!("a hung leader");
        w.kubectl(&["exec", "web-2", "--", "kill", "-STOP", "-1"]).await;
        let next = eventually("another leads", async || {
            Some(w.labelled_leader("web").await?.pod).filter(|pod| pod != "web-2").ok_or(String::new())
        })
        .await;
        clients.await_all_at(&next).await;
        await_no_sockets(w, "web-2").await;
        w.kubectl(&["exec", "web-2", "--", "kill", "-CONT", "-1"]).await;

        println!("a deleted leader");
        move_to("web-2").await;
        clients.await_all_at("web-2").await;
        w.delete("pods/web-2").await;
        w.await_gone("pods/web-2").await;
        let next = eventually("another leads", async || w.labelled_leader("web").await).await.pod;
        clients.await_all_at(&next).await;

        println!("a lost node");
        if next != "web-1" {
            move_to("web-1").await;
            clients.await_all_at("web-1").await;
        }
        run("lab", &["cut"]).await;
        clients.pods.pop();
        clients.await_all_at("web-0").await;
        run("lab", &["heal"]).await;
        clients.pods.push("on-node-b");
        clients.await_all_at("web-0").await;

        // An agent that crashes would catch up too, each time that it starts.
        for agent in w.list("pods", "app.kubernetes.io/component=agent").await {
            assert_eq!(agent["status"]["containerStatuses"][0]["restartCount"], 0);
        }
    })
    .await;
}
