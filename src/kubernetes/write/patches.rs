//! The bodies of writes. Every patch names the version that it applies to.

use k8s_openapi::jiff::Timestamp;
use kube::{Resource, api::ObjectMeta};
use serde_json::{Map, Value, json};

use crate::kubernetes::{cache::raw::MANAGED_BY, request::MANAGER};
use crate::{
    api::{
        LeaderElection, Resets, Status, Uid,
        keys::{self, OwnService, PodKey},
    },
    election::{DeletionCost, Election, Pod, PodKeys, ReadinessGate, Service},
};

const UNREADY: &str = "publishNotReadyAddresses";

pub fn pod_keys(election: &str, pod: &Pod, keys: &PodKeys) -> Value {
    let mut patch = json!({"metadata": {"resourceVersion": pod.version.to_string()}});
    for key in PodKey::ALL.into_iter().filter(|key| keys.get(*key) != pod.keys_of(election).get(*key)) {
        let map = if key.is_label() { "labels" } else { "annotations" };
        patch["metadata"][map][key.of(election)] = json!(keys.get(key));
    }
    let cost = pod.deletion_cost_with(election, keys);
    if cost != pod.deletion_cost {
        let value = (cost == DeletionCost::Leaders).then_some(keys::LEADERS_COST);
        patch["metadata"]["annotations"][keys::DELETION_COST] = json!(value);
    }
    if pod.key.is_some() && *keys == PodKeys::default() && pod.election_keys.keys().all(|other| other == election) {
        patch["metadata"]["annotations"][keys::KEY] = Value::Null;
    }
    patch
}

pub fn public_key(pod: &Pod, key: &str) -> Value {
    json!({"metadata": {"resourceVersion": pod.version.to_string(), "annotations": {keys::KEY: key}}})
}

/// This is a strategic merge patch, which leaves the pod's other conditions alone. The others are JSON merge patches.
pub fn readiness_gate(pod: &Pod, gate: ReadinessGate) -> Value {
    let ((status, reason, message), now) = (gate.condition(), format!("{:.0}", Timestamp::now()));
    let condition = json!({"type": keys::RELEASE, "status": status, "reason": reason, "message": message, "lastTransitionTime": now});
    json!({"metadata": {"resourceVersion": pod.version.to_string()}, "status": {"conditions": [condition]}})
}

pub fn status(election: &Election, status: &Status) -> Value {
    json!({
        "metadata": {"resourceVersion": election.version.to_string()},
        "status": replacing(&json!(election.status), json!(status)),
    })
}

pub fn selector(election: &str, service: &Service, member: Option<&Uid>, term: Option<&str>) -> Value {
    json!({
        "metadata": {"resourceVersion": service.version.to_string(), "annotations": {keys::SERVICE_TERM: term}},
        "spec": {"selector": replacing(&json!(service.selector), selecting(election, member))},
    })
}

/// Adapts a patch of the selector to a cluster that has only one IP family.
pub fn single_stack(mut patch: Value) -> Value {
    patch["spec"]["ipFamilyPolicy"] = json!("SingleStack");
    patch["spec"]["ipFamilies"] = Value::Null;
    patch
}

/// Removes the operator from the field managers. A write makes its author the manager of what it changes, so this patch
/// must change nothing else.
pub fn disown(metadata: &ObjectMeta) -> Value {
    let others: Vec<_> =
        metadata.managed_fields.iter().flatten().filter(|it| it.manager.as_deref() != Some(MANAGER)).collect();
    json!({"metadata": {"resourceVersion": metadata.resource_version, "managedFields": others}})
}

pub fn unsteer(election: &str, service: &Service) -> Value {
    json!({
        "metadata": {
            "resourceVersion": service.version.to_string(),
            "labels": {keys::STALE_CONNECTIONS: null},
            "annotations": {keys::SERVICE_TERM: null},
        },
        "spec": {"selector": {PodKey::Member.of(election): null}},
    })
}

pub fn ask_for_resets(service: &Service, resets: Option<Resets>) -> Value {
    let labels = json!({keys::STALE_CONNECTIONS: resets.map(|it| it.to_string())});
    json!({"metadata": {"resourceVersion": service.version.to_string(), "labels": labels}})
}

pub fn new_service(election: &Election, kind: OwnService, resets: Option<Resets>) -> Value {
    let mut service = shape(election, kind);
    if let Some(resets) = resets {
        service["metadata"]["labels"][keys::STALE_CONNECTIONS] = json!(resets.to_string());
    }
    service["apiVersion"] = json!("v1");
    service["kind"] = json!("Service");
    service["metadata"]["name"] = json!(kind.name(&election.name));
    service["spec"]["selector"] = match kind {
        OwnService::Leader => selecting(&election.name, None),
        OwnService::Followers => selecting_followers(&election.name),
    };
    service
}

pub fn reshape(election: &Election, kind: OwnService, service: &Service) -> Value {
    let mut patch = shape(election, kind);
    patch["metadata"]["resourceVersion"] = json!(service.version.to_string());
    if kind == OwnService::Followers {
        patch["spec"]["selector"] = replacing(&json!(service.selector), selecting_followers(&election.name));
    }
    if service.owned.as_ref().is_some_and(|shape| shape.opened_to_unready_pods) {
        patch["spec"][UNREADY] = json!(election.spec.candidates().admits_unready_pods().then_some(true));
    }
    patch
}

/// Returns the fields of a Service that the operator keeps up. The election's own labels are not passed on, because a
/// GitOps tool would take the Service for its own, and prune it.
fn shape(election: &Election, kind: OwnService) -> Value {
    let ports = Vec::from_iter(election.spec.ports_of(kind));
    let mut shape = json!({
        "metadata": {
            "labels": {MANAGED_BY: MANAGER},
            "ownerReferences": [{
                "apiVersion": LeaderElection::api_version(&()),
                "kind": LeaderElection::kind(&()),
                "name": election.name,
                "uid": election.uid,
                "controller": true,
            }],
        },
        "spec": {"type": "ClusterIP", "ports": ports},
    });
    if kind == OwnService::Leader {
        shape["metadata"]["labels"][keys::ELECTION] = json!(election.name);
    }
    if election.spec.candidates().admits_unready_pods() {
        shape["spec"][UNREADY] = json!(true);
    }
    shape
}

fn selecting_followers(election: &str) -> Value {
    json!({PodKey::Follower.of(election): keys::TRUE})
}

fn selecting(election: &str, member: Option<&Uid>) -> Value {
    json!({PodKey::Member.of(election): member.map_or(keys::NOBODY, |uid| &uid.0)})
}

/// Returns `new` with a null for each field that only `old` has, so that merging the result into `old` gives `new`.
fn replacing(old: &Value, new: Value) -> Value {
    let (Value::Object(old), Value::Object(_)) = (old, &new) else { return new };
    let mut patch: Map<String, Value> = old.keys().map(|key| (key.clone(), Value::Null)).collect();
    if let Value::Object(new) = new {
        for (key, value) in new {
            let value = replacing(old.get(&key).unwrap_or(&Value::Null), value);
            patch.insert(key, value);
        }
    }
    Value::Object(patch)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_removes_what_is_left_out_at_any_depth() {
        let old = json!({"leader": {"id": "web-0", "pod": "web-0"}, "history": [1, 2], "path": "/a"});
        let new = json!({"leader": {"id": "vm"}, "history": [3], "term": 4});
        let patch = json!({"leader": {"id": "vm", "pod": null}, "history": [3], "path": null, "term": 4});
        assert_eq!(replacing(&old, new), patch);
    }
}
