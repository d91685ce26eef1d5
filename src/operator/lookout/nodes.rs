//! The nodes that are pinged, and when each ping is due.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use litemap::LiteMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::election::{Pod, Pulse};

const EVERY: Duration = Duration::from_secs(1);
/// A node in doubt is pinged this often for a while. Only many pings tell a lost node from a link that loses packets.
const CLOSELY: Duration = Duration::from_millis(25);
const CLOSE_LOOK: Duration = Duration::from_secs(5);
/// If more nodes than this are in doubt, each is pinged less often.
const MOST_IN_DOUBT: usize = 8;
/// A node is pinged for this long after the last interest in it, which bridges a change of the active replica.
const LINGER: Duration = Duration::from_secs(30);
/// The most nodes that the bulletin lists.
const MOST_POSTED: usize = 1000;

#[derive(Default)]
pub struct PingedNodes(Mutex<BTreeMap<IpAddr, Node>>);

struct Node {
    pulse: Pulse,
    /// The node's name, once some member has shown it.
    name: Option<Box<str>>,
    /// The key is the waker's address in memory. Thousands of elections can watch one node.
    wakers: BTreeMap<usize, Arc<Notify>>,
    wanted_at: Instant,
    pinged_at: Option<Instant>,
    doubted_at: Option<Instant>,
}

impl Node {
    fn new() -> Self {
        let (pulse, wanted_at) = (Pulse::default(), Instant::now());
        Self { pulse, name: None, wakers: BTreeMap::new(), wanted_at, pinged_at: None, doubted_at: None }
    }

    fn is_in_doubt(&self, now: Instant) -> bool {
        self.doubted_at
            .max(self.pulse.fell_silent())
            .is_some_and(|at| self.pulse.answered.is_some() && now < at + CLOSE_LOOK)
    }
}

impl PingedNodes {
    /// Returns the nodes to ping now, and how soon to ask again.
    pub(super) fn due(&self, now: Instant) -> (Vec<IpAddr>, Duration) {
        let mut nodes = self.0.lock();
        nodes.retain(|_, node| !node.wakers.is_empty() || now < node.wanted_at + LINGER);
        let in_doubt = nodes.values().filter(|node| node.is_in_doubt(now)).count();
        let closely = match u32::try_from(in_doubt.div_ceil(MOST_IN_DOUBT)) {
            Ok(shares @ 1..) => EVERY.min(CLOSELY * shares),
            _ => EVERY,
        };
        let mut due = Vec::new();
        for (address, node) in nodes.iter_mut() {
            let period = if node.is_in_doubt(now) { closely } else { EVERY };
            if node.pinged_at.is_none_or(|at| now >= at + period) {
                node.pinged_at = Some(now);
                due.push(*address);
            }
        }
        (due, closely)
    }

    pub(super) fn record(&self, address: IpAddr, sent: Instant, is_answered: bool) {
        let mut nodes = self.0.lock();
        let Some(node) = nodes.get_mut(&address) else { return };
        let before = node.pulse;
        node.pulse.record(sent, is_answered);
        let state = |pulse: Pulse| (pulse.silent_since.is_some(), pulse.answered.is_some());
        if state(node.pulse) != state(before) {
            node.wakers.values().for_each(|waker| waker.notify_one());
        }
    }

    pub(super) fn rewatch(&self, waker: &Arc<Notify>, old: &[IpAddr], new: &[IpAddr]) {
        let (mut nodes, key) = (self.0.lock(), Arc::as_ptr(waker).addr());
        for address in old.iter().filter(|address| !new.contains(address)) {
            nodes.entry(*address).and_modify(|node| {
                node.wakers.remove(&key);
                node.wanted_at = Instant::now();
            });
        }
        for address in new.iter().filter(|address| !old.contains(address)) {
            nodes.entry(*address).or_insert_with(Node::new).wakers.insert(key, waker.clone());
        }
    }

    pub(super) fn look_closely(&self, address: IpAddr) {
        self.0.lock().entry(address).and_modify(|node| node.doubted_at = Some(Instant::now()));
    }

    pub(super) fn pulses(&self, pods: &[Arc<Pod>]) -> LiteMap<IpAddr, Pulse> {
        let (mut nodes, mut pulses) = (self.0.lock(), LiteMap::new());
        for (pod, address) in pods.iter().filter_map(|pod| Some((pod, pod.host_ip?))) {
            if let Some(node) = nodes.get_mut(&address) {
                node.name = node.name.take().or_else(|| pod.node.clone());
                pulses.insert(address, node.pulse);
            }
        }
        pulses
    }

    /// The nodes that this replica's elections want pinged.
    pub fn watched(&self) -> Vec<IpAddr> {
        self.0.lock().iter().filter(|(_, node)| !node.wakers.is_empty()).map(|(it, _)| *it).take(MOST_POSTED).collect()
    }

    pub fn address_of(&self, name: &str) -> Option<IpAddr> {
        self.0.lock().iter().find(|(_, node)| node.name.as_deref() == Some(name)).map(|(address, _)| *address)
    }

    /// Has a standby ping the nodes that the active replica pings.
    pub fn follow(&self, addresses: &[IpAddr]) {
        let mut nodes = self.0.lock();
        addresses.iter().for_each(|it| nodes.entry(*it).or_insert_with(Node::new).wanted_at = Instant::now());
    }

    pub fn has_fallen_silent(&self, address: IpAddr) -> bool {
        self.0.lock().get(&address).is_some_and(|node| node.pulse.fell_silent().is_some())
    }

    /// Whether some other node than this one has missed a ping since that moment, though it does answer at other times.
    pub fn has_another_missed(&self, address: Option<IpAddr>, since: Instant) -> bool {
        let has_missed = |pulse: Pulse| pulse.answered.is_some() && pulse.missed >= Some(since);
        self.0.lock().iter().any(|(other, node)| Some(*other) != address && has_missed(node.pulse))
    }
}
