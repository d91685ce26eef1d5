//! What it costs to follow the nodes of a large cluster. No kubelet runs them.

use futures::{StreamExt, stream};
use k8s_openapi::{api::core::v1::Node, jiff::Timestamp};
use kube::{
    Api,
    api::{Patch, PatchParams, PostParams},
};

use crate::{gauges, phantoms::WIDTH, samples::Samples, support::*};

const NODES: usize = 5000;
const WAKING: &str = "its nodes have changed";

fn name(index: usize) -> String {
    format!("ip-10-0-{}-{}.eu-central-1.compute.internal", index / 250, index % 250)
}

/// A node of about 6 kB, with the labels of a cloud's node and a list of images.
fn node(index: usize) -> Node {
    let mut labels =
        json!({"kubernetes.io/hostname": name(index), "topology.kubernetes.io/zone": format!("zone-{}", index % 3)});
    (0..18).for_each(|label| labels[format!("cloud.example.com/label-{label}")] = json!("general-purpose"));
    let image = |image| json!({"names": [format!("registry.example.com/team/app-{image}@sha256:{image:064}")], "sizeBytes": 123_456_789});
    let status =
        json!({"images": Vec::from_iter((0..30).map(image)), "conditions": [{"type": "Ready", "status": "True"}]});
    let node =
        json!({"metadata": {"name": name(index), "labels": labels}, "spec": {"unschedulable": true}, "status": status});
    serde_json::from_value(node).unwrap()
}

/// Starts a new replica, and returns once the replica has used what it knows of the nodes.
async fn replica(w: &World, turn: usize) -> OperatorProcess {
    let operator = w.operator_reading_nodes();
    w.await_active(&operator).await;
    w.edit_spec(json!({"candidates": {"returnAfterSeconds": 1000 + turn}})).await;
    w.await_condition("web", "Ready", "True", "Running").await;
    w.outlast(std::time::Duration::from_secs(2)).await;
    operator
}

pub async fn measure(w: &World, samples: &mut Samples) {
    w.ready_pods(3).await;
    let by_host = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": ["node-a", "node-b"]});
    let by_zone = json!({"key": "topology.kubernetes.io/zone", "operator": "NotIn", "values": ["zone-0"]});
    let prefer = json!([{"nodeSelector": {"matchExpressions": [by_host, by_zone]}}]);
    w.apply(&fixtures::election("web", json!({"candidates": {"prefer": prefer, "leaveCordonedNodes": true}}))).await;
    let memory = async |series: &str, turns: std::ops::Range<usize>, samples: &mut Samples| {
        for turn in turns {
            let mut operator = replica(w, turn).await;
            samples.add(series, gauges::peak_memory(&operator));
            operator.end("TERM").await;
        }
    };
    memory("nodes/few", 0..3, samples).await;

    let nodes = Api::<Node>::all(w.client.clone());
    let create = async |index| drop(nodes.create(&PostParams::default(), &node(index)).await.unwrap());
    stream::iter(0..NODES).for_each_concurrent(WIDTH, create).await;
    memory("nodes/many", 3..6, samples).await;

    let operator = replica(w, 6).await;
    let (woken, cpu) = (operator.log().matches(WAKING).count(), gauges::cpu_time(&operator));
    let beat = async |name: String| {
        let conditions = json!([{"type": "Ready", "lastHeartbeatTime": format!("{:.0}", Timestamp::now())}]);
        let patch = Patch::Strategic(json!({"status": {"conditions": conditions}}));
        nodes.patch_status(&name, &PatchParams::default(), &patch).await.unwrap();
    };
    let all = ["node-a".to_owned(), "node-b".to_owned()].into_iter().chain((0..NODES).map(name));
    stream::iter(all).for_each_concurrent(WIDTH, beat).await;

    // This change comes down the same watch, after all the earlier changes. It must wake the election exactly once.
    let own = text(&w.get("pods/web-2").await["spec"]["nodeName"]);
    run("kubectl", &["label", "node", &own, "topology.kubernetes.io/zone=zone-1"]).await;
    let count = eventually("a node's new label wakes the election", async || {
        operator.log().matches(WAKING).count().checked_sub(woken + 1).ok_or(String::new())
    });
    samples.add_count("nodes/woken", count.await);
    samples.add_time("nodes/cpu", gauges::cpu_time(&operator) - cpu);
    samples.add("nodes/many", gauges::peak_memory(&operator));
}
