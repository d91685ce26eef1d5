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

/// The bytes that each election's seats take in the transaction that ends the session.
#[derive(Default)]
pub struct Capacity(Mutex<Shares>);

#[derive(Default)]
struct Shares {
    by_election: BTreeMap<Tag, usize>,
    total: usize,
}

/// Returns the bytes that a seat takes: its full path, and four bytes for the path's length. A latch's seats have the
/// longest names that the operator makes.
pub fn seat_bytes(path: &ZkPath) -> usize {
    4 + path.as_str().len() + "/_c_00000000-0000-0000-0000-000000000000-latch-0000000000".len()
}

impl Capacity {
    pub fn free_bytes(&self) -> usize {
        MAX_SESSION_BYTES.saturating_sub(self.0.lock().total)
    }

    pub fn holds_seats_of(&self, election: Tag) -> bool {
        self.0.lock().by_election.contains_key(&election)
    }

    /// Reserves room before a write that makes the election's share grow. If the result is false, the write must not be
    /// sent.
    pub fn reserve(&self, election: Tag, bytes: usize, may_overdraw: bool) -> bool {
        let mut shares = self.0.lock();
        let fits = shares.total + bytes <= if may_overdraw { CEILING } else { MAX_SESSION_BYTES };
        if fits {
            shares.total += bytes;
            *shares.by_election.entry(election).or_default() += bytes;
        }
        fits
    }

    /// Records what the election's seats really take, after a read. The figure replaces what was reserved.
    pub fn record(&self, election: Tag, bytes: usize) {
        let mut shares = self.0.lock();
        let before = match bytes {
            0 => shares.by_election.remove(&election),
            _ => shares.by_election.insert(election, bytes),
        };
        shares.total = shares.total - before.unwrap_or_default() + bytes;
    }
}
