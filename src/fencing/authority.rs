//! The right to write, as the Lease gives it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::{Notify, watch};

/// A standby has the Lease up to 6 seconds after its holder was killed, and then lists, connects and adopts. With a
/// shorter session than this, the seats may expire first.
pub const SHORTEST_SESSION: Duration = Duration::from_secs(8);

/// A renewal of the Lease that has succeeded.
#[derive(Clone, Copy)]
pub struct Renewal {
    pub sent: Instant,
    pub valid_until: Instant,
}

/// Covers one tenure: a stretch in which no other replica has held the Lease. It lapses while renewals fail, comes
/// back if one succeeds, and is over for good when its [`HeldLease`] is dropped.
#[derive(Clone)]
pub struct Authority {
    latest: watch::Receiver<Renewal>,
    hurry: Arc<Notify>,
}

pub struct HeldLease {
    latest: watch::Sender<Renewal>,
    hurry: Arc<Notify>,
}

impl HeldLease {
    pub fn new(renewal: Renewal) -> Self {
        Self { latest: watch::Sender::new(renewal), hurry: Arc::default() }
    }

    pub fn extend(&self, renewal: Renewal) {
        self.latest.send_replace(renewal);
    }

    pub fn authority(&self) -> Authority {
        Authority { latest: self.latest.subscribe(), hurry: self.hurry.clone() }
    }

    /// Notified when somebody waits for the next renewal.
    pub fn hurry(&self) -> Arc<Notify> {
        self.hurry.clone()
    }
}

impl Authority {
    pub fn is_held(&self) -> bool {
        self.latest.has_changed().is_ok() && Instant::now() < self.latest.borrow().valid_until
    }

    /// When the latest renewal of the Lease was sent.
    pub fn renewed(&self) -> Instant {
        self.latest.borrow().sent
    }

    pub async fn ended(&self) {
        let _ = self.latest.clone().wait_for(|_| false).await;
    }

    /// Waits until the authority is held. Returns false if it never will be again.
    pub async fn regained(&self) -> bool {
        self.latest.clone().wait_for(|renewal| Instant::now() < renewal.valid_until).await.is_ok()
            && self.latest.has_changed().is_ok()
    }

    /// Has the Lease renewed by a request that is sent after this moment. Returns false if the tenure ends first.
    pub async fn renew_after(&self, moment: Instant) -> bool {
        self.hurry.notify_one();
        self.latest.clone().wait_for(|renewal| renewal.sent >= moment).await.is_ok()
    }
}
