//! Three sidecars and an operator whose events are late, repeated and lost, in seeded random orders.

use serde_json::json;

use super::roles::{Goal, Hook, Roles};
use crate::member::{
    gate::Route,
    message::{Message, Serial},
};

const PODS: usize = 3;

fn ip(pod: usize) -> String {
    format!("10.0.0.{pod}")
}

struct Pod {
    roles: Roles,
    running: Option<Hook>,
    /// A promote hook has started, and no demote hook has succeeded since.
    may_be_primary: bool,
    /// The events that it has yet to answer.
    open: Vec<(Message, Goal)>,
}

/// What the operator waits for.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Promotion,
    Nothing,
    Demotion,
}

struct Cluster {
    rng: fastrand::Rng,
    pods: Vec<Pod>,
    network: Vec<(usize, Message)>,
    sent: u64,
    term: i64,
    leader: usize,
    phase: Phase,
    /// The latest term whose gate has been open.
    served: i64,
}

impl Cluster {
    fn new(seed: u64) -> Self {
        let pod =
            |index: usize| Pod { roles: Roles::new(ip(index)), running: None, may_be_primary: false, open: Vec::new() };
        let (rng, pods) = (fastrand::Rng::with_seed(seed), (0..PODS).map(pod).collect());
        Self { rng, pods, network: Vec::new(), sent: 0, term: 1, leader: 0, phase: Phase::Promotion, served: 0 }
    }

    fn send(&mut self, to: usize, event: &str) {
        let leader = (self.phase == Phase::Nothing).then(|| json!({"id": "", "ip": ip(self.leader)}));
        let member = json!({"ip": ip(to), "nonce": self.pods[to].roles.reading(0).nonce});
        let body = json!({"event": event, "reason": "", "term": self.term, "leader": leader, "member": member});
        self.sent += 1;
        let serial = Serial { sender: String::new(), number: self.sent };
        self.network.push((to, Message { serial, ..serde_json::from_value(body).unwrap() }));
    }

    fn operate(&mut self, to: usize) {
        match self.phase {
            Phase::Promotion if to == self.leader => self.send(to, "isLeader"),
            Phase::Demotion if to == self.leader => self.send(to, "notLeader"),
            _ => self.send(to, "stateChanged"),
        }
    }

    fn deliver(&mut self, index: usize) {
        let (to, message) = self.network.swap_remove(index);
        if let Ok(goal) = self.pods[to].roles.hear(&message, 0) {
            self.pods[to].open.push((message, goal));
        }
    }

    /// Ends the pod's running hook, or starts the hook that is due.
    fn work(&mut self, pod: usize, succeeds: bool) {
        let pod = &mut self.pods[pod];
        if let Some(hook) = pod.running.take() {
            pod.may_be_primary &= !(succeeds && hook == Hook::Demote);
            pod.roles.finish(&hook, succeeds);
        } else if let Some(hook) = pod.roles.due() {
            assert!(!(pod.may_be_primary && matches!(hook, Hook::Follow(..))), "a primary follows with no demotion");
            pod.may_be_primary |= matches!(hook, Hook::Promote(_));
            pod.roles.begin(&hook);
            pod.running = Some(hook);
        }
    }

    fn take_answers(&mut self) {
        let pod = &mut self.pods[self.leader];
        let answered = Vec::from_iter(pod.open.extract_if(.., |(_, goal)| pod.roles.answer(*goal).is_some()));
        let accepted = |event: &str| {
            let mut current = answered.iter().filter(|(message, _)| message.term.map(|term| term.0) == Some(self.term));
            current.any(|(message, goal)| message.event.name() == event && pod.roles.answer(*goal) == Some(Ok(())))
        };
        if self.phase == Phase::Promotion && accepted("isLeader") {
            self.phase = Phase::Nothing;
        } else if self.phase == Phase::Demotion && accepted("notLeader") {
            assert!(!pod.may_be_primary, "notLeader is answered before the demote hook has run");
            (self.term, self.leader, self.phase) = (self.term + 1, self.rng.usize(..PODS), Phase::Promotion);
        }
    }

    /// The pod whose server a client of this pod's gate reaches.
    fn server_for(&self, mut pod: usize) -> Option<usize> {
        for _ in 0..PODS {
            match self.pods[pod].roles.route() {
                Route::Server(_) => return Some(pod),
                Route::Leader(next) => pod = (0..PODS).find(|pod| ip(*pod) == next.to_string()).unwrap(),
                Route::Handover | Route::Nowhere => return None,
            }
        }
        panic!("a connection goes round in a circle");
    }

    fn check(&mut self) {
        self.take_answers();
        for server in Vec::from_iter((0..PODS).filter_map(|pod| self.server_for(pod))) {
            let term = self.pods[server].roles.standing.term.unwrap().0;
            assert!(term >= self.served, "term {term} answers after term {}", self.served);
            self.served = term;
        }
    }

    fn stir(&mut self) {
        let (pod, event) = (self.rng.usize(..PODS), self.rng.usize(..self.network.len().max(1)));
        match self.rng.u8(..20) {
            0 => self.phase = Phase::Demotion,
            1..=6 => self.operate(pod),
            7 if !self.network.is_empty() => drop(self.network.swap_remove(event)),
            8 if !self.network.is_empty() => self.network.push(self.network[event].clone()),
            9..=13 if !self.network.is_empty() => self.deliver(event),
            roll => self.work(pod, roll != 14),
        }
    }

    /// Ends the present term, and then lets everything succeed.
    fn settle(&mut self) {
        self.phase = Phase::Demotion;
        for pod in (0..PODS).cycle().take(PODS * 30) {
            self.operate(pod);
            (0..self.network.len()).rev().for_each(|index| self.deliver(index));
            self.work(pod, true);
            self.check();
        }
    }
}

#[test]
fn no_connection_circles_no_old_leader_answers_and_every_server_reaches_its_role() {
    let mut terms = 0;
    for seed in 0..400 {
        println!("seed {seed}");
        let mut cluster = Cluster::new(seed);
        for _ in 0..600 {
            cluster.stir();
            cluster.check();
        }
        cluster.settle();
        for (index, pod) in cluster.pods.iter().enumerate() {
            assert_eq!((cluster.server_for(index), pod.roles.due()), (Some(cluster.leader), None));
            assert_eq!(pod.may_be_primary, index == cluster.leader);
        }
        terms += cluster.term;
    }
    assert!(terms > 2000, "only {terms} terms have begun");
}
