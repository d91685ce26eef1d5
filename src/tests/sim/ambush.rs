//! Writes that time out and land later, at the worst moment.
//!
//! The safeguards matter only when a write hangs, and the leader changes before it lands, with no change to the object
//! that would defeat the write anyway. Chance alone brings those together in one history of thousands.

use super::world::{NAME, World, note};
use crate::{
    api::Event,
    election::{ApiStep, Election, SeatStep, Step},
};

/// After this many milliseconds a standby has taken over from a replica that crashed.
const AFTER_TAKEOVER: u64 = 7500;

impl World {
    /// Call just before the step is sent.
    pub fn maybe_ambush(&mut self, replica: usize, step: &Step) {
        match step {
            Step::Api(ApiStep::Promote(_)) if std::mem::take(&mut self.weather.is_ambush_pending) => {
                self.weather.next_travel = Some(AFTER_TAKEOVER + 1000);
            }
            Step::Api(ApiStep::Promote(_)) if self.has_grants() && self.chance(self.weather.ambushes / 2) => {
                self.after(1, Self::let_another_cluster_in);
            }
            // Before anyone tries again, the pod's term ends.
            Step::Api(ApiStep::Promote(_)) if self.hangs(replica) => {
                let successor = self.rng.choice(self.api.pods.keys()).cloned();
                if self.rng.bool() {
                    self.after(2, |world| world.step_down(successor));
                } else {
                    self.after(2, Self::delete_first_seat);
                }
            }
            // The pod whose seat is to go becomes the leader, if it is eligible again by then.
            Step::Seats(SeatStep::Reseat(change)) if !change.leave.is_empty() && self.hangs(replica) => {
                let tag = self.zookeeper.node(&change.leave[0]).and_then(|node| node.occupant());
                let successor = self.api.pods.values().find(|pod| Some(pod.tag) == tag).map(|pod| pod.name.clone());
                self.after(AFTER_TAKEOVER, |world| world.step_down(successor));
            }
            // The next replica finds that it can promote the pod after all, but that write hangs too.
            Step::Api(ApiStep::GiveUp { .. }) if self.chance(self.weather.ambushes) => {
                (self.weather.next_travel, self.weather.frozen) = (Some(self.rng.u64(900..1500)), None);
                self.hinder(13_000);
                self.after(1, move |world| world.stop(replica, true, 1000));
                self.weather.is_ambush_pending = true;
            }
            Step::Call(call) if call.notice.event != Event::NotLeader && self.chance(self.weather.ambushes) => {
                self.strand_a_new_leader(replica, call.pod.uid.clone());
            }
            // The term ends before the call that starts its work has arrived.
            Step::Call(call) if call.notice.event != Event::NotLeader && self.chance(self.weather.ambushes) => {
                self.weather.next_travel = Some(self.rng.u64(100..5000));
                self.after(2, |world| world.step_down(None));
            }
            Step::Api(ApiStep::Demote { .. } | ApiStep::Steer { .. }) if self.chance(20) => _ = self.hangs(replica),
            _ => {}
        }
    }

    /// Perhaps makes the next request hang, and then mostly has its sender crash.
    fn hangs(&mut self, replica: usize) -> bool {
        if !self.chance(self.weather.ambushes) {
            return false;
        }
        let hangs_for = self.rng.u64(AFTER_TAKEOVER + 500..13_000);
        note!(self, "that write hangs for {hangs_for} ms");
        self.count("writes that timed out and landed later");
        self.weather.next_travel = Some(hangs_for);
        if self.chance(70) {
            self.after(1, move |world| world.stop(replica, false, 1000));
        }
        true
    }

    pub fn step_down(&mut self, successor: Option<String>) {
        note!(self, "user: step down in favour of {successor:?}");
        self.edit(NAME, |it: &mut Election| {
            (it.step_down, it.successor) = (it.status.term.map(|term| term.to_string()), successor)
        });
    }

    pub fn step_down_for_a_frozen_pod(&mut self) {
        let next = self.zookeeper.nodes.get(1).and_then(|node| node.occupant());
        self.weather.frozen = self.api.pods.values().find(|pod| Some(pod.tag) == next).map(|pod| pod.name.clone());
        note!(self, "writes to {:?} are refused for 3000 ms", self.weather.frozen);
        self.after(3000, |world| world.weather.frozen = None);
        self.step_down(None);
    }

    pub fn delete_first_seat(&mut self) {
        if !self.zookeeper.nodes.is_empty() {
            note!(self, "zookeeper: someone deletes the first seat");
            self.zookeeper.nodes.remove(0);
            self.commit();
        }
    }
}
