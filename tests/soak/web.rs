//! The main election, `web`: its pods, the store that they write to, and the agent that ends their old connections.

use std::sync::{Arc, Mutex};

use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;

use crate::{
    history::{History, Write},
    support::{fixtures::*, *},
};

pub const AGENTS: &str = "agents";

/// Starts the election and its pods. The agent runs until the result is dropped.
pub async fn start(w: &World, history: Arc<Mutex<History>>) -> Agent {
    w.apply(&writers(start_store(history).await)).await;
    let spec = json!({
        "probe": {"httpGet": {"port": 8080}, "timeoutMilliseconds": 1000},
        "candidates": {"check": {"httpGet": {"port": 8080}, "timeoutMilliseconds": 1000}},
        "staleConnections": "Reset",
        "service": {"ports": redis_ports(), "followers": true},
    });
    w.apply(&election("web", spec)).await;
    w.await_rollout("statefulset/web").await;

    // The agent is a process on the client's node. This DaemonSet only tells the operator that an agent is ready.
    let labels = json!({"app": AGENTS});
    let on_node_a = json!({"nodeSelector": {"kubernetes.io/hostname": "node-a"}});
    let template = with(template(0), json!({"metadata": {"labels": labels}, "spec": on_node_a}));
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    let set = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": AGENTS}, "spec": spec});
    w.try_kubectl(&["create", "--filename=-"], &set.to_string()).await.unwrap();
    w.agent().await
}

/// A store that refuses a token smaller than the largest it has seen. Returns its port.
async fn start_store(history: Arc<Mutex<History>>) -> u16 {
    let write = service_fn(move |request: Request<Incoming>| {
        let (pod, token) = request.uri().path()[1..].split_once('/').unwrap();
        let (pod, token) = (pod.to_owned(), token.parse::<i64>().unwrap());
        let writes = &mut history.lock().unwrap().writes;
        let accepted = writes.iter().rfind(|write| write.accepted).is_none_or(|latest| token >= latest.term.token);
        writes.push(Write { term: Leader { pod, token }, accepted });
        std::future::ready(Response::builder().body(String::new()))
    });
    let port = free_port();
    let socket = tokio::net::TcpListener::bind(("10.200.0.1", port)).await.unwrap();
    tokio::spawn(async move {
        loop {
            let (stream, _) = socket.accept().await.unwrap();
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), write.clone()));
        }
    });
    port
}

/// Pods that write to the store for as long as their downward API file has a token. They dawdle between reading the
/// token and using it, as a real program does.
fn writers(store: u16) -> Value {
    let mut template = redis_template();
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

/// Waits until ZooKeeper, labels, status and both Services agree on a pod, and the store takes that pod's writes.
pub async fn settle(w: &World, history: &Mutex<History>) -> Leader {
    eventually("all is well again", async || {
        let leader = w.agreed_leader("web").await?;
        want!(w.queue("web").await.len(), 4);
        want!(w.list("pods", "follower.zoocrat.io/web,role.zoocrat.io/web=follower").await.len(), 2);
        want!(http_get(&w.address("web-followers").await?, "/").await? == leader.pod, false);
        let last = history.lock().unwrap().writes.last().map(|write| (write.term.clone(), write.accepted));
        want!(last, Some((leader.clone(), true)));
        Ok(leader)
    })
    .await
}
