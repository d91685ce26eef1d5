//! What stays the same from one tenure to the next.

use std::sync::Arc;

use kube::Client;

use super::{metrics::Metrics, settings::Settings, troubles::Troubles};
use crate::fencing::high_water::HighWater;

pub struct Installation {
    pub client: Client,
    pub watch_client: Client,
    pub settings: Settings,
    pub namespaces: Vec<String>,
    /// The same for all replicas.
    pub name: String,
    /// This process.
    pub identity: String,
    /// This replica's, if it was told.
    pub node: Option<String>,
    /// The agent's DaemonSet, if this release has one.
    pub agent: Option<String>,
    pub may_evict: bool,
    pub may_read_nodes: bool,
    pub high_water: Arc<HighWater>,
    pub troubles: Arc<Troubles>,
    pub metrics: Metrics,
}
