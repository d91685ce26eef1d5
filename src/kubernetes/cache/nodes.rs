//! Follows the cluster's nodes, for as long as some election asks about them.
//!
//! The cache keeps only a node's cordon and the labels that elections select by. So a node's heartbeat changes nothing
//! in the cache.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::{api::core::v1 as core, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use kube::{Api, Client, Resource};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::{sync::Notify, task::JoinSet};
use tracing::debug;

use super::{by_election::Cache, raw::lean_metadata};
use crate::{
    api::ProblemReason,
    apiserver::{
        Key,
        watch::{Sink, WatchStatus, follow},
    },
    election::{Effect, Election, Node, Nodes, Pod, Problem},
};

type LabelKeys = BTreeSet<String>;

/// Karpenter and the cluster autoscaler do not cordon a node that they are about to drain. They set these taints.
const DRAIN_TAINTS: [&str; 2] = ["karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler"];

pub struct NodeCache {
    /// Whether the operator was told that it has the right to read nodes.
    may_read: bool,
    table: Mutex<NodeTable>,
    changed: Notify,
}

#[derive(Default)]
struct NodeTable {
    nodes: BTreeMap<Box<str>, Node>,
    /// The label keys that the running watch keeps.
    kept: Option<LabelKeys>,
    /// The label keys whose values are known for every node. They are fewer than `kept` until the running watch has
    /// completed its list.
    listed: Option<LabelKeys>,
    watch: WatchStatus,
    /// The nodes that have changed since the elections were last woken.
    changed: BTreeSet<Box<str>>,
    concerns_all: bool,
}

impl NodeCache {
    pub fn new(may_read: bool) -> Self {
        Self { may_read, table: Mutex::default(), changed: Notify::new() }
    }

    pub fn of(&self, election: &Election, pods: &[Arc<Pod>]) -> Nodes {
        let Some(keys) = election.spec.candidates().node_keys() else { return Nodes::default() };
        let problem = |why: &str, remedy: &str| {
            let message = format!("nodeSelector and leaveCordonedNodes in candidates have no effect, because {why}");
            Problem::new(ProblemReason::CannotReadNodes, Effect::Stalls, message, remedy)
        };
        if !self.may_read {
            let problem = problem(
                "this installation may not read nodes",
                "Set the chart value rbac.nodes=true, or remove the kustomize component no-nodes.",
            );
            return Nodes { problem: Some(problem), ..Nodes::default() };
        }
        let table = self.table.lock();
        let is_listed = table.listed.as_ref().is_some_and(|listed| keys.is_subset(listed));
        // An outage of the API server is no fault of the election's.
        let trouble = table.watch.error.as_ref().filter(|_| table.watch.refused || !is_listed);
        let known = pods.iter().filter(|_| is_listed).filter_map(|pod| table.nodes.get_key_value(pod.node.as_ref()?));
        Nodes {
            by_name: known.map(|(name, node)| (name.clone(), node.clone())).collect(),
            are_awaited: !is_listed && trouble.is_none(),
            problem: trouble.map(|error| {
                problem(
                    &format!("the operator {error}"),
                    "Give the operator the right to list and watch nodes, as rbac.nodes=true does.",
                )
            }),
        }
    }

    fn change(&self, change: impl FnOnce(&mut NodeTable)) {
        let mut table = self.table.lock();
        change(&mut table);
        if table.concerns_all || !table.changed.is_empty() {
            self.changed.notify_one();
        }
    }
}

/// Starts and stops the watch of nodes.
pub struct NodeWatch {
    client: Client,
    nodes: Arc<NodeCache>,
    needs: BTreeMap<Key, LabelKeys>,
    task: JoinSet<()>,
}

impl NodeWatch {
    pub fn new(client: Client, nodes: Arc<NodeCache>) -> Self {
        Self { client, nodes, needs: BTreeMap::new(), task: JoinSet::new() }
    }

    /// Updates which labels are needed. Call this method with the elections that may have changed.
    pub fn consider(&mut self, cache: &Cache, elections: &BTreeSet<Key>) {
        let mut has_changed = false;
        for key in elections.iter().filter(|_| self.nodes.may_read) {
            let need = cache.election(key).and_then(|election| election.spec.candidates().node_keys());
            has_changed |= self.needs.get(key) != need.as_ref();
            match need {
                Some(keys) => self.needs.insert(key.clone(), keys),
                None => self.needs.remove(key),
            };
        }
        if has_changed {
            self.restart_if_needed();
        }
    }

    fn restart_if_needed(&mut self) {
        let keys: LabelKeys = self.needs.values().flatten().cloned().collect();
        let mut table = self.nodes.table.lock();
        if self.needs.is_empty() {
            (self.task, *table) = Default::default();
        } else if table.kept.as_ref().is_none_or(|kept| !keys.is_subset(kept)) {
            table.listed.iter_mut().for_each(|listed| listed.retain(|key| keys.contains(key)));
            (self.task, table.watch, table.kept) = (JoinSet::new(), WatchStatus::default(), Some(keys.clone()));
            self.task.spawn(follow(Api::all(self.client.clone()), NodeSink { nodes: self.nodes.clone(), keys }));
        }
    }

    /// Waits for changes, and returns the elections that the changes concern. It is safe to cancel this future.
    pub async fn changed(&self, cache: &Cache) -> BTreeSet<Key> {
        self.nodes.changed.notified().await;
        let (changed, concerns_all) = {
            let mut table = self.nodes.table.lock();
            (std::mem::take(&mut table.changed), std::mem::take(&mut table.concerns_all))
        };
        let is_there = |pod: &Arc<Pod>| pod.node.as_ref().is_some_and(|node| changed.contains(node));
        let is_concerned =
            |key: &&Key| concerns_all || cache.election(key).is_some_and(|it| cache.pods(&it).iter().any(is_there));
        let concerned = self.needs.keys().filter(is_concerned);
        concerned.inspect(|key| debug!(election = %key, "its nodes have changed")).cloned().collect()
    }
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = core::Node)]
struct RawNode {
    #[serde(deserialize_with = "lean_metadata")]
    metadata: ObjectMeta,
    #[serde(default)]
    spec: NodeSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    unschedulable: bool,
    taints: Vec<core::Taint>,
}

struct NodeSink {
    nodes: Arc<NodeCache>,
    keys: LabelKeys,
}

impl NodeSink {
    /// Applies the change unless this sink's watch has been replaced. A replaced watch can still be in the middle of a
    /// page.
    fn change(&self, change: impl FnOnce(&mut NodeTable)) {
        self.nodes.change(|table| {
            if table.kept.as_ref() == Some(&self.keys) {
                change(table);
            }
        });
    }

    fn set(&self, name: &str, node: Option<Node>) {
        self.change(|table| {
            if table.nodes.get(name) != node.as_ref() {
                table.changed.insert(name.into());
                match node {
                    Some(node) => table.nodes.insert(name.into(), node),
                    None => table.nodes.remove(name),
                };
            }
        });
    }
}

impl Sink for NodeSink {
    type Raw = RawNode;

    fn begin_list(&self) -> BTreeSet<Key> {
        self.nodes.table.lock().nodes.keys().map(|name| Key::new("", name)).collect()
    }

    fn put(&self, RawNode { metadata, spec }: RawNode) {
        let mut labels = metadata.labels.unwrap_or_default();
        labels.retain(|key, _| self.keys.contains(key));
        let is_tainted = spec.taints.iter().any(|taint| DRAIN_TAINTS.contains(&taint.key.as_str()));
        let node = Node { labels: (&labels).into(), cordoned: spec.unschedulable || is_tainted };
        self.set(&metadata.name.unwrap_or_default(), Some(node));
    }

    fn delete(&self, raw: RawNode) {
        self.set(&raw.metadata.name.unwrap_or_default(), None);
    }

    fn forget(&self, key: &Key) {
        self.set(&key.name, None);
    }

    fn report(&self, change: impl FnOnce(&mut WatchStatus)) {
        self.change(|table| {
            let before = table.watch.clone();
            change(&mut table.watch);
            table.concerns_all |= table.watch != before;
            if table.watch.listed {
                table.listed = Some(self.keys.clone());
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_cordon_or_a_label_that_is_selected_by_counts_as_a_change() {
        let sink = NodeSink { nodes: NodeCache::new(true).into(), keys: ["zone".to_owned()].into() };
        sink.nodes.table.lock().kept = Some(sink.keys.clone());
        let changes = |version: u8, labels, unschedulable: bool| {
            let metadata = json!({"name": "a", "resourceVersion": version.to_string(), "labels": labels});
            let status = json!({"conditions": [{"type": "Ready", "lastHeartbeatTime": version}]});
            let node = json!({"metadata": metadata, "spec": {"unschedulable": unschedulable}, "status": status});
            sink.put(RawNode::deserialize(node).unwrap());
            !std::mem::take(&mut sink.nodes.table.lock().changed).is_empty()
        };
        assert!(changes(1, json!({"zone": "a"}), false));
        assert!(!changes(2, json!({"zone": "a", "other": "x"}), false));
        assert!(changes(3, json!({"zone": "b"}), false));
        assert!(changes(4, json!({"zone": "b"}), true));
    }
}
