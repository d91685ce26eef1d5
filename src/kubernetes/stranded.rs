//! Removes a pod from a node that is lost. Kubernetes leaves a StatefulSet's pod on such a node for good, since the pod
//! may still run.

use k8s_openapi::{
    api::core::v1::{Pod, PodCondition, PodStatus},
    jiff::{SignedDuration, Timestamp},
};
use kube::{
    Api, Client,
    api::{DeleteParams, Preconditions},
};

use crate::{
    apiserver::request::{ApiError, TIMEOUT, within},
    fencing::authority::Authority,
};

/// A running kubelet starts or deletes a pod within this time after the start or the deletion was due.
const KUBELETS_TIME: SignedDuration = SignedDuration::from_secs(15);

/// Deletes the named pod in the operator's own namespace, if the pod is stranded. Returns the node of a pod that was
/// deleted.
pub async fn remove(client: &Client, name: &str, authority: &Authority) -> Result<Option<String>, ApiError> {
    let pods = Api::<Pod>::default_namespaced(client.clone());
    let found = within(TIMEOUT, pods.get_opt(name)).await?;
    let Some(pod) = found.filter(|pod| is_stranded(pod, Timestamp::now()) && authority.is_held()) else {
        return Ok(None);
    };
    let unchanged = Preconditions { uid: pod.metadata.uid, resource_version: pod.metadata.resource_version };
    within(TIMEOUT, pods.delete(name, &DeleteParams::default().grace_period(0).preconditions(unchanged))).await?;
    Ok(pod.spec.and_then(|spec| spec.node_name))
}

/// Judges from the pod alone whether any kubelet tends it, so that the operator needs no right to read nodes.
fn is_stranded(pod: &Pod, now: Timestamp) -> bool {
    let Some(status) = &pod.status else { return false };
    let scheduled = condition(status, "PodScheduled").filter(|it| it.status == "True" && status.start_time.is_none());
    let due = [scheduled.and_then(|it| it.last_transition_time.as_ref()), pod.metadata.deletion_timestamp.as_ref()];
    is_node_lost(status) || due.into_iter().flatten().any(|due| now.duration_since(due.0) > KUBELETS_TIME)
}

/// A kubelet gives a reason, and changes both conditions. The node controller does neither.
pub fn is_node_lost(status: &PodStatus) -> bool {
    condition(status, "Ready").is_some_and(|ready| ready.status == "False" && ready.reason.is_none())
        && condition(status, "ContainersReady").is_some_and(|containers| containers.status == "True")
}

fn condition<'a>(status: &'a PodStatus, kind: &str) -> Option<&'a PodCondition> {
    status.conditions.iter().flatten().find(|condition| condition.type_ == kind)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_pod_is_stranded_only_when_no_kubelet_tends_it() {
        let (long_ago, just_now) = ("2026-01-01T00:00:00Z", "2026-01-01T00:00:59Z");
        let judge = |deleted: Option<&str>, status: Value| {
            let pod = json!({"metadata": {"deletionTimestamp": deleted}, "status": status});
            is_stranded(&serde_json::from_value(pod).unwrap(), "2026-01-01T00:01:00Z".parse().unwrap())
        };
        let running = |ready: &str, reason: Option<&str>, containers: &str| {
            let conditions = json!([
                {"type": "Ready", "status": ready, "reason": reason},
                {"type": "ContainersReady", "status": containers},
                {"type": "PodScheduled", "status": "True", "lastTransitionTime": long_ago},
            ]);
            json!({"startTime": long_ago, "conditions": conditions})
        };
        let pending = |scheduled: &str, at: &str| json!({"conditions": [{"type": "PodScheduled", "status": scheduled, "lastTransitionTime": at}]});

        assert!(judge(None, running("False", None, "True")));
        assert!(judge(Some(long_ago), running("True", None, "True")));
        assert!(judge(None, pending("True", long_ago)));

        assert!(!judge(None, running("True", None, "True")));
        assert!(!judge(Some(just_now), running("True", None, "True")));
        assert!(!judge(None, running("False", Some("ContainersNotReady"), "False")));
        assert!(!judge(None, running("False", Some("ReadinessGatesNotReady"), "True")));
        assert!(!judge(None, pending("True", just_now)));
        assert!(!judge(None, pending("False", long_ago)));
    }
}
