//! A Service, and the EndpointSlices that others have added to it.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use litemap::LiteMap;

use crate::api::{
    Resets, ServicePort, Uid, Version,
    keys::{OwnService, PodKey},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Service {
    pub name: String,
    pub uid: Uid,
    pub version: Version,
    /// The value of the Service's `zoocrat.io/election` label.
    pub election: Option<String>,
    /// The value of the Service's `zoocrat.io/term` annotation.
    pub term: Option<String>,
    /// What the Service's label asks of the agent.
    pub resets: Option<Resets>,
    pub selector: LiteMap<String, String>,
    /// A field manager, other than the operator or a one-off kubectl command, that has set the selector.
    pub selector_manager: Option<String>,
    /// Some entry of the selector is also a label of the Service.
    pub selector_repeats_a_label: bool,
    /// Some tool applies the Service on the server's side, and could not set a selector, because the operator counts as
    /// the selector's manager.
    pub blocks_apply: bool,
    /// The Service requires both IP families, though nobody asked for that. A headless Service made with no selector
    /// does.
    pub dual_stack_by_default: bool,
    /// The Service's type is ExternalName, so its selector has no effect.
    pub external_name: bool,
    /// The Service has `publishNotReadyAddresses`.
    pub reaches_unready_pods: bool,
    /// The container ports to which the Service sends TCP.
    pub tcp_targets: Box<[IntOrString]>,
    /// The Service's shape, if an operator created the Service.
    pub owned: Option<Shape>,
    pub terminating: bool,
}

/// An EndpointSlice. Its Service sends traffic to its endpoints, whatever the selector says.
#[derive(Clone, Debug, PartialEq)]
pub struct Slice {
    pub name: String,
    pub uid: Uid,
    pub version: Version,
    pub service: String,
    pub has_endpoints: bool,
}

/// What `spec.service` decides about a Service, apart from its selector.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    pub owner: Option<Uid>,
    pub cluster_ip_only: bool,
    pub ports: Vec<ServicePort>,
    /// The operator, and not a user, has set `publishNotReadyAddresses`.
    pub opened_to_unready_pods: bool,
}

impl Service {
    /// The election and the member, if the selector has exactly the form that the operator writes.
    pub fn target(&self) -> Option<(&str, &str)> {
        let (key, value) = self.selector.first().filter(|_| self.selector.len() == 1)?;
        match PodKey::parse(key)? {
            (PodKey::Member, election) => Some((election, value)),
            _ => None,
        }
    }

    /// The elections among whose facts the Service belongs.
    pub fn elections(&self) -> impl Iterator<Item = &str> {
        let named = OwnService::parse(&self.name).map(|(_, election)| election);
        let selected =
            self.selector.keys().filter_map(|key| PodKey::parse(key)).filter(|(kind, _)| *kind == PodKey::Member);
        self.election.as_deref().into_iter().chain(named).chain(selected.map(|(_, election)| election))
    }
}
