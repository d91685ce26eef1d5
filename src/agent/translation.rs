//! Finds out whether conntrack translates Services on this node at all. This module does no I/O.
//!
//! The agent would otherwise find no stale flows there, and say nothing.

use std::{
    net::{IpAddr, SocketAddr},
    ops::Bound::{Excluded, Unbounded},
    time::{Duration, Instant},
};

use super::routes::ServiceRoutes;

const PROBE_EVERY: Duration = Duration::from_secs(60);
const WHILE_FAILING: Duration = Duration::from_secs(1);
/// kube-proxy may be this far behind the agent.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Translation {
    /// The ClusterIP that was probed last, and when.
    last: Option<(IpAddr, Instant)>,
    failing_since: Option<Instant>,
}

impl Translation {
    /// When the next probe is due, and where to. The Services that have a ready endpoint take turns.
    pub fn next(&self, routes: &ServiceRoutes) -> Option<(Option<Instant>, SocketAddr)> {
        let later = routes.range((self.last.map_or(Unbounded, |(ip, _)| Excluded(ip)), Unbounded));
        let to = later.chain(routes).find_map(|(ip, route)| route.inner_frontend(*ip).filter(|_| route.is_served))?;
        let pause = if self.failing_since.is_some() { WHILE_FAILING } else { PROBE_EVERY };
        Some((self.last.map(|(_, at)| at + pause), to))
    }

    pub fn record(&mut self, to: SocketAddr, is_translated: bool, now: Instant) {
        self.last = Some((to.ip(), now));
        self.failing_since = (!is_translated).then(|| self.failing_since.unwrap_or(now));
    }

    pub fn has_long_failed(&self) -> bool {
        self.failing_since.zip(self.last).is_some_and(|(since, (_, last))| last >= since + PATIENCE)
    }
}
