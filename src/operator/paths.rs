//! Which elections are on each path, so that two namespaces do not share a queue unawares.

use std::{collections::BTreeMap, sync::Arc};

use litemap::LiteMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{api::ZkPath, kubernetes::Key, util::Shrink};

/// The servers and the full path. Two ensembles may be the same servers, with other prefixes or credentials.
type Place = (String, String);

#[derive(Default)]
pub struct Paths(Mutex<BTreeMap<Place, LiteMap<Key, User>>>);

struct User {
    /// The election's `sharedPath`.
    shares: bool,
    waker: Arc<Notify>,
}

/// An election's entry, which is removed when this is dropped.
pub struct PathUse<'a> {
    paths: &'a Paths,
    place: Place,
    election: &'a Key,
    waker: &'a Arc<Notify>,
}

impl Paths {
    /// `waker` is notified whenever the election's rivals may have changed.
    pub fn enter<'a>(&'a self, servers: &str, path: &ZkPath, election: &'a Key, waker: &'a Arc<Notify>) -> PathUse<'a> {
        let mut servers: Vec<&str> = servers.split(',').collect();
        servers.sort_unstable();
        PathUse { paths: self, place: (servers.join(","), path.to_string()), election, waker }
    }
}

impl PathUse<'_> {
    /// Records whether this election means to share its path, and gives those in other namespaces that are on the path
    /// without both having said so.
    pub fn rivals(&self, shares: bool) -> Vec<String> {
        let mut places = self.paths.0.lock();
        let users = places.entry(self.place.clone()).or_default();
        let before = users.insert(self.election.clone(), User { shares, waker: self.waker.clone() });
        users.shrink_to_fit();
        let others = users.iter().filter(|(other, _)| other.namespace != self.election.namespace);
        if before.is_none_or(|before| before.shares != shares) {
            others.clone().for_each(|(_, other)| other.waker.notify_one());
        }
        others.filter(|(_, other)| !(shares && other.shares)).map(|(other, _)| other.to_string()).collect()
    }
}

impl Drop for PathUse<'_> {
    fn drop(&mut self) {
        let mut places = self.paths.0.lock();
        let Some(users) = places.get_mut(&self.place) else { return };
        users.remove(self.election);
        users.values().for_each(|other| other.waker.notify_one());
        if users.is_empty() {
            places.remove(&self.place);
        }
    }
}
