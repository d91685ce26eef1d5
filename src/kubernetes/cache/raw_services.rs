//! Services and EndpointSlices as they arrive, and their conversion to facts.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::{core::v1 as core, discovery::v1::EndpointSlice},
    apimachinery::pkg::{
        apis::meta::v1::{ManagedFieldsEntry, ObjectMeta},
        util::intstr::IntOrString,
    },
};
use kube::Resource;
use litemap::LiteMap;
use serde::{Deserialize, de::IgnoredAny};

use super::raw::{MANAGED_BY, Object, entry, uid, version};
use crate::{
    api::{
        LeaderElection, Protocol, ServicePort, Uid, Version,
        keys::{self, OwnService},
    },
    election::{Service, Shape, Slice},
    kubernetes::request::MANAGER,
    util::Shrink,
};

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = core::Service)]
pub struct RawService {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: RawServiceSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawServiceSpec {
    r#type: String,
    selector: BTreeMap<String, String>,
    ports: Vec<ServicePort>,
    ip_family_policy: String,
    publish_not_ready_addresses: bool,
}

impl Object for Service {
    type Raw = RawService;

    fn trim(RawService { metadata, spec }: RawService) -> Self {
        let name = metadata.name.clone().unwrap_or_default();
        let label = |key: &str| entry(metadata.labels.as_ref(), key);
        let controller = metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true));
        // The label identifies a Service whose election was deleted with `--cascade=orphan`, or restored from a backup.
        let ours = OwnService::parse(&name).is_some_and(|(_, election)| match controller {
            Some(owner) => owner.kind == LeaderElection::kind(&()) && owner.name == election,
            None => label(MANAGED_BY).is_some_and(|manager| manager == MANAGER),
        });
        let managers = metadata.managed_fields.as_deref().unwrap_or_default();
        let is_applied = managers.iter().any(|manager| manager.operation.as_deref() == Some("Apply"));
        let mut selector = LiteMap::from_iter(spec.selector);
        selector.shrink_to_fit();
        Self {
            uid: uid(&metadata),
            version: version(&metadata),
            election: label(keys::ELECTION),
            term: entry(metadata.annotations.as_ref(), keys::SERVICE_TERM),
            resets: label(keys::STALE_CONNECTIONS).and_then(|value| value.parse().ok()),
            selector_manager: managers_of(managers, "selector").find(|name| !edits_once(name)).map(str::to_owned),
            selector_repeats_a_label: selector.iter().any(|(key, value)| label(key).as_ref() == Some(value)),
            selector,
            blocks_apply: is_applied && managers_of(managers, "selector").any(|name| name == MANAGER),
            dual_stack_by_default: spec.ip_family_policy == "RequireDualStack"
                && managers_of(managers, "ipFamilyPolicy").next().is_none(),
            external_name: spec.r#type == "ExternalName",
            reaches_unready_pods: spec.publish_not_ready_addresses,
            tcp_targets: spec.ports.iter().filter_map(tcp_target).collect(),
            owned: ours.then(|| Shape {
                owner: controller.map(|owner| Uid(owner.uid.as_str().into())),
                cluster_ip_only: spec.r#type == "ClusterIP",
                // The ports are cloned, because a clone has no spare capacity.
                ports: spec.ports.clone(),
                opened_to_unready_pods: spec.publish_not_ready_addresses
                    && managers_of(managers, "publishNotReadyAddresses").any(|name| name == MANAGER),
            }),
            terminating: metadata.deletion_timestamp.is_some(),
            name,
        }
    }

    fn uid(&self) -> &Uid {
        &self.uid
    }

    fn version(&self) -> Version {
        self.version
    }
}

fn tcp_target(port: &ServicePort) -> Option<IntOrString> {
    (port.protocol == Protocol::Tcp).then(|| port.target_port.clone().unwrap_or(IntOrString::Int(port.port)))
}

/// Returns the field managers that have set this field of the spec.
fn managers_of<'a>(managers: &'a [ManagedFieldsEntry], field: &str) -> impl Iterator<Item = &'a str> {
    let pointer = format!("/f:spec/f:{field}");
    let owners =
        managers.iter().filter(move |it| it.fields_v1.as_ref().is_some_and(|set| set.0.pointer(&pointer).is_some()));
    owners.filter_map(|owner| owner.manager.as_deref())
}

/// Returns whether the manager makes one-off edits. Such an edit is drift, and is repaired. A tool that applies
/// manifests would put its selector back.
fn edits_once(manager: &str) -> bool {
    [MANAGER, "kubectl-edit", "kubectl-patch", "kubectl-set"].contains(&manager)
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = EndpointSlice)]
pub struct RawSlice {
    metadata: ObjectMeta,
    endpoints: Option<Vec<IgnoredAny>>,
}

impl Object for Slice {
    type Raw = RawSlice;

    /// Only slices that Kubernetes did not make matter. Kubernetes makes its own slices from a selector or from
    /// Endpoints, and the operator's selector replaces both kinds.
    const LABELS: Option<&str> = Some(
        "kubernetes.io/service-name,endpointslice.kubernetes.io/managed-by notin \
         (endpointslice-controller.k8s.io,endpointslicemirroring-controller.k8s.io)",
    );

    fn trim(RawSlice { metadata, endpoints }: RawSlice) -> Self {
        Self {
            uid: uid(&metadata),
            version: version(&metadata),
            service: entry(metadata.labels.as_ref(), "kubernetes.io/service-name").unwrap_or_default(),
            has_endpoints: endpoints.is_some_and(|endpoints| !endpoints.is_empty()),
            name: metadata.name.unwrap_or_default(),
        }
    }

    fn uid(&self) -> &Uid {
        &self.uid
    }

    fn version(&self) -> Version {
        self.version
    }
}
