//! Which elections are on each path, so that one namespace cannot join another namespace's queue unasked.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::jiff::Timestamp;
use litemap::LiteMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    api::{Uid, ZkPath},
    election::Election,
    kubernetes::Key,
    util::Shrink,
};

/// The servers and the full path. Two ensembles may be the same servers, with other prefixes or credentials.
type Place = (String, String);

#[derive(Default)]
pub struct Paths(Mutex<BTreeMap<Place, LiteMap<Key, User>>>);

struct User {
    wish: Wish,
    taken_by: Option<Key>,
    waker: Arc<Notify>,
}

#[derive(Clone, Copy, PartialEq)]
struct Wish {
    created: Timestamp,
    /// Kubernetes keeps only the second of a creation. Within one second, an election that has had a term comes first.
    is_new: bool,
    /// The election's `sharedPath`.
    shares: bool,
}

/// An election's entry, which is removed when this is dropped.
pub struct PathUse<'a> {
    paths: &'a Paths,
    place: Place,
    key: Key,
    uid: Uid,
}

impl Wish {
    fn of(election: &Election) -> Self {
        Self {
            created: election.created,
            is_new: election.record().token().is_none(),
            shares: election.spec.shared_path,
        }
    }
}

impl Paths {
    /// `waker` is notified whenever the election loses the path or gets it.
    pub fn enter(&self, servers: &str, path: &ZkPath, election: &Election, waker: &Arc<Notify>) -> PathUse<'_> {
        let mut servers: Vec<&str> = servers.split(',').collect();
        servers.sort_unstable();
        let (place, key) = ((servers.join(","), path.to_string()), Key::new(&election.namespace, &election.name));
        let mut places = self.0.lock();
        let users = places.entry(place.clone()).or_default();
        users.insert(key.clone(), User { wish: Wish::of(election), taken_by: None, waker: waker.clone() });
        users.shrink_to_fit();
        admit(users);
        PathUse { paths: self, place, key, uid: election.uid.clone() }
    }
}

impl PathUse<'_> {
    /// Takes in the election as it is now, and marks it if an earlier election has its path.
    pub fn judge(&self, election: Arc<Election>) -> Arc<Election> {
        let mut places = self.paths.0.lock();
        let Some(users) = places.get_mut(&self.place).filter(|_| election.uid == self.uid) else { return election };
        let wish = Wish::of(&election);
        if users.get_mut(&self.key).is_some_and(|user| std::mem::replace(&mut user.wish, wish) != wish) {
            admit(users);
        }
        match users.get(&self.key).and_then(|user| user.taken_by.as_ref()) {
            Some(owner) => Arc::new(Election { path_taken_by: Some(owner.to_string()), ..Election::clone(&election) }),
            None => election,
        }
    }
}

impl Drop for PathUse<'_> {
    fn drop(&mut self) {
        let mut places = self.paths.0.lock();
        let Some(users) = places.get_mut(&self.place) else { return };
        users.remove(&self.key);
        admit(users);
        if users.is_empty() {
            places.remove(&self.place);
        }
    }
}

/// Lets the elections in from the earliest on. An election that stays out keeps no other election out.
fn admit(users: &mut LiteMap<Key, User>) {
    let mut in_order = Vec::from_iter(users.iter_mut());
    in_order.sort_by_key(|(_, user)| (user.wish.created, user.wish.is_new));
    let mut admitted = Vec::<(&Key, bool)>::new();
    for (key, user) in in_order {
        let shares = user.wish.shares;
        let owner = admitted.iter().find(|(other, agrees)| other.namespace != key.namespace && !(shares && *agrees));
        let taken_by = owner.map(|(owner, _)| Key::clone(owner));
        let is_like = |(other, agrees): &(&Key, bool)| other.namespace == key.namespace && *agrees == shares;
        if taken_by.is_none() && !admitted.iter().any(is_like) {
            admitted.push((key, shares));
        }
        if user.taken_by != taken_by {
            user.taken_by = taken_by;
            user.waker.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Token;

    /// Takes each election's namespace, the second of its creation and its `sharedPath`. Only namespace `z` has had a term.
    fn owners(elections: &[(&str, i64, bool)]) -> Vec<String> {
        let (paths, waker) = (Paths::default(), Arc::default());
        let election = |(index, (namespace, second, shares)): (usize, &(&str, i64, bool))| {
            let mut election =
                Election { namespace: namespace.to_string(), name: index.to_string(), ..Election::default() };
            (election.created, election.spec.shared_path) = (Timestamp::from_second(*second).unwrap(), *shares);
            election.status.term = (*namespace == "z").then_some(Token(1));
            (paths.enter("zk", &ZkPath::default(), &election, &waker), Arc::new(election))
        };
        let entered = Vec::from_iter(elections.iter().enumerate().map(election));
        entered.iter().map(|(entry, it)| entry.judge(it.clone()).path_taken_by.clone().unwrap_or_default()).collect()
    }

    #[test]
    fn the_earliest_namespace_has_the_path_and_shares_it_only_if_both_sides_agree() {
        assert_eq!(owners(&[("a", 2, false), ("b", 1, false), ("b", 3, false)]), ["b/1", "", ""]);
        assert_eq!(owners(&[("a", 1, false), ("b", 2, true)]), ["", "a/0"]);
        assert_eq!(owners(&[("a", 1, true), ("b", 2, false), ("c", 3, true)]), ["", "a/0", ""]);
        assert_eq!(owners(&[("a", 1, false), ("z", 1, false)]), ["z/1", ""]);
    }
}
