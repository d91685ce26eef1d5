//! Pods that run a command under grants, each on a clock of its own, and the network between them and the replicas.
//!
//! The workers speak through the real `GrantHolder`. A worker knows nothing of its Pod object, and outlives it.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    sabotage::Sabotage,
    world::{World, millis, note},
};
use crate::{
    api::{Event, Token, Uid},
    election::{Call, Fault, FaultKind, Outcome, Step},
    member::{
        holder::{GrantHolder, Order},
        message::Message,
    },
};

/// A replica's clock is the true one, so this is the whole of the drift that the manual allows, in thousandths.
const DRIFT: u64 = 20;

#[derive(Default)]
pub struct Workers {
    /// The longest grant of this history, in seconds. 0 if it has none.
    pub longest: u16,
    /// The pods' grace period in seconds, if they run `exec`. Otherwise they have a listener of their own.
    pub grace: Option<u64>,
    pods: BTreeMap<Uid, Worker>,
    pub starts: u64,
    started: BTreeSet<(Uid, Token)>,
    /// Until then a worker in another cluster runs.
    pub foreigner_until: u64,
}

impl Workers {
    pub fn has_started(&self, pod: &Uid, term: Token) -> bool {
        self.started.contains(&(pod.clone(), term))
    }
}

struct Worker {
    name: String,
    holder: GrantHolder,
    /// The rate of the worker's clock, in thousandths of the true rate.
    rate: u64,
    offset: u64,
    work: Option<Work>,
    /// The worker keeps its grant until the work has stopped.
    is_stopping: bool,
}

/// In true time. It goes on to the last moment of its grant, unless it ends sooner by itself or on an order.
#[derive(Clone, Copy)]
struct Work {
    term: Token,
    grant_ends: u64,
    done_at: u64,
}

impl Worker {
    fn clock(&self, time: u64) -> u64 {
        self.offset + time * self.rate / 1000
    }

    fn true_time(&self, clock: u64) -> u64 {
        (clock - self.offset) * 1000 / self.rate
    }

    fn works_until(&self) -> u64 {
        self.work.map_or(0, |work| work.grant_ends.min(work.done_at))
    }
}

fn failed(kind: FaultKind, why: impl ToString) -> Outcome {
    Outcome::Failed(Fault::new(kind, why))
}

impl World {
    pub fn has_grants(&self) -> bool {
        self.workers.longest > 0
    }

    /// Starts the pod's worker. A container that restarts gets a new worker, which ends its work.
    pub fn start_worker(&mut self, pod: &Uid, name: &str) {
        if self.has_grants() {
            let drift = if self.sabotage == Some(Sabotage::MoreDrift) { 4 * DRIFT } else { DRIFT };
            let (rate, offset) = match self.workers.pods.get(pod) {
                Some(old) => (old.rate, old.offset),
                None => (self.rng.choice([1000 - drift, 1000, 1000 + drift]).unwrap(), self.rng.u64(..1 << 40)),
            };
            let holder = GrantHolder::new(self.api.next_version().to_string(), None);
            self.workers.pods.insert(
                pod.clone(),
                Worker { name: name.to_owned(), holder, rate, offset, work: None, is_stopping: false },
            );
        }
    }

    pub fn who_works(&self) -> Vec<&str> {
        let ours = self.workers.pods.values().filter(|it| it.works_until() > self.time).map(|it| it.name.as_str());
        ours.chain((self.workers.foreigner_until > self.time).then_some("another cluster")).collect()
    }

    pub fn check_alone(&mut self) {
        let working = self.who_works().join(" and ");
        self.require(self.who_works().len() < 2, || format!("Alone: {working} work at once"));
    }

    /// An event may arrive after the replica has given up on it, and may arrive twice.
    pub fn call_worker(&mut self, replica: usize, number: u64, call: &Call) {
        let (lane, life) = (Step::Call(Box::new(call.clone())).lane(), self.replicas[replica].life);
        let (event, is_reached) = (call.notice.event, self.reaches_pod(replica, &call.pod));
        let sabotage = self.sabotage;
        let finish = move |world: &mut Self, delay: u64, outcome: Outcome, pod: &Uid| {
            let is_overlooked = match sabotage {
                Some(Sabotage::AnyReply) => {
                    event == Event::NotLeader && outcome.fault().is_some_and(|it| it.message == "404")
                }
                Some(Sabotage::Silence) => event == Event::NotLeader,
                Some(Sabotage::NoLapse) => event == Event::StillLeader,
                _ => false,
            };
            let worker = &world.workers.pods[pod];
            let outcome = match outcome {
                Outcome::Failed(_) if is_overlooked => {
                    Outcome::Reading(worker.holder.reading(worker.clock(world.time)))
                }
                outcome => outcome,
            };
            let lane = lane.clone();
            if world.replicas[replica].life == life {
                world.in_life(replica, delay, move |world| world.finish(replica, &lane, number, outcome));
            }
        };
        let (travel, back, timeout) = (self.travel(), self.travel(), millis(call.timeout));
        let timeout = timeout + call.notice.stop.filter(|_| is_reached).map_or(0, |times| times.limit_milliseconds);
        if !is_reached && self.chance(35) {
            // The pod's address has passed to another pod.
            return finish(self, 2, failed(FaultKind::Refused, "404"), &call.pod.uid);
        }
        if !is_reached || event != Event::TakeLeadership || travel >= timeout {
            let (finish, pod) = (finish.clone(), call.pod.uid.clone());
            self.after(timeout, move |world| finish(world, 0, failed(FaultKind::Unavailable, "timeout"), &pod));
        }
        if !is_reached {
            return;
        }
        if self.chance(self.weather.lost_replies) {
            let (call, later) = (call.clone(), self.rng.u64(1..20_000));
            self.count("events that came twice");
            self.after(later, move |world| drop(world.hear(&call)));
        }
        let call = call.clone();
        self.after(travel, move |world| {
            if let Some((delay, outcome)) = world.hear(&call) {
                finish(world, delay + back, outcome, &call.pod.uid);
            }
        });
    }

    /// The reply, and when it is sent.
    fn hear(&mut self, Call { pod, notice, needs_reading, .. }: &Call) -> Option<(u64, Outcome)> {
        let (time, sabotage) = (self.time, self.sabotage);
        let stopping =
            *[2, self.rng.u64(..2500), self.rng.u64(..20_000), u32::MAX.into()].get(self.rng.usize(0..4)).unwrap();
        // Once the faults have stopped a turn goes on, so that there is a state to settle in.
        let turn = (!self.weather.has_cleared).then(|| self.rng.u64(1..15_000));
        let worker = self.workers.pods.get_mut(&pod.uid).unwrap();
        let now = worker.clock(time);
        worker.holder.lapse(now);
        if worker.is_stopping && worker.works_until() <= time {
            worker.holder.end();
            worker.is_stopping = false;
        }

        let mut message = Message {
            event: notice.event,
            reason: String::new(),
            election: Some(notice.election_uid.clone()),
            term: notice.term,
            grant: notice.grant.clone(),
            stop: notice.stop,
            may_finish: notice.may_finish,
            leader: None,
            member: Default::default(),
            serial: Default::default(),
        };
        match (sabotage, &mut message.grant) {
            (Some(Sabotage::NoNonce), Some(grant)) => grant.nonce = worker.holder.reading(now).nonce,
            (Some(Sabotage::NoReading), Some(grant)) => grant.until = now + u64::from(grant.seconds) * 1000,
            _ => {}
        }
        let is_turn = notice.event == Event::TakeLeadership;
        let order = worker.holder.hear(&message, now);
        match order {
            Ok(Order::Start(held)) => {
                let done_at = turn.filter(|_| is_turn).map_or(u64::MAX, |length| time + length);
                worker.work = Some(Work { term: held.term, grant_ends: worker.true_time(held.until), done_at });
            }
            Ok(Order::Prolong(held)) => {
                worker.work = worker.work.map(|work| Work { grant_ends: worker.true_time(held.until), ..work });
            }
            Ok(Order::Stop(times)) => {
                let stopping = times.map_or(stopping, |times| stopping.min(times.limit_milliseconds));
                worker.work.iter_mut().for_each(|work| work.done_at = work.done_at.min(time + stopping));
                worker.is_stopping = times.is_some();
            }
            _ => {}
        }
        let success = if *needs_reading { Outcome::Reading(worker.holder.reading(now)) } else { Outcome::Done };
        let done_at = worker.work.filter(|work| Some(work.term) == notice.term).map(|work| work.done_at);
        let reply = match &order {
            Err(refusal) => Some((0, failed(FaultKind::Refused, refusal))),
            Ok(Order::Stop(Some(_))) if sabotage != Some(Sabotage::EarlyAnswer) => {
                Some((done_at.unwrap_or(time).saturating_sub(time), success))
            }
            Ok(Order::Stop(_)) => Some((worker.works_until().saturating_sub(time), success)),
            Ok(_) if is_turn => done_at.filter(|at| *at < u64::MAX).map(|at| (at.saturating_sub(time), success)),
            Ok(_) => Some((0, success)),
        };
        let is_stopping = worker.is_stopping;
        if !matches!(order, Ok(Order::Nothing)) {
            note!(self, "    {} hears {} of term {:?}: {order:?}", pod.name, notice.event.name(), notice.term);
        }
        match order {
            Ok(Order::Start(held)) => {
                self.workers.started.insert((pod.uid.clone(), held.term));
                self.workers.starts += 1;
                self.count("commands started");
                self.check_alone();
            }
            Ok(Order::Prolong(_)) if is_stopping => self.count("grants renewed while a command stopped"),
            Ok(Order::Prolong(_)) if !(0..2).any(|replica| self.is_active(replica)) => self.count(if self.is_bundled {
                "grants renewed by the marker alone"
            } else {
                "grants renewed without the Lease"
            }),
            // The handover waits for the command, and the Services stay with its pod meanwhile.
            Ok(Order::Stop(Some(_))) => self.hinder(reply.as_ref().map_or(0, |(delay, _)| *delay)),
            Err(_) => self.count("events that a worker refused"),
            _ => {}
        }
        reply
    }
}
