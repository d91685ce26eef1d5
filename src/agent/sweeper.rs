//! Finds stale flows, cuts them once the node's routing has changed, and makes both ends of each flow drop the
//! connection.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    net::{IpAddr, SocketAddr},
    sync::{
        Arc,
        mpsc::{Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use anyhow::Context;
use tracing::{info, warn};

use super::{
    flow::Flow,
    health::AgentHealth,
    node::{self, LocalNode},
    packets::{self, Syn},
    routes::{FlowAction, Index, ServiceRoute, ServiceRoutes},
    searches::{SearchTarget, Searches},
};

/// When each nudge is sent. A nudge is a SYN that makes one end of a connection send a packet, which is then answered
/// with a reset. A nudge can be lost, and Linux answers only one nudge in half a second.
const NUDGES: [Duration; 3] = [Duration::ZERO, Duration::from_millis(600), Duration::from_millis(1200)];
/// The interval between probes is a tenth of the time that the flows have waited, but at least `QUICKEST_PROBES` and at
/// most `SLOWEST_PROBES`.
const QUICKEST_PROBES: Duration = Duration::from_millis(5);
const SLOWEST_PROBES: Duration = Duration::from_secs(1);

pub struct Update {
    pub routes: ServiceRoutes,
    /// Whether changes before this update may have been missed.
    pub after_a_gap: bool,
}

pub struct Sweeper {
    node: LocalNode,
    health: Arc<AgentHealth>,
    routes: ServiceRoutes,
    searches: Searches,
    /// The waiting flows, by the ClusterIP of their route.
    waiting: BTreeMap<IpAddr, WaitingFlows>,
    nudges: Vec<Nudges>,
}

/// One round of nudges, which goes to one end of each flow.
struct Nudges {
    due: Instant,
    end: FlowEnd,
    flows: Arc<[Flow]>,
    is_repeat: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum FlowEnd {
    Client,
    OldLeader,
}

/// The flows of one route that wait for the node to route to a new leader.
struct WaitingFlows {
    stale: Vec<Flow>,
    /// Flows that are already cut. Only a new leader can reset their clients.
    cut_off: Vec<Flow>,
    since: Instant,
    probe_at: Option<Instant>,
}

impl Sweeper {
    pub fn new(node: LocalNode, health: Arc<AgentHealth>) -> Self {
        let (routes, searches, waiting, nudges) = Default::default();
        Self { node, health, routes, searches, waiting, nudges }
    }

    /// Returns when the updates end, or conntrack fails.
    pub fn run(mut self, updates: &Receiver<Update>) -> anyhow::Result<()> {
        loop {
            let probes = self.waiting.values().filter_map(|waiting| waiting.probe_at);
            let next = probes.chain(self.searches.next()).chain(self.nudges.iter().map(|round| round.due)).min();
            match updates.recv_timeout(next.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()))) {
                Ok(first) => [first].into_iter().chain(updates.try_iter()).for_each(|update| self.take_in(update)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            for target in self.searches.take(Instant::now()) {
                self.search(target).context("cannot read conntrack")?;
            }
            let is_due = |waiting: &WaitingFlows| waiting.probe_at.is_some_and(|at| at <= Instant::now());
            for (cluster_ip, waiting) in Vec::from_iter(self.waiting.extract_if(.., |_, waiting| is_due(waiting))) {
                self.settle(cluster_ip, waiting).context("cannot delete from conntrack")?;
            }
            self.nudge()?;
            self.health.set_waiting(self.waiting.values().map(|it| it.stale.len() + it.cut_off.len()).sum());
        }
        while let Some(at) = self.nudges.iter().map(|round| round.due).min() {
            std::thread::sleep(at.saturating_duration_since(Instant::now()));
            self.nudge()?;
        }
        Ok(())
    }

    fn take_in(&mut self, Update { routes, after_a_gap }: Update) {
        let now = Instant::now();
        for (cluster_ip, new) in routes.iter().filter(|(ip, new)| self.routes.get(ip) != Some(new)) {
            match self.routes.get(cluster_ip) {
                Some(old) if (&old.frontends, &old.node_ports) == (&new.frontends, &new.node_ports) => {
                    old.backends.difference(&new.backends).for_each(|gone| self.searches.start(Some(*gone), now))
                }
                _ => self.searches.start(None, now),
            }
            if let Some(waiting) = self.waiting.get_mut(cluster_ip) {
                waiting.stale.retain(|flow| new.owns(flow) && !new.backends.contains(&flow.backend.ip()));
                waiting.cut_off.retain(|flow| new.owns(flow));
                (waiting.since, waiting.probe_at) = (now, Some(now));
            }
        }
        if routes.is_empty() {
            self.searches.clear();
        } else if after_a_gap {
            self.searches.start(None, now);
        }
        // A ClusterIP can pass to another Service.
        self.waiting
            .retain(|ip, _| routes.get(ip).map(ServiceRoute::name) == self.routes.get(ip).map(ServiceRoute::name));
        self.health.set_services(routes.values().map(ServiceRoute::name).collect());
        self.routes = routes;
    }

    /// Searches conntrack for stale flows. The result replaces the results of earlier searches, since those flows may
    /// have ended.
    fn search(&mut self, target: SearchTarget) -> io::Result<()> {
        let (now, index) = (Instant::now(), Index::new(&self.routes, &node::addresses()?));
        let is_meant = |flow: &Flow| target.is_none_or(|backend| backend == flow.backend.ip());
        self.waiting.values_mut().for_each(|waiting| waiting.stale.retain(|flow| !is_meant(flow)));
        self.node.conntrack.search(target, |flow| {
            if let Some(cluster_ip) = index.stale(&flow).filter(|_| is_meant(&flow)) {
                let new = || WaitingFlows { stale: Vec::new(), cut_off: Vec::new(), since: now, probe_at: None };
                let waiting = self.waiting.entry(cluster_ip).or_insert_with(new);
                waiting.stale.push(flow);
                waiting.probe_at.get_or_insert(now);
            }
        })?;
        if target.is_none() {
            self.searches.searched_all(now.elapsed(), Instant::now());
        }
        Ok(())
    }

    /// Cuts and nudges the flows as far as the node's routing allows now, and keeps the other flows waiting.
    fn settle(&mut self, cluster_ip: IpAddr, mut waiting: WaitingFlows) -> io::Result<()> {
        let Some(route) = self.routes.get(&cluster_ip).cloned() else { return Ok(()) };
        let action = self.judge(cluster_ip, &route, &waiting).unwrap_or_else(|error| {
            self.report_error(&format!("cannot probe Service {}/{}", route.namespace, route.service), &error);
            FlowAction::Wait
        });
        if action != FlowAction::Wait {
            let cut = self.node.conntrack.cut(&std::mem::take(&mut waiting.stale))?;
            waiting.cut_off.extend(&cut);
            if action == FlowAction::CutAndNudge {
                self.plan_nudges(FlowEnd::Client, std::mem::take(&mut waiting.cut_off).into());
            }
            self.plan_nudges(FlowEnd::OldLeader, cut[..].into());
            self.record(&route, &cut);
        }
        let is_pending = !waiting.stale.is_empty() || !route.backends.is_empty();
        let pause = (waiting.since.elapsed() / 10).clamp(QUICKEST_PROBES, SLOWEST_PROBES);
        waiting.probe_at = is_pending.then(|| Instant::now() + pause);
        if !waiting.stale.is_empty() || !waiting.cut_off.is_empty() {
            self.waiting.insert(cluster_ip, waiting);
        }
        Ok(())
    }

    /// Probes the addresses that the flows have dialled. The ClusterIP is always probed too, since a load balancer's
    /// address may be closed to the node itself.
    fn judge(&mut self, cluster_ip: IpAddr, route: &ServiceRoute, waiting: &WaitingFlows) -> io::Result<FlowAction> {
        let dialled = waiting.stale.iter().chain(&waiting.cut_off).map(|flow| flow.frontend);
        let inner = route.frontends.iter().copied().find(|frontend| frontend.ip() == cluster_ip);
        let frontends: BTreeSet<SocketAddr> = dialled.chain(inner).collect();
        let routed = frontends.iter().filter_map(|frontend| self.node.probe(*frontend).transpose());
        Ok(route.judge(&routed.collect::<io::Result<_>>()?, frontends.iter().all(|it| it.ip() == cluster_ip)))
    }

    fn record(&mut self, route: &ServiceRoute, cut: &[Flow]) {
        for backend in BTreeSet::from_iter(cut.iter().map(|flow| flow.backend.ip())) {
            let connections = cut.iter().filter(|flow| flow.backend.ip() == backend).count();
            let service = format!("{}/{}", route.namespace, route.service);
            info!(%service, %backend, connections, "cut connections to an old leader");
            self.health.count_cut(route.name(), connections);
            // More connections may have been opened between the search and the change of the node's routing.
            self.searches.start(Some(backend), Instant::now());
        }
    }

    fn plan_nudges(&mut self, end: FlowEnd, flows: Arc<[Flow]>) {
        let now = Instant::now();
        let round =
            |delay: Duration| Nudges { due: now + delay, end, flows: flows.clone(), is_repeat: !delay.is_zero() };
        self.nudges.extend(NUDGES.into_iter().filter(|_| !flows.is_empty()).map(round));
    }

    fn nudge(&mut self) -> anyhow::Result<()> {
        let now = Instant::now();
        for Nudges { end, flows, is_repeat, .. } in Vec::from_iter(self.nudges.extract_if(.., |it| it.due <= now)) {
            if end == FlowEnd::Client && is_repeat {
                // A client's answer to the last nudge may have been given a port that is still taken somewhere on its
                // way, and been dropped there. With a new conntrack entry, the next answer gets another port.
                let conntrack = &mut self.node.conntrack;
                conntrack.unanswered(&flows).and_then(|stuck| conntrack.cut(&stuck)).context("cannot use conntrack")?;
            }
            let syns =
                Vec::from_iter(flows.iter().map(if end == FlowEnd::Client { Syn::to_client } else { Syn::to_backend }));
            if let Some(error) = packets::send(&syns).first() {
                self.report_error("cannot nudge every end of a connection", error);
            }
        }
        Ok(())
    }

    fn report_error(&self, what: &str, error: &io::Error) {
        warn!("{what}: {error}");
        self.health.count_error();
    }
}
