//! A model of ZooKeeper: one path, sessions that expire, the marker, and atomic multis.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use super::{
    application::Process,
    sabotage::Sabotage,
    world::{SESSION, World, note},
};
use crate::{
    api::Token,
    election::{
        Fault, FaultKind, Outcome, Reseat, SeatStep,
        seat::{Seat, Tag},
    },
};

/// Zero is every foreign contender's.
pub type SessionId = u64;
pub const APPLICATION: SessionId = u64::MAX;

#[derive(Default)]
pub struct Ensemble {
    /// In queue order.
    pub nodes: Vec<Node>,
    sequence: u32,
    pub zxid: i64,
    pub offset: i64,
    /// Stands for the time at which the offset's znode was created.
    pub created: i64,
    /// The record of the last token, which only a replica that takes the ensemble for private reads.
    pub last_token: Option<Token>,
    /// When each session that lives was last heard from.
    pub sessions: BTreeMap<SessionId, u64>,
    opened: SessionId,
    /// The session whose marker exists.
    pub marker: Option<SessionId>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub payload: Vec<u8>,
    pub session: SessionId,
    /// Unlike the name it never comes back, and unlike the czxid it survives adoption.
    pub birth: u64,
    czxid: i64,
    written: Timestamp,
    /// The pod that the operator made it for.
    pub pod: Option<Tag>,
    /// In mode Observe, who really made it.
    pub process: Option<Process>,
}

impl Node {
    /// The pod that sits there, unless the seat is foreign.
    pub fn occupant(&self) -> Option<Tag> {
        self.process.map(|(pod, _)| pod).or(self.pod)
    }
}

impl Ensemble {
    pub fn view(&self, session: SessionId) -> Vec<Seat> {
        // The server's order means nothing.
        self.nodes
            .iter()
            .rev()
            .map(|node| Seat {
                name: node.name.clone(),
                payload: node.payload.clone(),
                lacks_payload: false,
                held: node.session == session,
                is_ephemeral: true,
                czxid: node.czxid,
                written: node.written,
            })
            .collect()
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.name == name)
    }
}

impl World {
    pub fn create_seat(&mut self, prefix: &str, payload: Vec<u8>, session: SessionId) {
        let (birth, written) = (self.api.next_version().0 as u64, self.now().wall);
        let seat = Seat { name: prefix.to_owned(), ..Seat::default() };
        let pod = self.ledger.elections.iter().find_map(|election| seat.occupant(*election));
        let zookeeper = &mut self.zookeeper;
        zookeeper.nodes.push(Node {
            pod,
            name: format!("{prefix}{:010}", zookeeper.sequence),
            payload,
            session,
            birth,
            czxid: zookeeper.zxid + 1,
            written,
            process: None,
        });
        zookeeper.sequence += 1;
    }

    /// Ends a transaction that changed the children.
    pub fn commit(&mut self) {
        self.zookeeper.zxid += 1;
        self.saw_head();
        (0..2).for_each(|replica| self.reread(replica));
    }

    pub fn open_session(&mut self) -> SessionId {
        let zookeeper = &mut self.zookeeper;
        zookeeper.opened += 1;
        zookeeper.zxid += 1;
        let session = zookeeper.opened;
        zookeeper.sessions.insert(session, self.time);
        zookeeper.marker = Some(session);
        self.expire_when_due(session);
        session
    }

    fn expire_when_due(&mut self, session: SessionId) {
        match self.zookeeper.sessions.get(&session) {
            Some(heard) if heard + SESSION > self.time => {
                self.after(heard + SESSION - self.time, move |world| world.expire_when_due(session))
            }
            Some(_) => self.expire(session),
            None => {}
        }
    }

    pub fn expire(&mut self, session: SessionId) {
        note!(self, "zookeeper: session {session} expires");
        self.zookeeper.sessions.remove(&session);
        self.zookeeper.marker.take_if(|marker| *marker == session);
        self.zookeeper.nodes.retain(|node| node.session != session);
        self.commit();
    }

    /// `all` is a loss of data, and otherwise only the path is deleted. Either way, sequence numbers start again.
    pub fn wipe(&mut self, all: bool) {
        self.zookeeper = match std::mem::take(&mut self.zookeeper) {
            Ensemble { opened, created, .. } if all => Ensemble { opened, created: created + 1, ..Ensemble::default() },
            old => Ensemble { nodes: Vec::new(), sequence: 0, ..old },
        };
        self.commit();
    }

    pub fn multi(&mut self, session: SessionId, step: &SeatStep) -> Outcome {
        let failed = |kind, why: &str| Outcome::Failed(Fault::new(kind, why));
        self.require(!self.observes(), || "Observe: the operator wrote to ZooKeeper".into());
        if !self.zookeeper.sessions.contains_key(&session) {
            return failed(FaultKind::Unavailable, "session expired");
        }
        if self.zookeeper.marker != Some(session) && self.sabotage != Some(Sabotage::NoMarker) {
            self.count("seat writes that the marker stopped");
            return failed(FaultKind::Unavailable, "marker gone");
        }
        let needed: Vec<&String> = match step {
            SeatStep::Adopt(seats) => seats.iter().map(|seat| &seat.name).collect(),
            SeatStep::Reseat(Reseat { new_head, leave, .. }) => new_head.iter().chain(leave).collect(),
            SeatStep::TakeToken { seat, .. } => vec![seat],
            SeatStep::Confirm => return Outcome::Done,
        };
        if needed.iter().any(|name| self.zookeeper.node(name).is_none()) {
            return failed(FaultKind::Conflict, "no node");
        }
        self.check_seat_write(step);
        match step {
            SeatStep::Adopt(seats) => {
                self.count("adoptions");
                for node in &mut self.zookeeper.nodes {
                    if let Some(seat) = seats.iter().find(|seat| seat.name == node.name) {
                        (node.session, node.payload) = (session, seat.payload.clone());
                    }
                }
            }
            SeatStep::Reseat(Reseat { leave, join, .. }) => {
                self.zookeeper.nodes.retain(|node| !leave.contains(&node.name));
                join.iter().for_each(|seat| self.create_seat(&seat.name, seat.payload.clone(), session));
            }
            SeatStep::TakeToken { .. } | SeatStep::Confirm => self.zookeeper.zxid += 1,
        }
        if !matches!(step, SeatStep::TakeToken { .. }) {
            self.commit();
        }
        let Some(seat) = step.token_for() else { return Outcome::Done };
        self.check_token_taken(seat);
        self.zookeeper.last_token = Some(self.position().token());
        Outcome::Token(self.position().token())
    }
}
