//! Which members may lead, and which is best. The doc comments here are what `kubectl explain` shows.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    probe::{Handler, ONE_HANDLER, milliseconds},
    schema::{DNS_LABEL, number},
    selector::LabelSelector,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.returnAfterSeconds) || (has(self.prefer) && size(self.prefer) > 0)",
    "message": "returnAfterSeconds needs prefer, which says where to return to",
}]))]
pub struct Candidates {
    /// Only this container's readiness and restarts count. Unset means those of the whole pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub container: Option<String>,

    /// With false, a member need only be running. That is for applications that are Ready only while they lead. Unset
    /// means true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub require_ready: Option<bool>,

    /// A member that fails this is not promoted. If the body of the reply is an integer, such as a replication offset,
    /// the highest wins. For mode Latch only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,

    /// The first entry that a member matches is its rank, and a member that matches none comes last. For mode Latch only.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub prefer: Vec<Preference>,

    /// The leader hands over to a better-preferred member once that has been fit to lead for this long. Unset means never.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub return_after_seconds: Option<i32>,

    /// The leader hands over when its node is cordoned, and members on such nodes are passed over. The taints of Karpenter
    /// and the cluster autoscaler count as a cordon. The operator needs the right to read nodes. For mode Latch only.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub leave_cordoned_nodes: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": ONE_HANDLER, "message": "a check has exactly one of httpGet, tcpSocket and grpc"},
]))]
pub struct Check {
    #[serde(flatten)]
    pub handler: Arc<Handler>,

    /// How long one check may take. A member that hangs delays a handover by this much.
    #[serde(default = "number::<500>")]
    #[schemars(range(min = 10, max = 60_000))]
    pub timeout_milliseconds: i32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.podSelector) || has(self.nodeSelector)",
    "message": "an entry of prefer has a podSelector, a nodeSelector or both",
}]))]
pub struct Preference {
    /// What the member's labels must match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_selector: Option<LabelSelector>,

    /// What the labels of its node must match. The operator needs the right to read nodes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<LabelSelector>,
}

impl Candidates {
    pub const UNSET: Self = Self {
        container: None,
        require_ready: None,
        check: None,
        prefer: Vec::new(),
        return_after_seconds: None,
        leave_cordoned_nodes: false,
    };

    pub fn requires_ready(&self) -> bool {
        self.require_ready != Some(false)
    }

    /// Whether a pod that Kubernetes does not call Ready can lead.
    pub fn admits_unready_pods(&self) -> bool {
        self.container.is_some() || !self.requires_ready()
    }

    pub fn return_after(&self) -> Option<Duration> {
        self.return_after_seconds.map(|seconds| Duration::from_secs(seconds.unsigned_abs().into()))
    }

    /// The keys of the node labels that matter. `None` if nodes do not matter at all.
    pub fn node_keys(&self) -> Option<BTreeSet<String>> {
        let selectors = self.prefer.iter().filter_map(|preference| preference.node_selector.as_ref());
        let keys: BTreeSet<String> = selectors.flat_map(LabelSelector::keys).cloned().collect();
        (self.leave_cordoned_nodes || !keys.is_empty()).then_some(keys)
    }
}

impl Check {
    pub fn timeout(&self) -> Duration {
        milliseconds(self.timeout_milliseconds)
    }
}
