//! Which flows are stale, and when they may be cut. This module does no I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use k8s_openapi::api::{core::v1::Service, discovery::v1::EndpointSlice};
use kube::ResourceExt;

use super::flow::Flow;
use crate::api::{Resets, keys};

/// The time that requests get to finish after the node has moved, unless the election says `Reset`.
const GRACE: Duration = Duration::from_secs(1);
const SERVICE_NAME: &str = "kubernetes.io/service-name";

/// The routes by ClusterIP. A dual-stack Service has two routes, which kube-proxy changes at different moments.
pub type ServiceRoutes = BTreeMap<IpAddr, ServiceRoute>;

/// One Service in one IP family.
#[derive(Clone, Debug, PartialEq)]
pub struct ServiceRoute {
    pub namespace: String,
    pub service: String,
    /// The addresses that the cluster has given to this Service. `externalIPs` are left out, because the Service's
    /// author could put anyone's address there.
    pub frontends: BTreeSet<SocketAddr>,
    pub node_ports: BTreeSet<u16>,
    /// The Service's endpoints, ready or not. A leader that is sick keeps its connections until it is replaced.
    pub backends: BTreeSet<IpAddr>,
    /// A new connection to the ClusterIP must reach an endpoint, from any node.
    pub is_served: bool,
    /// For how long stale flows stay after the node has stopped routing to their backend.
    pub grace: Duration,
    /// The watches that the route comes from are running.
    pub is_current: bool,
    /// Whether any slice has been seen. Kubernetes keeps an empty slice even for a Service with no endpoint.
    has_slices: bool,
    /// Whether the internal traffic policy is `Local`. The ClusterIP then reaches nobody from a node that lacks the
    /// leader.
    is_node_local: bool,
}

#[derive(Default)]
struct Endpoints {
    addresses: Vec<IpAddr>,
    is_any_ready: bool,
}

pub fn routes<'a>(
    services: impl Iterator<Item = &'a Service>,
    slices: impl Iterator<Item = &'a EndpointSlice>,
) -> ServiceRoutes {
    let mut endpoints = BTreeMap::<_, Endpoints>::new();
    for slice in slices {
        let addresses = slice.endpoints.iter().flat_map(|endpoint| &endpoint.addresses);
        let service = (slice.metadata.namespace.as_ref(), slice.labels().get(SERVICE_NAME));
        let known = endpoints.entry(service).or_default();
        known.addresses.extend(addresses.filter_map(|address| address.parse::<IpAddr>().ok()));
        known.is_any_ready |=
            slice.endpoints.iter().any(|it| it.conditions.as_ref().and_then(|it| it.ready) != Some(false));
    }
    let of_service = |service: &'a Service| {
        let endpoints = endpoints.get(&(service.metadata.namespace.as_ref(), service.metadata.name.as_ref()));
        // The ClusterIP of a headless Service is "None", which does not parse.
        let cluster_ips = service.spec.iter().flat_map(|spec| spec.cluster_ips.iter().flatten());
        let cluster_ips = cluster_ips.filter_map(|address| address.parse().ok());
        cluster_ips.map(move |ip| (ip, ServiceRoute::new(service, ip, endpoints)))
    };
    services.flat_map(of_service).collect()
}

impl ServiceRoute {
    fn new(service: &Service, cluster_ip: IpAddr, endpoints: Option<&Endpoints>) -> Self {
        let is_of_family = |address: &IpAddr| address.is_ipv4() == cluster_ip.is_ipv4();
        let ports = service.spec.iter().flat_map(|spec| spec.ports.iter().flatten());
        let ports = ports.filter(|port| port.protocol.as_deref().is_none_or(|protocol| protocol == "TCP"));
        let balancers = service.status.iter().flat_map(|status| &status.load_balancer);
        let balancers = balancers.flat_map(|balancer| balancer.ingress.iter().flatten());
        let addresses = balancers.filter_map(|ingress| ingress.ip.as_ref()?.parse().ok()).chain([cluster_ip]);
        let at = |ip| ports.clone().filter_map(move |port| Some(SocketAddr::new(ip, port.port.try_into().ok()?)));
        let policy = service.spec.as_ref().and_then(|spec| spec.internal_traffic_policy.as_deref());
        let backends = endpoints.iter().flat_map(|it| &it.addresses).copied().filter(is_of_family);
        let (backends, is_node_local) = (BTreeSet::from_iter(backends), policy == Some("Local"));
        let resets = service.labels().get(keys::STALE_CONNECTIONS).and_then(|value| value.parse().ok());
        Self {
            namespace: service.namespace().unwrap_or_default(),
            service: service.name_any(),
            frontends: addresses.filter(is_of_family).flat_map(at).collect(),
            node_ports: ports.clone().filter_map(|port| port.node_port?.try_into().ok()).collect(),
            is_served: !is_node_local && !backends.is_empty() && endpoints.is_some_and(|it| it.is_any_ready),
            backends,
            grace: if resets == Some(Resets::AtOnce) { Duration::ZERO } else { GRACE },
            is_current: true,
            has_slices: endpoints.is_some(),
            is_node_local,
        }
    }

    pub fn name(&self) -> (String, String) {
        (self.namespace.clone(), self.service.clone())
    }

    /// Returns whether a flow that once belonged to this route still belongs to it.
    pub fn owns(&self, flow: &Flow) -> bool {
        self.frontends.contains(&flow.frontend) || self.node_ports.contains(&flow.frontend.port())
    }

    /// A port of the route's ClusterIP.
    pub fn inner_frontend(&self, cluster_ip: IpAddr) -> Option<SocketAddr> {
        self.frontends.iter().copied().find(|frontend| frontend.ip() == cluster_ip)
    }

    /// Whether the node and the slices agree, so that the route's stale flows may be cut. Otherwise either may be behind.
    ///
    /// `routed` has the backends to which probes were translated, after the flows had been seen. No flow to those
    /// backends is ever cut, since only flows to backends outside the slices are stale. A firewall can also drop a
    /// probe, so an empty `routed` counts only where kube-proxy has cause to route nowhere.
    pub fn has_moved(&self, routed: &BTreeSet<IpAddr>, probed_only_cluster_ip: bool) -> bool {
        let is_closed = self.has_slices && (self.backends.is_empty() || (self.is_node_local && probed_only_cluster_ip));
        self.is_current && if routed.is_empty() { is_closed } else { routed.is_subset(&self.backends) }
    }
}

/// Finds a flow's route among many.
pub struct Index<'a> {
    by_frontend: BTreeMap<SocketAddr, (IpAddr, &'a ServiceRoute)>,
}

impl<'a> Index<'a> {
    /// A NodePort counts only at the node's own addresses, since any other Service may use the same number for its
    /// port.
    pub fn new(routes: &'a ServiceRoutes, node: &BTreeSet<IpAddr>) -> Self {
        let mut by_frontend = BTreeMap::new();
        for (cluster_ip, route) in routes {
            let addresses = node.iter().filter(|address| address.is_ipv4() == cluster_ip.is_ipv4());
            let node_ports = addresses.flat_map(|ip| route.node_ports.iter().map(|port| SocketAddr::new(*ip, *port)));
            let frontends = route.frontends.iter().copied().chain(node_ports);
            by_frontend.extend(frontends.map(|frontend| (frontend, (*cluster_ip, route))));
        }
        Self { by_frontend }
    }

    /// Returns the ClusterIP of the flow's route, if the slices say that the flow is stale.
    pub fn stale(&self, flow: &Flow) -> Option<IpAddr> {
        let (cluster_ip, route) = self.by_frontend.get(&flow.frontend)?;
        (!route.backends.contains(&flow.backend.ip())).then_some(*cluster_ip)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn example(policy: &str, endpoints: &[(&str, &str)]) -> ServiceRoutes {
        let service = json!({
            "metadata": {"namespace": "shop", "name": "web"},
            "spec": {
                "clusterIPs": ["10.96.0.7", "fd00:96::7"], "externalIPs": ["10.96.0.8"], "internalTrafficPolicy": policy,
                "ports": [{"port": 80, "nodePort": 30080}, {"port": 53, "protocol": "UDP"}],
            },
            "status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}, {"hostname": "example.com"}]}},
        });
        let slice = |(namespace, address): &(&str, &str)| {
            let metadata = json!({"namespace": namespace, "labels": {SERVICE_NAME: "web"}});
            let slice = json!({"metadata": metadata, "addressType": "IPv4", "endpoints": [{"addresses": [address]}]});
            serde_json::from_value(slice).unwrap()
        };
        let slices: Vec<EndpointSlice> = endpoints.iter().map(slice).collect();
        routes([serde_json::from_value(service).unwrap()].iter(), slices.iter())
    }

    #[test]
    fn only_flows_through_the_services_own_addresses_to_a_backend_outside_its_own_slices_are_stale() {
        let routes = example("Cluster", &[("shop", "10.244.1.2"), ("shop", "fd00:244::2"), ("other", "10.244.1.1")]);
        let index = Index::new(&routes, &["10.200.0.1".parse().unwrap()].into());
        for (frontend, backend, is_stale) in [
            ("10.96.0.7:80", "10.244.1.1:8080", true),
            ("192.0.2.1:80", "10.244.1.1:8080", true),
            ("10.200.0.1:30080", "10.244.1.1:8080", true),
            ("[fd00:96::7]:80", "[fd00:244::1]:8080", true),
            ("10.96.0.7:80", "10.244.1.2:9999", false),
            ("[fd00:96::7]:80", "[fd00:244::2]:8080", false),
            ("10.96.0.7:53", "10.244.1.1:53", false),
            ("10.96.0.8:80", "10.244.1.1:8080", false),
            ("10.96.0.9:30080", "10.244.1.1:8080", false),
        ] {
            let (frontend, backend) = (frontend.parse().unwrap(), backend.parse().unwrap());
            let flow = Flow { backend, ..Flow::between(frontend, frontend, 0) };
            assert_eq!(index.stale(&flow).is_some(), is_stale, "{flow:?}");
        }
    }

    #[test]
    fn flows_are_cut_only_when_the_node_agrees_with_the_slices() {
        let (a, b, nobody) = ("10.244.1.1", "10.244.1.2", "");
        for (policy, sliced, routed, only_cluster_ip, has_moved) in [
            ("Cluster", Some(b), &[b][..], false, true),
            ("Cluster", Some(nobody), &[], false, true),
            ("Local", Some(b), &[], true, true),
            ("Local", Some(b), &[], false, false),
            ("Cluster", Some(b), &[a], true, false),
            ("Cluster", Some(b), &[a, b], true, false),
            ("Cluster", Some(b), &[], true, false),
            ("Cluster", Some(nobody), &[a], true, false),
            ("Cluster", None, &[], true, false),
        ] {
            let routes = example(policy, &Vec::from_iter(sliced.map(|address| ("shop", address))));
            let routed = routed.iter().map(|address| address.parse().unwrap()).collect();
            let judged = routes.values().next().unwrap().has_moved(&routed, only_cluster_ip);
            assert_eq!(judged, has_moved, "{policy}, {sliced:?}, {routed:?}");
        }
    }
}
