//! What the caches and the session hold for one election.

use std::sync::Arc;

use super::{metrics::Meter, paths::PathUse, shared::Shared};
use crate::{
    apiserver::Key,
    election::{
        Capabilities, Connection, Election, Facts, LeaseTimes, Nodes, Now, Pod, Problem, Reach, Service, Sources,
        ZooKeeper,
    },
    zookeeper::Seats,
};

/// An election's place in an ensemble.
#[derive(Default)]
pub struct Placement<'a> {
    pub seats: Option<&'a Seats>,
    /// Why the election has no seats.
    pub problem: Option<&'a Problem>,
    pub path_use: Option<PathUse<'a>>,
}

/// Serves one turn of the driver's loop.
pub struct Caches<'a> {
    pub key: &'a Key,
    pub shared: &'a Shared,
    pub placement: &'a Placement<'a>,
    pub meter: &'a Meter,
    pub now: Now,
}

impl Sources for Caches<'_> {
    fn election(&self) -> Option<Arc<Election>> {
        let election = self.shared.cache.election(self.key)?;
        Some(match &self.placement.path_use {
            Some(path_use) => path_use.judge(election),
            None => election,
        })
    }

    fn has_listed(&self) -> bool {
        self.shared.watch_health.borrow().has_listed(&self.key.namespace)
    }

    /// The metrics show the election as each decision has seen it.
    fn facts(&self, election: &Arc<Election>) -> Facts {
        let (cache, pods) = (&self.shared.cache, self.shared.cache.pods(election));
        let facts = Facts {
            nodes: self.shared.nodes.of(election, &pods),
            reach: self.shared.lookout.reach(self.key, &pods),
            pods,
            services: cache.services(self.key),
            slices: cache.slices(self.key),
            ..self.facts_for_renewal(election)
        };
        if !election.is_provisional() {
            self.meter.see(election, facts.is_finished());
        }
        facts
    }

    fn facts_for_renewal(&self, election: &Arc<Election>) -> Facts {
        let (shared, is_shut_out) = (self.shared, election.path_taken_by.is_some());
        Facts {
            zookeeper: self.placement.seats.map_or_else(|| self.without_ensemble(), |seats| seats.facts(is_shut_out)),
            nodes: Nodes::default(),
            reach: Reach::default(),
            pods: Vec::from_iter(shared.cache.claimed_pod(election)),
            services: Vec::new(),
            slices: Vec::new(),
            election: election.clone(),
            operator: shared.operator.clone(),
            capabilities: Capabilities {
                agents: shared.agents.borrow().clone(),
                may_evict: shared.may_evict,
                key: Some(shared.signer.borrow().public_key().clone()),
            },
            lease: LeaseTimes { renewed: shared.authority.renewed(), taken: *shared.taken.lock() },
            either_proof: shared.either_proof(election),
        }
    }

    fn traces(&self) -> (Vec<Arc<Pod>>, Vec<Arc<Service>>) {
        (self.shared.cache.labelled_pods(self.key), self.shared.cache.services(self.key))
    }
}

impl Caches<'_> {
    fn without_ensemble(&self) -> ZooKeeper {
        ZooKeeper {
            connection: Connection::Lost,
            private: false,
            safe_until: self.now.instant,
            short_timeout: None,
            path: None,
            children: None,
            nested_path: None,
            is_path_missing: false,
            last_token: None,
            are_children_current: false,
            marker: None,
            room: 0,
            problem: self.placement.problem.cloned(),
        }
    }
}
