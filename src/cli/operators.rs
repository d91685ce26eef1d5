//! Finds the operators by their Leases. A status stays as it was when its operator stops, so only a Lease shows
//! whether an operator runs.

use std::time::Duration;

use k8s_openapi::{api::coordination::v1::Lease, jiff::Timestamp};
use kube::{Api, ResourceExt, api::ListParams};

use super::cluster::{Cluster, ask};
use crate::{
    api::{Bulletin, keys},
    election::Election,
    kubernetes::lease,
};

const LOOK_EVERY: Duration = Duration::from_millis(500);

pub struct Operators {
    running: Vec<RunningOperator>,
    /// Whether the user could list the Leases of all namespaces.
    saw_all: bool,
}

pub struct RunningOperator {
    /// The operator's Lease, as `namespace/name`.
    pub lease: String,
    /// The namespaces that the operator watches. An empty list means all namespaces.
    namespaces: Vec<String>,
    pub bulletin: Bulletin,
}

/// What is known of the operators that watch one namespace.
pub enum Presence<'a> {
    Running(Vec<&'a RunningOperator>),
    Absent,
    /// The user may not list the Leases that would tell.
    Hidden,
}

impl Operators {
    pub async fn find(cluster: &Cluster) -> Self {
        let ours = ListParams::default().labels(keys::OPERATOR);
        for (api, saw_all) in
            [(Api::<Lease>::all(cluster.client.clone()), true), (cluster.api(cluster.namespace()), false)]
        {
            let Ok(before) = ask(api.list(&ours)).await else { continue };
            // An old time of renewal may only show that the clocks differ, so such a Lease is watched for a change.
            let is_renewed = |lease: &Lease| is_fresh(lease) || !before.items.contains(lease);
            let mut after = before.items.clone();
            for _ in 0..lease::HURRIED.as_millis() / LOOK_EVERY.as_millis() {
                if after.iter().all(|lease| !is_held(lease) || is_renewed(lease)) {
                    break;
                }
                tokio::time::sleep(LOOK_EVERY).await;
                after = ask(api.list(&ours)).await.map_or(after, |list| list.items);
            }
            let running =
                after.iter().filter(|lease| is_held(lease) && is_renewed(lease)).map(RunningOperator::of).collect();
            return Self { running, saw_all };
        }
        Self { running: Vec::new(), saw_all: false }
    }

    pub fn watching(&self, namespace: &str) -> Presence<'_> {
        let watches =
            |it: &&RunningOperator| it.namespaces.is_empty() || it.namespaces.iter().any(|one| one == namespace);
        match Vec::from_iter(self.running.iter().filter(watches)) {
            found if !found.is_empty() => Presence::Running(found),
            _ if self.saw_all => Presence::Absent,
            _ => Presence::Hidden,
        }
    }

    /// Whether some operator is known to keep the election's status current.
    pub fn keep_current(&self, election: &Election) -> bool {
        let is_running = matches!(self.watching(&election.namespace), Presence::Running(_));
        is_running && !election.frozen && self.why_stale(election).is_none()
    }

    /// Why nobody keeps the election's status current, if that is known to be so.
    pub fn why_stale(&self, election: &Election) -> Option<String> {
        match self.watching(&election.namespace) {
            Presence::Absent => Some("no operator is running for its namespace".to_owned()),
            Presence::Hidden => None,
            Presence::Running(operators) => {
                let troubles: Option<Vec<_>> = operators.iter().map(|it| it.trouble_with(election)).collect();
                troubles?.first().map(|(trouble, _)| format!("the operator says: {trouble}"))
            }
        }
    }
}

impl RunningOperator {
    fn of(lease: &Lease) -> Self {
        let watched = lease.annotations().get(keys::NAMESPACES).map_or("", String::as_str);
        Self {
            lease: format!("{}/{}", lease.namespace().unwrap_or_default(), lease.name_any()),
            namespaces: watched.split_terminator(',').map(str::to_owned).collect(),
            bulletin: Bulletin::on(lease).unwrap_or_default(),
        }
    }

    pub fn trouble_with(&self, election: &Election) -> Option<(&str, &str)> {
        self.bulletin.trouble_of(&election.namespace, &election.name)
    }
}

fn is_held(lease: &Lease) -> bool {
    lease.spec.as_ref().is_some_and(|spec| spec.holder_identity.is_some())
}

fn is_fresh(lease: &Lease) -> bool {
    let renewed = lease.spec.as_ref().and_then(|spec| spec.renew_time.as_ref());
    renewed.is_some_and(|at| Timestamp::now().duration_since(at.0).unsigned_abs() < lease::HURRIED)
}
