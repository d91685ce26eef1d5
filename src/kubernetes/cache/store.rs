//! The objects of one kind. Both the watches and the replies to the operator's own requests feed the store, and the
//! newer version wins.

use std::{collections::BTreeMap, sync::Arc};

use super::raw::Object;
use crate::{
    api::{Uid, Version},
    apiserver::Key,
};

/// The namespace that one watch covers, or `None` for all namespaces.
pub type Scope = Option<String>;

pub struct Store<T> {
    /// The objects by namespace and then by name. A namespace's name is so stored once, and not for every pod in the
    /// cluster.
    objects: BTreeMap<String, BTreeMap<Box<str>, Arc<T>>>,
    /// The latest version that each watch has delivered.
    progress: BTreeMap<Scope, Version>,
}

/// An object before and after a change.
pub type Change<T> = [Option<Arc<T>>; 2];

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self { objects: BTreeMap::new(), progress: BTreeMap::new() }
    }
}

impl<T: Object> Store<T> {
    pub fn get(&self, key: &Key) -> Option<&Arc<T>> {
        self.objects.get(&key.namespace)?.get(key.name.as_str())
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Arc<T>> {
        self.objects.get(namespace).into_iter().flat_map(BTreeMap::values)
    }

    pub fn keys_in(&self, scope: &Scope) -> impl Iterator<Item = Key> {
        let covered =
            self.objects.iter().filter(move |(namespace, _)| scope.as_ref().is_none_or(|it| it == *namespace));
        covered.flat_map(|(namespace, objects)| objects.keys().map(|name| Key::new(namespace, name)))
    }

    pub fn watched(&mut self, scope: &Scope, key: &Key, object: T) -> Change<T> {
        self.advance(scope, object.version());
        self.put(key, object)
    }

    pub fn watched_deletion(&mut self, scope: &Scope, key: &Key, uid: &Uid, version: Version) -> Change<T> {
        self.advance(scope, version);
        self.remove(key, uid)
    }

    pub fn replied(&mut self, key: &Key, object: T) -> Change<T> {
        // If the watch has passed this version and the store has no such object, the object has since been deleted.
        let progress = self.progress.get(&None).or_else(|| self.progress.get(&Some(key.namespace.clone())));
        if progress.is_some_and(|progress| *progress >= object.version()) && self.get(key).is_none() {
            return [None, None];
        }
        self.put(key, object)
    }

    /// Removes an object that was known when a list began, and that the list did not contain. No event tells of such a
    /// deletion.
    pub fn unlisted(&mut self, key: &Key) -> Change<T> {
        match self.get(key).map(|vanished| vanished.uid().clone()) {
            Some(uid) => self.remove(key, &uid),
            None => [None, None],
        }
    }

    /// Removes the object, unless another object has taken its name.
    pub fn remove(&mut self, key: &Key, uid: &Uid) -> Change<T> {
        if self.get(key).is_none_or(|known| known.uid() != uid) {
            return [None, None];
        }
        let objects = self.objects.entry(key.namespace.clone()).or_default();
        let removed = objects.remove(key.name.as_str());
        if objects.is_empty() {
            self.objects.remove(&key.namespace);
        }
        [removed, None]
    }

    fn put(&mut self, key: &Key, object: T) -> Change<T> {
        if self.get(key).is_some_and(|known| known.version() >= object.version()) {
            return [None, None];
        }
        let (object, objects) = (Arc::new(object), self.objects.entry(key.namespace.clone()).or_default());
        [objects.insert(key.name.as_str().into(), object.clone()), Some(object)]
    }

    fn advance(&mut self, scope: &Scope, version: Version) {
        let progress = self.progress.entry(scope.clone()).or_default();
        *progress = version.max(*progress);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::election::Pod;

    fn pod(uid: &str, version: u128) -> Pod {
        Pod { uid: Uid(uid.into()), version: Version(version), ..Pod::default() }
    }

    fn known(store: &Store<Pod>, key: &Key) -> Option<u128> {
        store.get(key).map(|pod| pod.version.0)
    }

    #[test]
    fn a_reply_stands_until_the_watch_catches_up() {
        let (mut store, key) = (Store::default(), Key::new("shop", "web-0"));
        store.replied(&key, pod("a", 7));
        store.watched(&None, &key, pod("a", 6));
        assert_eq!(known(&store, &key), Some(7));
        store.watched(&None, &key, pod("a", 8));
        assert_eq!(known(&store, &key), Some(8));
    }

    #[test]
    fn a_late_reply_does_not_bring_back_a_deleted_object() {
        let (mut store, key, scope) = (Store::default(), Key::new("shop", "web-0"), Some("shop".to_owned()));
        store.watched(&scope, &key, pod("a", 6));
        store.watched_deletion(&scope, &key, &Uid("a".into()), Version(8));
        store.replied(&key, pod("a", 7));
        assert_eq!(known(&store, &key), None);
    }

    #[test]
    fn a_late_deletion_spares_the_next_object_of_that_name() {
        let (mut store, key) = (Store::default(), Key::new("shop", "web-0"));
        store.replied(&key, pod("b", 9));
        store.watched_deletion(&None, &key, &Uid("a".into()), Version(8));
        assert_eq!(known(&store, &key), Some(9));
    }
}
