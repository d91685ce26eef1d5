//! Looks after the pods of the bundled servers.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use kube::Client;
use parking_lot::Mutex;
use tokio::time::sleep;
use tracing::warn;

use crate::{
    api::Warning,
    election::EitherProof,
    fencing::authority::Authority,
    kubernetes::{server_pods::ServerPods, stranded},
    zookeeper::Ensemble,
};

/// A server that still answers is left alone, whatever Kubernetes thinks of its node.
const SILENT_FOR: Duration = Duration::from_secs(10);
const CHECK_EVERY: Duration = Duration::from_secs(1);
const READ_EVERY: Duration = Duration::from_secs(5);

/// What a tenure knows of the three servers.
pub struct Findings {
    pub either_proof: EitherProof,
    /// The name of their ensemble, and what is unwise about them.
    pub warning: Option<(String, Warning)>,
}

pub struct ThreeServers {
    pub client: Client,
    pub pods: Vec<String>,
    pub has_password: bool,
    pub name: String,
    pub ensemble: Ensemble,
    pub findings: Arc<Mutex<Findings>>,
}

impl ThreeServers {
    /// Keeps the findings current. Never returns.
    pub async fn follow(self) {
        loop {
            let marker_made = self.ensemble.settled_marker();
            let (pods, now) = (ServerPods::read(&self.client, &self.pods).await, Instant::now());
            let warning = match &pods {
                Ok(pods) => pods.warning(self.has_password),
                Err(error) if error.code() == Some(403) => Some(Warning {
                    message: format!(
                        "the operator cannot read ZooKeeper's pods, so commands stop without the API server: {error}"
                    ),
                    remedy: "Give the operator the right to get the pods that serverPods names.".to_owned(),
                }),
                Err(_) => None,
            };
            let is_in_doubt = {
                let mut findings = self.findings.lock();
                findings.warning = warning.map(|warning| (self.name.clone(), warning));
                if let Some(pods) = pods.ok().filter(|_| self.ensemble.is_private()) {
                    findings.either_proof.saw(pods.uids(), marker_made, now);
                }
                findings.either_proof.is_in_doubt(now)
            };
            sleep(if is_in_doubt { CHECK_EVERY } else { READ_EVERY }).await;
        }
    }
}

/// Has a private ensemble's one server replaced when its node is lost. Never returns.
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
