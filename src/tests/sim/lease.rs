//! The replicas' turns with the Lease, and giving way to a standby that reaches ZooKeeper.

use std::time::Duration;

use super::{
    replica::TIMEOUT,
    world::{World, millis, note},
};
use crate::{
    election::Servers,
    fencing::high_water::Marks,
    kubernetes::lease::{self, LeaseAction, LeaseRecord},
    zookeeper::timing,
};

#[derive(Clone, PartialEq)]
pub struct Lease {
    pub record: LeaseRecord,
    marks: Marks,
    /// The holder's bulletin says that the ensemble is lost.
    is_lost: bool,
    offer: Option<String>,
    servers: Option<Servers>,
}

impl World {
    pub fn lease_round(&mut self, replica: usize) {
        let process = &mut self.replicas[replica];
        (process.round, process.is_between_rounds) = (process.round + 1, false);
        let (began, read) = (self.time, |world: &mut Self| world.api.lease.clone());
        self.request(replica, 2000, read, move |world, read| {
            let Some(read) = read else { return world.next_round(replica, lease::POLL_EVERY) };
            // Whatever a scout may see, taking the Lease sooner must break nothing.
            let (now, hurries) = (world.now().instant, world.climate.is_rough() && world.rng.bool());
            let process = &mut world.replicas[replica];
            process.high_water.saw_stored(read.as_ref().map(|lease| lease.marks.clone()).unwrap_or_default());
            let record = read.as_ref().map(|lease| lease.record.clone());
            let next = process.candidate.as_mut().unwrap().observe(record, now, hurries);
            if next != LeaseAction::Renew && process.tenure.take().is_some() {
                note!(world, "{} has lost the Lease", world.identity(replica));
            }
            match read {
                Some(lease) if next == LeaseAction::Wait => world.stand_by(replica, lease),
                Some(lease) if lease.offer.is_some() && world.silence(replica) >= timing::patience(TIMEOUT) => {
                    world.give_way(replica, lease)
                }
                read => world.renew(replica, read, began),
            }
        });
    }

    fn next_round(&mut self, replica: usize, pause: Duration) {
        let process = &mut self.replicas[replica];
        let (round, pause) = (process.round, if std::mem::take(&mut process.is_hurried) { 0 } else { millis(pause) });
        process.is_between_rounds = true;
        self.in_life(replica, pause, move |world| {
            if world.replicas[replica].round == round {
                world.lease_round(replica);
            }
        });
    }

    pub fn hurry_the_lease(&mut self, replica: usize) {
        match self.replicas[replica].is_between_rounds {
            true => self.lease_round(replica),
            false => self.replicas[replica].is_hurried = true,
        }
    }

    /// For how long an answer of ZooKeeper's has been overdue.
    fn silence(&self, replica: usize) -> Duration {
        let Some(tenure) = self.replicas[replica].tenure.as_ref().filter(|tenure| tenure.caches.is_some()) else {
            return Duration::ZERO;
        };
        let interval = tenure.session.map_or(Duration::ZERO, |_| timing::proof_interval(TIMEOUT));
        Duration::from_millis(self.time - tenure.proved).saturating_sub(interval)
    }

    fn stand_by(&mut self, replica: usize, lease: Lease) {
        self.replicas[replica].preview = self.api.election().cloned();
        if !lease.is_lost || lease.offer.is_some() || !self.reaches_zookeeper(replica) {
            return self.next_round(replica, lease::POLL_EVERY);
        }
        let offer = Lease { offer: Some(self.identity(replica)), ..lease.clone() };
        self.write_lease(replica, Some(lease), offer, move |world, _| world.next_round(replica, lease::POLL_EVERY));
    }

    fn give_way(&mut self, replica: usize, lease: Lease) {
        note!(self, "{} gives way to {:?}", self.identity(replica), lease.offer);
        self.count("replicas that gave way");
        let servers = lease.servers.clone().filter(|_| self.servers_to_list(replica).is_none());
        self.replicas[replica].tenure = None;
        let record = LeaseRecord { holder: lease.offer.clone(), ..lease.record.clone() };
        let given = Lease { record, offer: None, is_lost: false, servers, ..lease.clone() };
        self.write_lease(replica, Some(lease), given, move |world, _| world.next_round(replica, lease::POLL_EVERY));
    }

    fn renew(&mut self, replica: usize, read: Option<Lease>, began: u64) {
        let (sent, marks) = (self.time, self.replicas[replica].high_water.wanted());
        let is_lost = self.silence(replica) >= timing::patience(TIMEOUT) / 3;
        let record = LeaseRecord {
            holder: Some(self.identity(replica)),
            duration: lease::DURATION,
            version: Default::default(),
        };
        let offer = read.as_ref().and_then(|lease| lease.offer.clone()).filter(|_| is_lost);
        let servers = self.servers_to_list(replica).or(read.as_ref().and_then(|lease| lease.servers.clone()));
        self.write_lease(
            replica,
            read,
            Lease { record, marks: marks.clone(), is_lost, offer, servers: servers.clone() },
            move |world, written| {
                if !written {
                    return world.next_round(replica, lease::POLL_EVERY);
                }
                world.replicas[replica].high_water.saw_stored(marks);
                world.hold(replica, sent, servers);
                world.next_round(replica, lease::RENEW_EVERY.saturating_sub(Duration::from_millis(world.time - began)));
            },
        );
    }

    fn write_lease(
        &mut self,
        replica: usize,
        read: Option<Lease>,
        mut new: Lease,
        done: impl FnOnce(&mut Self, bool) + 'static,
    ) {
        let (sent, is_renewal) = (self.time, new.record.holder == Some(self.identity(replica)));
        let write = move |world: &mut Self| {
            let unchanged = world.api.lease == read;
            if unchanged {
                new.record.version = world.api.next_version();
                world.api.lease = Some(new);
                world.ledger.renewal_sent = if is_renewal { sent } else { world.ledger.renewal_sent };
            }
            unchanged
        };
        self.request(replica, 2000, write, |world, written| done(world, written == Some(true)));
    }

    /// Gives up the Lease, as a replica does on SIGTERM.
    pub fn resign(&mut self, identity: &str, owns_servers: bool) {
        let version = self.api.next_version();
        if let Some(lease) = self.api.lease.as_mut().filter(|lease| lease.record.holder.as_deref() == Some(identity)) {
            (lease.record.holder, lease.record.version) = (None, version);
            lease.servers.take_if(|_| owns_servers);
        }
    }
}
