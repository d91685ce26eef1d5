//! The life of one process: start, stand by, write while it has the Lease, and leave.

use std::{fmt, sync::Arc, time::Duration};

use anyhow::bail;
use futures::FutureExt;
use kube::Client;
use tokio::{
    signal::unix::{SignalKind, signal},
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use super::{
    installation::Installation,
    keyring,
    lookout::Lookout,
    metrics::Metrics,
    settings::Settings,
    standby::{self, Standby},
    supervisor::Inheritance,
    tenure::Tenure,
    troubles::{Source, Trouble, Troubles},
};
use crate::{
    api::Bulletin,
    fencing::high_water::HighWater,
    http::{health, listen::Listen},
    kubernetes::{
        self,
        lease::{self, AnswerBoard, Lease, LeaseAction},
        own_secret::OwnSecret,
    },
};

const START_RETRY: Duration = Duration::from_secs(1);
/// A question to the standby hurries the next renewal of the Lease, but no more than this.
const BETWEEN_QUESTIONS: Duration = Duration::from_millis(100);
const BETWEEN_GIVING_WAY: Duration = Duration::from_secs(60);
const RECENTLY: Duration = Duration::from_secs(2);
const RESIGN_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Options {
    pub settings: Settings,
    pub listen: Option<Listen>,
    pub namespaces: Vec<String>,
    pub lease: String,
    pub node: Option<String>,
    pub agent: Option<String>,
    pub may_evict: bool,
    pub may_read_nodes: bool,
}

struct Health(Arc<Troubles>, Metrics);

impl health::Monitored for Health {
    fn readiness(&self) -> (bool, Vec<String>) {
        self.0.readiness()
    }

    fn metrics(&self) -> Result<String, fmt::Error> {
        self.1.render()
    }
}

/// Runs until SIGTERM or SIGINT.
pub async fn run(mut config: kube::Config, options: Options) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);

    // Every open probe and every turn has a connection, and a container may start with room for only 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        warn!("cannot raise the limit on open files: {error}");
    }

    // A write that the client retried by itself could land long after the facts that it was decided on.
    config.default_retry = false;
    let client = kubernetes::client::connect(config.clone())?;
    let watch_clients = kubernetes::client::for_watches(&config, &options.namespaces)?;

    // The suffix tells a restarted container from the process before it, whose writes may still be in flight.
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "zoocrat".to_owned());
    let identity = format!("{host}_{:08x}", uuid::Uuid::new_v4().as_fields().0);
    info!(version = env!("CARGO_PKG_VERSION"), identity, "starting");

    let (troubles, metrics) = (Arc::new(Troubles::new(&options.namespaces)), Metrics::new());
    if let Some(listen) = &options.listen {
        health::serve(listen, Arc::new(Health(troubles.clone(), metrics.clone()))).await?;
    }

    let high_water = Arc::<HighWater>::default();
    let mut lease = Lease::new(client.clone(), &options.lease, &identity, &options.namespaces, high_water.clone());
    let work = async {
        let name = prepare(&client, &options.namespaces, &lease, &troubles).await;
        let secret = OwnSecret::new(client.clone(), format!("{}-keys", options.lease));
        let (signer, _keyring) = keyring::open(secret, &options.settings, &troubles).await;
        let Options { settings, namespaces, node, agent, may_evict, may_read_nodes, .. } = options;
        let installation = Installation {
            lookout: Arc::new(Lookout::new()),
            answer_board: AnswerBoard::new(client.clone(), &options.lease),
            client,
            watch_clients,
            settings,
            namespaces,
            name,
            identity,
            node,
            agent,
            may_evict,
            may_read_nodes,
            signer,
            high_water,
            troubles,
            metrics,
        };
        let _lookout = AbortOnDropHandle::new(tokio::spawn(installation.lookout.clone().run()));
        let installation = Arc::new(installation);
        Replica { lease: &mut lease, installation, tenure: None, standby: None, changed_hands: None }.contend().await
    };
    // Dropping the work ends the tenure, so nothing is written once the replica resigns.
    let result = tokio::select! {
        result = work => result,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    };
    match timeout(RESIGN_TIMEOUT, lease.resign()).await {
        Ok(Ok(())) => info!("stopped"),
        _ => warn!("stopped without resigning the Lease; it expires within {:?}", lease::DURATION),
    }
    result
}

/// Waits until the API server lets this replica run some namespace's elections, and returns the installation's name.
async fn prepare(client: &Client, namespaces: &[String], lease: &Lease, troubles: &Troubles) -> String {
    loop {
        if standby::check_access(client, namespaces, troubles).await {
            match lease.installation().await {
                Ok(name) => return name,
                Err(error) => {
                    let message = format!("cannot read the operator's own namespace: {error}");
                    troubles.set(Source::Lease, Some(Trouble::new(&message, "")))
                }
            }
        }
        sleep(START_RETRY).await;
    }
}

struct Replica<'a> {
    lease: &'a mut Lease,
    installation: Arc<Installation>,
    /// A replica has a tenure or stands by, and never both.
    tenure: Option<Tenure>,
    standby: Option<Standby>,
    /// When this replica last gave way, or was given the Lease.
    changed_hands: Option<Instant>,
}

impl Replica<'_> {
    async fn contend(mut self) -> anyhow::Result<()> {
        loop {
            let began = Instant::now();
            let round = self.round().await;
            self.installation.lookout.saw_api_server(round.is_ok());
            let trouble = round.as_ref().err().map(|error| Trouble::new(&format!("cannot use the Lease: {error}"), ""));
            self.installation.troubles.set(Source::Lease, trouble);
            let Some(tenure) = self.tenure.as_mut().filter(|_| matches!(round, Ok(true))) else {
                sleep(lease::POLL_EVERY).await;
                continue;
            };
            let hurry = tenure.held_lease.hurry();
            tokio::select! {
                () = hurry.notified() => {}
                () = sleep_until(began + BETWEEN_QUESTIONS).then(|()| self.installation.lookout.questions.unposted.notified()) => {}
                () = sleep_until(began + lease::RENEW_EVERY) => {}
                () = self.installation.high_water.awaited() => {}
                () = tenure.failed() => {
                    bail!("a task that all elections depend on has stopped; exiting so that another replica takes over")
                }
            }
        }
    }

    /// Reads the Lease and acts on it. Returns whether it has taken or renewed it.
    async fn round(&mut self) -> Result<bool, kubernetes::ApiError> {
        let next = self.lease.read(self.standby.as_ref().is_some_and(Standby::hurries)).await?;
        if next != LeaseAction::Renew && self.tenure.take().is_some() {
            match next {
                LeaseAction::Wait => warn!("lost the Lease; standing by"),
                _ => warn!("the Lease was deleted, resigned or restored from a backup; starting afresh"),
            }
        }
        if next == LeaseAction::Wait {
            let standby = self.standby.get_or_insert_with(|| Standby::start(self.installation.clone()));
            if let Some(reaches) = standby.consider(self.lease) {
                self.lease.make_offer(reaches).await?;
            }
            return Ok(false);
        }
        if let Some((links, offer)) = self.tenure.as_ref().and_then(Tenure::lost_links).zip(self.lease.offer())
            && links.are_bettered_by(&offer.reaches)
        {
            warn!(ensembles = ?links.lost, standby = ?offer.replica, "giving way to a standby that reaches ZooKeeper");
            self.tenure = None;
            return self.lease.give_way(&offer.replica).await.map(|()| false);
        }
        if let Some(standby) = self.standby_with_a_better_link() {
            warn!(
                standby,
                "giving way to a standby that reaches a leader, while this replica fails to reach other nodes too"
            );
            (self.tenure, self.changed_hands) = (None, Some(Instant::now()));
            return self.lease.give_way(&standby).await.map(|()| false);
        }
        let (bulletin, questions) = (self.bulletin(), &self.installation.lookout.questions);
        let has_expired = next == LeaseAction::Take && self.lease.is_suspicious();
        let servers = self.tenure.as_ref().and_then(|tenure| tenure.bundled.lock().either_proof.to_list());
        let Some(renewal) = self.lease.hold(&bulletin, servers).await? else { return Ok(false) };
        questions.posted(&bulletin.questions);
        if has_expired {
            questions.expect_no_answers();
        } else if next == LeaseAction::Renew && self.tenure.is_none() {
            self.changed_hands = Some(Instant::now());
        }
        let tenure = self.tenure.get_or_insert_with(|| {
            info!("took the Lease; this replica is active");
            let (probes, elections) = self.standby.take().map(Standby::into_findings).unwrap_or_default();
            let inheritance =
                Inheritance { since: self.lease.unchanged_since(), probes, elections, servers: self.lease.servers() };
            Tenure::begin(self.installation.clone(), renewal, self.lease.operator(), inheritance)
        });
        tenure.held_lease.extend(renewal);
        tenure.bundled.lock().either_proof.renewed(renewal.sent, self.lease.servers().is_some());
        Ok(true)
    }

    /// One leader that only the standby reaches is no reason to give way, or any tenant could force that.
    fn standby_with_a_better_link(&self) -> Option<String> {
        let lookout = &self.installation.lookout;
        let vouched =
            lookout.questions.take_vouched().filter(|it| self.tenure.is_some() && it.at.elapsed() < RECENTLY)?;
        let may_give_way = self.changed_hands.is_none_or(|at| at.elapsed() >= BETWEEN_GIVING_WAY);
        (may_give_way && lookout.nodes.has_another_missed(vouched.leaders_node, vouched.at - RECENTLY))
            .then_some(vouched.standby)
    }

    fn bulletin(&self) -> Bulletin {
        let Installation { identity, node, troubles, lookout, .. } = &*self.installation;
        let (troubles, remedies) = troubles.by_place();
        Bulletin {
            holder: identity.clone(),
            node: node.clone(),
            links: self.tenure.as_ref().and_then(Tenure::late_links),
            troubles,
            remedies,
            pinged: lookout.nodes.watched(),
            node_address: node.as_deref().and_then(|node| lookout.nodes.address_of(node)),
            questions: lookout.questions.open(),
            warnings: self.tenure.iter().filter_map(|tenure| tenure.bundled.lock().warning.clone()).collect(),
        }
    }
}
