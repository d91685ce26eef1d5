//! What a replica does while another has the Lease: it makes sure that it could take over, and whether it should.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::join_all;
use kube::Client;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{
    installation::Installation,
    lookout::answering::Answerer,
    prober::LeaderProber,
    troubles::{Source, Trouble, Troubles},
};
use crate::{
    api::{Links, Question},
    election::{Election, Probes, remedies},
    kubernetes::{self, Key, Preview, Scope, lease::Lease, scopes},
    zookeeper,
};

const CHECK_ACCESS_EVERY: Duration = Duration::from_secs(10);
const CONNECT_WITHIN: Duration = Duration::from_secs(2);
const CONNECT_EVERY: Duration = Duration::from_secs(1);
/// If the standby could not reach the ensemble either, the ensemble was down. The holder gets this long to reconnect.
const HOLDERS_HEAD_START: Duration = Duration::from_secs(10);

pub struct Standby {
    installation: Arc<Installation>,
    prober: Option<LeaderProber>,
    link_check: Option<LinkCheck>,
    preview: Preview,
    questions: watch::Sender<Vec<Question>>,
    /// The node of a holder that has fallen silent.
    silent_node: Option<IpAddr>,
    _tasks: JoinSet<()>,
}

/// Finds out whether this replica's links to ZooKeeper are better than the holder's.
struct LinkCheck {
    holders: Links,
    better: watch::Receiver<Option<BTreeSet<String>>>,
    _task: JoinSet<()>,
}

impl Standby {
    pub fn start(installation: Arc<Installation>) -> Self {
        let (mut tasks, shared) = (JoinSet::new(), installation.clone());
        tasks.spawn(async move {
            loop {
                sleep(CHECK_ACCESS_EVERY).await;
                check_access(&shared.client, &shared.namespaces, &shared.troubles).await;
            }
        });
        let preview = Preview::start(&installation.watch_clients);
        let Installation { client, answer_board, identity, node, .. } = &*installation;
        let answerer = Answerer {
            client: client.clone(),
            board: answer_board.clone(),
            identity: identity.clone(),
            node: node.clone(),
        };
        let questions = watch::Sender::default();
        tasks.spawn(Arc::new(answerer).run(questions.subscribe()));
        Self { installation, prober: None, link_check: None, preview, questions, silent_node: None, _tasks: tasks }
    }

    /// Call after each read of the Lease. Gives the ensembles to offer the holder, if it is time for that.
    pub fn consider(&mut self, lease: &Lease) -> Option<BTreeSet<String>> {
        let bulletin = lease.bulletin().unwrap_or_default();
        self.questions.send_replace(bulletin.questions);
        self.installation.lookout.nodes.follow(&bulletin.pinged);
        self.silent_node = bulletin.node_address.filter(|_| lease.is_suspicious());
        let silent_node = bulletin.node.filter(|_| lease.is_suspicious());
        self.prober = silent_node
            .map(|node| self.prober.take().unwrap_or_else(|| LeaderProber::start(&self.installation, &node)));

        let running = self.link_check.take().filter(|link_check| Some(&link_check.holders) == bulletin.links.as_ref());
        self.link_check = running.or_else(|| Some(LinkCheck::start(self.installation.clone(), bulletin.links?)));
        let link_check = self.link_check.as_ref()?;
        let is_answered = lease.offer().is_some_and(|offer| link_check.holders.are_bettered_by(&offer.reaches));
        link_check.better.borrow().clone().filter(|_| !is_answered)
    }

    pub fn hurries(&self) -> bool {
        self.prober.as_ref().is_some_and(LeaderProber::sees_a_leader_fail)
            || self.silent_node.is_some_and(|node| self.installation.lookout.nodes.has_fallen_silent(node))
    }

    pub fn into_findings(self) -> (BTreeMap<Key, Probes>, Vec<Arc<Election>>) {
        (self.prober.map(LeaderProber::into_results).unwrap_or_default(), self.preview.into_elections())
    }
}

/// Records the scopes that this replica may not list, and returns whether there is one that it may.
pub async fn check_access(client: &Client, namespaces: &[String], troubles: &Troubles) -> bool {
    let check = async |scope: Scope| {
        let refusal = kubernetes::check_access(client, &scope).await.err();
        troubles.set(Source::Access(scope), refusal.as_ref().map(|why| Trouble::new(why, remedies::RESTORE_ROLES)));
        refusal.is_none()
    };
    join_all(scopes(namespaces).into_iter().map(check)).await.contains(&true)
}

impl LinkCheck {
    fn start(installation: Arc<Installation>, holders: Links) -> Self {
        let ((found, better), mut task, links) = (watch::channel(None), JoinSet::new(), holders.clone());
        task.spawn(async move {
            let mut failed_at: Option<Instant> = None;
            loop {
                let mut reached = reachable(&installation, &links.lost).await;
                if !reached.is_empty() {
                    reached.extend(reachable(&installation, &links.reached).await);
                }
                if !links.are_bettered_by(&reached) {
                    failed_at = Some(Instant::now());
                }
                let is_better = failed_at.is_none_or(|at| at.elapsed() >= HOLDERS_HEAD_START);
                found.send_replace(is_better.then_some(reached));
                sleep(CONNECT_EVERY).await;
            }
        });
        Self { holders, better, _task: task }
    }
}

async fn reachable(installation: &Installation, ensembles: &BTreeSet<String>) -> BTreeSet<String> {
    let attempts = ensembles.iter().map(|name| async move {
        let access = &installation.settings.ensembles.get(name)?.access;
        timeout(CONNECT_WITHIN, zookeeper::is_reachable(access)).await.ok()?.then(|| name.clone())
    });
    join_all(attempts).await.into_iter().flatten().collect()
}
