//! What keeps tokens rising when ZooKeeper or Kubernetes loses its data.
//!
//! A token is a zxid plus the ensemble's **offset**, which is in a znode and is 0 until data is lost. That sum is the
//! ensemble's **position**. It never falls while ZooKeeper keeps its data, whatever becomes of Kubernetes.
//!
//! For the other case, the Lease has a **mark** for each ensemble, above every token given. When ZooKeeper turns out
//! to have lost data, the offset is raised until the position is past the mark.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};

use crate::api::Token;

/// The least that a mark is set ahead, so that no handover waits for the Lease.
const LEAST_RESERVE: i64 = 100_000;

/// This is a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark {
    /// No token is larger.
    pub reserved: i64,
    /// The position was here once. If it is lower now, ZooKeeper has been restored from a backup.
    pub reached: i64,
    /// When the offset's znode was created. If that differs now, ZooKeeper has started empty.
    pub created: i64,
}

/// The mark of each ensemble. One mark for all would carry one ensemble's high zxid into another.
pub type Marks = BTreeMap<String, Mark>;

/// Where an ensemble stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    /// The zxid of some write that has been made.
    pub zxid: i64,
    pub offset: i64,
    pub created: i64,
}

impl Position {
    pub fn token(self) -> Token {
        Token(self.zxid.saturating_add(self.offset))
    }

    /// The offset with which any later write gives a token above all that were given, and above `last`.
    pub fn needed_offset(self, mark: Option<Mark>, last: Option<Token>) -> i64 {
        let has_lost_data = |mark: &Mark| mark.created != self.created || self.token().0 < mark.reached;
        let floors = [mark.filter(has_lost_data).map(|mark| Token(mark.reserved)), last];
        let floor = floors.into_iter().flatten().filter(|floor| *floor < Token::PLAUSIBLE).max();
        floor.map_or(self.offset, |floor| self.offset.max(floor.0.saturating_sub(self.zxid)))
    }

    /// The mark that covers this position. A new leader of a quorum adds 2^32 to the zxid, so the reserve grows with
    /// the zxid. It is topped up once half of it is used.
    pub fn mark(self, old: Option<Mark>) -> Mark {
        let (reached, reserve) = (self.token().0, self.zxid.saturating_mul(2).max(LEAST_RESERVE));
        let enough = old.map(|old| old.reserved).filter(|reserved| *reserved >= reached.saturating_add(reserve / 2));
        let earlier = old.filter(|old| old.created == self.created).map_or(0, |old| old.reached);
        Mark {
            reserved: enough.unwrap_or(reached.saturating_add(reserve)),
            reached: reached.max(earlier),
            created: self.created,
        }
    }
}

/// The marks, between the sessions that raise them and the Lease that stores them.
#[derive(Default)]
pub struct HighWater {
    wanted: Mutex<Marks>,
    stored: watch::Sender<Marks>,
    awaited: Notify,
}

impl HighWater {
    /// The marks to store with the next renewal of the Lease.
    pub fn wanted(&self) -> Marks {
        self.wanted.lock().clone()
    }

    /// Call with what the Lease has, after every read and write. A Lease that was deleted or restored lowers nothing.
    pub fn saw_stored(&self, stored: Marks) {
        let mut wanted = self.wanted.lock();
        for (ensemble, mark) in &stored {
            wanted.entry(ensemble.clone()).and_modify(|known| *known = *mark.max(known)).or_insert(*mark);
        }
        self.stored.send_replace(stored);
    }

    pub fn mark(&self, ensemble: &str) -> Option<Mark> {
        self.wanted.lock().get(ensemble).copied()
    }

    pub fn raise(&self, ensemble: &str, position: Position) {
        let mut wanted = self.wanted.lock();
        let mark = position.mark(wanted.get(ensemble).copied());
        wanted.insert(ensemble.to_owned(), mark);
    }

    pub fn covers(&self, ensemble: &str, token: Token) -> bool {
        self.stored.borrow().get(ensemble).is_some_and(|mark| mark.reserved >= token.0)
    }

    /// Waits until the Lease covers a position that it was raised to.
    pub async fn covered(&self, ensemble: &str, token: Token) {
        let mut changes = self.stored.subscribe();
        if !self.covers(ensemble, token) {
            self.awaited.notify_one();
        }
        while !self.covers(ensemble, token) && changes.changed().await.is_ok() {}
    }

    /// Returns when a handover waits for the next renewal.
    pub async fn awaited(&self) {
        self.awaited.notified().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HERE: Position = Position { zxid: 1000, offset: 0, created: 7 };

    #[test]
    fn the_offset_stays_zero_while_no_data_is_lost() {
        let later = Position { zxid: 1001, ..HERE };
        assert_eq!(HERE.needed_offset(None, None), 0);
        assert_eq!(later.needed_offset(Some(HERE.mark(None)), Some(Token(1000))), 0);
    }

    #[test]
    fn an_empty_or_restored_server_is_moved_past_the_mark_also_if_its_zxid_has_caught_up() {
        let mark = HERE.mark(None);
        for lost in [Position { zxid: 999, ..HERE }, Position { zxid: 2000, created: 8, ..HERE }] {
            assert_eq!(lost.zxid + lost.needed_offset(Some(mark), None), mark.reserved);
        }
    }

    #[test]
    fn a_token_written_by_hand_uses_up_no_others() {
        assert_eq!(HERE.needed_offset(None, Some(Token(5000))), 4000);
        assert_eq!(HERE.needed_offset(None, Some(Token(i64::MAX - 9))), 0);
    }

    #[test]
    fn the_reserve_outlasts_a_new_leader_of_the_quorum() {
        let epoch = |number: i64| Position { zxid: (number << 32) + 5, ..HERE };
        let mut mark = None;
        for number in 1..9 {
            mark = Some(epoch(number).mark(mark));
            assert!(mark.unwrap().reserved >= epoch(number + 1).token().0);
        }
    }

    #[test]
    fn the_stored_form_is_fixed() {
        let stored = r#"{"default":{"reserved":101000,"reached":1000,"created":7}}"#;
        assert_eq!(serde_json::from_str::<Marks>(stored).unwrap(), [("default".to_owned(), HERE.mark(None))].into());
    }
}
