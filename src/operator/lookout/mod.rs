//! Gathers what the rules need to judge a leader's silence. One lookout serves all elections, and outlasts tenures.

pub mod answering;
mod nodes;
mod questions;

use std::{
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{sync::Notify, task::JoinSet, time::sleep_until};

pub use self::{nodes::PingedNodes, questions::Questions};
use crate::{
    calls,
    election::{Interest, Pod, Reach},
    kubernetes::Key,
};

/// How often the lookout checks that the replica's tasks run on time.
const TICK: Duration = Duration::from_millis(100);
/// A replica whose tasks run later than this is unwell. A CPU limit alone can hold a process for 100 ms.
const LATE: Duration = Duration::from_millis(120);

pub struct Lookout {
    pub nodes: PingedNodes,
    pub questions: Questions,
    health: Mutex<Health>,
}

struct Health {
    /// When the replica was last known to be unwell.
    unwell_at: Instant,
    lacks_api_server: bool,
    next_tick: Instant,
}

impl Lookout {
    pub fn new() -> Self {
        let health = Health { unwell_at: Instant::now(), lacks_api_server: false, next_tick: Instant::now() };
        Self { nodes: PingedNodes::default(), questions: Questions::new(), health: Mutex::new(health) }
    }

    /// Pings the nodes, and notices when tasks run late. The future never completes.
    pub async fn run(self: Arc<Self>) {
        let mut pings = JoinSet::new();
        loop {
            let now = Instant::now();
            let (due, pause) = self.nodes.due(now);
            for node in due {
                let lookout = self.clone();
                pings.spawn(async move { lookout.nodes.record(node, now, calls::ping(node).await) });
            }
            while pings.try_join_next().is_some() {}
            let next_tick = now + pause.min(TICK);
            {
                let mut health = self.health.lock();
                if now > std::mem::replace(&mut health.next_tick, next_tick) + LATE {
                    health.unwell_at = now;
                }
            }
            sleep_until(next_tick.into()).await;
        }
    }

    /// Call after each round with the Lease.
    pub fn saw_api_server(&self, has_answered: bool) {
        let mut health = self.health.lock();
        if std::mem::replace(&mut health.lacks_api_server, !has_answered) {
            health.unwell_at = Instant::now();
        }
    }

    fn well_since(&self) -> Option<Instant> {
        let health = self.health.lock();
        // After a stall, an election's task may run before the lookout's.
        (!health.lacks_api_server && Instant::now() <= health.next_tick + LATE).then_some(health.unwell_at)
    }

    pub fn reach(&self, election: &Key, pods: &[Arc<Pod>]) -> Reach {
        Reach {
            well_since: self.well_since(),
            nodes: self.nodes.pulses(pods),
            opinion: self.questions.opinion(election),
        }
    }
}

/// One election's standing request to the lookout, until this value is dropped.
pub struct Watch<'a> {
    lookout: &'a Lookout,
    election: &'a Key,
    waker: &'a Arc<Notify>,
    nodes: Vec<IpAddr>,
}

impl<'a> Watch<'a> {
    /// The waker is notified when a node falls silent or answers again, and when an opinion comes.
    pub fn new(lookout: &'a Lookout, election: &'a Key, waker: &'a Arc<Notify>) -> Self {
        Self { lookout, election, waker, nodes: Vec::new() }
    }

    pub fn set(&mut self, Interest { nodes, doubt }: Interest) {
        if nodes != self.nodes {
            self.lookout.nodes.rewatch(self.waker, &self.nodes, &nodes);
            self.nodes = nodes;
        }
        let node = doubt.as_ref().and_then(|doubt| doubt.leader.host_ip);
        if self.lookout.questions.set(self.election, doubt, self.waker) {
            node.into_iter().for_each(|node| self.lookout.nodes.look_closely(node));
        }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.set(Interest::default());
    }
}
