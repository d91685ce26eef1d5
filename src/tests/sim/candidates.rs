//! What bears on the choice of a leader: checks and their numbers, preferences, cordons and pauses.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{
    faults::Climate,
    world::{NAME, World, note},
};
use crate::{
    api::Uid,
    election::{Election, Fault, FaultKind, Node, Nodes, Outcome, Pod, ProbeCall, Topic},
    util::Labels,
};

#[derive(Default)]
pub struct Members {
    /// How far each pod's number is behind, by the pod's name. For a pod with no entry, a check's body is no number.
    pub lags: BTreeMap<String, i128>,
    /// The numbers grow, as under constant writes.
    pub grows: bool,
    pub failing: BTreeSet<Uid>,
    /// For each pod, the latest change that bears on its being chosen. It may lie ahead.
    pub changed_at: BTreeMap<Uid, u64>,
    /// For each pod, when the latest foreign seat ahead of it went.
    pub unblocked_at: BTreeMap<Uid, u64>,
    pub cordoned: BTreeSet<String>,
    /// What is wrong with web-0 for good, though it is the preferred pod.
    pub flaw: Option<Flaw>,
}

impl Members {
    pub fn expect_change(&mut self, pod: &Uid, time: u64) {
        let latest = self.changed_at.entry(pod.clone()).or_default();
        *latest = time.max(*latest);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    RefusesToLead,
    /// The pod passes the check only while somebody leads.
    FailsWhenNeeded,
}

/// web-0 and web-2 are on node-0, and the others on node-1.
pub fn node_of(pod: &str) -> String {
    format!("node-{}", pod.bytes().last().unwrap() % 2)
}

pub fn labels(pod: &str, app: &str) -> Labels {
    (&BTreeMap::from([("app".to_owned(), app.to_owned()), ("name".to_owned(), pod.to_owned())])).into()
}

impl World {
    /// Picks a latch's `candidates`.
    pub fn pick_candidates(&mut self) -> Value {
        let mut candidates = json!({});
        if self.chance(60) {
            candidates["check"] = json!({"httpGet": {"port": 80}});
            if self.chance(70) {
                let lag = |index| (format!("web-{index}"), *self.rng.choice(&[0, 0, 30, 90_000]).unwrap());
                self.members.lags = (0..5).map(lag).collect();
                self.members.grows = self.rng.bool();
            }
        }
        if self.chance(70) {
            let by_node = json!({"nodeSelector": {"matchLabels": {"name": "node-1"}}});
            candidates["prefer"] = json!([{"podSelector": {"matchLabels": {"name": "web-0"}}}, by_node]);
            // Where no leader may move, a first choice that a fault has spoilt must stand.
            if !matches!(self.climate, Climate::Restarts | Climate::OwnParts) && self.chance(70) {
                candidates["returnAfterSeconds"] = json!(3);
            }
        }
        candidates["leaveCordonedNodes"] = json!(self.chance(60));
        if self.climate == Climate::Choices {
            candidates["container"] = json!(self.rng.bool().then_some("app"));
            self.members.flaw =
                *self.rng.choice(&[None, None, Some(Flaw::RefusesToLead), Some(Flaw::FailsWhenNeeded)]).unwrap();
        }
        note!(self, "lags: {:?}, growing: {}; web-0: {:?}", self.members.lags, self.members.grows, self.members.flaw);
        candidates
    }

    pub fn nodes(&self) -> Nodes {
        let node = |name: String| {
            let node = Node { labels: labels(&name, ""), cordoned: self.members.cordoned.contains(&name) };
            (name.into(), node)
        };
        Nodes { by_name: ["web-0", "web-1"].map(node_of).map(node).into(), ..Nodes::default() }
    }

    /// The outcome, and how long it takes.
    pub fn answer(&mut self, replica: usize, call @ ProbeCall { pod, timeout, .. }: &ProbeCall) -> (Outcome, u64) {
        if !self.reaches_pod(replica, pod) {
            return (Outcome::Failed(Fault::new(FaultKind::Unavailable, "timeout")), timeout.as_millis() as u64);
        }
        let is_needed = self.api.pods.values().all(|pod| !pod.keys_of(NAME).leads());
        let is_flawed = pod.name == "web-0" && self.members.flaw == Some(Flaw::FailsWhenNeeded) && is_needed;
        let outcome = match self.members.lags.get(&pod.name) {
            _ if call.topic() == Topic::Probe => Outcome::Done,
            _ if is_flawed || self.members.failing.contains(&pod.uid) => {
                Outcome::Failed(Fault::new(FaultKind::Refused, "503"))
            }
            Some(lag) => Outcome::Number(if self.members.grows { i128::from(self.time) - lag } else { -lag }),
            None => Outcome::Done,
        };
        (outcome, self.rng.u64(1..10))
    }

    pub fn sway_the_choice(&mut self) {
        let Some(pod) = self.rng.choice(self.api.pods.values()).cloned().filter(|_| !self.weather.has_cleared) else {
            return;
        };
        let length = self.rng.u64(100..15_000);
        match self.rng.u32(0..4) {
            0 => self.flap(pod, 1, length),
            1 => {
                let half_period = self.rng.u64(5..2500);
                self.flap(pod, 6, half_period);
            }
            2 => {
                let (node, is_for_good) = (node_of(&pod.name), self.chance(25));
                note!(
                    self,
                    "{node} is cordoned{}",
                    if is_for_good { String::new() } else { format!(" for {length} ms") }
                );
                self.cordon(node.clone(), true);
                self.after(length, move |world| world.cordon(node, is_for_good));
            }
            _ => self.pause_the_election(length),
        }
    }

    fn flap(&mut self, pod: Pod, times: u64, half_period: u64) {
        note!(self, "pod {} fails the check {times} times for {half_period} ms", pod.name);
        for turn in 0..2 * times {
            let uid = pod.uid.clone();
            self.after(turn * half_period, move |world| {
                world.members.expect_change(&uid, world.time);
                if turn % 2 == 0 && !world.weather.has_cleared {
                    world.members.failing.insert(uid);
                } else {
                    world.members.failing.remove(&uid);
                }
            });
        }
    }

    fn cordon(&mut self, node: String, is_cordoned: bool) {
        if is_cordoned {
            self.members.cordoned.insert(node);
        } else {
            self.members.cordoned.remove(&node);
        }
        for replica in 0..2 {
            if self.replicas[replica].tenure.is_some() {
                self.wake(replica);
            }
        }
    }

    fn pause_the_election(&mut self, length: u64) {
        if self.api.election().is_none_or(|election| election.pause().holds_at(self.now().wall)) {
            return;
        }
        let (now, is_timed) = (self.now().wall, self.rng.bool());
        let end = now + std::time::Duration::from_millis(length);
        note!(self, "user: pauses for {length} ms");
        self.ledger.pauses.push(now..end);
        self.edit(NAME, |it: &mut Election| it.paused = Some(if is_timed { end.to_string() } else { "true".into() }));
        if !is_timed {
            self.after(length, |world| world.edit(NAME, |it: &mut Election| it.paused = None));
        }
    }

    /// Only the pod's own readiness and restarts change, and not those of its container `app`.
    pub fn trouble_a_sidecar(&mut self) {
        let Some(Pod { name, uid, .. }) = self.rng.choice(self.api.pods.values()).cloned() else { return };
        note!(self, "the sidecar of pod {name} restarts");
        self.edit(&name, |pod: &mut Pod| (pod.ready, pod.restarts) = (false, pod.restarts + 1));
        let length = self.rng.u64(1..8000);
        self.members.expect_change(&uid, self.time + length);
        self.after(length, move |world| world.edit(&name, |pod: &mut Pod| pod.ready = true));
    }
}
