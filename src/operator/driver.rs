//! One election's task. It asks the election's `Conductor` for plans, carries out their steps, and waits.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use futures::{
    FutureExt, StreamExt, TryFutureExt,
    future::{OptionFuture, ready},
    stream::FuturesUnordered,
};
use k8s_openapi::jiff::Timestamp;
use litemap::LiteMap;
use prometheus_client::metrics::counter::Counter;
use tokio::{
    sync::Notify,
    time::{sleep, sleep_until, timeout_at},
};
use tokio_util::sync::CancellationToken;
use tracing::{debug, info, warn};

use super::{
    lookout::Watch,
    repeats,
    shared::Shared,
    sources::{Caches, Placement},
    troubles::{Source, Trouble},
};
use crate::{
    api, calls,
    election::{
        ApiStep, Conductor, Election, Fault, FaultKind, Lane, Memory, Now, Outcome, Plan, SeatStep, Step, Topic,
        may_still_lead, remedies,
    },
    kubernetes::Key,
    util::{Shrink, text::printable},
    zookeeper::Seats,
};

const RETRY: Duration = Duration::from_secs(1);
/// A decision reads every member. So while many need labels, changes and the ends of those writes are gathered for this
/// long, or there would be as many decisions as members.
const GATHER: Duration = Duration::from_millis(25);

pub struct Driver {
    pub key: Key,
    pub shared: Arc<Shared>,
    pub waker: Arc<Notify>,
}

/// Waits for `at_least`, and then until the deleted election's leader has lost its role and its traffic, or the tenure has ended.
async fn await_demotion(shared: Weak<Shared>, key: Key, at_least: Duration) {
    let is_pending = |shared: Arc<Shared>| {
        let (cache, successor) = (&shared.cache, shared.cache.election(&key));
        !shared.watch_health.borrow().has_listed(&key.namespace)
            || may_still_lead(&key.name, successor.as_deref(), &cache.labelled_pods(&key), &cache.services(&key))
    };
    sleep(at_least).await;
    while shared.upgrade().is_some_and(is_pending) {
        sleep(RETRY).await;
    }
}

impl Driver {
    /// Runs the election of this name until it is deleted, then cleans up after it.
    pub async fn run(&self) {
        if let Some(election) = self.shared.cache.election(&self.key).filter(|election| !election.deleted) {
            if !self.conduct(election).await {
                return;
            }
        } else {
            let mut watches = self.shared.watch_health.clone();
            let _ = watches.wait_for(|health| health.has_listed(&self.key.namespace)).await.map(drop);
            let exists = async {
                let _permit = self.shared.limits.permit().await;
                self.shared.writer.election_exists(&self.key).await
            };
            match exists.boxed().await {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) => {
                    debug!("cannot tell whether the election exists: {error}");
                    return sleep(RETRY).await;
                }
            }
        }
        self.pursue(&mut Conductor::clean_up(&self.key.name), &Placement::default()).await;
        info!("cleaned up after the deleted election");
    }

    /// Returns true when the election is deleted and its leader has been demoted. Returns false if the election was
    /// provisional and the list lacks it, in which case there is nothing of its own to clean up.
    async fn conduct(&self, election: Arc<Election>) -> bool {
        let seats = self.shared.seats(&election);
        let access = self.shared.ensembles.get(&election.spec.ensemble).map(|(settings, _)| &settings.access);
        let path_use = (seats.as_ref().ok().zip(access))
            .map(|(seats, access)| self.shared.paths.enter(&access.servers, seats.path(), &election, &self.waker));
        let placement = Placement { seats: seats.as_ref().ok(), problem: seats.as_ref().err(), path_use };
        let mut conductor = Conductor::run(election, self.shared.probes.lock().remove(&self.key).unwrap_or_default());
        tokio::select! {
            () = self.pursue(&mut conductor, &placement) => {}
            Some(()) = OptionFuture::from(placement.seats.map(|seats| seats.follow(&self.waker))) => {}
        }
        drop(placement);
        let was_listed = conductor.election().is_some_and(|election| !election.is_provisional());
        if let Ok(seats) = seats {
            // Nobody has demoted the leader. The seats stay at least until they would have expired, had they not been adopted.
            let timeout = access.filter(|_| !was_listed).map(|access| access.session_timeout);
            let pause = timeout.map(|timeout| await_demotion(Arc::downgrade(&self.shared), self.key.clone(), timeout));
            // The removal may have to wait for ZooKeeper, and ends by itself when this tenure's session does.
            tokio::spawn(async move { OptionFuture::from(pause).then(|_| seats.vacate()).await });
        }
        was_listed
    }

    /// Carries out the conductor's plans until it has finished.
    async fn pursue(&self, conductor: &mut Conductor, placement: &Placement<'_>) {
        let (authority, seats) = (&self.shared.authority, placement.seats);
        let mut meter = self.shared.metrics.meter(&self.key);
        let mut permits = self.shared.limits.permits(&self.key.name);
        let mut watch = Watch::new(&self.shared.lookout, &self.key, &self.waker);
        let mut running = FuturesUnordered::new();
        let mut cancellations = LiteMap::<Lane, CancellationToken>::new();
        let (mut must_decide, mut wake_at) = (true, None);
        loop {
            let (active, now) = (authority.is_held(), now());
            let (mut steps, mut is_urgent) = (Vec::new(), false);
            // The block drops the plans before the await, so that no election's task keeps room for one.
            let (renew_at, renewals) = {
                let caches = Caches { key: &self.key, shared: &self.shared, placement, meter: &meter, now };
                if !active {
                    wake_at = None;
                } else if must_decide {
                    let Some(plan) = conductor.decide(&caches, now, |plan| permits.admit(plan)) else { return };
                    meter.describe(&plan, conductor.memory());
                    self.shared.troubles.set(Source::Election(self.key.clone()), trouble(&plan, conductor.memory()));
                    plan.cancel.iter().filter_map(|lane| cancellations.get(lane)).for_each(CancellationToken::cancel);
                    (wake_at, is_urgent, steps) = (plan.wake_at(), plan.has_foreign_seats, plan.steps);
                    watch.set(plan.interest);
                }
                let plan = conductor.renew(&caches, authority.is_held(), now);
                (plan.wake_at(), plan.steps)
            };
            for step in steps.into_iter().chain(renewals) {
                let cancellation = CancellationToken::new();
                cancellations.insert(step.lane(), cancellation.clone());
                let passes = meter.passes_of(&step);
                let work = self.carry_out(seats, Box::new(step), is_urgent, passes, cancellation);
                running.push(work.map(move |(step, outcome)| (step, outcome, now.instant.elapsed())).boxed());
            }
            cancellations.shrink_to_fit();
            let gather_until = permits.is_at_its_limit().then(|| tokio::time::Instant::now() + GATHER);
            let mut ended = None;
            must_decide = tokio::select! {
                Some(first) = running.next() => {
                    ended = Some(first);
                    !active || gather_until.is_some()
                }
                () = until(renew_at) => !active || gather_until.is_some(),
                () = OptionFuture::from(gather_until.map(sleep_until)).then(|_| self.waker.notified()) => true,
                () = permits.turn() => true,
                () = until(wake_at) => true,
                true = authority.regained(), if !active => true,
            };
            // Take in all that has ended, so that one decision serves many outcomes.
            while let Some((step, outcome, took)) = ended {
                meter.record(&step, &outcome, took);
                cancellations.remove(&step.lane());
                permits.hand_back(&step.lane(), outcome == Outcome::Done);
                must_decide |= record(conductor, &step, &outcome);
                ended = match gather_until.filter(|_| matches!(*step, Step::Api(ApiStep::Label { .. }))) {
                    Some(deadline) => timeout_at(deadline, running.next()).await.ok().flatten(),
                    None => running.next().now_or_never().flatten(),
                };
            }
        }
    }

    /// Gives the step back with its outcome. For a repeated probe, that is the first single probe whose outcome
    /// differed.
    ///
    /// Every election may be waiting for a list or a probe at once, so each future is boxed to take only its own size.
    async fn carry_out(
        &self,
        seats: Option<&Seats>,
        step: Box<Step>,
        is_urgent: bool,
        passes: Option<Counter>,
        cancellation: CancellationToken,
    ) -> (Box<Step>, Outcome) {
        let work = match &*step {
            Step::Probe(call) if let Some(repeat) = call.repeat.as_deref() => {
                let ended =
                    repeats::run(call.once(call.began), repeat.clone(), passes.unwrap_or_default(), cancellation)
                        .boxed()
                        .await;
                return ended.unwrap_or((step, Outcome::Cancelled));
            }
            Step::Api(step) => self.shared.writer.run(&self.key, step, is_urgent).boxed(),
            Step::ListPods => self.shared.live_lists.pods_with_a_role(&self.key).map_ok(Outcome::Listed).boxed(),
            Step::Seats(step) => match seats {
                Some(seats) => seats.run(step).boxed(),
                None => ready(Err(Fault::new(FaultKind::Refused, "the election has no ensemble"))).boxed(),
            },
            Step::Prove { began, .. } => self.prove(seats, *began).boxed(),
            Step::Call(call) => calls::deliver(call, self.shared.signer.borrow().clone()).boxed(),
            Step::Probe(call) => match call.topic() {
                Topic::Check => calls::check(&call.pod, &call.handler, call.timeout).boxed(),
                Topic::Probe => calls::probe(&call.pod, &call.handler, call.timeout).boxed(),
            },
        };
        let result = cancellation.run_until_cancelled(work).await.unwrap_or(Ok(Outcome::Cancelled));
        (step, result.unwrap_or_else(Outcome::Failed))
    }

    async fn prove(&self, seats: Option<&Seats>, began: Instant) -> Result<Outcome, Fault> {
        let marker = OptionFuture::from(seats.map(|seats| seats.run(&SeatStep::Confirm)));
        let (is_renewed, marker) = futures::join!(self.shared.authority.renew_after(began), marker);
        marker.filter(|_| is_renewed).unwrap_or_else(|| Err(Fault::new(FaultKind::Unavailable, "it no longer is")))
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.shared.troubles.set(Source::Election(self.key.clone()), None);
    }
}

async fn until(moment: Option<Instant>) {
    match moment {
        Some(moment) => sleep_until(moment.into()).await,
        None => std::future::pending().await,
    }
}

/// Why this replica does not run the election, if its status cannot say that.
fn trouble(plan: &Plan, memory: &Memory) -> Option<Trouble> {
    if let Some(other) = &plan.stands_back_for {
        let message = format!("standing back: the earlier installation with the Lease {other} runs this election");
        return Some(Trouble::new(&message, "Remove one installation, or give them different namespaces."));
    }
    let (_, fault) = memory.unstored()?;
    Some(Trouble::new(&format!("cannot write the status: {fault}"), remedies::for_write(fault.cause)))
}

/// Returns whether a decision is due. A failure is logged when it first appears, and not on every retry.
fn record(conductor: &mut Conductor, step: &Step, outcome: &Outcome) -> bool {
    let is_pass =
        matches!(step, Step::Probe(_)) && matches!(outcome, Outcome::Done | Outcome::Remark(_) | Outcome::Number(_));
    if !is_pass && !step.is_routine_renewal(outcome) {
        debug!("{}: {outcome:?}", step.purpose());
    }
    let was_failing = conductor.memory().is_failing(step);
    let must_decide = conductor.record(step, outcome, now());
    if let Some(fault) = outcome.fault()
        && !was_failing
        // A failed report is logged as a trouble.
        && !matches!(step, Step::Api(ApiStep::Report { .. }))
        && (fault.kind != FaultKind::Conflict || conductor.memory().is_failing(step))
    {
        warn!("cannot {}: {}", step.purpose(), printable(&fault.to_string(), api::MAX_MESSAGE));
    }
    must_decide
}

fn now() -> Now {
    Now {
        instant: Instant::now(),
        wall: Timestamp::from_microsecond(Timestamp::now().as_microsecond()).unwrap_or_default(),
    }
}
