//! The node agent, which ends connections that a Service has left with an old leader.
//!
//! The agent knows nothing of elections. A TCP flow is **stale** if this node has translated it from a Service that
//! asks for resets, to a backend that is no longer in that Service's EndpointSlices. `watch` reads the Services and
//! their slices, `routes` has the rule, and `sweeper` applies the rule to the `node`. `docs/connections.md` explains
//! the steps.

mod conntrack;
mod flow;
mod health;
mod node;
mod packets;
mod routes;
mod searches;
mod sweeper;
mod watch;

use std::{
    collections::BTreeMap,
    sync::{Arc, mpsc},
};

use anyhow::Context;
use kube::Client;
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;

pub use self::health::AgentHealth;
use self::{node::LocalNode, sweeper::Sweeper};
use crate::http::{self, listen::Listen};

/// How many updates may wait for the sweeper. Each update has all the routes.
const QUEUED_UPDATES: usize = 8;

/// Runs until SIGTERM or SIGINT. `clients` has the client for each namespace, or for all under the key `None`.
pub async fn run(clients: BTreeMap<Option<String>, Client>, listen: Option<Listen>) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let node = LocalNode::check().context("the agent cannot work on this node")?;
    info!(version = env!("CARGO_PKG_VERSION"), "starting the agent");
    let health = Arc::new(AgentHealth::new());
    if let Some(listen) = listen {
        http::health::serve(&listen, health.clone()).await?;
    }

    // Every call into the kernel blocks, and a large table takes a good part of a second to read.
    let (updates, inbox) = mpsc::sync_channel(QUEUED_UPDATES);
    let sweeper = Sweeper::new(node, health.clone());
    let mut sweeper = tokio::task::spawn_blocking(move || sweeper.run(&inbox));
    tokio::select! {
        () = watch::follow(&clients, updates, &health) => {}
        failure = &mut sweeper => return failure?,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    // Dropping the watches has closed the channel. The sweeper ends once it has sent its remaining nudges.
    sweeper.await?
}
