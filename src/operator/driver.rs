//! One election's task: gather facts, decide, run the steps, record the outcomes, and again.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{FutureExt, StreamExt, future::OptionFuture, stream::FuturesUnordered};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, sleep_until, timeout_at},
};
use tokio_util::sync::CancellationToken;
use tracing::{debug, info, warn};

use super::{
    metrics::{Meter, Metrics},
    paths::Paths,
    settings::EnsembleSettings,
    troubles::{Source, Troubles},
};
use crate::{
    api::{self, Operator, Reason, text::printable},
    authority::Authority,
    calls,
    election::{
        self, Agents, ApiStep, Connection, Election, Facts, Fault, FaultKind, Lane, Means, Memory, Now, Outcome, Plan,
        Probes, Problem, Question, Step, Topic, ZooKeeper, seat::Tag,
    },
    kubernetes::{Cache, Key, LiveLists, NodeCache, Sight, Writer},
    zookeeper::{Ensemble, Seats},
};

const RETRY: Duration = Duration::from_secs(1);
/// A decision reads every member. So while many need labels, changes and the ends of those writes are gathered for this
/// long, or there would be as many decisions as members.
const GATHER: Duration = Duration::from_millis(25);

/// What the tasks of one tenure share.
pub struct Shared {
    pub cache: Arc<Cache>,
    pub nodes: Arc<NodeCache>,
    pub sight: watch::Receiver<Sight>,
    pub operator: Arc<Operator>,
    pub agents: watch::Receiver<Agents>,
    pub may_evict: bool,
    /// What the replica found while it stood by. Each election takes its own.
    pub probes: Mutex<BTreeMap<Key, Probes>>,
    pub writer: Writer,
    pub live_lists: LiveLists,
    pub ensembles: BTreeMap<String, (EnsembleSettings, Ensemble)>,
    pub paths: Paths,
    pub authority: Authority,
    pub metrics: Metrics,
    pub troubles: Arc<Troubles>,
}

impl Shared {
    /// Whether there is an election of this name, or something that one has left behind.
    pub fn has_work(&self, key: &Key) -> bool {
        self.cache.election(key).is_some_and(|election| !election.deleted)
            || election::has_left_traces(&key.name, &self.cache.labelled_pods(key), &self.cache.services(key))
    }

    fn seats(&self, election: &Election) -> Result<Seats, Problem> {
        let name = &election.spec.ensemble;
        let (settings, ensemble) = self.ensembles.get(name).ok_or_else(|| Problem {
            reason: Reason::UnknownEnsemble,
            message: format!("the operator's settings have no ensemble named {name:?}"),
        })?;
        Ok(Seats::new(
            ensemble.clone(),
            settings.locate(&election.namespace, &election.path())?,
            Tag::of(&election.uid),
            election.spec.mode == api::Mode::Observe,
        ))
    }
}

pub struct Driver {
    pub key: Key,
    pub shared: Arc<Shared>,
    pub waker: Arc<Notify>,
}

impl Driver {
    /// Runs the election of this name until it is deleted, then cleans up after it.
    pub async fn run(&self) {
        if let Some(election) = self.shared.cache.election(&self.key).filter(|election| !election.deleted) {
            self.conduct(election).await;
        } else {
            let _ = self.shared.sight.clone().wait_for(|sight| sight.has_listed(&self.key.namespace)).await.map(drop);
            match self.shared.writer.election_exists(&self.key).await {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) => {
                    debug!("cannot tell whether the election exists: {error}");
                    return sleep(RETRY).await;
                }
            }
        }
        let cache = &self.shared.cache;
        let dissolve = |memory: &Memory, _: &Meter, now: Now| {
            let plan = election::dissolve(
                &self.key.name,
                &cache.labelled_pods(&self.key),
                &cache.services(&self.key),
                memory,
                now,
            );
            // An election that has taken the name repairs the rest itself, and must not wait for a write that is refused.
            let superseded =
                plan.steps.is_empty() && cache.election(&self.key).is_some_and(|election| !election.deleted);
            (plan.settled || superseded, plan)
        };
        self.pursue(None, dissolve).await;
        info!("cleaned up after the deleted election");
    }

    /// Returns when the election is deleted and its leader has been released.
    async fn conduct(&self, mut election: Arc<Election>) {
        let cache = &self.shared.cache;
        let seats = self.shared.seats(&election);
        let path_use = seats.as_ref().ok().zip(self.shared.ensembles.get(&election.spec.ensemble)).map(
            |(seats, (settings, _))| {
                self.shared.paths.enter(&settings.access.servers, seats.path(), &self.key, &self.waker)
            },
        );
        let decide = |memory: &Memory, meter: &Meter, now: Now| {
            match cache.election(&self.key).filter(|current| current.uid == election.uid) {
                Some(current) if !election.deleted => election = current,
                _ => Arc::make_mut(&mut election).deleted = true,
            }
            let rivals = path_use.as_ref().map(|path| path.rivals(election.spec.shared_path)).unwrap_or_default();
            meter.see(&election, rivals.first());
            let zookeeper = seats.as_ref().map_or_else(|problem| unplaced(problem, now), Seats::facts);
            let is_listed = self.shared.sight.borrow().has_listed(&self.key.namespace);
            let pods = cache.pods(&election);
            let facts = Facts {
                nodes: self.shared.nodes.of(&election, &pods),
                pods,
                services: cache.services(&self.key),
                slices: cache.slices(&self.key),
                zookeeper,
                rivals,
                election: election.clone(),
                operator: self.shared.operator.clone(),
                means: Means { agents: self.shared.agents.borrow().clone(), may_evict: self.shared.may_evict },
            };
            let plan =
                if is_listed { election::decide(&facts, memory, now) } else { election::hold(&facts, memory, now) };
            meter.describe(facts.is_finished(), &plan, memory);
            self.shared.troubles.set(Source::Election(self.key.clone()), trouble(&plan, memory));
            (plan.finished, plan)
        };
        match &seats {
            Ok(seats) => tokio::select! {
                () = self.pursue(Some(seats), decide) => {}
                () = seats.follow(&self.waker) => {}
            },
            Err(_) => self.pursue(None, decide).await,
        }
        if let Ok(seats) = seats {
            // It may have to wait for ZooKeeper, and ends by itself when this tenure's session does.
            tokio::spawn(async move { seats.vacate().await });
        }
    }

    /// Carries out plans until `decide` says that it is done and no request to Kubernetes is in flight.
    async fn pursue(&self, seats: Option<&Seats>, mut decide: impl FnMut(&Memory, &Meter, Now) -> (bool, Plan)) {
        let authority = &self.shared.authority;
        let mut memory = Memory::with_probes(self.shared.probes.lock().remove(&self.key).unwrap_or_default());
        let mut meter = self.shared.metrics.meter(&self.key);
        let mut permits = self.shared.writer.limits.permits(&self.key.name);
        let mut running = FuturesUnordered::new();
        let mut cancellations = BTreeMap::<Lane, CancellationToken>::new();
        loop {
            let active = authority.is_held();
            let mut wake_at = None;
            if active {
                let now = now();
                let (done, mut plan) = decide(&memory, &meter, now);
                if done && memory.is_at_rest() {
                    return;
                }
                permits.admit(&mut plan.steps);
                memory.begin(&plan, now);
                if permits.is_crowded_out() {
                    memory.put_off_report();
                }
                wake_at = plan.wake_at;
                plan.cancel.iter().filter_map(|lane| cancellations.get(lane)).for_each(CancellationToken::cancel);
                let is_urgent = plan.has_foreign_seats;
                for step in plan.steps {
                    let cancellation = CancellationToken::new();
                    cancellations.insert(step.lane(), cancellation.clone());
                    running.push(
                        async move {
                            let outcome =
                                cancellation.run_until_cancelled(self.carry_out(seats, &step, is_urgent)).await;
                            (step, outcome.unwrap_or(Outcome::Cancelled), now.instant.elapsed())
                        }
                        .boxed(),
                    );
                }
            }
            let gather_until = permits.is_at_its_limit().then(|| tokio::time::Instant::now() + GATHER);
            let mut ended = tokio::select! {
                Some(ended) = running.next() => Some(ended),
                () = OptionFuture::from(gather_until.map(sleep_until)).then(|_| self.waker.notified()) => None,
                () = permits.turn() => None,
                () = sleep_until(wake_at.unwrap_or_else(Instant::now).into()), if wake_at.is_some() => None,
                true = authority.regained(), if !active => None,
            };
            // Take in all that has ended, so that one decision serves many outcomes.
            while let Some((step, outcome, took)) = ended {
                meter.record(&step, &outcome, took);
                cancellations.remove(&step.lane());
                permits.hand_back(&step.lane(), outcome == Outcome::Done);
                record(&mut memory, &step, outcome);
                ended = match gather_until.filter(|_| matches!(step, Step::Api(ApiStep::Label { .. }))) {
                    Some(deadline) => timeout_at(deadline, running.next()).await.ok().flatten(),
                    None => running.next().now_or_never().flatten(),
                };
            }
        }
    }

    /// Every election may be waiting for a list or a probe at once, so each future is boxed to take only its own size.
    async fn carry_out(&self, seats: Option<&Seats>, step: &Step, is_urgent: bool) -> Outcome {
        let result = match step {
            Step::Api(step) => self.shared.writer.run(&self.key, step, is_urgent).boxed().await,
            Step::ListPods => self.shared.live_lists.pods_with_a_role(&self.key).await.map(Outcome::Listed),
            Step::Seats(step) => match seats {
                Some(seats) => seats.run(step).boxed().await,
                None => Err(Fault::new(FaultKind::Refused, "the election has no ensemble")),
            },
            Step::Call(call) => calls::deliver(call).boxed().await,
            Step::Probe(call) => calls::probe(&call.pod, &call.probe.handler, call.probe.timeout()).boxed().await,
            Step::Ask(Question { pod, topic, handler, timeout, .. }) => match topic {
                Topic::Check => calls::check(pod, handler, *timeout).boxed().await,
                Topic::Probe => calls::probe(pod, handler, *timeout).boxed().await,
            },
        };
        result.unwrap_or_else(Outcome::Failed)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.shared.troubles.set(Source::Election(self.key.clone()), None);
    }
}

/// Why this replica does not run the election, if its status cannot say that.
fn trouble(plan: &Plan, memory: &Memory) -> Option<String> {
    let standing_back = plan
        .stands_back_for
        .as_ref()
        .map(|other| format!("standing back: the earlier release with the Lease {other} runs this election"));
    standing_back.or_else(|| Some(format!("cannot write the status: {}", memory.unstored()?.1)))
}

/// Logs a failure when it first appears, and not on every retry.
fn record(memory: &mut Memory, step: &Step, outcome: Outcome) {
    let purpose = step.purpose();
    if !matches!(
        (step, &outcome),
        (Step::Probe(_) | Step::Ask(_), Outcome::Done | Outcome::Remark(_) | Outcome::Number(_))
    ) {
        debug!("{purpose}: {outcome:?}");
    }
    let was_failing = memory.is_failing(step);
    memory.record(step, outcome.clone(), now());
    if let Outcome::Failed(fault) = outcome
        && !was_failing
        // That is logged as a trouble.
        && !matches!(step, Step::Api(ApiStep::Report { .. }))
        && (fault.kind != FaultKind::Conflict || memory.is_failing(step))
    {
        warn!("cannot {purpose}: {}", printable(&fault.to_string(), api::MAX_MESSAGE));
    }
}

fn unplaced(problem: &Problem, now: Now) -> ZooKeeper {
    ZooKeeper {
        connection: Connection::Lost,
        private: false,
        safe_until: now.instant,
        short_timeout: None,
        path: None,
        children: None,
        room: 0,
        problem: Some(problem.clone()),
    }
}

fn now() -> Now {
    Now {
        instant: Instant::now(),
        wall: Timestamp::from_microsecond(Timestamp::now().as_microsecond()).unwrap_or_default(),
    }
}
