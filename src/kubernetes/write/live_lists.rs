//! Live lists of the pods that have a role, shared among the elections of a namespace.
//!
//! Whatever the label selector, a list makes the API server read every pod in the namespace. A separate list for each
//! of a thousand new elections would take many minutes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube::{Api, Client, api::ListParams};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};

use crate::{
    api::{Uid, Version, keys::PodKey},
    apiserver::{
        Key, key_of,
        request::{PAGE, TIMEOUT, within},
    },
    election::{Fault, Pod},
    kubernetes::cache::{Cache, Object},
};

const LISTS_AT_ONCE: usize = 2;

/// The pods that have a role, by the name of the election.
type PodsByElection = BTreeMap<String, Vec<(Uid, Version)>>;

pub struct LiveLists {
    client: Client,
    cache: Arc<Cache>,
    /// The lists that are not yet sent, by namespace. A list is removed from this map before it is sent, so no caller
    /// gets a list that began before its call.
    unsent: Mutex<BTreeMap<String, Arc<SharedList>>>,
    lists: Semaphore,
}

#[derive(Default)]
struct SharedList {
    elections: Mutex<BTreeSet<String>>,
    found: OnceCell<Result<PodsByElection, Fault>>,
}

impl LiveLists {
    pub fn new(client: Client, cache: Arc<Cache>) -> Self {
        Self { client, cache, unsent: Mutex::default(), lists: Semaphore::new(LISTS_AT_ONCE) }
    }

    /// Returns the pods that had a role in the election at some moment after this call began. The pods are also put
    /// into the cache.
    pub async fn pods_with_a_role(&self, election: &Key) -> Result<Vec<(Uid, Version)>, Fault> {
        let shared = {
            let mut unsent = self.unsent.lock();
            let shared = unsent.entry(election.namespace.clone()).or_default();
            shared.elections.lock().insert(election.name.clone());
            shared.clone()
        };
        let list = async || {
            let _turn = self.lists.acquire().await;
            self.unsent.lock().retain(|_, unsent| !Arc::ptr_eq(unsent, &shared));
            let elections = shared.elections.lock().clone();
            Box::pin(self.list(&election.namespace, elections)).await
        };
        let found = shared.found.get_or_init(list).await.as_ref().map_err(Fault::clone)?;
        Ok(found.get(&election.name).cloned().unwrap_or_default())
    }

    /// Lists the pods page by page. All pages show the same moment.
    async fn list(&self, namespace: &str, elections: BTreeSet<String>) -> Result<PodsByElection, Fault> {
        let api = Api::<<Pod as Object>::Raw>::namespaced(self.client.clone(), namespace);
        let mut params = ListParams::default().limit(PAGE);
        // A selector cannot ask for any of several keys.
        params.label_selector = elections.first().filter(|_| elections.len() == 1).map(|only| PodKey::Role.of(only));
        let mut found = PodsByElection::new();
        loop {
            let page = within(TIMEOUT, api.list(&params)).await?;
            for raw in page.items {
                let (key, pod) = (key_of(&raw), Pod::trim(raw));
                for (name, _) in
                    pod.election_keys.iter().filter(|(name, it)| it.has(PodKey::Role) && elections.contains(*name))
                {
                    found.entry(name.clone()).or_default().push((pod.uid.clone(), pod.version));
                }
                self.cache.update(namespace, |store| store.replied(&key, pod));
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(found);
            }
        }
    }
}
