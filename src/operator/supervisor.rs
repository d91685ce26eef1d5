//! Runs one task for each election during a tenure, and wakes it when its facts change.

use std::{
    collections::BTreeMap,
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
};
use tokio_util::task::TaskTracker;
use tracing::{Instrument, error, info_span};

use super::{
    agents,
    bundled::{Findings, ThreeServers, replace_when_stranded},
    driver::Driver,
    installation::Installation,
    limits::Limits,
    paths::Paths,
    settings::EnsembleSettings,
    shared::Shared,
};
use crate::{
    api::{InstallationRef, Mode, Token},
    election::{Agents, Election, Probes, Servers},
    fencing::authority::Authority,
    kubernetes::{Cache, Key, LiveLists, NodeCache, NodeWatch, WatchHealth, Watches, Writer},
    zookeeper::{Ensemble, Tokens},
};

const RESTART_PAUSE: Duration = Duration::from_secs(1);

/// What a replica has learnt as a standby.
pub struct Inheritance {
    /// No earlier holder has renewed the Lease since this moment.
    pub since: Instant,
    pub probes: BTreeMap<Key, Probes>,
    pub elections: Vec<Arc<Election>>,
    /// The pods of the bundled servers, as an earlier holder has listed them on the Lease.
    pub servers: Option<Servers>,
}

/// Returns only if a watch has stopped.
pub async fn supervise(
    installation: Arc<Installation>,
    authority: Authority,
    operator: InstallationRef,
    inheritance: Inheritance,
    bundled: Arc<Mutex<Findings>>,
    started: Arc<OnceLock<Arc<Shared>>>,
) {
    // Seats expire unless they are adopted in time. So that work, and the list of the elections that it needs, go before
    // the long lists of pods and Services. A tracker says that it is empty only once it is closed.
    let adoptions = TaskTracker::new();
    let listing_elections = adoptions.token();
    adoptions.close();
    // Standing back for another installation takes a write, and none may be made to a provisional election.
    let is_ours = |it: &Arc<Election>| it.record().installation().is_none_or(|named| named.lease == operator.lease);
    let cache = Arc::new(Cache::expecting(inheritance.elections.into_iter().filter(|it| is_ours(it) && !it.deleted)));
    let knows_elections = !cache.elections().is_empty();
    // Lists made after taking the Lease show all that the writer before did.
    let mut watches = Watches::start(&installation.watch_clients, &cache, &adoptions);
    let mut watch_health = watches.watch_health.subscribe();
    installation.metrics.begin_tenure(authority.clone(), watch_health.clone());
    let mut chores = JoinSet::new();
    let (lookout, board) = (installation.lookout.clone(), installation.answer_board.clone());
    chores.spawn(async move { lookout.questions.collect(&board).await });
    let (report_agents, mut agents) = watch::channel(Agents::Disabled);
    if let Some(name) = installation.agent.clone() {
        report_agents.send_replace(Agents::Unknown);
        chores.spawn(agents::follow(
            installation.client.clone(),
            name,
            installation.may_read_nodes,
            report_agents.clone(),
        ));
    }
    let has_elections = |watch_health: &WatchHealth| {
        installation.troubles.set_watches(watch_health);
        knows_elections || watch_health.has_elections()
    };
    let _ = watch_health.clone().wait_for(has_elections).await.map(drop);
    drop(listing_elections);

    // The list may have waited out an outage. The first session's timeout must start only once this replica may
    // connect.
    authority.regained().await;
    // Sessions come second: a new marker makes the last writer let its seats lapse, so we must be able to adopt them.
    let connect = |(name, settings): (&String, &EnsembleSettings)| {
        let tokens = Tokens::new(name, &settings.access, installation.high_water.clone(), last_token(&cache, name));
        let access = settings.access.clone();
        let ensemble = Ensemble::start(name, access, &installation.name, authority.clone(), tokens, adoptions.clone());
        installation.metrics.add_ensemble(name, ensemble.clone());
        if let Some(pod) = settings.replace_pod.clone() {
            chores.spawn(replace_when_stranded(installation.client.clone(), pod, ensemble.clone(), authority.clone()));
        }
        if !settings.server_pods.is_empty() {
            let (client, pods, findings) = (installation.client.clone(), settings.server_pods.clone(), bundled.clone());
            let has_password = settings.access.generated_password.is_some();
            chores.spawn(
                ThreeServers { client, pods, has_password, name: name.clone(), ensemble: ensemble.clone(), findings }
                    .follow(),
            );
        }
        (name.clone(), (settings.clone(), ensemble))
    };
    let nodes = Arc::new(NodeCache::new(installation.may_read_nodes));
    let node_client = installation.watch_clients.values().next().unwrap_or(&installation.client);
    let mut node_watch = NodeWatch::new(node_client.clone(), nodes.clone());
    let mut signer = installation.signer.clone();
    signer.mark_unchanged();
    let shared = Arc::new(Shared {
        ensembles: installation.settings.ensembles.iter().map(connect).collect(),
        lookout: installation.lookout.clone(),
        limits: Limits::default(),
        writer: Writer::new(installation.client.clone(), cache.clone(), authority.clone(), &installation.identity),
        live_lists: LiveLists::new(installation.client.clone(), cache.clone()),
        cache: cache.clone(),
        nodes,
        paths: Paths::default(),
        watch_health: watch_health.clone(),
        operator: Arc::new(operator),
        agents: agents.clone(),
        may_evict: installation.may_evict,
        signer: signer.clone(),
        probes: Mutex::new(inheritance.probes),
        taken: Mutex::new(inheritance.since),
        bundled,
        metrics: installation.metrics.clone(),
        troubles: installation.troubles.clone(),
        authority,
    });
    started.get_or_init(|| shared.clone());

    let mut wakers = BTreeMap::<Key, Arc<Notify>>::new();
    let (mut drivers, mut seen) = (JoinSet::<Key>::new(), watch_health.borrow().clone());
    loop {
        let changed = tokio::select! {
            changed = cache.changed() => {
                node_watch.consider(&cache, &changed);
                changed
            }
            changed = node_watch.changed(&cache) => changed,
            // A change may have come while the task was on its way out.
            Some(Ok(key)) = drivers.join_next() => {
                wakers.remove(&key);
                [key].into()
            }
            Ok(()) = watch_health.changed() => {
                let before = std::mem::replace(&mut seen, watch_health.borrow().clone());
                installation.troubles.set_watches(&seen);
                let is_newly_listed = |key: &&Key| seen.has_listed(&key.namespace) && !before.has_listed(&key.namespace);
                wakers.keys().filter(is_newly_listed).cloned().collect()
            }
            Ok(()) = agents.changed() => {
                let resets = |it: Arc<Election>| it.spec.relies_on_agent();
                wakers.keys().filter(|key| cache.election(key).is_some_and(resets)).cloned().collect()
            }
            Ok(()) = signer.changed() => wakers.keys().cloned().collect(),
            () = watches.stopped() => return,
        };
        for key in changed {
            if let Some(waker) = wakers.get(&key) {
                waker.notify_one();
            } else if shared.has_work(&key) {
                let waker = wakers.entry(key.clone()).or_default().clone();
                let span = info_span!("election", election = %key);
                drivers.spawn(drive(Driver { key, shared: shared.clone(), waker }).instrument(span));
            }
        }
    }
}

/// The largest token that this ensemble has given to an election that still exists.
fn last_token(cache: &Cache, ensemble: &str) -> Option<Token> {
    let elections = cache.elections().into_iter();
    let seated = elections.filter(|election| election.spec.ensemble == ensemble && election.spec.mode != Mode::Observe);
    seated.filter_map(|election| election.record().token()).filter(|token| *token < Token::PLAUSIBLE).max()
}

async fn drive(driver: Driver) -> Key {
    if AssertUnwindSafe(driver.run()).catch_unwind().await.is_err() {
        error!("the election's task panicked, which is a bug in zoocrat; starting it again");
        // The task has lost its memory of the grants that it gave, so it must wait for them as a new replica does.
        *driver.shared.taken.lock() = Instant::now();
        tokio::time::sleep(RESTART_PAUSE).await;
    }
    driver.key.clone()
}
