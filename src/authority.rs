//! The right to write, as the Lease grants it.

use std::time::{Duration, Instant};

use tokio::sync::watch;

/// A standby has the Lease up to 6 seconds after its holder was killed, and then lists, connects and adopts. With a
/// shorter session than this, the seats may expire first.
pub const SHORTEST_SESSION: Duration = Duration::from_secs(8);

/// Covers one tenure: a stretch in which no other replica has held the Lease. It lapses while renewals fail, comes
/// back if one succeeds, and is over for good when its [`Grant`] is dropped.
#[derive(Clone)]
pub struct Authority(watch::Receiver<Instant>);

pub struct Grant(watch::Sender<Instant>);

impl Grant {
    pub fn until(deadline: Instant) -> Self {
        Self(watch::Sender::new(deadline))
    }

    pub fn extend(&self, deadline: Instant) {
        self.0.send_replace(deadline);
    }

    pub fn authority(&self) -> Authority {
        Authority(self.0.subscribe())
    }
}

impl Authority {
    pub fn is_held(&self) -> bool {
        self.0.has_changed().is_ok() && Instant::now() < *self.0.borrow()
    }

    pub async fn ended(&self) {
        let _ = self.0.clone().wait_for(|_| false).await;
    }

    /// Waits until it is held. Returns false if it never will be again.
    pub async fn regained(&self) -> bool {
        self.0.clone().wait_for(|deadline| Instant::now() < *deadline).await.is_ok() && self.0.has_changed().is_ok()
    }
}
