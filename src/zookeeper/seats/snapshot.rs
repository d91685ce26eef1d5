//! What the latest read of an election's path has found.

use std::sync::{Arc, Weak};

use k8s_openapi::jiff::Timestamp;
use tokio::sync::OwnedSemaphorePermit;
use zookeeper_client::Stat;

use crate::{
    api::Token,
    election::{Problem, seat::Seat},
    zookeeper::session::Session,
};

/// How many bytes of a seat's payload are kept. That is more than the longest id that a member can have, and than any
/// id that the status shows.
const MAX_PAYLOAD: usize = 8192;

#[derive(Clone, Default)]
pub struct Children {
    pub seats: Arc<[Seat]>,
    /// The names of the children that only lead to the paths of elections.
    pub paths: Arc<[Arc<str>]>,
}

#[derive(Default)]
pub struct Snapshot {
    pub session: Weak<Session>,
    pub children: Option<Children>,
    /// What the children take of the namespace's allowance.
    pub cost: Option<OwnedSemaphorePermit>,
    /// Whether they were read while the election was shut out.
    pub is_partial: bool,
    /// The path's stat at the time when the children were listed.
    pub stat: Option<Stat>,
    pub problem: Option<Problem>,
    pub last_token: Option<Token>,
    /// Whether some read in this session has found that no other session holds any of the election's seats.
    pub adopted: bool,
}

impl Snapshot {
    pub fn is_of(&self, session: &Arc<Session>) -> bool {
        self.session.as_ptr() == Arc::as_ptr(session)
    }

    pub fn seats(&self) -> Arc<[Seat]> {
        self.children.as_ref().map(|children| children.seats.clone()).unwrap_or_default()
    }

    pub fn is_path_missing(&self) -> bool {
        self.stat.is_none() && self.children.as_ref().is_some_and(|children| children.seats.is_empty())
    }
}

/// No contender's seat is persistent. Such a znode may hold an application's settings, so its content is dropped.
pub fn read_seat(session: &Session, name: String, data: &[u8], stat: Stat) -> Seat {
    let is_ephemeral = stat.ephemeral_owner != 0;
    Seat {
        name,
        payload: if is_ephemeral { data[..data.len().min(MAX_PAYLOAD)].to_vec() } else { Vec::new() },
        lacks_payload: false,
        held: stat.ephemeral_owner == session.client.session_id().0,
        is_ephemeral,
        czxid: stat.czxid,
        written: Timestamp::from_millisecond(stat.mtime).unwrap_or_default(),
    }
}
