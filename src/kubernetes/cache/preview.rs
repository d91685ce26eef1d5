//! The elections as a standby sees them, so that the standby can adopt their seats without waiting for a list.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube::Client;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::{
    raw::{Object, RawElection},
    store::Scope,
    watch::api,
};
use crate::{
    apiserver::{
        Key, key_of,
        watch::{Sink, WatchStatus, follow},
    },
    election::Election,
};

/// Watches the elections until it is dropped.
pub struct Preview {
    scopes: Vec<Arc<Seen>>,
    _tasks: JoinSet<()>,
}

#[derive(Default)]
struct Seen {
    elections: Mutex<BTreeMap<Key, Arc<Election>>>,
    watch: Mutex<WatchStatus>,
}

impl Preview {
    pub fn start(clients: &BTreeMap<Scope, Client>) -> Self {
        let mut tasks = JoinSet::new();
        let start = |(scope, client)| {
            let seen = Arc::<Seen>::default();
            tasks.spawn(follow(api::<Election>(client, scope), seen.clone()));
            seen
        };
        Self { scopes: clients.iter().map(start).collect(), _tasks: tasks }
    }

    /// Returns the elections, if every watch runs or is forbidden. Otherwise it returns no elections, because an
    /// election that was left out would lose its seats.
    pub fn into_elections(self) -> Vec<Arc<Election>> {
        let mut elections = Vec::new();
        for seen in self.scopes {
            match seen.watch.lock().clone() {
                watch if watch.is_up() => elections.extend(std::mem::take(&mut *seen.elections.lock()).into_values()),
                watch if watch.refused => {}
                _ => return Vec::new(),
            }
        }
        elections
    }
}

impl Sink for Arc<Seen> {
    type Raw = RawElection;

    fn begin_list(&self) -> BTreeSet<Key> {
        self.elections.lock().keys().cloned().collect()
    }

    fn put(&self, raw: RawElection) {
        self.elections.lock().insert(key_of(&raw), Arc::new(Election::trim(raw)));
    }

    fn delete(&self, raw: RawElection) {
        self.forget(&key_of(&raw));
    }

    fn forget(&self, key: &Key) {
        self.elections.lock().remove(key);
    }

    fn report(&self, change: impl FnOnce(&mut WatchStatus)) {
        change(&mut self.watch.lock());
    }
}
