//! Finds a pod's elections, and an election's pods and Services, without a look at the rest of the namespace.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use litemap::LiteMap;

use crate::{api::LabelSelector, apiserver::Key, util::Labels};

/// The objects that concern each election, by the election's key and then by the object's name. The election need not
/// exist.
pub struct Related<T>(BTreeMap<Key, LiteMap<Box<str>, Arc<T>>>);

impl<T> Default for Related<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Related<T> {
    pub fn of(&self, election: &Key) -> impl Iterator<Item = &Arc<T>> + use<'_, T> {
        self.0.get(election).into_iter().flat_map(LiteMap::values)
    }

    pub fn set(&mut self, election: &Key, name: &str, object: Option<&Arc<T>>) {
        if let Some(object) = object {
            self.0.entry(election.clone()).or_default().insert(name.into(), object.clone());
        } else if let Some(objects) = self.0.get_mut(election)
            && objects.remove(name).is_some()
            && objects.is_empty()
        {
            self.clear(election);
        }
    }

    pub fn clear(&mut self, election: &Key) {
        self.0.remove(election);
    }
}

/// The elections of one namespace, grouped by the keys of their `matchLabels`. Each entry has an election's values for
/// those keys, and its name. A thousand elections use a handful of sets of keys, and a pod needs one lookup for each
/// set.
#[derive(Default)]
pub struct Selectors(BTreeMap<Vec<String>, BTreeSet<(Vec<String>, String)>>);

impl Selectors {
    pub fn insert(&mut self, election: &str, selector: &LabelSelector) {
        let (keys, values) = selector.match_labels.clone().into_iter().unzip();
        self.0.entry(keys).or_default().insert((values, election.to_owned()));
    }

    pub fn remove(&mut self, election: &str, selector: &LabelSelector) {
        let (keys, values): (Vec<String>, _) = selector.match_labels.clone().into_iter().unzip();
        if let Some(elections) = self.0.get_mut(&keys)
            && elections.remove(&(values, election.to_owned()))
            && elections.is_empty()
        {
            self.0.remove(&keys);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the elections whose `matchLabels` match. The caller must still check their `matchExpressions`.
    pub fn candidates<'a>(&'a self, labels: &'a Labels) -> impl Iterator<Item = &'a str> {
        let among = |(keys, elections): (&Vec<String>, &'a BTreeSet<(Vec<String>, String)>)| {
            let values: Vec<String> =
                keys.iter().map(|key| labels.get(key).map(str::to_owned)).collect::<Option<_>>()?;
            let from = elections.range((values.clone(), String::new())..);
            Some(from.take_while(move |(wanted, _)| *wanted == values).map(|(_, name)| name.as_str()))
        };
        self.0.iter().filter_map(among).flatten()
    }
}
