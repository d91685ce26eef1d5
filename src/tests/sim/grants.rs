//! The proofs that grants rest on, and the faults that test them.

use super::{
    sabotage::Sabotage,
    world::{NAME, World, note},
};
use crate::{
    api::Uid,
    election::{Election, Fault, FaultKind, Lane, Outcome, Pod, SeatStep},
};

pub const SHORTEST: u16 = 6;

/// A node that is cut off with a replica and a pod on it. They still reach each other.
pub struct Island {
    pub replica: usize,
    pub pod: Uid,
    pub until: u64,
    /// From then on the island has a quorum of its own, which still has the replica's marker.
    pub has_zookeeper_from: u64,
}

impl World {
    pub fn prove_both(&mut self, replica: usize, number: u64) {
        let (began, id, session) = (self.time, self.tenure(replica).id, self.tenure(replica).session);
        self.hurry_the_lease(replica);
        if self.sabotage == Some(Sabotage::NoProofsAtStart) {
            return self
                .in_tenure(replica, id, 1, move |world| world.finish(replica, &Lane::Proof, number, Outcome::Done));
        }
        let travel = self.weather.zookeeper_back_at[replica].saturating_sub(self.time) + self.travel();
        self.in_tenure(replica, id, travel, move |world| {
            let outcome = match session {
                Some(session) => world.multi(session, &SeatStep::Confirm),
                None => Outcome::Failed(Fault::new(FaultKind::Unavailable, "session lost")),
            };
            world.hear_of_changes(replica);
            world.await_renewal(replica, began, number, outcome);
        });
    }

    fn await_renewal(&mut self, replica: usize, began: u64, number: u64, outcome: Outcome) {
        if self.tenure(replica).renewed >= began {
            return self.finish(replica, &Lane::Proof, number, outcome);
        }
        let (id, pause) = (self.tenure(replica).id, ((self.time - began) / 4).clamp(2, 200));
        self.in_tenure(replica, id, pause, move |world| world.await_renewal(replica, began, number, outcome));
    }

    /// ZooKeeper tells of a change before it answers a later request, though the read that follows may take long.
    pub fn hear_of_changes(&mut self, replica: usize) {
        let Some(session) = self.tenure(replica).session else { return };
        let names = |seats: &[crate::election::seat::Seat]| Vec::from_iter(seats.iter().map(|it| it.name.clone()));
        let (actual, tenure) = (names(&self.zookeeper.view(session)), self.tenure(replica));
        tenure.has_heard_of_change |= tenure.children.as_deref().is_some_and(|seen| names(seen) != actual);
    }

    pub fn island(&self) -> Option<&Island> {
        self.weather.island.as_ref().filter(|island| self.time < island.until)
    }

    fn claimed_pod(&self) -> Option<Pod> {
        self.api.pods.get(&self.api.election()?.status.claim.as_ref()?.pod).cloned()
    }

    /// The leader is cut off, and while it goes on working, the operator gets cause to believe that it does not.
    pub fn strand_the_leader(&mut self) {
        let Some(Pod { name, uid, .. }) = self.claimed_pod() else { return };
        let (replica, length) =
            (self.active_or_any(), self.rng.u64(3000..if self.is_bundled { 50_000 } else { 30_000 }));
        if self.chance(55) && self.island().is_none() {
            let has_zookeeper = self.private && !self.has_mixed_settings && self.rng.bool();
            note!(
                self,
                "{} and {name} are cut off for {length} ms; ZooKeeper too: {has_zookeeper}",
                self.identity(replica)
            );
            let until = self.time + length;
            self.weather.api_back_at[replica] = self.weather.api_back_at[replica].max(until);
            // A server that comes back empty can form that quorum late, with a server that has missed the next marker.
            let delay = if self.is_bundled && self.chance(30) { self.rng.u64(1..12_000) } else { 0 };
            let has_zookeeper_from = if has_zookeeper { self.time + delay } else { u64::MAX };
            self.weather.island = Some(Island { replica, pod: uid.clone(), until, has_zookeeper_from });
            if has_zookeeper {
                self.count("private ensembles replaced while they lived");
                self.weather.zookeeper_back_at[replica] = self.weather.zookeeper_back_at[replica].max(until);
                // If only one server is replaced, the other quorum keeps the data.
                match delay > 0 || (self.is_bundled && self.rng.bool()) {
                    true => self.after(delay, Self::replace_a_server),
                    false => self.lose_the_data(),
                }
            }
        } else {
            note!(self, "{name} is cut off for {length} ms");
            self.weather.hung.insert(uid.clone());
            let uid = uid.clone();
            self.after(length, move |world| _ = world.weather.hung.remove(&uid));
            if self.chance(30) {
                self.stop(replica, false, length / 4);
            }
        }
        for _ in 0..2 {
            let (kind, delay, name) = (self.rng.u32(0..7), self.rng.u64(0..2500), name.clone());
            self.after(delay, move |world| match (kind, world.api.pods.get(&name).cloned()) {
                _ if world.weather.has_cleared => {}
                (0, Some(pod)) => {
                    note!(world, "user: force-deletes {name}");
                    world.replace_pod(&pod, 0);
                }
                (1, _) => {
                    note!(world, "a restart of {name} that is long past is reported");
                    world.edit(&name, |pod: &mut Pod| pod.restarts += 1);
                }
                (2, _) => world.change_the_grant(),
                (5, _) => {
                    world.set_the_grant(Some(SHORTEST));
                    world.step_down(None);
                }
                (3, _) => world.create_the_election_again(),
                (4, _) => world.delete_first_seat(),
                _ => world.step_down(None),
            });
        }
    }

    /// Our seats vanish, and another cluster's is first. Then that may be lost in turn.
    pub fn let_another_cluster_in(&mut self) {
        if self.private {
            return;
        }
        note!(self, "zookeeper: someone deletes the path");
        self.wipe(false);
        self.foreigner_joins();
        let grant = u64::from(self.workers.longest) * 1000;
        if self.chance(40) {
            note!(self, "the API server is away for {} ms", grant + 2000);
            self.weather.api_back_at.iter_mut().for_each(|at| *at = (*at).max(self.time + grant + 2000));
        } else {
            self.after(grant + 1000, Self::delete_first_seat);
        }
    }

    /// The call that starts the work is the replica's last, and the pod is cut off once it has arrived.
    pub fn strand_a_new_leader(&mut self, replica: usize, pod: Uid) {
        self.after(12, move |world| {
            world.stop(replica, false, 20_000);
            world.weather.hung.insert(pod.clone());
            world.after(15_000, move |world| _ = world.weather.hung.remove(&pod));
            world.step_down(None);
        });
    }

    pub fn change_the_grant(&mut self) {
        let seconds = self.rng.choice([SHORTEST, self.workers.longest]);
        self.set_the_grant(seconds);
    }

    fn set_the_grant(&mut self, seconds: Option<u16>) {
        // The manual demands that an election keep the length of the one that it replaces until its first term.
        if self.ledger.elections.len() > 1 && self.api.election().is_some_and(|it| it.status.claim.is_none()) {
            return;
        }
        note!(self, "user: sets grantSeconds to {seconds:?}");
        self.edit(NAME, |it: &mut Election| {
            it.spec.listener.iter_mut().for_each(|listener| listener.grant_seconds = seconds);
            it.generation += 1;
        });
    }

    /// A foreign seat that has come first is another cluster's, which keeps the same rules. Its worker stops before the
    /// seat is given up, but goes on for a grant if the seat is lost.
    pub fn let_a_foreigner_work(&mut self, birth: u64) {
        if self.has_grants() && !self.private {
            let wait = u64::from(self.workers.longest) * 1021;
            self.after(wait, move |world| world.renew_the_foreigners_grant(birth));
        }
    }

    fn renew_the_foreigners_grant(&mut self, birth: u64) {
        if self.zookeeper.nodes.first().is_some_and(|head| head.birth == birth) {
            self.count("moments with a worker in another cluster");
            self.workers.foreigner_until = self.time + u64::from(SHORTEST) * 1000;
            self.check_alone();
            self.after(500, move |world| world.renew_the_foreigners_grant(birth));
        }
    }
}
