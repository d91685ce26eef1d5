//! A replica: its process, its tenure and its session with ZooKeeper. These are models of the operator's tasks.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    api::Caches,
    driver::Driver,
    world::{SESSION, World, millis, note},
    zookeeper::SessionId,
};
use crate::{
    api::Token,
    election::{Connection, EitherProof, Election, Lane, Servers, seat::Seat},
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
    pub uses_either_proof: bool,
    /// Counts the rounds with the Lease. One that is hurried takes the place of the one that was scheduled.
    pub round: u64,
    pub is_between_rounds: bool,
    pub is_hurried: bool,
    pub paused_until: u64,
    /// The election as the replica last saw it while it stood by.
    pub preview: Option<Election>,
    pub tenure: Option<Tenure>,
}

pub struct Tenure {
    pub id: u64,
    /// When its latest renewal of the Lease was sent.
    pub renewed: u64,
    pub taken: Instant,
    pub either_proof: EitherProof,
    pub caches: Option<Caches>,
    /// Until then only the election is known.
    listed_at: u64,
    pub session: Option<SessionId>,
    pub connection: Connection,
    pub safe_until: u64,
    pub proved: u64,
    pub fenced: u64,
    pub children: Option<Arc<[Seat]>>,
    pub last_token: Option<Token>,
    pub has_heard_of_change: bool,
    reading: bool,
    /// Stands in for the election until the lists have ended.
    pub provisional: Option<Arc<Election>>,
    pub driver: Driver,
}

impl Tenure {
    pub fn has_listed(&self, time: u64) -> bool {
        self.caches.is_some() && time >= self.listed_at
    }
}

impl World {
    pub fn identity(&self, replica: usize) -> String {
        format!("{}{}", ["X", "Y"][replica], self.replicas[replica].life)
    }

    pub fn boot(&mut self, replica: usize) {
        note!(self, "{} starts", self.identity(replica));
        self.replicas[replica].candidate = Some(Candidate::new(&self.identity(replica)));
        self.replicas[replica].private =
            if self.has_mixed_settings { self.chance(if self.is_bundled { 85 } else { 50 }) } else { self.private };
        let is_released = self.has_mixed_settings && self.rng.bool();
        self.replicas[replica].uses_either_proof = self.is_bundled && self.replicas[replica].private && !is_released;
        self.lease_round(replica);
    }

    pub fn stop(&mut self, replica: usize, cleanly: bool, back_after: u64) {
        let identity = self.identity(replica);
        if self.replicas[replica].candidate.is_none() {
            return;
        }
        note!(self, "{identity} {}", if cleanly { "gets SIGTERM" } else { "crashes" });
        self.count("replicas stopped");
        let owns_servers = self.servers_to_list(replica).is_some();
        self.replicas[replica] = Replica { life: self.replicas[replica].life + 1, ..Replica::default() };
        if cleanly && self.reaches_api(replica) {
            self.resign(&identity, owns_servers);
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

    pub fn servers_to_list(&self, replica: usize) -> Option<Servers> {
        self.replicas[replica].tenure.as_ref()?.either_proof.to_list()
    }

    /// `listed` is the list of servers on the Lease that was written.
    pub fn hold(&mut self, replica: usize, renewed: u64, listed: Option<Servers>) {
        let (lapsed, sent) = (!self.is_active(replica), self.instant(renewed));
        if let Some(tenure) = &mut self.replicas[replica].tenure {
            tenure.renewed = renewed;
            tenure.either_proof.renewed(sent, listed.is_some());
            return if lapsed {
                self.wake(replica)
            };
        }
        note!(self, "{} takes the Lease", self.identity(replica));
        let id = self.api.next_version().0 as u64;
        let taken = self.replicas[replica].candidate.as_ref().unwrap().unchanged_since().unwrap_or(self.now().instant);
        let mut either_proof = self.either_proof(listed.clone(), taken);
        either_proof.renewed(sent, listed.is_some());
        let preview = self.replicas[replica].preview.take();
        let provisional = preview.map(|election| Arc::new(Election { version: Election::PROVISIONAL, ..election }));
        self.replicas[replica].tenure = Some(Tenure {
            id,
            renewed,
            taken,
            either_proof,
            caches: None,
            listed_at: 0,
            session: None,
            connection: Connection::Connecting,
            safe_until: 0,
            proved: 0,
            fenced: 0,
            has_heard_of_change: false,
            children: None,
            last_token: None,
            reading: false,
            provisional,
            driver: Driver::default(),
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
            if world.replicas[replica].uses_either_proof {
                world.follow_servers(replica, id);
            }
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

    /// Opens a second session, as for new credentials or an overdue proof. The old session lives on, with the seats.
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
            let reached =
                reached || self.island().is_some_and(|it| it.replica == replica && it.has_zookeeper_from <= self.time);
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
            if !world.reaches_zookeeper(replica) || world.tenure(replica).driver.running.contains_key(&Lane::Seats) {
                return world.in_tenure(replica, id, 200, move |world| world.reread(replica));
            }
            world.tenure(replica).children = Some(world.zookeeper.view(session).into());
            world.tenure(replica).last_token = world.last_token_for(replica);
            world.tenure(replica).has_heard_of_change = false;
            world.wake(replica);
        });
    }
}
