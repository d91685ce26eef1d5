//! Calls the real `Conductor` when the operator's driver would, and starts the steps of its plans.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    replica::TIMEOUT,
    sabotage::Sabotage,
    sources::ReplicaSources,
    world::{NAME, World, millis, note},
};
use crate::{
    api::{Status, Version},
    election::{
        Admission, ApiStep, Conductor, Lane, Opinion, Outcome, Plan, Pod, Probes, Reseat, SeatStep, Sources, Step,
        has_left_traces, may_still_lead,
        seat::{Seat, Tag},
    },
    operator::can_wait,
};

#[derive(Default)]
pub struct Driver {
    conductor: Option<Conductor>,
    /// Steps up to this number were started by a conductor that has finished since.
    pub forgotten: u64,
    /// The step in each lane, with a number of its own.
    pub running: BTreeMap<Lane, (u64, Step)>,
    /// The deleted elections whose seats are to be removed. If nobody has demoted the leader, also from when.
    vacating: Vec<(Tag, Option<u64>)>,
    /// When each [`Task`] is due.
    wake_at: [Option<u64>; 2],
    /// The leader that has fallen silent, since when, and what the standby says.
    pub doubt: Option<(Arc<Pod>, u64, Option<Opinion>)>,
    /// What a sabotaged replica believes of the object at this version.
    pub believed_status: Option<(Version, Status)>,
    pub believed_pod: Option<Pod>,
}

/// What the driver wakes for.
#[derive(Clone, Copy, PartialEq)]
enum Task {
    Decision,
    Renewal,
}

impl World {
    pub fn driver(&mut self, replica: usize) -> &mut Driver {
        &mut self.tenure(replica).driver
    }

    pub fn wake(&mut self, replica: usize) {
        self.wake_at(replica, Task::Decision, self.time);
    }

    /// Tells the conductor how the step with this number has ended, unless an earlier conductor started the step.
    pub fn record(&mut self, replica: usize, number: u64, step: &Step, outcome: &Outcome) {
        let (now, driver) = (self.now(), self.driver(replica));
        let conductor = driver.conductor.as_mut().filter(|_| number > driver.forgotten);
        let must_decide = conductor.is_none_or(|conductor| conductor.record(step, outcome, now));
        self.wake_at(replica, if must_decide { Task::Decision } else { Task::Renewal }, self.time);
    }

    fn wake_at(&mut self, replica: usize, task: Task, time: u64) {
        let (now, tenure) = (self.time, self.tenure(replica));
        if tenure.driver.wake_at[task as usize].is_none_or(|earlier| time < earlier) {
            tenure.driver.wake_at[task as usize] = Some(time);
            let id = tenure.id;
            self.in_tenure(replica, id, time - now, move |world| {
                if world.driver(replica).wake_at[task as usize].take_if(|at| *at == time).is_some() {
                    world.drive(replica, task);
                }
            });
        }
    }

    fn drive(&mut self, replica: usize, task: Task) {
        if self.tenure(replica).caches.is_none() {
            return;
        }
        if task == Task::Decision && (self.is_active(replica) || self.sabotage == Some(Sabotage::NoDeadline)) {
            self.vacate(replica);
            self.decide(replica);
        }
        if let Some(mut conductor) = self.driver(replica).conductor.take() {
            let plan = conductor.renew(&ReplicaSources { world: self, replica }, self.is_active(replica), self.now());
            self.driver(replica).conductor = Some(conductor);
            self.carry_out(replica, Task::Renewal, plan);
        }
    }

    fn decide(&mut self, replica: usize) {
        let Some(mut conductor) = self.driver(replica).conductor.take().or_else(|| self.find_work(replica)) else {
            return;
        };
        let (mut rng, is_idle, mut left_out) = (self.rng.fork(), self.driver(replica).running.is_empty(), false);
        let plan = conductor.decide(&ReplicaSources { world: self, replica }, self.now(), |plan| {
            if self.sabotage == Some(Sabotage::NoClosing) {
                plan.steps.retain(|step| !closes_the_users_service(step));
            }
            // Steps start together, so their order in the plan must not change the history.
            plan.steps.sort_by_key(Step::lane);
            // Other elections sometimes use up the permits.
            let wanted = plan.steps.len();
            plan.steps.retain(|step| !can_wait(NAME, step) || rng.u32(0..100) >= 10);
            left_out = plan.steps.len() < wanted;
            if left_out && plan.steps.is_empty() && is_idle { Admission::CrowdedOut } else { Admission::GetsOn }
        });
        let Some(plan) = plan else { return self.retire(replica, &conductor) };
        if !plan.steps.is_empty() && conductor.election().is_some_and(|election| election.is_provisional()) {
            self.count("steps for a provisional election");
        }
        self.driver(replica).conductor = Some(conductor);
        if left_out {
            self.wake_at(replica, Task::Decision, self.time + rng.u64(1..50));
        }
        self.doubt(replica, plan.interest.doubt.clone());
        self.carry_out(replica, Task::Decision, plan);
    }

    /// The supervisor starts a driver for an election, or for what one has left behind.
    fn find_work(&self, replica: usize) -> Option<Conductor> {
        let sources = ReplicaSources { world: self, replica };
        let running = sources.election().map(|election| Conductor::run(election, Probes::default()));
        running.or_else(|| {
            let (pods, services) = sources.traces();
            (sources.has_listed() && has_left_traces(NAME, &pods, &services)).then(|| Conductor::clean_up(NAME))
        })
    }

    /// Goes on from a conductor that has finished.
    fn retire(&mut self, replica: usize, finished: &Conductor) {
        let (time, last_number, driver) = (self.time, self.api.version as u64, self.driver(replica));
        (driver.forgotten, driver.believed_status) = (last_number, None);
        driver.running.retain(|lane, _| *lane == Lane::Seats);
        if let Some(election) = finished.election() {
            // Nobody has demoted the leader of a provisional election, so its seats stay at least until they would have expired.
            let from = time + if election.is_provisional() { millis(TIMEOUT) } else { 0 };
            driver.vacating.push((Tag::of(&election.uid), election.is_provisional().then_some(from)));
            driver.conductor = (!election.is_provisional()).then(|| Conductor::clean_up(NAME));
            let id = self.tenure(replica).id;
            self.in_tenure(replica, id, from - time, move |world| world.wake(replica));
        }
        self.wake(replica);
    }

    fn carry_out(&mut self, replica: usize, task: Task, plan: Plan) {
        let wake_at = plan.wake_at();
        plan.cancel.iter().for_each(|lane| self.cancel(replica, lane));
        plan.steps.into_iter().for_each(|step| self.start(replica, step));
        if let Some(at) = wake_at {
            self.wake_at(replica, task, self.time_of(at));
        }
    }

    fn vacate(&mut self, replica: usize) {
        let sources = ReplicaSources { world: self, replica };
        let (pods, services) = sources.traces();
        let is_demoted = sources.has_listed() && !may_still_lead(NAME, sources.election().as_deref(), &pods, &services);
        let (time, reached, tenure) = (self.time, self.reaches_zookeeper(replica), self.tenure(replica));
        let Some(session) = tenure.session.filter(|_| reached) else { return };
        let due = tenure.driver.vacating.iter().filter(|(_, from)| from.is_none_or(|from| from <= time && is_demoted));
        let tags = Vec::from_iter(due.map(|(tag, _)| *tag));
        let old = |seat: &Seat| tags.iter().any(|tag| seat.occupant(*tag).is_some());
        let leave: Vec<String> = self.zookeeper.view(session).into_iter().filter(old).map(|seat| seat.name).collect();
        if !leave.is_empty() {
            note!(self, "{} removes a deleted election's seats", self.identity(replica));
            self.check_deadline(replica);
            self.multi(session, &SeatStep::Reseat(Reseat { leave, ..Reseat::default() }));
        }
    }
}

fn closes_the_users_service(step: &Step) -> bool {
    matches!(step, Step::Api(ApiStep::Steer { service, member: None, .. }) if service.name == "mine")
}
