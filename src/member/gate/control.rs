//! The gates, as the rest of the process sees them.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    thread,
};

use anyhow::Context;
use socket2::SockRef;
use tokio::{runtime, sync::mpsc};
use tracing::info;

use super::{
    dial::configure,
    route::Route,
    switchboard::{Order, Shared, Switchboard},
};
use crate::{api::GatePorts, http::listen::Listen, member::clock};

/// The most clients of all gates together.
const MAX_CLIENTS: u64 = 20_000;
/// This many files are kept for events and hooks.
const RESERVED_FILES: u64 = 256;
const BACKLOG: i32 = 4096;

/// A pod that is stopping has been left once no client has come for this many milliseconds. kube-proxy needs about one second.
const QUIET: u64 = 2000;
/// After this long it resets the connections that are still open, so that their clients dial the Service again.
const NUDGE_AFTER: u64 = 5000;
const LONGEST_LEAVING: u64 = 60_000;
const LEAVING_CHECK: u64 = 50;

#[derive(Default)]
pub struct Gates {
    /// `None` if there is no gate.
    orders: Option<mpsc::UnboundedSender<Order>>,
    shared: Arc<Shared>,
    route: Route,
    leaving_since: Option<u64>,
    has_nudged: bool,
}

impl Gates {
    pub async fn open(gates: &[GatePorts]) -> anyhow::Result<Self> {
        if gates.is_empty() {
            return Ok(Self::default());
        }
        let mut listeners = Vec::new();
        for gate in gates {
            let listener = Listen::Everywhere(gate.listen).bind().await;
            let listener = listener.with_context(|| format!("the gate cannot listen on port {}", gate.listen))?;
            // Accepted connections inherit these options.
            configure(&SockRef::from(&listener))?;
            SockRef::from(&listener).listen(BACKLOG)?;
            listeners.push((listener.into_std()?, *gate));
        }
        let files = rlimit::increase_nofile_limit(2 * MAX_CLIENTS + RESERVED_FILES)?;
        let capacity = (files.saturating_sub(RESERVED_FILES) / 2).min(MAX_CLIENTS);
        let (runtime, shared) =
            (runtime::Builder::new_current_thread().enable_all().build()?, Arc::<Shared>::default());
        let switchboard = {
            let _context = runtime.enter();
            Switchboard::new(listeners, capacity.try_into()?, shared.clone())?
        };
        let (orders, received) = mpsc::unbounded_channel();
        thread::Builder::new().name("gates".to_owned()).spawn(move || runtime.block_on(switchboard.run(received)))?;
        Ok(Self { orders: Some(orders), shared, ..Self::default() })
    }

    /// Sets the route. When this method returns, every connection to the pod's own server has been reset, unless that is
    /// still the route. Nothing is passed to or from the server after the time `until`.
    pub fn follow(&mut self, route: Route, until: u64) {
        self.shared.open_until.store(if matches!(route, Route::Server(_)) { until } else { 0 }, SeqCst);
        let earlier = std::mem::replace(&mut self.route, route);
        if earlier != route && self.orders.is_some() {
            // The old leader is about to reset its clients. One that was reset before that would reach it once more.
            self.order(!matches!((earlier, route), (Route::Leader(_), Route::Handover)));
            info!(?route, "the gates have changed");
        }
    }

    fn order(&self, resets: bool) {
        let (Some(orders), (done, is_done)) = (&self.orders, std::sync::mpsc::channel()) else { return };
        drop(orders.send(Order { route: self.route, resets, done }));
        // This wait also ends if the thread has ended, and with it all connections.
        let _ = is_done.recv();
    }

    /// Whether the process may exit. Call this method from the time when nothing else keeps the process.
    pub fn have_been_left(&mut self) -> bool {
        let now = clock::now();
        let since = *self.leaving_since.get_or_insert(now);
        if since + NUDGE_AFTER <= now && !std::mem::replace(&mut self.has_nudged, true) {
            self.order(true);
            self.shared.last_arrival.store(now, SeqCst);
        }
        let is_quiet = self.shared.clients.load(SeqCst) == 0 && self.shared.last_arrival.load(SeqCst) + QUIET <= now;
        let is_of_no_use = is_quiet || self.route == Route::Nowhere || since + LONGEST_LEAVING <= now;
        self.orders.is_none() || (since + QUIET <= now && is_of_no_use)
    }

    /// When to ask [`have_been_left`](Self::have_been_left) again.
    pub fn next_look(&self) -> Option<u64> {
        self.leaving_since.map(|_| clock::now() + LEAVING_CHECK)
    }
}
