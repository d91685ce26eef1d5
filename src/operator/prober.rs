//! A standby's probes of the leaders on the node of a holder that has fallen silent.
//!
//! If that node is lost, waiting for the Lease and then for the probes would take twice as long as doing both at once.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use futures::future::join_all;
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{
    task::JoinSet,
    time::{sleep, sleep_until},
};
use tracing::debug;

use super::installation::Installation;
use crate::{
    api::{Mode, Uid},
    calls,
    election::{Election, Outcome, Pod, ProbeCall, Probes, Question, Round, Topic},
    kubernetes::{Key, leaders_on, scopes},
};

type Results = Mutex<BTreeMap<Key, (Uid, Probes)>>;

/// Probes the leaders until it is dropped.
pub struct LeaderProber {
    results: Arc<Results>,
    _tasks: JoinSet<()>,
}

impl LeaderProber {
    pub fn start(installation: &Installation, node: &str) -> Self {
        let (results, mut tasks) = (Arc::<Results>::default(), JoinSet::new());
        for scope in scopes(&installation.namespaces) {
            let (client, node, results) = (installation.client.clone(), node.to_owned(), results.clone());
            tasks.spawn(async move {
                match leaders_on(&client, &scope, &node).await {
                    Ok(leaders) => drop(join_all(leaders.iter().map(|(of, pod)| probe(of, pod, &results))).await),
                    Err(error) => debug!("cannot find the leaders on node {node}: {error}"),
                }
            });
        }
        Self { results, _tasks: tasks }
    }

    pub fn sees_a_leader_fail(&self) -> bool {
        self.results.lock().values().any(|(leader, probes)| probes.is_failing(Topic::Probe, leader))
    }

    /// What each election starts from.
    pub fn into_results(self) -> BTreeMap<Key, Probes> {
        std::mem::take(&mut *self.results.lock()).into_iter().map(|(key, (_, probes))| (key, probes)).collect()
    }
}

async fn probe(election: &Election, leader: &Pod, results: &Results) {
    let Some((probe, term)) = election.spec.probe.as_ref().zip(election.record().token()) else { return };
    // An application's own failover does not wait for the operator. With `leaderOnly`, a leader may not have been told yet.
    if election.spec.mode == Mode::Observe || (probe.leader_only && !election.record().has_leader_accepted()) {
        return;
    }
    let (key, mut probes) = (Key::new(&election.namespace, &election.name), Probes::default());
    let (pod, question) = (Arc::new(leader.clone()), Question::Health(Round::Term(term)));
    let age = election.record().claim().map(|claim| Timestamp::now().duration_since(claim.since.0));
    sleep(probe.initial_delay().saturating_sub(age.and_then(|age| age.try_into().ok()).unwrap_or_default())).await;
    loop {
        let began = Instant::now();
        let (handler, timeout) = (probe.handler.clone(), probe.timeout());
        let outcome = calls::probe(leader, &handler, timeout).await.unwrap_or_else(Outcome::Failed);
        let call = ProbeCall { pod: pod.clone(), question, handler, timeout, began, repeat: None };
        probes.record(&call, &outcome, Instant::now());
        results.lock().insert(key.clone(), (leader.uid.clone(), probes.clone()));
        sleep_until((began + probe.period()).into()).await;
    }
}
