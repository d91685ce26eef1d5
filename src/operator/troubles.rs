//! What keeps this replica from running elections. Readiness and the Lease's bulletin both come from here.

use std::collections::{BTreeMap, BTreeSet};

use kube::Resource;
use parking_lot::Mutex;
use tracing::warn;

use crate::{
    api::{LeaderElection, MAX_MESSAGE},
    kubernetes::{Key, Scope, WatchHealth, scopes},
    util::text::printable,
};

/// The bulletin and `/readyz` name no more than this many.
const MOST_SHOWN: usize = 16;

/// Where a trouble lies. The variants go from the widest to the narrowest.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Lease,
    /// A standby, which has no watches, may not list.
    Access(Scope),
    /// The watch of the elections comes before the other watches, so that the bulletin names it when all fail.
    ElectionWatch(Scope),
    Watch(Scope, String),
    Election(Key),
}

pub struct Troubles {
    scopes: BTreeSet<Scope>,
    all: Mutex<BTreeMap<Source, String>>,
}

impl Troubles {
    pub fn new(namespaces: &[String]) -> Self {
        Self { scopes: scopes(namespaces), all: Mutex::new([(Source::Lease, "starting".to_owned())].into()) }
    }

    /// Logs a trouble when it begins or changes.
    pub fn set(&self, source: Source, trouble: Option<String>) {
        let mut all = self.all.lock();
        let Some(trouble) = trouble.map(|trouble| printable(&trouble, MAX_MESSAGE)) else {
            return drop(all.remove(&source));
        };
        if all.insert(source, trouble.clone()).as_ref() != Some(&trouble) {
            warn!("{trouble}");
        }
    }

    /// The watches know better than a standby's last check, and log for themselves.
    pub fn set_watches(&self, watch_health: &WatchHealth) {
        let mut all = self.all.lock();
        all.retain(|source, _| !matches!(source, Source::ElectionWatch(_) | Source::Watch(..) | Source::Access(_)));
        for ((scope, kind), watch) in &watch_health.0 {
            let error = watch.error.as_ref().map(|error| printable(error, MAX_MESSAGE));
            let source = if *kind == LeaderElection::plural(&()) {
                Source::ElectionWatch(scope.clone())
            } else {
                Source::Watch(scope.clone(), kind.clone())
            };
            all.extend(error.map(|error| (source, error)));
        }
    }

    /// Whether the replica can run any election at all, and the troubles in words. One namespace that is closed to it
    /// must not stop a rollout, or keep a drain waiting.
    pub fn readiness(&self) -> (bool, Vec<String>) {
        let all = self.all.lock();
        let is_blind = |scope: &Scope| {
            all.keys().any(|source| matches!(source, Source::Access(of) | Source::ElectionWatch(of) | Source::Watch(of, _) if of == scope))
        };
        let is_ready = !all.contains_key(&Source::Lease) && !self.scopes.iter().all(is_blind);
        let line = |(source, trouble): (&Source, &String)| match place(source).filter(|place| !place.is_empty()) {
            Some(place) => format!("{place}: {trouble}"),
            None => trouble.clone(),
        };
        (is_ready, all.iter().take(MOST_SHOWN).map(line).collect())
    }

    /// One trouble for each place, as the bulletin has them.
    pub fn by_place(&self) -> BTreeMap<String, String> {
        let mut found = BTreeMap::new();
        for (place, trouble) in self.all.lock().iter().filter_map(|(source, trouble)| Some((place(source)?, trouble))) {
            if found.len() < MOST_SHOWN {
                found.entry(place).or_insert_with(|| trouble.clone());
            }
        }
        found
    }
}

fn place(source: &Source) -> Option<String> {
    match source {
        Source::Lease => None,
        Source::Access(scope) | Source::ElectionWatch(scope) | Source::Watch(scope, _) => {
            Some(scope.clone().unwrap_or_default())
        }
        Source::Election(key) => Some(key.to_string()),
    }
}
