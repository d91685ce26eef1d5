//! Pods that no kubelet runs. They are bound to a Node that does not exist, and their status is written here.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use futures::{StreamExt, stream};
use k8s_openapi::{api::coordination::v1::Lease, jiff::Timestamp};
use kube::{
    Api,
    api::{Patch, PatchParams, PostParams},
    core::Request,
};
use tokio::task::JoinSet;

use crate::support::*;

/// How many requests the benchmark sends at once. More requests at once would not be faster.
pub const WIDTH: usize = 16;
const NODE: &str = "phantom";
/// Every address in this range is node-a's own, so a listener on node-a answers for all the pods.
const NETWORK: Ipv4Addr = Ipv4Addr::new(10, 250, 0, 0);

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub uid: String,
    pub ip: IpAddr,
}

impl Member {
    pub fn of(pod: &Value) -> Self {
        let ip = text(&pod["status"]["podIP"]).parse().unwrap();
        Self { name: text(&pod["metadata"]["name"]), uid: text(&pod["metadata"]["uid"]), ip }
    }
}

/// Keeps the Node alive, or Kubernetes would mark its pods unready.
pub struct Phantoms {
    addresses: AtomicU32,
    _heartbeat: JoinSet<()>,
}

pub struct Election {
    pub name: String,
    pub object: Value,
    pub members: Vec<Member>,
}

/// Creates an object, which costs the API server less than applying it.
pub async fn create(w: &World, object: &Value) -> Value {
    let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]).to_lowercase());
    let root = if version == "v1" { "api" } else { "apis" };
    let collection = Request::new(format!("/{root}/{version}/namespaces/{}/{kind}s", w.namespace));
    w.client.request(collection.create(&PostParams::default(), object.to_string().into()).unwrap()).await.unwrap()
}

/// Describes a pod with the labels that a Deployment from a Helm chart gives.
fn pod(name: &str, app: &str) -> Value {
    let labels = json!({
        "app": null,
        "app.kubernetes.io/name": "service",
        "app.kubernetes.io/instance": app,
        "app.kubernetes.io/version": "1.24.3",
        "app.kubernetes.io/managed-by": "Helm",
        "helm.sh/chart": "service-3.8.1",
        "pod-template-hash": "7d9f8b6c54",
    });
    fixtures::pod(name, json!({"metadata": {"labels": labels}, "spec": {"nodeName": NODE}}))
}

pub async fn make_unready(w: &World, pod: &str) {
    let conditions = json!([{"type": "Ready", "status": "False"}]);
    w.patch_status(&format!("pods/{pod}"), json!({"conditions": conditions})).await;
}

impl Phantoms {
    pub async fn start(w: &World) -> Self {
        let node = json!({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE}, "spec": {"unschedulable": true},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        });
        try_run("kubectl", &["create", "-f", "-"], &node.to_string()).await.unwrap();
        run("ip", &["route", "add", "local", &format!("{NETWORK}/16"), "dev", "lo"]).await;
        for node in &NODES[1..lab_setting("LAB_NODES").parse().unwrap()] {
            on_node(node, &["ip", "route", "add", &format!("{NETWORK}/16"), "via", &lab_setting("LAB_ADDRESS")]).await;
        }
        let (mut heartbeat, leases) = (JoinSet::new(), Api::<Lease>::namespaced(w.client.clone(), "kube-node-lease"));
        heartbeat.spawn(async move {
            for _ in 0..1000 {
                let spec = json!({"holderIdentity": NODE, "renewTime": format!("{:.6}", Timestamp::now())});
                let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": NODE}, "spec": spec});
                leases.patch(NODE, &PatchParams::apply("bench"), &Patch::Apply(lease)).await.unwrap();
                tokio::time::sleep(Duration::from_secs(10)).await;
            }
        });
        Self { addresses: AtomicU32::new(NETWORK.to_bits() + 1), _heartbeat: heartbeat }
    }

    /// Creates elections that have a Service of their own, and ready pods for each.
    pub async fn elections(&self, w: &World, count: usize, members: usize) -> Vec<Election> {
        self.elections_with(w, count, members, &json!({})).await
    }

    pub async fn elections_with(&self, w: &World, count: usize, members: usize, spec: &Value) -> Vec<Election> {
        let election = async |index| {
            let name = format!("app-{index:04}");
            let pods = stream::iter(0..members).map(|index| self.ready_pod(w, format!("{name}-{index:03}"), &name));
            let members = pods.buffered(WIDTH.div_ceil(count)).collect().await;
            let selector = json!({"matchLabels": {"app": null, "app.kubernetes.io/instance": name}});
            let object =
                create(w, &fixtures::election(&name, with(spec.clone(), json!({"podSelector": selector})))).await;
            Election { name, object, members }
        };
        stream::iter(0..count).map(election).buffered(WIDTH).collect().await
    }

    /// Creates ready pods that no election selects, in workloads of five.
    pub async fn unrelated_pods(&self, w: &World, count: usize) {
        let one = async |index: usize| {
            let app = format!("other-{:04}", index / 5);
            self.ready_pod(w, format!("{app}-7d9f8b6c54-{index:05}"), &app).await;
        };
        stream::iter(0..count).for_each_concurrent(WIDTH, one).await;
    }

    async fn ready_pod(&self, w: &World, name: String, app: &str) -> Member {
        let uid = text(&create(w, &pod(&name, app)).await["metadata"]["uid"]);
        let (ip, now) =
            (Ipv4Addr::from_bits(self.addresses.fetch_add(1, Ordering::Relaxed)), format!("{:.0}", Timestamp::now()));
        let conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
            .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": now}));
        let container = json!({
            "name": "web", "image": "busybox:1.37", "imageID": "", "ready": true, "started": true, "restartCount": 0,
            "state": {"running": {"startedAt": now}},
        });
        let status = json!({
            "phase": "Running", "podIP": ip, "podIPs": [{"ip": ip}], "hostIP": NETWORK, "startTime": now,
            "conditions": conditions, "containerStatuses": [container],
        });
        w.patch_status(&format!("pods/{name}"), status).await;
        Member { name, uid, ip: ip.into() }
    }
}
