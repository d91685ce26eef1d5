//! For mode Observe: pods that contend by themselves, and whose seats outlive them.

use super::{
    world::{World, note},
    zookeeper::APPLICATION,
};
use crate::{
    api::Mode,
    election::{Pod, seat::Tag},
};

/// A pod, and how often its container has restarted.
pub type Process = (Tag, i64);

impl World {
    pub fn observes(&self) -> bool {
        self.mode == Mode::Observe
    }

    /// What the application answers to the probe.
    pub fn serves_as_leader(&self, pod: &Pod) -> bool {
        let process = self.api.pods.values().find(|it| it.uid == pod.uid).map(|pod| (pod.tag, pod.restarts));
        process.is_some() && self.zookeeper.nodes.first().is_some_and(|head| head.process == process)
    }

    /// Every process without a seat takes one, sooner or later.
    pub fn run_applications(&mut self) {
        let started = self.api.pods.values().filter(|pod| pod.started <= self.now().wall);
        let processes: Vec<(Process, String)> =
            started.map(|pod| ((pod.tag, pod.restarts), pod.name.clone())).collect();
        for (process, name) in processes {
            if self.zookeeper.nodes.iter().all(|node| node.process != Some(process)) && self.chance(60) {
                note!(self, "the application in {name} takes a seat");
                let prefix = format!("_c_{}-latch-", uuid::Uuid::from_u128(self.rng.u128(..)));
                let id = if self.has_nameless_seats { String::new() } else { format!("http://{name}:8081") };
                self.create_seat(&prefix, id.into_bytes(), APPLICATION);
                self.zookeeper.nodes.last_mut().unwrap().process = Some(process);
                self.commit();
                self.expire_after_death(process);
            }
        }
        self.after(700, Self::run_applications);
    }

    fn expire_after_death(&mut self, process: Process) {
        if self.api.pods.values().any(|pod| (pod.tag, pod.restarts) == process) {
            return self.after(2000, move |world| world.expire_after_death(process));
        }
        self.after(8000, move |world| {
            note!(world, "the seat of a dead process expires");
            world.zookeeper.nodes.retain(|node| node.process != Some(process));
            world.commit();
        });
    }
}
