//! Has a private ensemble's one server replaced when its node is lost.

use std::time::Duration;

use kube::Client;
use tokio::time::sleep;
use tracing::warn;

use crate::{fencing::authority::Authority, kubernetes::stranded, zookeeper::Ensemble};

/// A server that still answers is left alone, whatever Kubernetes thinks of its node.
const SILENT_FOR: Duration = Duration::from_secs(10);
const CHECK_EVERY: Duration = Duration::from_secs(1);

/// Never returns.
pub async fn replace_when_stranded(client: Client, pod: String, ensemble: Ensemble, authority: Authority) {
    let mut has_complained = false;
    loop {
        sleep(CHECK_EVERY).await;
        if ensemble.silence() < SILENT_FOR {
            has_complained = false;
            continue;
        }
        match stranded::remove(&client, &pod, &authority).await {
            Ok(Some(node)) => warn!("deleted ZooKeeper's pod {pod}, because its node {node} is lost"),
            Err(error) if !std::mem::replace(&mut has_complained, true) => {
                warn!("cannot replace ZooKeeper's pod {pod}: {error}")
            }
            _ => {}
        }
    }
}
