//! What users and kubelets do to the election, its pods and its Services.

use super::{
    candidates::labels,
    world::{NAME, World, note},
};
use crate::{
    api::{
        Mode,
        keys::{self, OwnService, PodKey},
    },
    election::{Election, Pod, Service},
};

impl World {
    /// The claimed pod half of the time, since that is where the races are.
    pub fn some_pod(&mut self) -> Option<Pod> {
        let claimed =
            self.api.election().and_then(|election| self.api.pods.get(&election.status.claim.as_ref()?.pod)).cloned();
        let any = self.rng.choice(self.api.pods.values()).cloned();
        claimed.filter(|_| self.rng.bool()).or(any)
    }

    pub fn change_a_pod(&mut self) {
        let Some(Pod { name, uid, .. }) = self.some_pod().filter(|_| !self.weather.has_cleared) else { return };
        let length = *[self.rng.u64(1..40), self.rng.u64(40..12_000)].get(self.rng.usize(0..2)).unwrap();
        let kind = self.rng.u32(0..9);
        self.members.expect_change(&uid, self.time + length);
        let mut for_a_while = |what: &str, change: fn(&mut Pod, bool)| {
            note!(self, "pod {name} {what} for {length} ms");
            self.edit(&name, |pod| change(pod, true));
            let name = name.clone();
            self.after(length, move |world| world.edit(&name, |pod| change(pod, false)));
        };
        match kind {
            0..=2 => for_a_while("is unready", |pod, on| pod.ready = !on),
            3 => for_a_while("is retired", retire),
            4 => {
                for_a_while("is deselected", |pod, on| pod.labels = labels(&pod.name, if on { "other" } else { "web" }))
            }
            5 => {
                note!(self, "pod {name} restarts its container");
                let now = self.now().wall;
                self.edit(&name, |pod: &mut Pod| (pod.restarts, pod.started) = (pod.restarts + 1, now));
                self.start_worker(&uid, &name);
            }
            6 => {
                note!(self, "pod {name} hangs for {length} ms");
                self.weather.hung.insert(uid.clone());
                self.after(length, move |world| _ = world.weather.hung.remove(&uid));
            }
            kind => {
                note!(self, "pod {name} is deleted");
                self.replace_pod(&self.api.pods[&name].clone(), if kind == 7 { 0 } else { length });
            }
        }
    }

    pub fn user_acts(&mut self) {
        let (Some(election), Some(pod)) = (self.api.election().cloned(), self.some_pod()) else { return };
        match self.rng.u32(0..13) {
            _ if self.weather.has_cleared => {}
            12 => self.spoil_the_spec(),
            0..=5 => {
                let successor = self.rng.choice(self.api.pods.keys()).cloned().filter(|_| self.rng.bool());
                self.step_down(successor);
            }
            6 if !self.observes() => {
                note!(self, "user: changes participantId");
                let id = format!("{{name}}/{}", self.time);
                self.edit(NAME, |it: &mut Election| {
                    (it.spec.participant_id, it.generation) = (Some(id), it.generation + 1)
                });
            }
            6 | 7 => {
                let role = if pod.keys_of(NAME).leads() { None } else { Some(keys::LEADER) };
                note!(self, "user: sets the role of {} to {role:?}", pod.name);
                self.ledger.forged.insert(pod.uid.clone());
                self.edit(&pod.name, |pod: &mut Pod| set_key(pod, PodKey::Role, role));
            }
            8 if self.rng.bool() => {
                note!(self, "user: adds or removes the listener, and may have the selector match nothing for a while");
                let listener =
                    election.spec.listener.is_none().then(|| serde_json::from_value(self.listener()).unwrap());
                let select = |it: &mut Election, app: &str| {
                    it.spec.pod_selector.match_labels.insert("app".into(), app.into());
                    it.generation += 1;
                };
                let (app, length) = (self.rng.choice(["web", "nothing"]).unwrap(), self.rng.u64(1..5000));
                self.edit(NAME, |it: &mut Election| {
                    it.spec.listener = listener;
                    select(it, app);
                });
                self.after(length, move |world| world.edit(NAME, |it: &mut Election| select(it, "web")));
            }
            8 => {
                note!(self, "user: deletes one Service, and empties the selector of the other");
                self.remove::<Service>(&OwnService::Leader.name(NAME));
                self.edit("mine", |service: &mut Service| service.selector.clear());
            }
            9 | 10 => {
                note!(self, "user: requeues every pod");
                self.requeue_all();
            }
            _ => self.create_the_election_again(),
        }
    }

    pub fn create_the_election_again(&mut self) {
        let Some(Election { mut spec, .. }) = self.api.election().cloned() else { return };
        note!(self, "user: deletes the election");
        self.remove::<Election>(NAME);
        self.ledger.last_claim = None;
        let pause = *[0, self.rng.u64(1..8000)].get(self.rng.usize(0..2)).unwrap();
        self.after(pause, move |world| {
            note!(world, "user: creates the election again");
            spec.pod_selector.match_labels.insert("app".into(), "web".into());
            // The manual demands that.
            spec.listener.iter_mut().for_each(|it| it.grant_seconds = it.grant_seconds.map(|_| world.workers.longest));
            world.create_election(spec);
            if world.weather.has_cleared {
                world.calm_the_spec();
            }
        });
    }

    fn requeue_all(&mut self) {
        let retired = self.api.pods.values().filter(|pod| pod.keys_of(NAME).has(PodKey::Retired));
        for name in retired.map(|pod| pod.name.clone()).collect::<Vec<_>>() {
            self.edit(&name, |pod| retire(pod, false));
        }
    }

    /// Makes the spec unreadable for a while, as a field from a later version of zoocrat would.
    pub fn spoil_the_spec(&mut self) {
        let length = self.rng.u64(100..15_000);
        note!(self, "the spec cannot be read for {length} ms");
        let set = |it: &mut Election, frozen: bool| {
            (it.frozen, it.invalid, it.generation) = (frozen, frozen.then(|| "unreadable".into()), it.generation + 1)
        };
        self.hinder(length);
        self.edit(NAME, |it| set(it, true));
        self.after(length, move |world| world.edit(NAME, |it| set(it, false)));
    }

    /// Turns that go on for ever are no fault, but leave no state to check.
    pub fn calm_the_spec(&mut self) {
        if self.api.election().is_some_and(|election| election.spec.mode == Mode::Selector) {
            self.edit(NAME, |it: &mut Election| {
                it.spec.turns.as_mut().unwrap().max_seconds = None;
                it.generation += 1;
            });
            self.after(30_000 + u64::from(self.workers.longest) * 1000, Self::requeue_all);
        }
    }
}

fn retire(pod: &mut Pod, retired: bool) {
    set_key(pod, PodKey::Retired, retired.then_some("yes"));
}

fn set_key(pod: &mut Pod, key: PodKey, value: Option<&str>) {
    pod.election_keys.entry(NAME.into()).or_default().set(key, value);
    pod.election_keys.retain(|_, keys| *keys != Default::default());
}
