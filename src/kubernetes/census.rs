//! Live lists of the pods that have a role, shared among the elections of a namespace.
//!
//! Whatever the label selector, a list makes the API server read every pod in the namespace. One for each of a thousand
//! new elections would take it many minutes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube::{Api, Client, api::ListParams};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};

use super::{Cache, Key, PAGE, objects::Object, watch::key_of, within, writer::TIMEOUT};
use crate::{
    api::{Uid, Version, keys::PodKey},
    election::{Fault, Pod},
};

const LISTS_AT_ONCE: usize = 2;

/// By election.
type Found = BTreeMap<String, Vec<(Uid, Version)>>;

pub struct Census {
    client: Client,
    cache: Arc<Cache>,
    /// By namespace. A round leaves here before its list is sent, so nobody gets a list that is older than their asking.
    boarding: Mutex<BTreeMap<String, Arc<Round>>>,
    lists: Semaphore,
}

#[derive(Default)]
struct Round {
    elections: Mutex<BTreeSet<String>>,
    found: OnceCell<Result<Found, Fault>>,
}

impl Census {
    pub fn new(client: Client, cache: Arc<Cache>) -> Self {
        Self { client, cache, boarding: Mutex::default(), lists: Semaphore::new(LISTS_AT_ONCE) }
    }

    /// The pods that had a role in the election at some moment after this call. They are in the cache too.
    pub async fn take(&self, election: &Key) -> Result<Vec<(Uid, Version)>, Fault> {
        let round = {
            let mut boarding = self.boarding.lock();
            let round = boarding.entry(election.namespace.clone()).or_default();
            round.elections.lock().insert(election.name.clone());
            round.clone()
        };
        let list = async || {
            let _turn = self.lists.acquire().await;
            self.boarding.lock().retain(|_, boarding| !Arc::ptr_eq(boarding, &round));
            let elections = round.elections.lock().clone();
            Box::pin(self.list(&election.namespace, elections)).await
        };
        let found = round.found.get_or_init(list).await.as_ref().map_err(Fault::clone)?;
        Ok(found.get(&election.name).cloned().unwrap_or_default())
    }

    /// All pages show the same moment.
    async fn list(&self, namespace: &str, elections: BTreeSet<String>) -> Result<Found, Fault> {
        let api = Api::<<Pod as Object>::Raw>::namespaced(self.client.clone(), namespace);
        let mut params = ListParams::default().limit(PAGE);
        // A selector cannot ask for any of several keys.
        params.label_selector = elections.first().filter(|_| elections.len() == 1).map(|only| PodKey::Role.of(only));
        let mut found = Found::new();
        loop {
            let page = within(TIMEOUT, api.list(&params)).await?;
            for raw in page.items {
                let (key, pod) = (key_of(&raw), Pod::trim(raw));
                for (name, _) in pod.marks.iter().filter(|(name, it)| it.has(PodKey::Role) && elections.contains(*name))
                {
                    found.entry(name.clone()).or_default().push((pod.uid.clone(), pod.version));
                }
                self.cache.update(namespace, |table| table.replied(&key, pod));
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(found);
            }
        }
    }
}
