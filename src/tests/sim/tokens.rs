//! The offset in ZooKeeper and the marks in the Lease, kept by the real rules.

use super::{sabotage::Sabotage, world::World, zookeeper::SessionId};
use crate::{
    api::Token,
    election::{Fault, FaultKind, Lane, Outcome},
    fencing::high_water::Position,
};

pub const ENSEMBLE: &str = "default";

impl World {
    pub fn position(&self) -> Position {
        Position { zxid: self.zookeeper.zxid, offset: self.zookeeper.offset, created: self.zookeeper.created }
    }

    pub fn last_token_for(&self, replica: usize) -> Option<Token> {
        self.zookeeper
            .last_token
            .filter(|_| self.replicas[replica].private && self.sabotage != Some(Sabotage::NoLastToken))
    }

    /// What a session does once it has its marker, and before each write that takes a token.
    pub fn settle_offset(&mut self, replica: usize, session: SessionId, above: Option<Token>) {
        if self.observes() || !self.zookeeper.sessions.contains_key(&session) || !self.reaches_zookeeper(replica) {
            return;
        }
        let mark = self.replicas[replica].high_water.mark(ENSEMBLE).filter(|_| self.sabotage != Some(Sabotage::NoMark));
        let needed = self.position().needed_offset(mark, above);
        if std::mem::replace(&mut self.zookeeper.offset, needed) != needed {
            self.count("offsets raised");
            self.require(self.ledger.wiped, || "Fenced: the offset was raised though no data was lost".into());
        }
        self.replicas[replica].high_water.raise(ENSEMBLE, self.position());
    }

    /// Ends the seat step once the Lease covers its token, or when the wait for that is over.
    pub fn issue(&mut self, replica: usize, number: u64, token: Token, wait: u64) {
        if self.replicas[replica].high_water.covers(ENSEMBLE, token) {
            self.finish(replica, &Lane::Seats, number, Outcome::Token(token));
        } else if wait == 0 {
            self.finish(replica, &Lane::Seats, number, Outcome::Failed(Fault::new(FaultKind::Unavailable, "no mark")));
        } else {
            self.count("moments in which a token waited for the Lease");
            self.in_life(replica, 100, move |world| world.issue(replica, number, token, wait - 100));
        }
    }
}
