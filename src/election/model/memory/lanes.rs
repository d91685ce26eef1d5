//! The steps that are in flight, and the back-off of those that have failed.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use k8s_openapi::jiff::Timestamp;
use litemap::LiteMap;

use crate::{
    api::Event,
    election::model::{
        outcome::{Fault, FaultKind, Outcome},
        plan::{Plan, Work},
        probes::ProbeCall,
        purpose::Purpose,
        step::{ApiStep, Lane, Step},
    },
    util::Shrink,
};

/// A conflict brings fresh facts, so this many in a row are retried at once and are not worth reporting.
const FREE_CONFLICTS: u32 = 5;
const FIRST_RETRY: Duration = Duration::from_millis(50);
const SLOWEST_RETRY: Duration = Duration::from_secs(5);
/// A step that was not tried again for this long is no longer wanted.
const FORGET_AFTER: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, Default)]
pub struct Lanes {
    /// Boxed, because a step is large, and a map has room to spare.
    in_flight: LiteMap<Lane, Box<Step>>,
    backoffs: LiteMap<Purpose, Backoff>,
}

#[derive(Clone, Debug)]
struct Backoff {
    /// The step is of a kind that can be wanted though the plan is settled.
    outlives_settling: bool,
    /// The leader that a failed `stateChanged` has named, by the start of its term.
    announced: Option<Timestamp>,
    fault: Fault,
    count: u32,
    since: Instant,
    retry_at: Instant,
}

impl Backoff {
    fn is_free(&self) -> bool {
        self.fault.kind == FaultKind::Conflict && self.count <= FREE_CONFLICTS
    }
}

impl Lanes {
    pub fn step_in(&self, lane: &Lane) -> Option<&Step> {
        self.in_flight.get(lane).map(Box::as_ref)
    }

    pub fn is_busy(&self, lane: &Lane) -> bool {
        self.in_flight.contains_key(lane)
    }

    pub fn in_flight(&self) -> impl Iterator<Item = (&Lane, &Step)> {
        self.in_flight.iter().map(|(lane, step)| (lane, step.as_ref()))
    }

    /// Why the latest step with this purpose failed, unless it was only a passing conflict.
    pub fn fault(&self, purpose: &Purpose) -> Option<&Fault> {
        self.backoffs.get(purpose).filter(|backoff| !backoff.is_free()).map(|backoff| &backoff.fault)
    }

    /// The fault of the latest step with this purpose, if the server understood the step and said no.
    pub fn refusal(&self, purpose: &Purpose) -> Option<&Fault> {
        self.fault(purpose).filter(|fault| fault.kind == FaultKind::Refused)
    }

    /// Since when every step with this purpose has failed.
    pub fn failing_since(&self, purpose: &Purpose) -> Option<Instant> {
        self.backoffs.get(purpose).map(|backoff| backoff.since)
    }

    /// When a step with this purpose may be tried again, if that is still to come.
    pub fn backs_off_until(&self, purpose: &Purpose, now: Instant) -> Option<Instant> {
        self.backoffs.get(purpose).map(|backoff| backoff.retry_at).filter(|at| *at > now)
    }

    /// When this step may be tried again. News of another leader does not wait because older news was refused.
    pub fn step_backs_off_until(&self, step: &Step, now: Instant) -> Option<Instant> {
        let backoff = self.backoffs.get(&step.purpose()).filter(|backoff| backoff.announced == announced(step))?;
        Some(backoff.retry_at).filter(|at| *at > now)
    }

    /// Puts into the plan each due step whose lane is free and whose back-off has passed. Of two steps that want one
    /// lane, the earlier gets it.
    pub fn schedule(&self, mut plan: Plan, wanted: Vec<Work>, now: Instant) -> Plan {
        let mut taken = BTreeSet::new();
        for work in wanted {
            let retry_at = match &work {
                Work::Due(step) => self.step_backs_off_until(step, now),
                Work::Waiting(purpose) => self.backs_off_until(purpose, now),
            };
            match (retry_at, work) {
                (Some(at), _) => plan.wake(at),
                (None, Work::Due(step)) if !self.is_busy(&step.lane()) && taken.insert(step.lane()) => {
                    plan.steps.push(step)
                }
                (None, _) => {}
            }
        }
        plan
    }

    /// Schedules the work of a whole decision, and cancels the repeated probes that the decision does not want.
    pub fn schedule_all(&self, mut plan: Plan, wanted: Vec<Work>, now: Instant) -> Plan {
        let is_wanted = |running: &ProbeCall| {
            wanted.iter().any(|work| matches!(work, Work::Due(Step::Probe(call)) if call.is_like(running)))
        };
        let is_outdated = |step: &Step| matches!(step, Step::Probe(call) if call.repeat.is_some() && !is_wanted(call));
        plan.cancel.extend(self.in_flight().filter(|(_, step)| is_outdated(step)).map(|(lane, _)| lane.clone()));
        self.schedule(plan, wanted, now)
    }

    /// Forgets the failures of steps that a settled plan no longer wants.
    pub(super) fn settle(&mut self) {
        self.backoffs.retain(|_, backoff| backoff.outlives_settling);
    }

    /// Gives back the room that a burst of steps has needed.
    pub(super) fn shrink(&mut self) {
        self.in_flight.shrink_to_fit();
        self.backoffs.shrink_to_fit();
    }

    pub(super) fn start(&mut self, step: &Step) {
        self.in_flight.insert(step.lane(), Box::new(step.clone()));
    }

    pub(super) fn record(&mut self, step: &Step, outcome: &Outcome, now: Instant) {
        self.in_flight.remove(&step.lane());
        let earlier = self.backoffs.remove(&step.purpose());
        let Some(fault) = outcome.fault().filter(|fault| is_retried(step, fault)) else { return };
        let (count, since) = earlier.map_or((1, now), |backoff| (backoff.count.saturating_add(1), backoff.since));
        let outlives_settling = matches!(
            step,
            Step::Call(_)
                | Step::Api(
                    ApiStep::Report { .. } | ApiStep::Disown { .. } | ApiStep::Adjust { .. } | ApiStep::Evict { .. }
                )
        );
        let mut new = Backoff {
            outlives_settling,
            announced: announced(step),
            fault: fault.clone(),
            count,
            since,
            retry_at: now,
        };
        if !new.is_free() {
            new.retry_at += backoff(FIRST_RETRY, SLOWEST_RETRY, count);
        }
        self.backoffs.retain(|_, old| old.retry_at + FORGET_AFTER > now);
        self.backoffs.insert(step.purpose(), new);
    }
}

fn announced(step: &Step) -> Option<Timestamp> {
    let Step::Call(call) = step else { return None };
    call.state.as_ref()?.leader.as_ref().map(|(_, since)| *since)
}

/// Whether the step is tried again after a back-off. For the other steps, the failure is the answer.
fn is_retried(step: &Step, fault: &Fault) -> bool {
    match step {
        Step::Api(_) | Step::ListPods | Step::Seats(_) | Step::Prove { .. } => true,
        Step::Probe(_) => false,
        Step::Call(call) => match call.notice.event {
            Event::StateChanged | Event::NotLeader => true,
            Event::TakeLeadership => call.concerns_a_grant() && fault.kind == FaultKind::Unavailable,
            Event::IsLeader | Event::StillLeader => false,
        },
    }
}

/// The pause after `count` failures in a row.
pub fn backoff(first: Duration, longest: Duration, count: u32) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(count.saturating_sub(1))).min(longest)
}
