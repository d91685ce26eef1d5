//! etcd is restored from a backup.

use super::world::{NAME, World, note};
use crate::election::{Election, Pod, Service};

impl World {
    /// Takes a backup, lets leadership move on, and restores the backup.
    pub fn restore_etcd_soon(&mut self) {
        let Some(election) = self.api.election().cloned() else {
            return;
        };
        let (pods, services, lease) = (self.api.pods.clone(), self.api.services.clone(), self.api.lease.clone());
        note!(self, "etcd is saved");
        // If the next pod in the queue took over, it would also be the next after the restore, and so beside nobody.
        let successor = self.rng.choice(self.api.pods.keys()).cloned();
        self.step_down(successor);
        let delay = self.rng.u64(100..15_000);
        self.after(delay, move |world| {
            if world.weather.has_cleared {
                return;
            }
            let away = *world.rng.choice(&[100, 3000, 20_000]).unwrap();
            (0..2).for_each(|replica| world.stop(replica, false, away));
            note!(world, "etcd is restored");
            world.count("restores of etcd");
            world.ledger.forget_what_etcd_has_lost();
            world.edit(NAME, |it: &mut Election| *it = election);
            for name in Vec::from_iter(world.api.pods.keys().cloned()) {
                world.edit(&name, |pod: &mut Pod| {
                    let saved = pods.get(&name).filter(|saved| saved.uid == pod.uid).cloned().unwrap_or_default();
                    (pod.election_keys, pod.deletion_cost) = (saved.election_keys, saved.deletion_cost);
                });
            }
            services.into_iter().for_each(|(name, saved)| world.edit(&name, |it: &mut Service| *it = saved));
            world.api.lease = lease;
            if world.private && world.chance(40) {
                world.lose_the_data();
            }
        });
    }
}
