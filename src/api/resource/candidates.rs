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
    /// The one container whose readiness and restarts count. By default all containers count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub container: Option<String>,

    /// With false, a member can lead as soon as it runs, without being Ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub require_ready: Option<bool>,

    /// Asks each member whether it may lead, with `httpGet`, `tcpSocket` or `grpc` as in `probe`. If the replies are
    /// integers, the highest wins. For mode Latch only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,

    /// Which members should lead, best first. For mode Latch only.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub prefer: Vec<Preference>,

    /// Moves the leader to a more preferred member, once that member has been able to lead for this long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub return_after_seconds: Option<i32>,

    /// Moves the leader off a node that is cordoned, or that Karpenter or the cluster autoscaler is about to remove.
    /// For mode Latch only.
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

    /// How long one check may take. A member that hangs delays a handover by this long.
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
    /// Selects members by their labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_selector: Option<LabelSelector>,

    /// Selects members by their nodes' labels.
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
