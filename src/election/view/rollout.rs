//! Which members a rollout has yet to replace.
//!
//! This is read from the pods alone, so it needs no right to read workloads: the template of a workload's newest pod is
//! taken for its present one.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use super::indexed::View;
use crate::election::model::{Pod, Revision, seat::Tag};

pub const ORDINAL: &str = "apps.kubernetes.io/pod-index";

/// When the newest pod of each workload and template was created.
pub struct Rollouts(BTreeMap<(Tag, Tag), Timestamp>);

impl Rollouts {
    pub fn of(view: &View<'_>) -> Self {
        let mut newest = BTreeMap::new();
        for pod in view.facts.pods.iter().filter(|pod| !pod.terminating) {
            if let Some(Revision { workload, template }) = pod.revision {
                let created = newest.entry((workload, template)).or_insert(pod.created);
                *created = pod.created.max(*created);
            }
        }
        Self(newest)
    }

    /// How soon a rollout replaces the pod: the higher, the sooner. A StatefulSet begins with its last pod. `None` for
    /// a pod that stays.
    pub fn urgency(&self, pod: &Pod) -> Option<u32> {
        let Revision { workload, template } = pod.revision?;
        let own = self.0.get(&(workload, template))?;
        let is_outdated = self.0.iter().any(|((of, _), created)| *of == workload && created > own);
        is_outdated.then(|| pod.labels.get(ORDINAL).and_then(|ordinal| ordinal.parse().ok()).unwrap_or_default())
    }
}
