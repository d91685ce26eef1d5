//! A model of the API server: versioned objects, conditional writes and watches.

use std::collections::BTreeMap;

use super::{
    lease::Lease,
    world::{NAME, World, note},
};
use crate::{
    api::{Uid, Version},
    election::{Election, Pod, Service},
    kubernetes::{Key, Object, Store},
};

#[derive(Default)]
pub struct Api {
    pub version: u128,
    pub elections: BTreeMap<String, Election>,
    pub pods: BTreeMap<String, Pod>,
    pub services: BTreeMap<String, Service>,
    pub lease: Option<Lease>,
}

/// A replica's caches: the real stores.
#[derive(Default)]
pub struct Caches {
    pub elections: Store<Election>,
    pub pods: Store<Pod>,
    pub services: Store<Service>,
    /// For each kind, when the last event that is on its way arrives. A watch lags, but keeps its order.
    arrivals: [u64; 3],
    /// For each kind, whether its watch has broken, and events are lost until the next list.
    broken: [bool; 3],
}

pub trait Kind: Object + Clone {
    const INDEX: usize;
    fn stored(api: &mut Api) -> &mut BTreeMap<String, Self>;
    fn cached(caches: &mut Caches) -> &mut Store<Self>;
    fn name(&self) -> &str;
    fn set_version(&mut self, version: Version);
}

macro_rules! kind {
    ($kind:ty, $field:ident, $index:literal) => {
        impl Kind for $kind {
            const INDEX: usize = $index;
            fn stored(api: &mut Api) -> &mut BTreeMap<String, Self> {
                &mut api.$field
            }
            fn cached(caches: &mut Caches) -> &mut Store<Self> {
                &mut caches.$field
            }
            fn name(&self) -> &str {
                &self.name
            }
            fn set_version(&mut self, version: Version) {
                self.version = version;
            }
        }
    };
}
kind!(Election, elections, 0);
kind!(Pod, pods, 1);
kind!(Service, services, 2);

pub fn key(name: &str) -> Key {
    Key::new("sim", name)
}

impl Api {
    pub fn next_version(&mut self) -> Version {
        self.version += 1;
        Version(self.version)
    }

    pub fn next_uid(&mut self) -> Uid {
        Uid(format!("uid-{}", self.next_version()).into())
    }

    pub fn election(&self) -> Option<&Election> {
        self.elections.get(NAME)
    }

    /// Caches as consistent lists fill them.
    pub fn list(&mut self) -> Caches {
        fn fill<T: Kind>(api: &mut Api, caches: &mut Caches) {
            for (name, object) in T::stored(api) {
                T::cached(caches).watched(&None, &key(name), object.clone());
            }
        }
        let mut caches = Caches::default();
        fill::<Election>(self, &mut caches);
        fill::<Pod>(self, &mut caches);
        fill::<Service>(self, &mut caches);
        caches
    }
}

impl World {
    pub fn put<T: Kind>(&mut self, mut object: T) -> T {
        object.set_version(self.api.next_version());
        T::stored(&mut self.api).insert(object.name().to_owned(), object.clone());
        self.announce(&object, |store, object| drop(store.watched(&None, &key(object.name()), object.clone())));
        object
    }

    pub fn edit<T: Kind>(&mut self, name: &str, edit: impl FnOnce(&mut T)) {
        if let Some(mut object) = T::stored(&mut self.api).get(name).cloned() {
            edit(&mut object);
            self.put(object);
        }
    }

    pub fn remove<T: Kind>(&mut self, name: &str) {
        if let Some(mut object) = T::stored(&mut self.api).remove(name) {
            object.set_version(self.api.next_version());
            self.announce(&object, |store, it| {
                drop(store.watched_deletion(&None, &key(it.name()), it.uid(), it.version()))
            });
        }
    }

    fn announce<T: Kind>(&mut self, object: &T, apply: fn(&mut Store<T>, &T)) {
        for replica in 0..2 {
            let object = object.clone();
            self.deliver(replica, move |store| apply(store, &object));
        }
    }

    /// Sends something down the replica's watch of this kind.
    fn deliver<T: Kind>(&mut self, replica: usize, apply: impl FnOnce(&mut Store<T>) + 'static) {
        let due = self.time.max(self.weather.api_back_at[replica]) + self.watch_lag();
        let Some(tenure) = &mut self.replicas[replica].tenure else { return };
        let Some(caches) = &mut tenure.caches else { return };
        if caches.broken[T::INDEX] {
            return self.count("events that a relist skipped");
        }
        caches.arrivals[T::INDEX] = due.max(caches.arrivals[T::INDEX]);
        let (delay, id) = (caches.arrivals[T::INDEX] - self.time, tenure.id);
        self.in_tenure(replica, id, delay, move |world| {
            apply(T::cached(world.caches(replica)));
            world.wake(replica);
        });
    }

    /// The replica hears nothing of this kind for a while, and then lists it, as after "410 Gone".
    pub fn break_watch<T: Kind>(&mut self, replica: usize, length: u64) {
        let Some(tenure) = &mut self.replicas[replica].tenure else { return };
        let Some(caches) = tenure.caches.as_mut().filter(|caches| !caches.broken[T::INDEX]) else { return };
        caches.broken[T::INDEX] = true;
        let (id, earlier_events) = (tenure.id, caches.arrivals[T::INDEX].saturating_sub(self.time));
        let length = length.max(earlier_events + 1);
        note!(self, "{}'s watch of {} breaks for {length} ms", self.identity(replica), std::any::type_name::<T>());
        self.hinder(length);
        self.in_tenure(replica, id, length, move |world| {
            let caches = world.caches(replica);
            caches.broken[T::INDEX] = false;
            let mut unlisted = Vec::from_iter(T::cached(caches).keys_in(&None));
            let listed = T::stored(&mut world.api).clone();
            unlisted.retain(|key| !listed.contains_key(&key.name));
            world.deliver(replica, move |store: &mut Store<T>| {
                listed.into_iter().for_each(|(name, object)| drop(store.watched(&None, &key(&name), object)));
                unlisted.iter().for_each(|key| drop(store.unlisted(key)));
            });
        });
    }
}
