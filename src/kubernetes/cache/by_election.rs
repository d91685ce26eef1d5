//! The cached objects, and which elections each change concerns.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    index::{Related, Selectors},
    raw::Object,
    store::{Change, Store},
};
use crate::{
    apiserver::Key,
    election::{Election, Pod, Service, Slice},
};

#[derive(Default)]
pub struct Cache {
    stores: Mutex<Stores>,
    changed: Notify,
}

#[derive(Default)]
pub struct Stores {
    elections: Store<Election>,
    pods: Store<Pod>,
    services: Store<Service>,
    slices: Store<Slice>,
    /// The elections' pod selectors, by namespace.
    selectors: BTreeMap<String, Selectors>,
    /// For each election, the pods that its selector matches and the pods that have its keys.
    related_pods: Related<Pod>,
    related_services: Related<Service>,
    /// The EndpointSlices, by their Service and not by election.
    slices_of_services: Related<Slice>,
    /// The elections, existing or not, whose facts have changed.
    changed: BTreeSet<Key>,
}

pub trait Cached: Object {
    fn store(stores: &mut Stores) -> &mut Store<Self>;
    /// Updates the indexes after a change in the store, and marks the elections that the change concerns.
    fn index(stores: &mut Stores, namespace: &str, change: Change<Self>);
}

impl Cached for Election {
    fn store(stores: &mut Stores) -> &mut Store<Self> {
        &mut stores.elections
    }

    fn index(stores: &mut Stores, namespace: &str, change: Change<Self>) {
        let Some(Election { name, .. }) = change.iter().flatten().next().map(Arc::as_ref) else { return };
        let key = Key::new(namespace, name);
        let [old, new] = change.each_ref().map(|election| Some(&election.as_ref()?.spec.pod_selector));
        if old != new {
            let selectors = stores.selectors.entry(namespace.to_owned()).or_default();
            old.inspect(|old| selectors.remove(name, old));
            new.inspect(|new| selectors.insert(name, new));
            if selectors.is_empty() {
                stores.selectors.remove(namespace);
            }
            stores.related_pods.clear(&key);
            for pod in stores.pods.in_namespace(namespace) {
                if pod.election_keys.contains_key(name) || new.is_some_and(|selector| selector.matches(&pod.labels)) {
                    stores.related_pods.set(&key, &pod.name, Some(pod));
                }
            }
        }
        stores.changed.insert(key);
    }
}

impl Cached for Pod {
    fn store(stores: &mut Stores) -> &mut Store<Self> {
        &mut stores.pods
    }

    fn index(stores: &mut Stores, namespace: &str, [old, new]: Change<Self>) {
        for (pod, exists) in [(old, false), (new, true)] {
            let Some(pod) = pod else { continue };
            let candidates = stores.selectors.get(namespace).into_iter().flat_map(|it| it.candidates(&pod.labels));
            let selecting = candidates.map(|name| Key::new(namespace, name)).filter(|key| {
                stores.elections.get(key).is_some_and(|election| election.spec.pod_selector.matches(&pod.labels))
            });
            for key in selecting.chain(pod.election_keys.keys().map(|name| Key::new(namespace, name))) {
                stores.related_pods.set(&key, &pod.name, exists.then_some(&pod));
                stores.changed.insert(key);
            }
        }
    }
}

impl Cached for Service {
    fn store(stores: &mut Stores) -> &mut Store<Self> {
        &mut stores.services
    }

    fn index(stores: &mut Stores, namespace: &str, [old, new]: Change<Self>) {
        for (service, exists) in [(old, false), (new, true)] {
            let Some(service) = service else { continue };
            for key in service.elections().map(|name| Key::new(namespace, name)) {
                stores.related_services.set(&key, &service.name, exists.then_some(&service));
                stores.changed.insert(key);
            }
        }
    }
}

impl Cached for Slice {
    fn store(stores: &mut Stores) -> &mut Store<Self> {
        &mut stores.slices
    }

    fn index(stores: &mut Stores, namespace: &str, [old, new]: Change<Self>) {
        for (slice, exists) in [(old, false), (new, true)] {
            let Some(slice) = slice else { continue };
            let service = Key::new(namespace, &slice.service);
            stores.slices_of_services.set(&service, &slice.name, exists.then_some(&slice));
            let elections = stores.services.get(&service).into_iter().flat_map(|service| service.elections());
            stores.changed.extend(elections.map(|name| Key::new(namespace, name)));
        }
    }
}

impl Cache {
    /// Makes a cache with [provisional](Election::PROVISIONAL) elections, which the first list replaces or removes.
    pub fn expecting(elections: impl IntoIterator<Item = Arc<Election>>) -> Self {
        let cache = Self::default();
        for election in elections {
            let key = Key::new(&election.namespace, &election.name);
            let election = Election { version: Election::PROVISIONAL, ..Arc::unwrap_or_clone(election) };
            cache.update(&key.namespace, |store| store.replied(&key, election));
        }
        cache
    }

    pub(in crate::kubernetes) fn update<T: Cached>(
        &self,
        namespace: &str,
        change: impl FnOnce(&mut Store<T>) -> Change<T>,
    ) {
        let mut stores = self.stores.lock();
        let change = change(T::store(&mut stores));
        T::index(&mut stores, namespace, change);
        if !stores.changed.is_empty() {
            self.changed.notify_one();
        }
    }

    pub(super) fn read<T: Cached, R>(&self, read: impl FnOnce(&Store<T>) -> R) -> R {
        read(T::store(&mut self.stores.lock()))
    }

    /// Waits for changes, and returns the elections that the changes concern. Only one task may call this method. It is
    /// safe to cancel the future.
    pub async fn changed(&self) -> BTreeSet<Key> {
        self.changed.notified().await;
        std::mem::take(&mut self.stores.lock().changed)
    }

    pub fn election(&self, key: &Key) -> Option<Arc<Election>> {
        self.stores.lock().elections.get(key).cloned()
    }

    pub fn elections(&self) -> Vec<Arc<Election>> {
        let stores = self.stores.lock();
        stores.elections.keys_in(&None).filter_map(|key| stores.elections.get(&key).cloned()).collect()
    }

    /// The pods that the election [concerns](Election::concerns).
    pub fn pods(&self, election: &Election) -> Vec<Arc<Pod>> {
        let (stores, key) = (self.stores.lock(), |name| Key::new(&election.namespace, name));
        let mut pods: Vec<Arc<Pod>> = stores.related_pods.of(&key(&election.name)).cloned().collect();
        // A change to a claimed pod that is neither selected nor labelled wakes no election. It need not, since the
        // pod's demotion is under way.
        if let Some(claimed) = election.status.claim.as_ref().and_then(|claim| stores.pods.get(&key(&claim.pod)))
            && let Err(place) = pods.binary_search_by_key(&&claimed.name, |pod| &pod.name)
        {
            pods.insert(place, claimed.clone());
        }
        drop(stores);
        pods.retain(|pod| election.concerns(pod));
        pods
    }

    pub fn claimed_pod(&self, election: &Election) -> Option<Arc<Pod>> {
        let key = Key::new(&election.namespace, &election.status.claim.as_ref()?.pod);
        self.stores.lock().pods.get(&key).cloned()
    }

    /// The pods with keys of an election of this name.
    pub fn labelled_pods(&self, key: &Key) -> Vec<Arc<Pod>> {
        self.stores
            .lock()
            .related_pods
            .of(key)
            .filter(|pod| pod.election_keys.contains_key(&key.name))
            .cloned()
            .collect()
    }

    pub fn services(&self, key: &Key) -> Vec<Arc<Service>> {
        self.stores.lock().related_services.of(key).cloned().collect()
    }

    /// Returns the EndpointSlices of the election's Services.
    pub fn slices(&self, key: &Key) -> Vec<Arc<Slice>> {
        let stores = self.stores.lock();
        let services = stores.related_services.of(key).map(|service| Key::new(&key.namespace, &service.name));
        services.flat_map(|service| stores.slices_of_services.of(&service)).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::{Claim, Uid, Version},
        election::PodKeys,
    };

    const NAMESPACES: [&str; 2] = ["a", "b"];
    const NAMES: [&str; 3] = ["x", "y", "z"];

    fn labels(random: &mut fastrand::Rng) -> BTreeMap<String, String> {
        let label = |key: &str| random.choice([None, Some("1"), Some("2")])?.map(|value| (key.into(), value.into()));
        ["app", "tier"].into_iter().filter_map(label).collect()
    }

    /// Makes, changes or deletes one pod or one election.
    fn change(cache: &Cache, random: &mut fastrand::Rng, version: Version) {
        let key = Key::new(NAMESPACES[random.usize(..2)], NAMES[random.usize(..3)]);
        let (Key { namespace, name }, uid, other) =
            (key.clone(), Uid(key.to_string().into()), NAMES[random.usize(..3)]);
        match random.u8(..6) {
            0 => cache.update::<Pod>(&key.namespace, |store| store.remove(&key, &uid)),
            1 => cache.update::<Election>(&key.namespace, |store| store.remove(&key, &uid)),
            2 | 3 => {
                let keys = random.bool().then(|| (other.to_owned(), PodKeys::default())).into_iter().collect();
                let pod =
                    Pod { name, uid, version, labels: (&labels(random)).into(), election_keys: keys, ..Pod::default() };
                cache.update(&key.namespace, |store| store.watched(&None, &key, pod));
            }
            _ => {
                let mut election = Election { namespace, name, uid, version, ..Election::default() };
                let expressions = Vec::from_iter(random.bool().then(|| json!({"key": "tier", "operator": "Exists"})));
                let selector = json!({"matchLabels": labels(random), "matchExpressions": expressions});
                election.spec.pod_selector = serde_json::from_value(selector).unwrap();
                election.status.claim = random.bool().then(|| Claim {
                    pod: other.to_owned(),
                    pod_uid: Uid(Key::new(&key.namespace, other).to_string().into()),
                    seat: String::new(),
                    restarts: 0,
                    container: None,
                    grant: None,
                    retry: None,
                    scheduled: None,
                    since: k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime(Default::default()),
                });
                cache.update(&key.namespace, |store| store.watched(&None, &key, election));
            }
        }
    }

    #[test]
    fn the_indexes_give_what_a_scan_of_the_namespace_would_and_wake_each_affected_election() {
        let (cache, mut random, mut seen) = (Cache::default(), fastrand::Rng::with_seed(1), BTreeMap::new());
        for version in 1..5000 {
            change(&cache, &mut random, Version(version));
            let changed = std::mem::take(&mut cache.stores.lock().changed);
            for key in NAMESPACES.iter().flat_map(|namespace| NAMES.map(|name| Key::new(namespace, name))) {
                let scan = |wanted: &dyn Fn(&Pod) -> bool| -> Vec<Arc<Pod>> {
                    cache.stores.lock().pods.in_namespace(&key.namespace).filter(|pod| wanted(pod)).cloned().collect()
                };
                let labelled = scan(&|pod| pod.election_keys.contains_key(&key.name));
                assert_eq!(cache.labelled_pods(&key), labelled);
                let election = cache.election(&key);
                election.as_ref().inspect(|it| assert_eq!(cache.pods(it), scan(&|pod| it.concerns(pod))));

                let facts = (labelled, election.map(|it| (it.version, scan(&|pod| it.selects(pod)))));
                let before = seen.insert(key.clone(), facts.clone()).unwrap_or_default();
                assert!(before == facts || changed.contains(&key), "{key} sleeps through change {version}");
            }
        }
    }
}
