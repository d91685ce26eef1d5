//! The node agent, which ends connections that a Service has left with an old leader.
//!
//! The agent knows nothing of elections. A TCP flow is **stale** if this node has translated it from a Service that
//! asks for resets, to a backend that is no longer in that Service's EndpointSlices. `watch` reads the Services and
//! their slices, `routes` has the rule, and `sweeper` applies the rule to the `node`. `resets` then ends the
//! connections. An agent that cannot work stays up, and says why at `/report`, where the operator asks it.

mod conntrack;
mod flow;
mod health;
mod node;
mod packets;
mod resets;
mod routes;
mod searches;
mod sweeper;
mod translation;
mod watch;

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use kube::Client;
use tokio::{
    signal::unix::{SignalKind, signal},
    time::sleep,
};
use tracing::{info, warn};

pub use self::health::AgentHealth;
use self::{
    node::LocalNode,
    routes::ServiceRoutes,
    sweeper::{Sweeper, Update},
};
use crate::http::{self, listen::Listen};

/// How many updates may wait for the sweeper. Each update has all the routes.
const QUEUED_UPDATES: usize = 2;
/// How often the agent tries again to work, and to listen.
const RETRY: Duration = Duration::from_secs(5);

/// Runs until SIGTERM or SIGINT. `clients` has the client for each namespace, or for all under the key `None`.
pub async fn run(
    clients: BTreeMap<Option<String>, Client>,
    listen: Option<Listen>,
    pod: Option<String>,
) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    info!(version = env!("CARGO_PKG_VERSION"), "starting the agent");
    let health = Arc::new(AgentHealth::new(pod));
    if let Some(listen) = listen {
        tokio::spawn(serve(listen, health.clone()));
    }

    // Every call into the kernel blocks, and a large table takes a good part of a second to read.
    let ((updates, inbox), its_health) = (mpsc::sync_channel(QUEUED_UPDATES), health.clone());
    let mut sweeper = tokio::task::spawn_blocking(move || sweep(&inbox, &its_health));
    tokio::select! {
        () = watch::follow(&clients, updates, &health) => {}
        panic = &mut sweeper => return Ok(panic?),
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    // Dropping the watches has closed the channel. The sweeper ends once it has sent its remaining nudges.
    Ok(sweeper.await?)
}

/// Another program on the node may have the port. The agent works without it.
async fn serve(listen: Listen, health: Arc<AgentHealth>) {
    let mut has_warned = false;
    while let Err(error) = http::health::serve(&listen, health.clone()).await {
        if !std::mem::replace(&mut has_warned, true) {
            warn!("{error:#}");
        }
        sleep(RETRY).await;
    }
}

/// Sweeps whenever the node allows it, until the updates end.
fn sweep(updates: &Receiver<Update>, health: &Arc<AgentHealth>) {
    let mut routes = ServiceRoutes::new();
    loop {
        let failure = match prepare(health) {
            Ok(node) => {
                let mut sweeper = Sweeper::new(node, health.clone());
                let Err(failure) = sweeper.run(routes, updates) else { return };
                routes = sweeper.into_routes();
                failure
            }
            Err(failure) => failure,
        };
        health.set_node(Some(format!("{failure:#}")));
        let retry_at = Instant::now() + RETRY;
        while let Some(rest) = retry_at.checked_duration_since(Instant::now()) {
            match updates.recv_timeout(rest) {
                Ok(update) => routes = update.routes,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }
}

fn prepare(health: &AgentHealth) -> anyhow::Result<LocalNode> {
    let mut node = LocalNode::open()?;
    resets::rehearse(&mut node)?;
    health.set_node(None);
    Ok(node)
}
