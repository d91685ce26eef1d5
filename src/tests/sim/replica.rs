//! A replica: its Lease, its session and its driver. The decisions are the real code's; the tasks around them are modelled.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{
    api::{Caches, key},
    sabotage::Sabotage,
    world::{NAME, SESSION, World, millis, note},
    zookeeper::SessionId,
};
use crate::{
    api::{InstallationRef, Status, Version, ZkPath},
    election::{
        self, Agents, ApiStep, Capabilities, Connection, Election, Facts, Lane, LeaseTimes, Marker, Memory, Plan, Pod,
        Reseat, SeatStep, Step, ZooKeeper,
        seat::{Seat, Tag},
    },
    fencing::high_water::HighWater,
    kubernetes::lease::{Candidate, VALIDITY},
    zookeeper::timing,
};

pub const TIMEOUT: Duration = Duration::from_millis(SESSION);

#[derive(Default)]
pub struct Replica {
    /// Counts its processes. What was scheduled for an earlier one does not happen.
    pub life: u64,
    pub candidate: Option<Candidate>,
    pub high_water: HighWater,
    pub private: bool,
    /// Counts the rounds with the Lease. One that is hurried takes the place of the one that was scheduled.
    pub round: u64,
    pub is_between_rounds: bool,
    pub is_hurried: bool,
    pub paused_until: u64,
    pub tenure: Option<Tenure>,
}

pub struct Tenure {
    pub id: u64,
    /// When its latest renewal of the Lease was sent.
    pub renewed: u64,
    taken: Instant,
    pub caches: Option<Caches>,
    /// Until then only the elections count as listed.
    listed_at: u64,
    pub session: Option<SessionId>,
    connection: Connection,
    safe_until: u64,
    pub proved: u64,
    fenced: u64,
    pub children: Option<Arc<[Seat]>>,
    pub has_heard_of_change: bool,
    reading: bool,
    /// The election that the driver conducts. Without one, it cleans up.
    election: Option<Arc<Election>>,
    pub memory: Memory,
    /// Steps up to this number were begun for an election that has since been deleted, with a memory of its own.
    pub forgotten: u64,
    /// The step in each lane, with a number of its own.
    pub running: BTreeMap<Lane, (u64, Step)>,
    /// Deleted elections whose seats are still to be removed.
    vacating: Vec<Tag>,
    /// For each [`Task`].
    wake_at: [Option<u64>; 2],
    /// What a sabotaged replica believes of the object at this version.
    pub believed_status: Option<(Version, Status)>,
    pub believed_pod: Option<Pod>,
}

/// What the driver wakes for.
#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Decision,
    Renewal,
}

impl Tenure {
    pub fn has_listed(&self, time: u64) -> bool {
        self.caches.is_some() && time >= self.listed_at
    }

    fn pods(&self) -> Vec<Arc<Pod>> {
        let believe = |pod: &Arc<Pod>| {
            self.believed_pod.clone().filter(|it| it.version == pod.version).map_or(pod.clone(), Arc::new)
        };
        self.caches.as_ref().unwrap().pods.in_namespace("sim").map(believe).collect()
    }
}

impl World {
    pub fn identity(&self, replica: usize) -> String {
        format!("{}{}", ["X", "Y"][replica], self.replicas[replica].life)
    }

    pub fn boot(&mut self, replica: usize) {
        note!(self, "{} starts", self.identity(replica));
        self.replicas[replica].candidate = Some(Candidate::new(&self.identity(replica)));
        self.replicas[replica].private = if self.has_mixed_settings { self.rng.bool() } else { self.private };
        self.lease_round(replica);
    }

    pub fn stop(&mut self, replica: usize, cleanly: bool, back_after: u64) {
        let identity = self.identity(replica);
        if self.replicas[replica].candidate.is_none() {
            return;
        }
        note!(self, "{identity} {}", if cleanly { "gets SIGTERM" } else { "crashes" });
        self.count("replicas stopped");
        self.replicas[replica] = Replica { life: self.replicas[replica].life + 1, ..Replica::default() };
        if cleanly && self.reaches_api(replica) {
            self.resign(&identity);
        }
        self.after(back_after, move |world| world.boot(replica));
    }

    /// Schedules something for the replica's present process. A paused one does it when it wakes.
    pub fn in_life(&mut self, replica: usize, delay: u64, action: impl FnOnce(&mut Self) + 'static) {
        let life = self.replicas[replica].life;
        self.after(delay, move |world| world.resume(replica, life, Box::new(action)));
    }

    fn resume(&mut self, replica: usize, life: u64, action: Box<dyn FnOnce(&mut Self)>) {
        match &self.replicas[replica] {
            process if process.life != life => {}
            process if process.paused_until > self.time => {
                self.after(process.paused_until - self.time, move |world| world.resume(replica, life, action));
            }
            _ => action(self),
        }
    }

    pub fn in_tenure(&mut self, replica: usize, id: u64, delay: u64, action: impl FnOnce(&mut Self) + 'static) {
        self.in_life(replica, delay, move |world| {
            if world.is_in_tenure(replica, id) {
                action(world);
            }
        });
    }

    fn is_in_tenure(&self, replica: usize, id: u64) -> bool {
        self.replicas[replica].tenure.as_ref().is_some_and(|tenure| tenure.id == id)
    }

    pub fn tenure(&mut self, replica: usize) -> &mut Tenure {
        self.replicas[replica].tenure.as_mut().unwrap()
    }

    pub fn caches(&mut self, replica: usize) -> &mut Caches {
        self.tenure(replica).caches.as_mut().unwrap()
    }

    pub fn is_active(&self, replica: usize) -> bool {
        self.replicas[replica].tenure.as_ref().is_some_and(|tenure| self.time < tenure.renewed + millis(VALIDITY))
    }

    pub fn hold(&mut self, replica: usize, renewed: u64) {
        let lapsed = !self.is_active(replica);
        if let Some(tenure) = &mut self.replicas[replica].tenure {
            tenure.renewed = renewed;
            return if lapsed {
                self.wake(replica)
            };
        }
        note!(self, "{} takes the Lease", self.identity(replica));
        let id = self.api.next_version().0 as u64;
        let taken = self.replicas[replica].candidate.as_ref().unwrap().unchanged_since().unwrap_or(self.now().instant);
        self.replicas[replica].tenure = Some(Tenure {
            id,
            renewed,
            taken,
            caches: None,
            listed_at: 0,
            session: None,
            connection: Connection::Connecting,
            safe_until: 0,
            proved: 0,
            fenced: 0,
            has_heard_of_change: false,
            children: None,
            reading: false,
            election: None,
            memory: Memory::default(),
            forgotten: 0,
            running: BTreeMap::new(),
            vacating: Vec::new(),
            wake_at: [None; 2],
            believed_status: None,
            believed_pod: None,
        });
        let delay = self.weather.api_back_at[replica].saturating_sub(self.time) + self.rng.u64(5..50);
        self.in_tenure(replica, id, delay, move |world| {
            world.tenure(replica).caches = Some(world.api.list());
            let longest = if world.chance(25) { 1000 } else { 10 };
            let listing = world.rng.u64(..longest);
            world.tenure(replica).listed_at = world.time + listing;
            world.in_tenure(replica, id, listing, move |world| world.wake(replica));
            world.tenure(replica).proved = world.time;
            world.trust_until(replica, world.time + millis(timing::grace(TIMEOUT)));
            world.connect(replica, id, Connection::Connected);
            world.wake(replica);
        });
    }

    fn trust_until(&mut self, replica: usize, safe_until: u64) {
        let (delay, tenure) = (safe_until - self.time, self.tenure(replica));
        tenure.safe_until = safe_until;
        let id = tenure.id;
        self.in_tenure(replica, id, delay, move |world| {
            if world.tenure(replica).safe_until == safe_until {
                note!(world, "{} cannot show that a session is alive", world.identity(replica));
                world.drop_session(replica, Connection::Lost);
            }
        });
    }

    fn connect(&mut self, replica: usize, id: u64, greeting: Connection) {
        let delay = self.rng.u64(5..300);
        self.in_tenure(replica, id, delay, move |world| {
            if !world.is_active(replica) || !world.reaches_zookeeper(replica) {
                return world.connect(replica, id, greeting);
            }
            let session = world.open_session();
            world.settle_offset(replica, session, None);
            note!(world, "{} opens session {session}, and deletes the other markers", world.identity(replica));
            let (time, tenure) = (world.time, world.tenure(replica));
            (tenure.session, tenure.connection, tenure.fenced) = (Some(session), greeting, time);
            world.prove(replica, id, session);
            world.reread(replica);
        });
    }

    /// As for new credentials, or when a proof is overdue. The old session lives on, with the seats.
    pub fn replace_session(&mut self, replica: usize) {
        let is_awake = self.is_active(replica) && self.replicas[replica].paused_until <= self.time;
        if !is_awake || !self.reaches_zookeeper(replica) || self.tenure(replica).session.is_none() {
            return;
        }
        let session = self.open_session();
        self.settle_offset(replica, session, None);
        note!(self, "{} replaces its session with {session}", self.identity(replica));
        self.count("sessions replaced while they lived");
        let (time, tenure) = (self.time, self.tenure(replica));
        (tenure.session, tenure.children, tenure.fenced) = (Some(session), None, time);
        let id = tenure.id;
        self.fail_seat_step(replica);
        self.prove(replica, id, session);
        self.reread(replica);
    }

    fn drop_session(&mut self, replica: usize, connection: Connection) {
        let tenure = self.tenure(replica);
        (tenure.connection, tenure.children) = (connection, None);
        if let (Some(_), id) = (tenure.session.take(), tenure.id) {
            self.fail_seat_step(replica);
            self.connect(replica, id, Connection::Reconnected);
        }
        self.wake(replica);
    }

    /// Goes on after the tenure, and after the session was given up, until the marker is gone.
    fn prove(&mut self, replica: usize, id: u64, session: SessionId) {
        let in_use = self.is_in_tenure(replica, id) && self.tenure(replica).session == Some(session);
        let reached = self.reaches_zookeeper(replica);
        let alive = self
            .zookeeper
            .sessions
            .get_mut(&session)
            .map(|heard| *heard = if reached { self.time } else { *heard })
            .is_some();
        if reached && self.zookeeper.marker != Some(session) {
            return if in_use {
                self.drop_session(replica, if alive { Connection::Suspended } else { Connection::Lost })
            };
        }
        if in_use {
            if reached {
                self.hear_of_changes(replica);
            }
            let reached = reached || self.island().is_some_and(|it| it.replica == replica && it.has_zookeeper);
            let old = self.tenure(replica).connection;
            self.tenure(replica).connection = match (reached, old) {
                (false, _) => Connection::Suspended,
                (true, Connection::Suspended) => Connection::Reconnected,
                (true, old) => old,
            };
            if reached {
                self.tenure(replica).proved = self.time;
                self.trust_until(replica, self.time + millis(timing::proof_validity(TIMEOUT)));
            }
            if self.tenure(replica).connection != old {
                self.wake(replica);
            }
        }
        let pause = timing::proof_interval(TIMEOUT).min(timing::PROVE_AT_LEAST_EVERY);
        self.in_life(replica, millis(pause), move |world| world.prove(replica, id, session));
    }

    /// The watch has fired, or the view is unknown. Reads wait for a write in flight, as they do in one session.
    pub fn reread(&mut self, replica: usize) {
        let delay = self.watch_lag();
        let Some(tenure) = self.replicas[replica].tenure.as_mut().filter(|tenure| !tenure.reading) else { return };
        tenure.reading = true;
        let id = tenure.id;
        self.in_tenure(replica, id, delay, move |world| {
            world.tenure(replica).reading = false;
            let Some(session) =
                world.tenure(replica).session.filter(|session| world.zookeeper.sessions.contains_key(session))
            else {
                return;
            };
            if !world.reaches_zookeeper(replica) || world.tenure(replica).running.contains_key(&Lane::Seats) {
                return world.in_tenure(replica, id, 200, move |world| world.reread(replica));
            }
            world.tenure(replica).children = Some(world.zookeeper.view(session).into());
            world.tenure(replica).has_heard_of_change = false;
            world.wake(replica);
        });
    }

    pub fn wake(&mut self, replica: usize) {
        self.wake_at(replica, Task::Decision, self.time);
    }

    pub fn wake_at(&mut self, replica: usize, task: Task, time: u64) {
        let (now, tenure) = (self.time, self.tenure(replica));
        if tenure.wake_at[task as usize].is_none_or(|earlier| time < earlier) {
            tenure.wake_at[task as usize] = Some(time);
            let id = tenure.id;
            self.in_tenure(replica, id, time - now, move |world| {
                if world.tenure(replica).wake_at[task as usize].take_if(|at| *at == time).is_some() {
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
            self.decide(replica);
        }
        if self.has_grants()
            && let Some(mut facts) = self.facts(replica)
        {
            self.falsify_for_a_renewal(&mut facts);
            let (now, has_lease, memory) = (self.now(), self.is_active(replica), &mut self.tenure(replica).memory);
            let plan = election::renew(&facts, memory, has_lease, now);
            memory.start(&plan.steps, now);
            self.carry_out(replica, Task::Renewal, plan);
        }
    }

    fn decide(&mut self, replica: usize) {
        self.vacate(replica);
        let (done, mut plan) = self.plan(replica);
        if self.sabotage == Some(Sabotage::NoClosing) {
            plan.steps.retain(|step| !matches!(step, Step::Api(ApiStep::Steer { service, member: None, .. }) if service.name == "mine"));
        }
        // Steps start together, so their order in the plan must not deal the history anew.
        plan.steps.sort_by_key(Step::lane);
        // As the limits do when other elections use up the permits.
        let wanted = plan.steps.len();
        plan.steps.retain(|step| !crate::operator::can_wait(NAME, step) || !self.chance(10));
        let left_out = plan.steps.len() < wanted;
        let (now, last_number, tenure) = (self.now(), self.api.version as u64, self.tenure(replica));
        if done && tenure.memory.is_at_rest() {
            let current = tenure.caches.as_ref().unwrap().elections.get(&key(NAME)).cloned();
            let (had, next) = match tenure.election.take() {
                Some(deleted) => (Some(Tag::of(&deleted.uid)), None),
                None => (None, current),
            };
            tenure.vacating.extend(had);
            tenure.election = next;
            (tenure.memory, tenure.forgotten, tenure.believed_status) = (Memory::default(), last_number, None);
            tenure.running.retain(|lane, _| *lane == Lane::Seats);
            return if had.is_some() || tenure.election.is_some() {
                self.wake(replica)
            };
        }
        tenure.memory.begin(&plan, now);
        if left_out {
            if plan.steps.is_empty() && tenure.running.is_empty() {
                tenure.memory.put_off_report(&mut plan);
            }
            let turn = self.time + self.rng.u64(1..50);
            self.wake_at(replica, Task::Decision, turn);
        }
        self.carry_out(replica, Task::Decision, plan);
    }

    fn carry_out(&mut self, replica: usize, task: Task, plan: Plan) {
        let wake_at = plan.wake_at();
        plan.cancel.iter().for_each(|lane| self.cancel(replica, lane));
        plan.steps.into_iter().for_each(|step| self.start(replica, step));
        if let Some(at) = wake_at {
            self.wake_at(replica, task, self.time_of(at));
        }
    }

    /// What the driver does: `decide` until the election is deleted, then `dissolve`.
    fn plan(&mut self, replica: usize) -> (bool, Plan) {
        let (now, time, mut facts) = (self.now(), self.time, self.facts(replica));
        facts.iter_mut().for_each(|facts| self.falsify_for_a_decision(facts));
        let tenure = self.tenure(replica);
        let (caches, listed) = (tenure.caches.as_ref().unwrap(), time >= tenure.listed_at);
        if let Some(facts) = facts {
            let plan = if listed { election::decide } else { election::hold }(&facts, &tenure.memory, now);
            return (plan.finished, plan);
        }
        // An election that exists is taken up as it is. Only one that this driver saw deleted is cleaned up first.
        let exists = caches.elections.get(&key(NAME)).is_some();
        if exists && tenure.vacating.is_empty() {
            return (true, Plan::default());
        }
        if !listed {
            return (false, Plan::default());
        }
        let services: Vec<_> = caches.services.in_namespace("sim").cloned().collect();
        let plan = election::dissolve(NAME, &tenure.pods(), &services, &tenure.memory, now);
        (plan.settled || (plan.steps.is_empty() && exists), plan)
    }

    /// `None` while the driver conducts no election.
    fn facts(&mut self, replica: usize) -> Option<Facts> {
        let (nodes, origin, time) = (self.nodes(), self.instant(0), self.time);
        let instant = |time: u64| origin + Duration::from_millis(time);
        let (private, tenure) = (self.replicas[replica].private, self.tenure(replica));
        let mut pods = tenure.pods();
        let (caches, election) = (tenure.caches.as_ref().unwrap(), tenure.election.as_mut()?);
        match caches.elections.get(&key(NAME)).filter(|current| current.uid == election.uid) {
            Some(current) if !election.deleted => *election = current.clone(),
            _ => Arc::make_mut(election).deleted = true,
        }
        if let Some((_, status)) = tenure.believed_status.clone().filter(|(version, _)| *version == election.version) {
            Arc::make_mut(election).status = status;
        }
        pods.retain(|pod| time >= tenure.listed_at && election.concerns(pod));
        let marker = Marker { made: instant(tenure.fenced), found: Some(instant(tenure.proved)) };
        let zookeeper = ZooKeeper {
            connection: tenure.connection,
            private,
            safe_until: instant(tenure.safe_until),
            short_timeout: None,
            path: Some(ZkPath::prefix(NAME).unwrap()),
            children: tenure.children.clone(),
            is_path_missing: false,
            are_children_current: !tenure.has_heard_of_change,
            marker: tenure.session.map(|_| marker),
            room: usize::MAX,
            problem: None,
        };
        let operator = InstallationRef { lease: "sim/zoocrat".into(), since: Time(Default::default()), asked_by: None };
        Some(Facts {
            election: election.clone(),
            pods,
            services: caches.services.in_namespace("sim").cloned().collect(),
            slices: Vec::new(),
            nodes,
            zookeeper,
            rivals: Vec::new(),
            operator: operator.into(),
            capabilities: Capabilities { agents: Agents::Ready, may_evict: true },
            lease: LeaseTimes { renewed: instant(tenure.renewed), taken: tenure.taken },
        })
    }

    fn vacate(&mut self, replica: usize) {
        let reached = self.reaches_zookeeper(replica);
        let tenure = self.tenure(replica);
        let Some(session) = tenure.session.filter(|_| reached) else { return };
        let tags = tenure.vacating.clone();
        let old = |seat: &Seat| tags.iter().any(|tag| seat.occupant(*tag).is_some());
        let leave: Vec<String> = self.zookeeper.view(session).into_iter().filter(old).map(|seat| seat.name).collect();
        if !leave.is_empty() {
            note!(self, "{} removes a deleted election's seats", self.identity(replica));
            self.check_deadline(replica);
            self.multi(session, &SeatStep::Reseat(Reseat { leave, ..Reseat::default() }));
        }
    }
}
