//! Follows the Services that ask for resets, and their EndpointSlices, which inherit the Services' labels.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
    sync::mpsc::SyncSender,
    time::Duration,
};

use futures::future::{join, join_all};
use k8s_openapi::{
    NamespaceResourceScope,
    api::{core::v1::Service, discovery::v1::EndpointSlice},
};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use strum::VariantNames;
use tokio::{sync::Notify, time::sleep};

use super::{health::AgentHealth, routes::routes, sweeper::Update};
use crate::{
    api::{Resets, keys},
    apiserver::{
        Key, key_of,
        request::ApiError,
        watch::{self, Sink, WatchStatus},
    },
};

/// While the sweeper is behind, changes are gathered for this long.
const GATHER: Duration = Duration::from_millis(50);

/// Sends the sweeper all routes after each change, until the future is dropped.
pub async fn follow(clients: &BTreeMap<Option<String>, Client>, updates: SyncSender<Update>, health: &AgentHealth) {
    let stores = Vec::from_iter(clients.iter().map(|_| <(Objects<Service>, Objects<EndpointSlice>)>::default()));
    let (is_behind, fell_behind) = (Cell::new(false), Notify::new());
    let publish = |after_a_gap: bool| {
        if is_behind.get() {
            return;
        }
        let (services, slices): (Vec<_>, Vec<_>) = stores.iter().map(|(a, b)| (a.borrow(), b.borrow())).unzip();
        let mut routes = routes(services.iter().flat_map(|it| it.values()), slices.iter().flat_map(|it| it.values()));
        routes.values_mut().for_each(|route| route.is_current = health.is_watching(&route.namespace));
        if updates.try_send(Update { routes, after_a_gap }).is_err() {
            is_behind.set(true);
            fell_behind.notify_one();
        }
    };
    let catch_up = async {
        loop {
            fell_behind.notified().await;
            sleep(GATHER).await;
            is_behind.set(false);
            publish(true);
        }
    };
    let watches = clients.iter().zip(&stores).map(|((scope, client), (services, slices))| {
        let scope = scope.as_deref();
        join(reflect(client, scope, services, &publish, health), reflect(client, scope, slices, &publish, health))
    });
    join(join_all(watches), catch_up).await;
}

type Objects<K> = RefCell<BTreeMap<Key, K>>;

async fn reflect<K>(
    client: &Client,
    scope: Option<&str>,
    objects: &Objects<K>,
    publish: &dyn Fn(bool),
    health: &AgentHealth,
) where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let api = scope.map_or_else(|| Api::<K>::all(client.clone()), |it| Api::namespaced(client.clone(), it));
    let reflector =
        Reflector { scope, objects, listing: RefCell::default(), status: RefCell::default(), publish, health };
    reflector.report(|_| {});
    watch::follow(api, reflector).await;
}

/// Keeps the objects of one kind in one scope current.
struct Reflector<'a, K> {
    scope: Option<&'a str>,
    objects: &'a Objects<K>,
    /// A list changes this copy of `objects`, so that no route is made from half of a list.
    listing: RefCell<Option<BTreeMap<Key, K>>>,
    status: RefCell<WatchStatus>,
    /// The argument says whether changes may have been missed.
    publish: &'a dyn Fn(bool),
    health: &'a AgentHealth,
}

impl<K: Resource<DynamicType = ()>> Reflector<'_, K> {
    fn change(&self, change: impl FnOnce(&mut BTreeMap<Key, K>)) {
        if let Some(listing) = &mut *self.listing.borrow_mut() {
            return change(listing);
        }
        change(&mut self.objects.borrow_mut());
        (self.publish)(false);
    }

    fn not_watching(&self, why: &str) -> String {
        let place = self.scope.map(|namespace| format!(" in {namespace}")).unwrap_or_default();
        format!("not watching {}{place}: {why}", K::plural(&()))
    }
}

impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static> Sink for Reflector<'_, K> {
    type Raw = K;
    // Every node has an agent, so an agent asks the API server half as often as the operator does.
    const WATCH_SECONDS: u32 = 60;
    const RETRY: Duration = Duration::from_secs(2);

    fn labels(&self) -> Option<String> {
        Some(format!("{},{} in ({})", keys::ELECTION, keys::STALE_CONNECTIONS, Resets::VARIANTS.join(",")))
    }

    fn begin_list(&self) -> BTreeSet<Key> {
        self.listing.borrow_mut().insert(self.objects.borrow().clone()).keys().cloned().collect()
    }

    fn forget(&self, key: &Key) {
        self.change(|objects| drop(objects.remove(key)));
    }

    fn end_list(&self) {
        self.objects.replace(self.listing.take().unwrap_or_default());
        (self.publish)(true);
    }

    fn put(&self, mut object: K) {
        let metadata = object.meta_mut();
        (metadata.managed_fields, metadata.annotations, metadata.owner_references) = (None, None, None);
        self.change(|objects| drop(objects.insert(key_of(&object), object)));
    }

    fn delete(&self, object: K) {
        self.forget(&key_of(&object));
    }

    fn report(&self, change: impl FnOnce(&mut WatchStatus)) {
        let mut status = self.status.borrow_mut();
        change(&mut status);
        let problem = status.error.clone().or_else(|| (!status.listed).then(|| self.not_watching("starting")));
        if self.health.set_watch(self.scope, &K::plural(&()), problem) {
            (self.publish)(true);
        }
    }

    fn describe(&self, error: &ApiError) -> String {
        self.not_watching(&error.to_string())
    }
}
