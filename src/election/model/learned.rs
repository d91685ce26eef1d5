//! What a decision has found out that later decisions need. `Memory` takes it in, and nobody else reads it.

use k8s_openapi::jiff::Timestamp;
use std::{collections::BTreeSet, sync::Arc, time::Instant};

use super::{pod::Pod, probes::Round};
use crate::api::{EndReason, Token, Uid};

/// The default is that of a decision which has not looked at the term or the members.
#[derive(Debug, Default)]
pub struct Learned {
    pub term: TermSeen,
    /// `None` while the queue is not known.
    pub queue: Option<QueueSeen>,
    pub first_seat: Option<FirstSeat>,
    pub choosing: Choosing,
    /// The round, and the pods whose health is probed in it. `None` leaves all streaks as they are.
    pub probed: Option<(Option<Round>, Vec<Uid>)>,
    /// The pods that are owed no more listener events.
    pub departed: Vec<Uid>,
    pub moves: Vec<Attempts>,
    /// Present while the status names another installation, whichever of the two is to yield.
    pub other_installation: Option<OtherInstallation>,
    /// The stored status is as it should be.
    pub is_reported: bool,
}

#[derive(Debug, Default)]
pub struct TermSeen {
    pub token: Option<Token>,
    pub ending: Option<Ending>,
    /// The term's pod, if the cache has it and it has a gate.
    pub gated_pod: Option<Arc<Pod>>,
    pub is_over: bool,
    /// A voluntary end of the term is wanted or under way, so ZooKeeper's confirmation still counts.
    pub needs_confirmation: bool,
    pub foreign_contender_leads: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct QueueSeen {
    pub has_foreign_seats: bool,
    pub is_empty: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct OtherInstallation {
    /// The status holds a question to that installation, which it has not answered.
    pub is_asked: bool,
}

/// Where the choice of the next leader stands.
#[derive(Debug, Default)]
pub struct Choosing {
    /// The members whose answers still count.
    pub members: BTreeSet<Uid>,
    pub is_handing_over: bool,
    pub is_vacant: bool,
    /// The members that the leader should return to, and that are fit to lead.
    pub fit: Vec<Uid>,
}

/// Why and when a term ended. It is remembered until the history has it.
#[derive(Clone, Debug)]
pub struct Ending {
    pub reason: EndReason,
    pub detail: Option<String>,
    pub at: Timestamp,
}

/// Our seat that is first in the queue. Only an election with grants keeps track of it.
#[derive(Clone, Debug, PartialEq)]
pub struct FirstSeat {
    pub name: String,
    /// When the seat was seen to be first. `None` if a term on it has already waited for all earlier grants.
    pub since: Option<Instant>,
}

/// Handovers in a row that the spec asked for, and that have not led to the leader that they were meant for.
#[derive(Clone, Copy, Debug)]
pub struct Attempts {
    pub reason: EndReason,
    pub count: usize,
    /// The rank in `prefer` that a leader must have.
    pub aim: usize,
    /// The term that the latest attempt ended, when it did, and under which spec.
    pub token: Token,
    pub at: Timestamp,
    pub generation: i64,
}
