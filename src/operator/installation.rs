//! What stays the same from one tenure to the next.

use std::sync::Arc;

use kube::Client;
use tokio::sync::watch;

use super::{lookout::Lookout, metrics::Metrics, settings::Settings, troubles::Troubles};
use crate::{
    api::Signer,
    fencing::high_water::HighWater,
    kubernetes::{client::WatchClients, lease::AnswerBoard},
};

pub struct Installation {
    pub client: Client,
    pub watch_clients: WatchClients,
    pub settings: Settings,
    pub namespaces: Vec<String>,
    /// The installation's name, which all its replicas share.
    pub name: String,
    /// The identity of this process.
    pub identity: String,
    /// This replica's node, if the replica was told.
    pub node: Option<String>,
    /// The agent's DaemonSet, if this installation has one.
    pub agent: Option<String>,
    pub may_evict: bool,
    pub may_read_nodes: bool,
    pub signer: watch::Receiver<Arc<Signer>>,
    pub lookout: Arc<Lookout>,
    pub answer_board: AnswerBoard,
    pub high_water: Arc<HighWater>,
    pub troubles: Arc<Troubles>,
    pub metrics: Metrics,
}
