//! What Kubernetes holds, and which elections each change concerns.

use std::{collections::BTreeSet, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    objects::Object,
    table::{Change, Key, Table},
};
use crate::election::{Election, Pod, Service};

#[derive(Default)]
pub struct Cache {
    tables: Mutex<Tables>,
    changed: Notify,
}

#[derive(Default)]
pub struct Tables {
    elections: Table<Election>,
    pods: Table<Pod>,
    services: Table<Service>,
    /// The elections, existing or not, whose facts have changed.
    stirred: BTreeSet<Key>,
}

pub trait Cached: Object {
    fn table(tables: &mut Tables) -> &mut Table<Self>;
    /// The names of the elections among whose facts this object belongs.
    fn concerned<'a>(&'a self, tables: &'a Tables, namespace: &'a str) -> impl Iterator<Item = &'a str>;
}

impl Cached for Election {
    fn table(tables: &mut Tables) -> &mut Table<Self> {
        &mut tables.elections
    }

    fn concerned<'a>(&'a self, _: &'a Tables, _: &'a str) -> impl Iterator<Item = &'a str> {
        [self.name.as_str()].into_iter()
    }
}

impl Cached for Pod {
    fn table(tables: &mut Tables) -> &mut Table<Self> {
        &mut tables.pods
    }

    fn concerned<'a>(&'a self, tables: &'a Tables, namespace: &'a str) -> impl Iterator<Item = &'a str> {
        let existing = tables.elections.in_namespace(namespace).filter(|election| election.concerns(self));
        existing.map(|election| &election.name).chain(self.marks.keys()).map(String::as_str)
    }
}

impl Cached for Service {
    fn table(tables: &mut Tables) -> &mut Table<Self> {
        &mut tables.services
    }

    fn concerned<'a>(&'a self, _: &'a Tables, _: &'a str) -> impl Iterator<Item = &'a str> {
        self.elections()
    }
}

impl Cache {
    pub(super) fn update<T: Cached>(&self, namespace: &str, change: impl FnOnce(&mut Table<T>) -> Change<T>) {
        let mut tables = self.tables.lock();
        let change = change(T::table(&mut tables));
        let concerned = change.iter().flatten().flat_map(|object| object.concerned(&tables, namespace));
        let keys: Vec<Key> = concerned.map(|name| Key::new(namespace, name)).collect();
        if !keys.is_empty() {
            tables.stirred.extend(keys);
            self.changed.notify_one();
        }
    }

    pub(super) fn read<T: Cached, R>(&self, read: impl FnOnce(&Table<T>) -> R) -> R {
        read(T::table(&mut self.tables.lock()))
    }

    /// Waits for changes, and returns the elections that they concern. It has one caller, and is safe to cancel.
    pub async fn stirred(&self) -> BTreeSet<Key> {
        self.changed.notified().await;
        std::mem::take(&mut self.tables.lock().stirred)
    }

    pub fn election(&self, key: &Key) -> Option<Arc<Election>> {
        self.tables.lock().elections.get(key).cloned()
    }

    pub fn pods(&self, election: &Election) -> Vec<Arc<Pod>> {
        self.tables
            .lock()
            .pods
            .in_namespace(&election.namespace)
            .filter(|pod| election.concerns(pod))
            .cloned()
            .collect()
    }

    /// The pods with keys of an election of this name.
    pub fn marked_pods(&self, key: &Key) -> Vec<Arc<Pod>> {
        let tables = self.tables.lock();
        tables.pods.in_namespace(&key.namespace).filter(|pod| pod.marks.contains_key(&key.name)).cloned().collect()
    }

    pub fn services(&self, key: &Key) -> Vec<Arc<Service>> {
        let tables = self.tables.lock();
        let concerns = |service: &&Arc<Service>| service.elections().any(|name| name == key.name);
        tables.services.in_namespace(&key.namespace).filter(concerns).cloned().collect()
    }
}
