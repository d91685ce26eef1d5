//! Makes both ends of a flow that was cut drop the connection.
//!
//! A reset counts only with the right sequence number, which the agent does not know. So it sends a **nudge**, which an
//! open connection answers with an ACK, and the kernel resets that ACK.
//!
//! For the client, the agent first sets a **trap**: an entry in conntrack that translates the flow to a closed port of
//! this node. Through the trap the nudge belongs to an established connection, which firewalls let pass. The trap also
//! shows whether the reset was sent. A trap never catches a new connection from the same port.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use tokio::net::TcpSocket;

use super::{
    flow::Flow,
    node::{self, LocalNode},
    packets::{self, Segment},
};

/// Linux answers only one nudge of a connection in half a second.
const BETWEEN_ROUNDS: Duration = Duration::from_millis(600);
/// A client has this long to answer a nudge. Then its trap is removed.
const TRAP_STAYS: Duration = Duration::from_millis(100);
/// So many traps are set at once. Their clients are nudged before the next traps are set, because a trap expires.
const TRAPS_AT_ONCE: usize = 32;
/// A nudge can be lost. And a flowtable goes on forwarding a flow for up to two seconds after it was cut.
const ROUNDS: usize = 6;
/// Older kernels answer at least 500 SYNs a second on open connections, which is a little more than this many in a round.
const SYNS_ANSWERED: usize = 250;

/// The resets of some flows of one address family.
pub struct Resets {
    pub due: Instant,
    round: usize,
    rounds: usize,
    /// The flows whose client is not known to be reset.
    clients: Vec<Flow>,
    /// The flows whose backend is not known to be reset.
    backends: Vec<Flow>,
    traps: Vec<Flow>,
    /// The closed ports, by the address of this node that they are on.
    ports: BTreeMap<IpAddr, TcpSocket>,
}

impl Resets {
    pub fn of(flows: Vec<Flow>) -> Self {
        let (traps, ports) = Default::default();
        let rounds = ROUNDS + flows.len() / SYNS_ANSWERED;
        Self { due: Instant::now(), round: 0, rounds, clients: flows.clone(), backends: flows, traps, ports }
    }

    pub fn are_done(&self) -> bool {
        self.traps.is_empty() && (self.round >= self.rounds || self.clients.is_empty() && self.backends.is_empty())
    }

    /// Takes the step that is due. A step that fails is not repeated before the next round.
    pub fn advance(&mut self, node: &mut LocalNode) -> io::Result<()> {
        if !self.traps.is_empty() {
            self.due = Instant::now() + BETWEEN_ROUNDS - TRAP_STAYS;
            return self.remove_traps(node).and(self.nudge_backends(node));
        }
        (self.round, self.due) = (self.round + 1, Instant::now() + BETWEEN_ROUNDS);
        let nudged = self.nudge_clients(node);
        if self.traps.is_empty() {
            return nudged.and(self.nudge_backends(node));
        }
        self.due = Instant::now() + TRAP_STAYS;
        nudged
    }

    fn nudge_backends(&mut self, node: &mut LocalNode) -> io::Result<()> {
        if self.round > 1 {
            // A nudge has an entry of its own, which closes when the backend's answer is reset.
            let in_each_zone = |flow: &Flow| {
                Vec::from_iter(node.zones.iter().map(|zone| Flow::between(flow.peer, flow.backend, *zone)))
            };
            let nudges = Vec::from_iter(self.backends.iter().flat_map(in_each_zone));
            let entries = node.conntrack.look_up(&nudges)?;
            let done = BTreeSet::from_iter(entries.iter().filter(|it| !it.is_open).map(|it| ends(&it.flow)));
            self.backends.retain(|flow| !done.contains(&(flow.peer, flow.backend)));
        }
        // The old leader is often gone, and its address with it.
        packets::send(&Vec::from_iter(self.backends.iter().map(Segment::to_backend)));
        Ok(())
    }

    fn nudge_clients(&mut self, node: &mut LocalNode) -> io::Result<()> {
        // A client that has sent something meanwhile has a new entry, and the new leader resets it. If that packet was
        // lost on its way, its repeats would be lost too.
        let (stuck, taken): (Vec<_>, Vec<_>) =
            node.conntrack.look_up(&self.clients)?.into_iter().partition(|entry| entry.is_unanswered);
        node.conntrack.cut(&Vec::from_iter(stuck.iter().map(|entry| entry.flow)))?;
        self.forget_clients(taken.iter().map(|entry| &entry.flow));

        let (mut traps, mut sources) = (Vec::new(), BTreeMap::new());
        for flow in &self.clients {
            let source = *sources.entry(flow.client.ip()).or_insert_with(|| node::source_for(flow.client).ok());
            // A client that has no route is gone.
            let Some(source) = source else { continue };
            if let Entry::Vacant(place) = self.ports.entry(source) {
                place.insert(node::closed_port(source)?);
            }
            // The nudge and the reset are the node's own packets, which may be in another zone than the client's.
            let (backend, zones) = (self.ports[&source].local_addr()?, &node.zones | &[flow.zone].into());
            traps.extend(zones.into_iter().map(|zone| Flow { backend, zone, ..*flow }));
        }
        let (round, mut error) = (self.round as u32, None);
        for some in Vec::from_iter(traps.chunk_by(|a, b| ends(a) == ends(b))).chunks(TRAPS_AT_ONCE) {
            let set = node.conntrack.create(&some.concat())?;
            let nudges = set.chunk_by(|a, b| ends(a) == ends(b)).map(|traps| Segment::to_client(&traps[0], round));
            error = packets::send(&Vec::from_iter(nudges)).pop().or(error);
            self.traps.extend(set);
        }
        error.map_or(Ok(()), Err)
    }

    fn remove_traps(&mut self, node: &mut LocalNode) -> io::Result<()> {
        let traps = std::mem::take(&mut self.traps);
        let ports = BTreeSet::from_iter(traps.iter().map(|trap| trap.backend));
        let mut entries = node.conntrack.look_up(&traps)?;
        entries.retain(|entry| ports.contains(&entry.flow.backend));
        self.forget_clients(entries.iter().filter(|entry| entry.is_reset).map(|entry| &entry.flow));
        node.conntrack.cut_by_backend(&Vec::from_iter(entries.iter().map(|entry| entry.flow)))
    }

    fn forget_clients<'a>(&mut self, done: impl Iterator<Item = &'a Flow>) {
        let done = BTreeSet::from_iter(done.map(ends));
        self.clients.retain(|flow| !done.contains(&ends(flow)));
    }
}

fn ends(flow: &Flow) -> (SocketAddr, SocketAddr) {
    (flow.client, flow.frontend)
}

/// Resets a connection of the agent's own, on loopback. The error says what the node lacks.
pub fn rehearse(node: &mut LocalNode) -> anyhow::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("it cannot use the loopback interface")?;
    let client = TcpStream::connect_timeout(&listener.local_addr()?, Duration::from_secs(1))?;
    let flow = node.conntrack.find_anywhere(client.local_addr()?, client.peer_addr()?)?.context(
        "connections are not tracked there; the agent needs the host's network, and kube-proxy in iptables or nftables mode",
    )?;
    node.zones.insert(flow.zone);
    let mut resets = Resets::of(node.conntrack.cut(&[flow])?);
    let nudged = resets.nudge_clients(node);
    client.set_read_timeout(Some(Duration::from_secs(1)))?;
    let is_reset = client.peek(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::ConnectionReset);
    resets.remove_traps(node).and(nudged).context("it cannot nudge a connection")?;
    ensure!(is_reset, "a nudge does not end a connection there, as when a firewall drops the nudge or the reset");
    Ok(())
}
