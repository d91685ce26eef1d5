//! What keeps this replica from running elections. Readiness and the Lease's bulletin both come from here.

use std::collections::{BTreeMap, BTreeSet};

use kube::Resource;
use parking_lot::Mutex;
use tracing::warn;

use crate::{
    api::{LeaderElection, MAX_MESSAGE},
    election::{FaultCause, remedies},
    kubernetes::{Key, Scope, WatchHealth, scopes},
    util::text::printable,
};

/// The bulletin and `/readyz` name no more than this many.
const MOST_SHOWN: usize = 16;

/// Where a trouble lies. The variants go from the widest to the narrowest.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Secret,
    Lease,
    /// A standby, which has no watches, may not list.
    Access(Scope),
    /// The watch of the elections comes before the other watches, so that the bulletin names it when all fail.
    ElectionWatch(Scope),
    Watch(Scope, String),
    Election(Key),
}

#[derive(Clone, PartialEq)]
pub struct Trouble {
    message: String,
    remedy: &'static str,
}

impl Trouble {
    pub fn new(message: &str, remedy: &'static str) -> Self {
        Self { message: printable(message, MAX_MESSAGE), remedy }
    }
}

pub struct Troubles {
    scopes: BTreeSet<Scope>,
    all: Mutex<BTreeMap<Source, Trouble>>,
}

impl Troubles {
    pub fn new(namespaces: &[String]) -> Self {
        Self { scopes: scopes(namespaces), all: Mutex::new([(Source::Lease, Trouble::new("starting", ""))].into()) }
    }

    /// Logs a trouble when it begins or changes.
    pub fn set(&self, source: Source, trouble: Option<Trouble>) {
        let mut all = self.all.lock();
        let Some(trouble) = trouble else {
            return drop(all.remove(&source));
        };
        if all.insert(source, trouble.clone()).as_ref() != Some(&trouble) {
            warn!("{}", trouble.message);
        }
    }

    /// The watches know better than a standby's last check, and log for themselves.
    pub fn set_watches(&self, watch_health: &WatchHealth) {
        let mut all = self.all.lock();
        all.retain(|source, _| !matches!(source, Source::ElectionWatch(_) | Source::Watch(..) | Source::Access(_)));
        for ((scope, kind), watch) in &watch_health.0 {
            let remedy = if watch.refused { remedies::RESTORE_ROLES } else { remedies::for_write(FaultCause::Other) };
            let error = watch.error.as_ref().map(|error| Trouble::new(error, remedy));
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
        let line = |(source, trouble): (&Source, &Trouble)| match place(source).filter(|place| !place.is_empty()) {
            Some(place) => format!("{place}: {}", trouble.message),
            None => trouble.message.clone(),
        };
        (is_ready, all.iter().take(MOST_SHOWN).map(line).collect())
    }

    /// One trouble for each place, and the remedies, as the bulletin has them.
    pub fn by_place(&self) -> (BTreeMap<String, String>, BTreeMap<String, String>) {
        let mut found = BTreeMap::new();
        for (place, trouble) in self.all.lock().iter().filter_map(|(source, trouble)| Some((place(source)?, trouble))) {
            if found.len() < MOST_SHOWN {
                found.entry(place).or_insert_with(|| trouble.clone());
            }
        }
        found.into_iter().map(|(place, it)| ((place.clone(), it.message), (place, it.remedy.to_owned()))).unzip()
    }
}

fn place(source: &Source) -> Option<String> {
    match source {
        Source::Secret | Source::Lease => None,
        Source::Access(scope) | Source::ElectionWatch(scope) | Source::Watch(scope, _) => {
            Some(scope.clone().unwrap_or_default())
        }
        Source::Election(key) => Some(key.to_string()),
    }
}
