//! The facts that a simulated replica has.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{
    api::{Caches, key},
    replica::Tenure,
    world::{NAME, World},
};
use crate::{
    api::{InstallationRef, ZkPath},
    election::{Agents, Capabilities, Election, Facts, LeaseTimes, Marker, Pod, Service, Sources, ZooKeeper},
};

pub struct ReplicaSources<'a> {
    pub world: &'a World,
    pub replica: usize,
}

impl Sources for ReplicaSources<'_> {
    fn election(&self) -> Option<Arc<Election>> {
        let provisional = self.tenure().provisional.as_ref().filter(|_| !self.has_listed());
        let mut election = provisional.or(self.caches().elections.get(&key(NAME)))?.clone();
        if let Some((_, status)) =
            self.tenure().driver.believed_status.as_ref().filter(|(at, _)| *at == election.version)
        {
            Arc::make_mut(&mut election).status = status.clone();
        }
        Some(election)
    }

    fn has_listed(&self) -> bool {
        self.tenure().has_listed(self.world.time)
    }

    fn facts(&self, election: &Arc<Election>) -> Facts {
        let mut facts = self.true_facts(election);
        self.world.falsify_for_a_decision(&mut facts);
        facts
    }

    fn facts_for_renewal(&self, election: &Arc<Election>) -> Facts {
        let mut facts = Facts { services: Vec::new(), ..self.true_facts(election) };
        facts.pods.retain(|pod| election.record().claim().is_some_and(|claim| claim.pod_uid == pod.uid));
        self.world.falsify_for_a_renewal(&mut facts);
        facts
    }

    fn traces(&self) -> (Vec<Arc<Pod>>, Vec<Arc<Service>>) {
        let believed = self.tenure().driver.believed_pod.as_ref();
        let believe =
            |pod: &Arc<Pod>| believed.filter(|it| it.version == pod.version).cloned().map_or(pod.clone(), Arc::new);
        let Caches { pods, services, .. } = self.caches();
        (pods.in_namespace("sim").map(believe).collect(), services.in_namespace("sim").cloned().collect())
    }
}

impl ReplicaSources<'_> {
    fn tenure(&self) -> &Tenure {
        self.world.replicas[self.replica].tenure.as_ref().unwrap()
    }

    fn caches(&self) -> &Caches {
        self.tenure().caches.as_ref().unwrap()
    }

    fn true_facts(&self, election: &Arc<Election>) -> Facts {
        let (world, tenure, (mut pods, services)) = (self.world, self.tenure(), self.traces());
        pods.retain(|pod| self.has_listed() && election.concerns(pod));
        let marker = Marker { made: world.instant(tenure.fenced), found: Some(world.instant(tenure.proved)) };
        let zookeeper = ZooKeeper {
            connection: tenure.connection,
            private: world.replicas[self.replica].private,
            safe_until: world.instant(tenure.safe_until),
            short_timeout: None,
            path: Some(ZkPath::prefix(NAME).unwrap()),
            children: tenure.children.clone(),
            nested_path: None,
            is_path_missing: false,
            last_token: tenure.last_token.filter(|_| tenure.children.is_some()),
            are_children_current: !tenure.has_heard_of_change,
            marker: tenure.session.map(|_| marker),
            room: usize::MAX,
            problem: None,
        };
        let installation =
            InstallationRef { lease: "sim/zoocrat".into(), since: Time(Default::default()), asked_by: None };
        Facts {
            election: election.clone(),
            pods,
            services,
            slices: Vec::new(),
            nodes: world.nodes(),
            reach: world.reach(self.replica),
            zookeeper,
            operator: installation.into(),
            capabilities: Capabilities { agents: Agents::Ready, may_evict: true, key: None },
            lease: LeaseTimes { renewed: world.instant(tenure.renewed), taken: tenure.taken },
            either_proof: world.replicas[self.replica].uses_either_proof.then(|| tenure.either_proof.clone()),
        }
    }
}
