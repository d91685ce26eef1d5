//! A stretch in which no other replica has held the Lease. Dropping it stops all writing.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::{
    bundled::Findings,
    installation::Installation,
    shared::Shared,
    supervisor::{self, Inheritance},
};
use crate::{
    api::{InstallationRef, Links},
    election::{EitherProof, MARKER_ALONE},
    fencing::authority::{HeldLease, Renewal},
    kubernetes::WatchHealth,
    zookeeper::timing,
};

pub struct Tenure {
    pub held_lease: HeldLease,
    pub bundled: Arc<Mutex<Findings>>,
    installation: Arc<Installation>,
    /// Set once the elections are listed and the sessions started.
    shared: Arc<OnceLock<Arc<Shared>>>,
    supervisor: JoinSet<()>,
}

impl Tenure {
    pub fn begin(
        installation: Arc<Installation>,
        renewal: Renewal,
        operator: InstallationRef,
        inheritance: Inheritance,
    ) -> Self {
        let (held_lease, shared, mut supervisor) =
            (HeldLease::new(renewal), Arc::<OnceLock<_>>::default(), JoinSet::new());
        let either_proof = EitherProof::new(inheritance.servers.clone(), inheritance.since, MARKER_ALONE);
        let bundled = Arc::new(Mutex::new(Findings { either_proof, warning: None }));
        supervisor.spawn(supervisor::supervise(
            installation.clone(),
            held_lease.authority(),
            operator,
            inheritance,
            bundled.clone(),
            shared.clone(),
        ));
        Self { held_lease, bundled, installation, shared, supervisor }
    }

    /// The links for the bulletin. An ensemble counts as lost as soon as it is late, so that a standby has made its
    /// offer in time.
    pub fn late_links(&self) -> Option<Links> {
        self.links(3)
    }

    /// The links, once an ensemble has been silent for so long that this replica should give way.
    pub fn lost_links(&self) -> Option<Links> {
        self.links(1)
    }

    fn links(&self, part_of_patience: u32) -> Option<Links> {
        let mut links = Links::default();
        for (name, (settings, ensemble)) in &self.shared.get()?.ensembles {
            let is_lost = ensemble.silence() >= timing::patience(settings.access.session_timeout) / part_of_patience;
            if is_lost { &mut links.lost } else { &mut links.reached }.insert(name.clone());
        }
        (!links.lost.is_empty()).then_some(links)
    }

    /// Returns if a task that all elections depend on has stopped.
    pub async fn failed(&mut self) {
        self.supervisor.join_next().await;
    }
}

impl Drop for Tenure {
    fn drop(&mut self) {
        self.installation.troubles.set_watches(&WatchHealth::default());
    }
}
