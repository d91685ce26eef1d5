//! What exists at the start, and how objects come and go.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    candidates::{labels, node_of},
    faults::Climate,
    grants::SHORTEST,
    reach::address_of,
    world::{NAME, World, note},
};
use crate::{
    api::{Mode, Spec},
    election::{Container, Election, Exec, Pod, Service, seat::Tag},
};

impl World {
    pub fn populate(&mut self) {
        let storm = self.climate.is_rough();
        let mut spec = json!({"path": "/web", "podSelector": {"matchLabels": {"app": "web"}}, "service": {"ports": [{"port": 80}]}});
        if (storm || self.climate == Climate::Restores) && self.chance(40) {
            spec["mode"] = json!("Selector");
            let seconds = [json!(null), json!(null), json!(2), json!(7)];
            let (max, interval) = (self.rng.choice(&seconds), self.rng.choice(&seconds));
            spec["turns"] = json!({"autoRequeue": self.chance(70), "maxSeconds": max, "intervalSeconds": interval});
            spec["turns"]["retries"] = json!(self.rng.choice([None, Some(2)]));
        }
        if spec["mode"].is_null() && matches!(self.climate, Climate::Storm | Climate::Restarts) && self.chance(30) {
            (spec["mode"], self.mode) = (json!("Observe"), Mode::Observe);
            self.after(1, Self::run_applications);
        }
        let climate = self.climate;
        self.workers.longest = match climate {
            Climate::Grants => self.rng.choice([SHORTEST, 12]).unwrap(),
            Climate::Restores if self.chance(60) => 12,
            Climate::Storm if !self.observes() && self.chance(15) => SHORTEST,
            // A grant of this length outlasts the loss of a replica.
            Climate::Restarts if !self.observes() && self.chance(30) => 20,
            _ => 0,
        };
        if self.has_grants() {
            self.workers.grace = self.rng.choice([None, Some(3), Some(15)]).unwrap();
        }
        if self.has_grants() || self.chance(40) {
            spec["listener"] = self.listener();
        }
        if self.chance(if self.observes() || climate == Climate::OwnParts { 50 } else { 25 }) {
            spec["probe"] = json!({"tcpSocket": {"port": 80}, "periodMilliseconds": 1000});
            self.has_nameless_seats = self.observes() && self.chance(50);
        }
        if spec["mode"].is_null() && (self.climate == Climate::Choices || self.chance(35)) {
            spec["candidates"] = self.pick_candidates();
        }
        spec["service"]["followers"] = json!(self.chance(30));
        if self.climate == Climate::Choices && !spec["probe"].is_null() {
            spec["probe"]["leaderOnly"] = json!(self.chance(30));
            spec["probe"]["initialDelayMilliseconds"] = json!(self.rng.choice([0, 2000]));
        }
        if storm {
            spec["whenDisconnected"] = json!(self.rng.choice([None, None, None, Some("Demote"), Some("Keep")]));
        }
        if self.chance(20) {
            let may_evict = spec["mode"] != "Selector" && self.chance(60);
            spec["staleConnections"] =
                json!(if may_evict { "Evict" } else { self.rng.choice(["Reset", "Keep"]).unwrap() });
        }
        self.private = (storm || matches!(self.climate, Climate::OwnParts | Climate::Partitions | Climate::Restores))
            && self.chance(50);
        self.has_mixed_settings = self.climate == Climate::Grants && self.private && self.chance(25);
        self.is_bundled = self.has_grants() && self.private && self.chance(60);
        self.has_mixed_settings |= self.climate == Climate::Grants && self.is_bundled && self.chance(20);
        if self.climate == Climate::Restarts && self.has_grants() && self.rng.bool() {
            (self.private, self.is_bundled) = (true, true);
        }
        note!(self, "{:?}, private: {}, bundled: {}, with {spec}", self.climate, self.private, self.is_bundled);
        self.create_election(serde_json::from_value(spec).unwrap());
        (0..self.rng.usize(2..5)).for_each(|index| self.create_pod(&format!("web-{index}")));
        let uid = self.api.next_uid();
        self.put(Service {
            name: "mine".into(),
            uid,
            election: Some(NAME.into()),
            reaches_unready_pods: true,
            ..Service::default()
        });
    }

    pub fn listener(&self) -> Value {
        json!({"port": 9090, "timeoutSeconds": 3, "grantSeconds": self.has_grants().then_some(self.workers.longest)})
    }

    pub fn create_election(&mut self, spec: Spec) {
        let uid = self.api.next_uid();
        self.ledger.elections.push(Tag::of(&uid));
        self.put(Election {
            namespace: "sim".into(),
            name: NAME.into(),
            uid,
            generation: 1,
            spec,
            ..Election::default()
        });
    }

    pub fn create_pod(&mut self, name: &str) {
        let (uid, created) = (self.api.next_uid(), self.now().wall);
        note!(self, "pod {name} is created as {uid}");
        self.members.expect_change(&uid, self.time);
        self.start_worker(&uid, name);
        let ip = Some([10, 0, 0, 1].into());
        self.put(Pod {
            name: name.into(),
            tag: Tag::of(&uid),
            uid,
            created,
            // Without the delay, the last seat of the replaced pod could bear the very time of this pod's start.
            started: created + Duration::from_millis(1),
            labels: labels(name, "web"),
            node: Some(node_of(name).into()),
            host_ip: Some(address_of(&node_of(name))),
            containers: [Container { name: "app".into(), ready: true, running: true, restarts: 0 }].into(),
            ip,
            exec: self
                .workers
                .grace
                .map(|seconds| Exec { grace: Duration::from_secs(seconds), ..Exec::default() }.into()),
            ready: true,
            ..Pod::default()
        });
    }

    /// The pod terminates, and after this long another has its name.
    pub fn replace_pod(&mut self, pod: &Pod, after: u64) {
        let (name, uid) = (pod.name.clone(), pod.uid.clone());
        let now = self.now().wall;
        self.edit(&name, |pod: &mut Pod| {
            pod.terminating = true;
            pod.exec.iter_mut().for_each(|exec| exec.deadline = exec.deadline.or(Some(now + exec.grace)));
        });
        self.after(after, move |world| {
            if world.api.pods.get(&name).is_some_and(|pod| pod.uid == uid) {
                world.remove::<Pod>(&name);
                world.create_pod(&name);
            }
        });
    }
}
