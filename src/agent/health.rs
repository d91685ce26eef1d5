//! The agent's readiness and metrics.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use parking_lot::Mutex;
use prometheus_client::{
    encoding::text,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

use crate::{api::MAX_MESSAGE, http::health::Monitored, util::text::printable};

/// A Service's namespace and name. Kubernetes allows no character in either that a metric's label would have to escape.
pub type Name = (String, String);
/// Identifies a watch by its namespace, which is `None` for all namespaces, and by its kind.
type WatchId = (Option<String>, String);

pub struct AgentHealth {
    registry: Registry,
    services: Mutex<BTreeSet<Name>>,
    /// For each watch, why it is not running.
    watches: Mutex<BTreeMap<WatchId, Option<String>>>,
    cut: Family<[(&'static str, String); 2], Counter>,
    waiting: Gauge,
    errors: Counter,
}

fn labels((namespace, service): Name) -> [(&'static str, String); 2] {
    [("namespace", namespace), ("service", service)]
}

impl AgentHealth {
    pub fn new() -> Self {
        let (cut, waiting, errors) = (Family::default(), Gauge::default(), Counter::default());
        let mut registry = Registry::with_prefix("zoocrat_agent");
        registry.register("connections_cut", "Connections to an old leader that were cut", cut.clone());
        registry.register(
            "connections_waiting",
            "Connections that wait for the node to route to a new leader",
            waiting.clone(),
        );
        registry.register("errors", "Probes and rounds of nudges that could not be sent", errors.clone());
        Self { registry, services: Mutex::default(), watches: Mutex::default(), cut, waiting, errors }
    }

    /// Sets the Services that ask for resets. Each Service has a series in the metrics for as long as it asks.
    pub fn set_services(&self, names: BTreeSet<Name>) {
        let mut known = self.services.lock();
        names.difference(&known).for_each(|name| self.count_cut(name.clone(), 0));
        for gone in known.difference(&names) {
            self.cut.remove(&labels(gone.clone()));
        }
        *known = names;
    }

    pub fn count_cut(&self, name: Name, connections: usize) {
        self.cut.get_or_create(&labels(name)).inc_by(connections as u64);
    }

    pub fn set_waiting(&self, connections: usize) {
        self.waiting.set(connections.try_into().unwrap_or(i64::MAX));
    }

    pub fn count_error(&self) {
        self.errors.inc();
    }

    /// Records why a watch is not running, or with `None` that the watch runs.
    pub fn set_watch(&self, namespace: Option<&str>, kind: &str, problem: Option<String>) {
        let problem = problem.map(|problem| printable(&problem, MAX_MESSAGE));
        self.watches.lock().insert((namespace.map(str::to_owned), kind.to_owned()), problem);
    }
}

impl Monitored for AgentHealth {
    /// The agent is ready if it can watch any of its namespaces. As with the operator, one forbidden namespace does not
    /// stop the others.
    fn readiness(&self) -> (bool, Vec<String>) {
        let watches = self.watches.lock();
        let sees = |namespace| watches.iter().all(|((of, _), problem)| of != namespace || problem.is_none());
        (watches.keys().any(|(namespace, _)| sees(namespace)), watches.values().flatten().cloned().collect())
    }

    fn metrics(&self) -> Result<String, fmt::Error> {
        let mut page = String::new();
        text::encode(&mut page, &self.registry).map(|()| page)
    }
}
