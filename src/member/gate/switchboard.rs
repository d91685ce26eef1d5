//! Accepts clients, holds them until there is somewhere to go, and connects them.

use std::{
    collections::BTreeMap,
    io,
    iter::Cycle,
    ops::RangeInclusive,
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst},
    },
    task::{Context, Poll},
};

use tokio::{
    net::{TcpListener, TcpStream},
    sync::mpsc,
    task::JoinSet,
    time::{MissedTickBehavior, interval},
};
use tracing::warn;

use super::{
    dial::{RETRY, SOURCE_PORTS, dial},
    pipe::pipe,
    route::Route,
};
use crate::{api::GatePorts, member::clock};

/// How many milliseconds a client is held.
const HOLD: u64 = 10_000;
/// How many milliseconds a client is held for a server that has not yet accepted a connection in this term.
const HOLD_FOR_START: u64 = 60_000;
/// How many milliseconds a client is held in a handover. No grant is longer.
const HOLD_FOR_HANDOVER: u64 = 300_000;
const WARN_EVERY: u64 = 10_000;

#[derive(Default)]
pub struct Shared {
    pub open_until: AtomicU64,
    pub clients: AtomicUsize,
    pub last_arrival: AtomicU64,
}

/// Sets the route.
pub struct Order {
    pub route: Route,
    /// Whether the connections that are passed on are reset.
    pub resets: bool,
    pub done: std::sync::mpsc::Sender<()>,
}

struct Gate {
    listener: TcpListener,
    ports: GatePorts,
    /// A dial has succeeded on the present route.
    has_answered: bool,
    /// Some of its clients wait with no dial of their own. Only the first of them tries again, until that succeeds.
    is_backed_up: bool,
}

/// A client of which nothing has been read. So a change of the route does not have to reset it.
struct Waiting {
    stream: TcpStream,
    gate: usize,
    since: u64,
    is_dialling: bool,
}

pub struct Switchboard {
    gates: Vec<Gate>,
    capacity: usize,
    shared: Arc<Shared>,
    route: Route,
    route_since: u64,
    /// The keys give the order of arrival.
    waiting: BTreeMap<u64, Waiting>,
    arrivals: u64,
    dials: JoinSet<(u64, io::Result<TcpStream>)>,
    pipes: JoinSet<()>,
    source_ports: Cycle<RangeInclusive<u16>>,
    /// Accepting has failed, and waits for the next retry.
    is_stalled: bool,
    next_warning: u64,
}

impl Switchboard {
    pub fn new(
        listeners: Vec<(std::net::TcpListener, GatePorts)>,
        capacity: usize,
        shared: Arc<Shared>,
    ) -> io::Result<Self> {
        let gate = |(listener, ports)| {
            Ok(Gate { listener: TcpListener::from_std(listener)?, ports, has_answered: false, is_backed_up: false })
        };
        Ok(Self {
            gates: listeners.into_iter().map(gate).collect::<io::Result<_>>()?,
            capacity,
            shared,
            route: Route::Nowhere,
            route_since: 0,
            waiting: BTreeMap::new(),
            arrivals: 0,
            dials: JoinSet::new(),
            pipes: JoinSet::new(),
            source_ports: SOURCE_PORTS.cycle(),
            is_stalled: false,
            next_warning: 0,
        })
    }

    pub async fn run(mut self, mut orders: mpsc::UnboundedReceiver<Order>) {
        let mut retries = interval(RETRY);
        retries.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let (gates, first) = (&self.gates, self.arrivals as usize);
            tokio::select! {
                biased;
                order = orders.recv() => match order {
                    Some(order) => self.obey(order).await,
                    None => return,
                },
                Some(_) = self.pipes.join_next() => {}
                Some(Ok((client, upstream))) = self.dials.join_next() => self.connect(client, upstream),
                _ = retries.tick(), if self.is_stalled || !self.waiting.is_empty() => self.retry(),
                (gate, stream) = std::future::poll_fn(|context| accept(gates, first, context)), if !self.is_stalled => self.admit(gate, stream),
            }
            self.shared.clients.store(self.waiting.len() + self.pipes.len(), SeqCst);
        }
    }

    async fn obey(&mut self, Order { route, resets, done }: Order) {
        if resets {
            self.pipes.shutdown().await;
        }
        self.dials.shutdown().await;
        let _ = done.send(());
        (self.route, self.route_since) = (route, clock::now());
        self.waiting.values_mut().for_each(|client| client.is_dialling = false);
        for gate in 0..self.gates.len() {
            self.gates[gate].has_answered = false;
            self.release(gate);
        }
    }

    fn admit(&mut self, gate: usize, stream: io::Result<TcpStream>) {
        let (now, capacity) = (clock::now(), self.capacity);
        self.shared.last_arrival.store(now, SeqCst);
        // A dial can outlast the client that it was for.
        let is_full = self.pipes.len() + self.waiting.len().max(self.dials.len()) >= capacity;
        self.is_stalled = stream.is_err();
        match stream {
            Ok(stream) if !is_full => {
                self.arrivals += 1;
                self.waiting.insert(self.arrivals, Waiting { stream, gate, since: now, is_dialling: false });
                self.dial(self.arrivals);
            }
            Ok(_) => self.warn(format_args!("resetting new clients, since {capacity} are connected")),
            Err(error) => self.warn(format_args!("cannot accept a client: {error}")),
        }
    }

    fn dial(&mut self, key: u64) {
        let Some(client) = self.waiting.get_mut(&key).filter(|client| !client.is_dialling) else { return };
        if let Some((to, port)) = self.route.address(self.gates[client.gate].ports).zip(self.source_ports.next()) {
            client.is_dialling = true;
            self.dials.spawn(async move { (key, dial(to, port).await) });
        }
    }

    /// Dials for all clients that wait at this gate.
    fn release(&mut self, gate: usize) {
        self.gates[gate].is_backed_up = false;
        let keys = Vec::from_iter(self.waiting.iter().filter(|(_, client)| client.gate == gate).map(|(key, _)| *key));
        keys.into_iter().for_each(|key| self.dial(key));
    }

    fn connect(&mut self, key: u64, upstream: io::Result<TcpStream>) {
        let Some(client) = self.waiting.remove(&key) else { return };
        let gate = client.gate;
        let Ok(upstream) = upstream else {
            self.gates[gate].is_backed_up = true;
            self.waiting.insert(key, Waiting { is_dialling: false, ..client });
            return;
        };
        let grant = matches!(self.route, Route::Server(_)).then(|| self.shared.clone());
        let may_write = move || grant.as_ref().is_none_or(|grant| clock::now() < grant.open_until.load(SeqCst));
        self.pipes.spawn(pipe(client.stream, upstream, may_write));
        self.gates[gate].has_answered = true;
        if self.gates[gate].is_backed_up {
            self.release(gate);
        }
    }

    /// Resets the clients that have waited for too long, and dials again for the first client of each gate.
    fn retry(&mut self) {
        let (now, mut overdue) = (clock::now(), None);
        self.is_stalled = false;
        self.waiting.retain(|_, client| {
            let limit = match self.route {
                Route::Handover => HOLD_FOR_HANDOVER,
                Route::Server(_) if !self.gates[client.gate].has_answered => HOLD_FOR_START,
                _ => HOLD,
            };
            let may_wait = now < (client.since.max(self.route_since) + limit).min(client.since + HOLD_FOR_HANDOVER);
            overdue = if may_wait { overdue } else { Some(self.gates[client.gate].ports) };
            may_wait
        });
        match overdue.map(|ports| self.route.address(ports)) {
            Some(Some(address)) => {
                self.warn(format_args!("resetting clients, since nothing accepts them at {address}"))
            }
            Some(None) => self.warn(format_args!("resetting clients, since no leader is known")),
            None => {}
        }
        for gate in 0..self.gates.len() {
            if let Some((&first, _)) = self.waiting.iter().find(|(_, client)| client.gate == gate) {
                self.dial(first);
            }
        }
    }

    fn warn(&mut self, message: std::fmt::Arguments<'_>) {
        if self.next_warning <= clock::now() {
            self.next_warning = clock::now() + WARN_EVERY;
            warn!("{message}");
        }
    }
}

/// The gates take turns at being asked first, so that a busy gate does not starve the others.
fn accept(gates: &[Gate], first: usize, context: &mut Context<'_>) -> Poll<(usize, io::Result<TcpStream>)> {
    for index in (0..gates.len()).map(|offset| (first % gates.len() + offset) % gates.len()) {
        if let Poll::Ready(accepted) = gates[index].listener.poll_accept(context) {
            return Poll::Ready((index, accepted.map(|(stream, _)| stream)));
        }
    }
    Poll::Pending
}
