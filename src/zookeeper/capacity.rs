//! How many seats one session may hold.
//!
//! When a session ends, ZooKeeper logs one transaction that lists the paths of all the session's ephemeral nodes.
//! ZooKeeper writes a transaction of any size, but reads none above 2 MiB. So after a larger transaction no server can
//! start again (ZOOKEEPER-4306).

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::{
    api::ZkPath,
    election::{MAX_SESSION_BYTES, seat::Tag},
};

/// How many bytes adoptions and handovers may use. The rest of the 2 MiB is for the marker and the transaction's
/// header.
const CEILING: usize = 2_090_000;

/// A namespace may take this many times the room that it leaves free, so that it cannot take the others' last room.
const SHARE: usize = 9;

/// The bytes that each election's seats take in the transaction that ends the session.
#[derive(Default)]
pub struct Capacity(Mutex<Shares>);

/// An election and its Kubernetes namespace.
#[derive(Clone, Copy)]
pub struct Holder {
    pub namespace: Tag,
    pub election: Tag,
}

#[derive(Default)]
struct Shares {
    by_election: BTreeMap<Tag, usize>,
    by_namespace: BTreeMap<Tag, usize>,
    total: usize,
}

/// Returns the bytes that a seat takes: its full path, and four bytes for the path's length. A latch's seats have the
/// longest names that the operator makes.
pub fn seat_bytes(path: &ZkPath) -> usize {
    4 + path.as_str().len() + "/_c_00000000-0000-0000-0000-000000000000-latch-0000000000".len()
}

impl Capacity {
    pub fn free_bytes(&self, holder: Holder) -> usize {
        self.0.lock().free_bytes(holder)
    }

    pub fn holds_seats_of(&self, holder: Holder) -> bool {
        self.0.lock().by_election.contains_key(&holder.election)
    }

    /// Reserves room before a write that makes the election's share grow. If the result is false, the write must not be
    /// sent.
    pub fn reserve(&self, holder: Holder, bytes: usize, may_overdraw: bool) -> bool {
        let mut shares = self.0.lock();
        let fits = if may_overdraw { shares.total + bytes <= CEILING } else { bytes <= shares.free_bytes(holder) };
        if fits {
            let before = shares.by_election.get(&holder.election).copied().unwrap_or_default();
            shares.set(holder, before + bytes);
        }
        fits
    }

    /// Records what the election's seats really take, after a read. The figure replaces what was reserved.
    pub fn record(&self, holder: Holder, bytes: usize) {
        self.0.lock().set(holder, bytes);
    }
}

impl Shares {
    fn free_bytes(&self, holder: Holder) -> usize {
        let used = self.by_namespace.get(&holder.namespace).copied().unwrap_or_default();
        (SHARE * MAX_SESSION_BYTES.saturating_sub(self.total)).saturating_sub(used) / (SHARE + 1)
    }

    fn set(&mut self, holder: Holder, bytes: usize) {
        let replace = |map: &mut BTreeMap<Tag, usize>, key: Tag, bytes: usize| {
            if bytes == 0 { map.remove(&key) } else { map.insert(key, bytes) }.unwrap_or_default()
        };
        let before = replace(&mut self.by_election, holder.election, bytes);
        let in_namespace = self.by_namespace.get(&holder.namespace).copied().unwrap_or_default();
        replace(&mut self.by_namespace, holder.namespace, in_namespace - before + bytes);
        self.total = self.total - before + bytes;
    }
}
