//! Objects as they arrive, with only the fields that matter, and their conversion to facts.

use std::{collections::BTreeMap, fmt::Debug, sync::Arc};

use k8s_openapi::{
    NamespaceResourceScope,
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
};
use kube::Resource;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    api::{self, IdPattern, LeaderElection, Schedule, Spec, Uid, Version, keys, template},
    election::Election,
    util::text::printable,
};

pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// A fact that comes from one Kubernetes object.
pub trait Object: Send + Sync + Sized + 'static {
    type Raw: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned
        + Send
        + Sync
        + 'static;

    /// A label selector, if only some objects of the kind matter.
    const LABELS: Option<&str> = None;

    fn trim(raw: Self::Raw) -> Self;
    fn uid(&self) -> &Uid;
    fn version(&self) -> Version;
}

pub fn version(metadata: &ObjectMeta) -> Version {
    Version(metadata.resource_version.as_deref().and_then(|version| version.parse().ok()).unwrap_or_default())
}

pub fn uid(metadata: &ObjectMeta) -> Uid {
    Uid(metadata.uid.as_deref().unwrap_or_default().into())
}

pub fn entry(map: Option<&BTreeMap<String, String>>, key: &str) -> Option<String> {
    map?.get(key).cloned()
}

/// Parses only the metadata that the operator uses. Above all it skips `managedFields`, which once parsed is many times
/// the size of everything that is kept.
pub fn lean_metadata<'de, D: Deserializer<'de>>(input: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Lean {
        name: Option<String>,
        generate_name: Option<String>,
        namespace: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        generation: Option<i64>,
        creation_timestamp: Option<Time>,
        deletion_timestamp: Option<Time>,
        deletion_grace_period_seconds: Option<i64>,
        labels: Option<BTreeMap<String, String>>,
        annotations: Option<BTreeMap<String, String>>,
    }
    Lean::deserialize(input).map(|lean| ObjectMeta {
        name: lean.name,
        generate_name: lean.generate_name,
        namespace: lean.namespace,
        uid: lean.uid,
        resource_version: lean.resource_version,
        generation: lean.generation,
        creation_timestamp: lean.creation_timestamp,
        deletion_timestamp: lean.deletion_timestamp,
        deletion_grace_period_seconds: lean.deletion_grace_period_seconds,
        labels: lean.labels,
        annotations: lean.annotations,
        ..ObjectMeta::default()
    })
}

/// An election whose spec and status are still untyped, so that one unreadable election does not break the watch for
/// all.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = LeaderElection)]
pub struct RawElection {
    #[serde(deserialize_with = "lean_metadata")]
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

/// Reads an election as the operator does.
pub fn read_election(object: &Value) -> serde_json::Result<Election> {
    RawElection::deserialize(object).map(Election::trim)
}

impl Object for Election {
    type Raw = RawElection;

    fn trim(RawElection { metadata, spec, status }: RawElection) -> Self {
        let name = metadata.name.clone().unwrap_or_default();
        let readable = Spec::deserialize(&spec).map_err(|error| error.to_string()).and_then(|spec| {
            let id = template::participant_id(spec.id_template(), template::Member::default());
            id.map(|_| spec).map_err(|error| format!("participantId: {error}"))
        });
        let frozen = readable.is_err();
        let (spec, invalid) = match readable {
            Ok(spec) => {
                let invalid = spec.validate(&name).err();
                (spec, invalid)
            }
            Err(error) => {
                // The path, the mode and the ensemble cannot change, so the election keeps its place in ZooKeeper until
                // the rest of the spec can be read.
                let place = json!({"path": spec["path"], "mode": spec["mode"], "ensemble": spec["ensemble"], "podSelector": {}});
                // The listener is kept too, so that the leader's grant is still renewed.
                let listener = Deserialize::deserialize(&spec["listener"]).ok();
                (
                    Spec { listener, ..Spec::deserialize(place).unwrap_or_default() },
                    Some(format!("this version of the operator cannot read the spec: {error}")),
                )
            }
        };
        Self {
            namespace: metadata.namespace.clone().unwrap_or_default(),
            name,
            uid: uid(&metadata),
            version: version(&metadata),
            generation: metadata.generation.unwrap_or_default(),
            created: metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default(),
            schedule: spec
                .turns()
                .and_then(|turns| Some(Arc::new(Schedule::new(turns.schedule.as_ref()?, turns.time_zone.as_deref())))),
            id_pattern: spec.id_pattern.as_deref().map(|text| Arc::new(IdPattern::new(text))),
            spec,
            status: Deserialize::deserialize(status).unwrap_or_default(),
            step_down: entry(metadata.annotations.as_ref(), keys::STEP_DOWN),
            successor: entry(metadata.annotations.as_ref(), keys::SUCCESSOR),
            step_down_by: entry(metadata.annotations.as_ref(), keys::STEP_DOWN_BY),
            paused: entry(metadata.annotations.as_ref(), keys::PAUSED),
            run_now: entry(metadata.annotations.as_ref(), keys::RUN_NOW).map(|id| printable(&id, api::MAX_NAME)),
            invalid,
            frozen,
            path_taken_by: None,
            deleted: metadata.deletion_timestamp.is_some(),
        }
    }

    fn uid(&self) -> &Uid {
        &self.uid
    }

    fn version(&self) -> Version {
        self.version
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spec_from_a_later_version_is_frozen_and_keeps_its_place() {
        let spec = json!({"path": "/web", "mode": "Selector", "ensemble": "a", "podSelector": {}, "whenDisconnected": "Later", "listener": {"port": 9090}});
        let election = read_election(&json!({"metadata": {"name": "web"}, "spec": spec})).unwrap();
        assert!(election.spec.listener.is_some(), "grants are still renewed");
        assert!(election.frozen && election.invalid.unwrap().contains("unknown variant `Later`"));
        assert_eq!((election.spec.path.as_str(), election.spec.ensemble.as_str()), ("/web", "a"));
    }
}
