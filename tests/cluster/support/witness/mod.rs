//! Watches every change to a namespace's pods and Services, and judges each.

mod record;
mod watch;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use k8s_openapi::api::core::v1::{Pod, Service};
use kube::{Api, Client, ResourceExt};
use tokio::task::JoinSet;

pub use self::record::FORGED;
use self::record::{Observations, Watched};
use super::{Leader, eventually, want};

pub struct Witness {
    pods: Api<Pod>,
    services: Api<Service>,
    record: Arc<Mutex<Observations>>,
    watches: Mutex<JoinSet<()>>,
}

impl Witness {
    pub async fn start(client: &Client, namespace: &str) -> Self {
        let (pods, services) = (Api::namespaced(client.clone(), namespace), Api::namespaced(client.clone(), namespace));
        let (record, mut watches) = (Arc::<Mutex<Observations>>::default(), JoinSet::new());
        watches.spawn(watch::follow::<Pod>(pods.clone(), record.clone()));
        watches.spawn(watch::follow::<Service>(services.clone(), record.clone()));
        let witness = Self { pods, services, record, watches: watches.into() };
        witness.catch_up().await;
        witness
    }

    /// A restarted API server cannot go on with a watch, so a test that restarts it must accept a gap. What is there
    /// after the gap is still judged.
    pub fn accept_gaps(&self) {
        self.record.lock().unwrap().accepts_gaps = true;
    }

    /// Waits until the witness has seen all that happened before the call.
    async fn catch_up(&self) {
        self.catch_up_with(&self.services).await;
        self.catch_up_with(&self.pods).await;
    }

    async fn catch_up_with<K: Watched>(&self, api: &Api<K>) {
        eventually("the witness has caught up", async || {
            let ended = self.watches.lock().unwrap().try_join_next();
            assert!(ended.is_none(), "the witness's own watch has ended: {ended:?}");
            let objects = api.list(&Default::default()).await.map_err(|error| error.to_string())?;
            let live: BTreeMap<_, _> = objects.iter().map(|it| (it.name_any(), it.resource_version())).collect();
            want!(K::seen(&mut self.record.lock().unwrap()).clone(), Some(live));
            Ok(())
        })
        .await;
    }

    /// Every term of the election so far, oldest first.
    pub async fn terms(&self, election: &str) -> Vec<Leader> {
        self.catch_up().await;
        self.record.lock().unwrap().terms(election)
    }

    pub async fn violations(&self) -> Vec<String> {
        self.catch_up().await;
        self.record.lock().unwrap().violations()
    }
}

#[tokio::test]
#[should_panic(expected = "the witness's own watch has ended")]
async fn a_witness_whose_watch_has_ended_fails_the_test() {
    let witness = Witness::start(&Client::try_default().await.unwrap(), "default").await;
    witness.watches.lock().unwrap().abort_all();
    tokio::task::yield_now().await;
    witness.violations().await;
}
