//! What the tasks of one tenure share.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::{
    bundled::Findings, limits::Limits, lookout::Lookout, metrics::Metrics, paths::Paths, settings::EnsembleSettings,
    troubles::Troubles,
};
use crate::{
    api::{InstallationRef, ProblemReason, Signer},
    election::{self, Agents, Effect, EitherProof, Election, Probes, Problem},
    fencing::authority::Authority,
    kubernetes::{Cache, Key, LiveLists, NodeCache, WatchHealth, Writer},
    zookeeper::{Ensemble, Seats},
};

pub struct Shared {
    pub cache: Arc<Cache>,
    pub nodes: Arc<NodeCache>,
    pub watch_health: watch::Receiver<WatchHealth>,
    pub operator: Arc<InstallationRef>,
    pub agents: watch::Receiver<Agents>,
    pub may_evict: bool,
    pub signer: watch::Receiver<Arc<Signer>>,
    /// What the replica found while it stood by. Each election takes its own.
    pub probes: Mutex<BTreeMap<Key, Probes>>,
    /// See [`election::LeaseTimes::taken`].
    pub taken: Mutex<Instant>,
    pub bundled: Arc<Mutex<Findings>>,
    pub lookout: Arc<Lookout>,
    pub limits: Limits,
    pub writer: Writer,
    pub live_lists: LiveLists,
    pub ensembles: BTreeMap<String, (EnsembleSettings, Ensemble)>,
    pub paths: Paths,
    pub authority: Authority,
    pub metrics: Metrics,
    pub troubles: Arc<Troubles>,
}

impl Shared {
    /// Whether there is an election of this name, or something that one has left behind.
    pub fn has_work(&self, key: &Key) -> bool {
        self.cache.election(key).is_some_and(|election| !election.deleted)
            || election::has_left_traces(&key.name, &self.cache.labelled_pods(key), &self.cache.services(key))
    }

    pub fn either_proof(&self, election: &Election) -> Option<EitherProof> {
        let (settings, _) = self.ensembles.get(&election.spec.ensemble)?;
        (settings.access.private && !settings.server_pods.is_empty()).then(|| self.bundled.lock().either_proof.clone())
    }

    pub fn seats(&self, election: &Election) -> Result<Seats, Problem> {
        let name = &election.spec.ensemble;
        let (settings, ensemble) = self.ensembles.get(name).ok_or_else(|| {
            let message = format!("the operator's settings have no ensemble named {name:?}");
            let remedy = "Add it to ensembles, in the chart's values or kustomize's config.yaml. If the name is wrong, create the election again, since spec.ensemble cannot change.";
            Problem::new(ProblemReason::UnknownEnsemble, Effect::Halts, message, remedy)
        })?;
        Ok(Seats::new(ensemble.clone(), settings.locate(&election.namespace, &election.path())?, election))
    }
}
