//! The agent's readiness and metrics.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use prometheus_client::{
    encoding::text,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use tracing::warn;

use super::node;
use crate::{
    api::{AgentReport, MAX_MESSAGE},
    http::health::Monitored,
    util::text::printable,
};

/// A Service's namespace and name. Kubernetes allows no character in either that a metric's label would have to escape.
pub type Name = (String, String);
/// Identifies a watch by its namespace, which is `None` for all namespaces, and by its kind.
type WatchId = (Option<String>, String);

/// For how long a nudge that a firewall has refused is reported. Only the next handover could show that it is mended.
const REFUSAL_COUNTS: Duration = Duration::from_secs(600);

/// Why the agent cannot work.
#[derive(Default)]
struct Obstacles {
    node: Option<String>,
    translation: Option<String>,
    refused_at: Option<Instant>,
}

pub struct AgentHealth {
    pod: Option<String>,
    obstacles: Mutex<Obstacles>,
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
    pub fn new(pod: Option<String>) -> Self {
        let (cut, waiting, errors) = (Family::default(), Gauge::default(), Counter::default());
        let mut registry = Registry::with_prefix("zoocrat_agent");
        registry.register("connections_cut", "Connections to an old leader that were cut", cut.clone());
        registry.register(
            "connections_waiting",
            "Connections that wait for the node to leave an old leader, or for their grace",
            waiting.clone(),
        );
        registry.register("errors", "Probes and rounds of nudges that could not be sent", errors.clone());
        let (obstacles, services, watches) = Default::default();
        Self { pod, obstacles, registry, services, watches, cut, waiting, errors }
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

    /// Records what the node lacks, or with `None` that it lacks nothing.
    pub fn set_node(&self, lack: Option<String>) {
        note(&mut self.obstacles.lock().node, lack);
    }

    pub fn set_translation(&self, failure: Option<String>) {
        note(&mut self.obstacles.lock().translation, failure);
    }

    pub fn saw_refused_nudge(&self) {
        self.obstacles.lock().refused_at = Some(Instant::now());
    }

    fn obstacle(&self) -> Option<String> {
        let Obstacles { node, translation, refused_at } = &*self.obstacles.lock();
        let refusal = refused_at.filter(|at| at.elapsed() < REFUSAL_COUNTS);
        let network = node::other_network().ok().flatten();
        network.or(node.clone()).or(translation.clone()).or(refusal.map(|_| "a firewall refuses its nudges".to_owned()))
    }

    /// Records why a watch is not running, or with `None` that the watch runs. Returns whether it has started or stopped.
    pub fn set_watch(&self, namespace: Option<&str>, kind: &str, problem: Option<String>) -> bool {
        let runs = problem.is_none();
        let problem = problem.map(|problem| printable(&problem, MAX_MESSAGE));
        self.watches
            .lock()
            .insert((namespace.map(str::to_owned), kind.to_owned()), problem)
            .is_some_and(|old| old.is_none() != runs)
    }

    pub fn is_watching(&self, namespace: &str) -> bool {
        let watches = self.watches.lock();
        watches.iter().all(|((of, _), problem)| problem.is_none() || of.as_ref().is_some_and(|of| of != namespace))
    }
}

fn note(known: &mut Option<String>, obstacle: Option<String>) {
    if let Some(new) = obstacle.as_ref().filter(|_| obstacle != *known) {
        warn!("the agent cannot work on this node: {new}");
    }
    *known = obstacle;
}

impl Monitored for AgentHealth {
    /// The agent is ready if it can watch any of its namespaces. As with the operator, one forbidden namespace does not
    /// stop the others.
    fn readiness(&self) -> (bool, Vec<String>) {
        let watches = self.watches.lock();
        let sees = |namespace| watches.iter().all(|((of, _), problem)| of != namespace || problem.is_none());
        let problems = self.obstacle().into_iter().chain(watches.values().flatten().cloned());
        (watches.keys().any(|(namespace, _)| sees(namespace)), problems.collect())
    }

    fn report(&self) -> Option<String> {
        let (sees, problems) = self.readiness();
        let blindness = problems.last().filter(|_| !sees).cloned();
        serde_json::to_string(&AgentReport { pod: self.pod.clone(), obstacle: self.obstacle(), blindness }).ok()
    }

    fn metrics(&self) -> Result<String, fmt::Error> {
        let mut page = String::new();
        text::encode(&mut page, &self.registry).map(|()| page)
    }
}
