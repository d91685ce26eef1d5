//! The watches that feed the cache.

use std::{
    collections::{BTreeMap, BTreeSet},
    marker::PhantomData,
    sync::Arc,
};

use kube::{Api, Client, Resource, api::ListParams};
use tokio::{sync::watch, task::JoinSet};
use tokio_util::task::TaskTracker;

use super::{
    by_election::{Cache, Cached},
    raw,
    store::{Scope, Store},
};
use crate::{
    apiserver::{
        Key, key_of,
        request::{ApiError, within},
        watch::{LIST_TIMEOUT, Sink, WatchStatus, follow},
    },
    election::{Election, Pod, Service, Slice},
};

/// The status of each watch, by scope and by the plural of the watch's kind.
#[derive(Clone, Default, PartialEq)]
pub struct WatchHealth(pub BTreeMap<(Scope, String), WatchStatus>);

impl WatchHealth {
    /// Returns whether every watch that covers this namespace has completed a list.
    pub fn has_listed(&self, namespace: &str) -> bool {
        self.of(namespace).all(|watch| watch.listed)
    }

    /// Returns whether every watch that covers this namespace is running.
    pub fn sees(&self, namespace: &str) -> bool {
        self.of(namespace).all(WatchStatus::is_up)
    }

    fn of(&self, namespace: &str) -> impl Iterator<Item = &WatchStatus> {
        let covering = self.0.iter().filter(move |((scope, _), _)| scope.as_ref().is_none_or(|only| only == namespace));
        covering.map(|(_, watch)| watch)
    }

    /// Returns whether the cache has the elections, apart from the elections in namespaces that the operator may not
    /// watch.
    pub fn has_elections(&self) -> bool {
        let plural = plural::<Election>();
        let mut watches = self.0.iter().filter(|((_, kind), _)| *kind == plural).map(|(_, watch)| watch);
        watches.clone().any(|watch| watch.listed) && watches.all(|watch| watch.listed || watch.refused)
    }
}

/// The running watches, which keep the cache current until this value is dropped.
pub struct Watches {
    tasks: JoinSet<()>,
    pub watch_health: watch::Sender<WatchHealth>,
}

impl Watches {
    /// Starts the watches, each with a consistent list. A list pauses between pages during `adoptions`, unless the
    /// adoptions need that list to learn of the elections.
    pub fn start(clients: &BTreeMap<Scope, Client>, cache: &Arc<Cache>, adoptions: &TaskTracker) -> Self {
        let mut watches = Self { tasks: JoinSet::new(), watch_health: watch::Sender::default() };
        let knows_elections = !cache.elections().is_empty();
        for (scope, client) in clients {
            watches.add::<Election>(client, scope, cache, knows_elections.then(|| adoptions.clone()));
            watches.add::<Pod>(client, scope, cache, Some(adoptions.clone()));
            watches.add::<Service>(client, scope, cache, Some(adoptions.clone()));
            watches.add::<Slice>(client, scope, cache, Some(adoptions.clone()));
        }
        watches
    }

    fn add<T: Cached>(&mut self, client: &Client, scope: &Scope, cache: &Arc<Cache>, yields_to: Option<TaskTracker>) {
        self.watch_health.send_modify(|watch_health| {
            drop(watch_health.0.insert((scope.clone(), plural::<T>()), WatchStatus::default()))
        });
        let (cache, watch_health) = (cache.clone(), self.watch_health.clone());
        let sink = CacheSink::<T> { scope: scope.clone(), cache, watch_health, yields_to, kind: PhantomData };
        self.tasks.spawn(follow(api::<T>(client, scope), sink));
    }

    /// Returns when a watch's task has ended, which only a bug can cause.
    pub async fn stopped(&mut self) {
        self.tasks.join_next().await;
    }
}

/// Shows, without the cost of a cache, that the CRD is installed and that this replica may list what it needs.
pub async fn check_access(client: &Client, scope: &Scope) -> Result<(), String> {
    async fn check<T: Cached>(client: &Client, scope: &Scope) -> Result<(), String> {
        let listed = within(LIST_TIMEOUT, api::<T>(client, scope).list_metadata(&ListParams::default().limit(1))).await;
        listed.map(drop).map_err(|error: ApiError| {
            let hint = if error.code() == Some(404) { " (is the CRD installed? `zoocrat crd` prints it)" } else { "" };
            format!("cannot list {}: {error}{hint}", plural::<T>())
        })
    }
    check::<Election>(client, scope).await?;
    check::<Pod>(client, scope).await?;
    check::<Service>(client, scope).await?;
    check::<Slice>(client, scope).await
}

pub fn scopes(namespaces: &[String]) -> BTreeSet<Scope> {
    if namespaces.is_empty() { BTreeSet::from([None]) } else { namespaces.iter().cloned().map(Some).collect() }
}

pub fn api<T: Cached>(client: &Client, scope: &Scope) -> Api<T::Raw> {
    match scope {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    }
}

fn plural<T: Cached>() -> String {
    T::Raw::plural(&()).into_owned()
}

/// Puts the objects of one kind in one scope into the cache.
struct CacheSink<T> {
    scope: Scope,
    cache: Arc<Cache>,
    watch_health: watch::Sender<WatchHealth>,
    yields_to: Option<TaskTracker>,
    kind: PhantomData<T>,
}

impl<T: Cached> Sink for CacheSink<T> {
    type Raw = T::Raw;

    fn labels(&self) -> Option<String> {
        T::LABELS.map(str::to_owned)
    }

    fn begin_list(&self) -> BTreeSet<Key> {
        self.cache.read(|store: &Store<T>| store.keys_in(&self.scope).collect())
    }

    fn put(&self, raw: T::Raw) {
        let (key, object) = (key_of(&raw), T::trim(raw));
        self.cache.update(&key.namespace, |store| store.watched(&self.scope, &key, object));
    }

    fn delete(&self, raw: T::Raw) {
        let (key, uid, at) = (key_of(&raw), raw::uid(raw.meta()), raw::version(raw.meta()));
        self.cache.update::<T>(&key.namespace, |store| store.watched_deletion(&self.scope, &key, &uid, at));
    }

    fn forget(&self, key: &Key) {
        self.cache.update::<T>(&key.namespace, |store| store.unlisted(key));
    }

    fn report(&self, change: impl FnOnce(&mut WatchStatus)) {
        self.watch_health.send_if_modified(|watch_health| {
            let watch = watch_health.0.entry((self.scope.clone(), plural::<T>())).or_default();
            let before = watch.clone();
            change(watch);
            *watch != before
        });
    }

    async fn next_page(&self) {
        if let Some(work) = &self.yields_to {
            work.wait().await;
        }
    }
}
