//! Finds stale flows, and cuts them once the node's routing has changed.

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
    node::{self, LocalNode, Probed},
    resets::Resets,
    routes::{Index, ServiceRoute, ServiceRoutes},
    searches::{SearchTarget, Searches},
    translation::Translation,
};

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
    resets: Vec<Resets>,
    translation: Translation,
}

/// The stale flows of one route, which wait for the node to stop routing to their backend, and then for their grace.
struct WaitingFlows {
    stale: Vec<Flow>,
    since: Instant,
    moved_at: Option<Instant>,
    probe_at: Instant,
}

impl Sweeper {
    pub fn new(node: LocalNode, health: Arc<AgentHealth>) -> Self {
        let (routes, searches, waiting, resets, translation) = Default::default();
        Self { node, health, routes, searches, waiting, resets, translation }
    }

    /// Starts from these routes. Returns when the updates end, or conntrack fails.
    pub fn run(&mut self, routes: ServiceRoutes, updates: &Receiver<Update>) -> anyhow::Result<()> {
        self.take_in(Update { routes, after_a_gap: true });
        loop {
            let probes = self.waiting.values().map(|waiting| waiting.probe_at);
            let check = self.translation.next(&self.routes).map(|(due, _)| due.unwrap_or_else(Instant::now));
            let next = probes.chain(self.searches.next()).chain(self.resets.iter().map(|it| it.due)).chain(check).min();
            match updates.recv_timeout(next.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()))) {
                Ok(first) => [first].into_iter().chain(updates.try_iter()).for_each(|update| self.take_in(update)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            let (began, targets) = (Instant::now(), self.searches.take(Instant::now()));
            for target in &targets {
                self.search(*target).context("it cannot read conntrack")?;
                self.searches.searched(began.elapsed(), Instant::now());
            }
            let due = Vec::from_iter(self.waiting.extract_if(.., |_, waiting| waiting.probe_at <= Instant::now()));
            for (cluster_ip, waiting) in due {
                self.settle(cluster_ip, waiting).context("it cannot delete from conntrack")?;
            }
            self.advance_resets();
            self.check_translation();
            self.health.set_waiting(self.waiting.values().map(|it| it.stale.len()).sum());
        }
        while let Some(at) = self.resets.iter().map(|resets| resets.due).min() {
            std::thread::sleep(at.saturating_duration_since(Instant::now()));
            self.advance_resets();
        }
        Ok(())
    }

    pub fn into_routes(self) -> ServiceRoutes {
        self.routes
    }

    fn take_in(&mut self, Update { routes, after_a_gap }: Update) {
        let now = Instant::now();
        for (cluster_ip, new) in routes.iter().filter(|(ip, new)| self.routes.get(ip) != Some(new)) {
            let old = self.routes.get(cluster_ip);
            match old {
                Some(old) if (&old.frontends, &old.node_ports) == (&new.frontends, &new.node_ports) => {
                    self.searches.start_for(*cluster_ip, old.backends.difference(&new.backends).copied(), now)
                }
                _ => self.searches.start(None, now),
            }
            if let Some(waiting) = self.waiting.get_mut(cluster_ip) {
                waiting.stale.retain(|flow| new.owns(flow) && !new.backends.contains(&flow.backend.ip()));
                (waiting.since, waiting.probe_at) = (now, now);
                // The flows of a backend that has only now left get their whole grace too.
                waiting.moved_at.take_if(|_| old.is_none_or(|old| !old.backends.is_subset(&new.backends)));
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
                let new = || WaitingFlows { stale: Vec::new(), since: now, moved_at: None, probe_at: now };
                self.waiting.entry(cluster_ip).or_insert_with(new).stale.push(flow);
            }
        })
    }

    /// Cuts the flows if the node's routing allows that and their grace is over, and otherwise keeps them waiting.
    fn settle(&mut self, cluster_ip: IpAddr, mut waiting: WaitingFlows) -> io::Result<()> {
        let Some(route) = self.routes.get(&cluster_ip).filter(|_| !waiting.stale.is_empty()).cloned() else {
            return Ok(());
        };
        let has_moved = self.has_moved(cluster_ip, &route, &waiting).unwrap_or_else(|error| {
            self.report_error(&format!("cannot probe Service {}/{}", route.namespace, route.service), &error);
            false
        });
        let now = Instant::now();
        waiting.moved_at = has_moved.then(|| waiting.moved_at.unwrap_or(now));
        let pause = (waiting.since.elapsed() / 10).clamp(QUICKEST_PROBES, SLOWEST_PROBES);
        waiting.probe_at = waiting.moved_at.map_or(now + pause, |at| at + route.grace);
        if waiting.probe_at > now {
            self.waiting.insert(cluster_ip, waiting);
            return Ok(());
        }
        if !route.grace.is_zero() {
            let entries = self.node.conntrack.look_up(&waiting.stale)?;
            let open = BTreeSet::from_iter(entries.iter().filter(|entry| entry.is_open).map(|entry| entry.flow));
            waiting.stale.retain(|flow| open.contains(flow));
        }
        let cut = self.node.conntrack.cut(&waiting.stale)?;
        self.record(&route, &cut);
        self.resets.extend((!cut.is_empty()).then(|| Resets::of(cut)));
        Ok(())
    }

    /// Probes the addresses that the flows have dialled. The ClusterIP is always probed too, since a load balancer's
    /// address may be closed to the node itself.
    fn has_moved(&mut self, cluster_ip: IpAddr, route: &ServiceRoute, waiting: &WaitingFlows) -> io::Result<bool> {
        let dialled = waiting.stale.iter().map(|flow| flow.frontend);
        let (frontends, mut routed): (BTreeSet<SocketAddr>, _) =
            (dialled.chain(route.inner_frontend(cluster_ip)).collect(), BTreeSet::new());
        for frontend in &frontends {
            if let Probed::Translated(backend) = self.node.probe(*frontend)? {
                routed.insert(backend);
            }
        }
        // Where probes never get through, one that fails shows nothing.
        let is_telling = !routed.is_empty() || !self.translation.has_long_failed();
        Ok(is_telling && route.has_moved(&routed, frontends.iter().all(|it| it.ip() == cluster_ip)))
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

    fn advance_resets(&mut self) {
        let due = self.resets.iter_mut().filter(|resets| resets.due <= Instant::now());
        for outcome in Vec::from_iter(due.map(|resets| resets.advance(&mut self.node))) {
            let refusal = outcome.as_ref().err().filter(|error| error.kind() == io::ErrorKind::PermissionDenied);
            refusal.into_iter().for_each(|_| self.health.saw_refused_nudge());
            outcome.unwrap_or_else(|error| self.report_error("cannot nudge every client", &error));
        }
        self.resets.retain(|resets| !resets.are_done());
    }

    fn check_translation(&mut self) {
        let now = Instant::now();
        let Some((_, to)) = self.translation.next(&self.routes).filter(|(due, _)| *due <= Some(now)) else { return };
        let failure = match self.node.probe(to) {
            Ok(Probed::Translated(_)) => None,
            Ok(Probed::Untranslated) => Some("conntrack does not translate connections to Services there".to_owned()),
            Ok(Probed::Refused) => Some("a firewall refuses the node's own connections to Services".to_owned()),
            Err(error) => Some(format!("the node cannot send to Services: {error}")),
        };
        self.translation.record(to, failure.is_none(), now);
        self.health.set_translation(failure.filter(|_| self.translation.has_long_failed()));
    }

    fn report_error(&self, what: &str, error: &io::Error) {
        warn!("{what}: {error}");
        self.health.count_error();
    }
}
