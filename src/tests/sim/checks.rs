//! The promises, judged on what the servers hold and never on what a replica believes.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use k8s_openapi::jiff::Timestamp;

use super::{
    faults::Climate,
    steering::Steering,
    world::{FAULTS_FROM, NAME, World, millis},
    zookeeper::Node,
};
use crate::{
    api::{
        Condition, EndReason, Event, Mode, ProblemReason, Resets, StaleConnections, Status, Token, Uid,
        keys::{self, OwnService, PodKey},
    },
    election::{Call, Pod, Reseat, SeatStep, seat::Tag},
    kubernetes::lease,
};

#[derive(Default)]
pub struct Ledger {
    /// Writes and calls that the operator has sent, but for its Lease and probes.
    pub writes: u64,
    /// Pods whose role a user has set, and the operator has not written to since.
    pub forged: BTreeSet<Uid>,
    /// Every promotion of a new term that landed.
    pub terms: Vec<(Uid, Token)>,
    /// The largest token of ours that a later term must exceed.
    highest: Option<Token>,
    /// The largest token of another cluster, which takes a zxid whenever its seat comes first.
    highest_foreign: i64,
    /// For each seat of a pod that has been first, by its birth: the pod, and `highest_foreign` at that time.
    been_first: BTreeMap<u64, (Tag, i64)>,
    head: Option<u64>,
    /// The seat that each term was claimed on, by its birth.
    seats: BTreeMap<(Uid, Token), u64>,
    births: BTreeMap<String, u64>,
    /// The seats that the operator has deleted.
    deleted: BTreeSet<u64>,
    /// Every election that has had the name.
    pub elections: Vec<Tag>,
    /// ZooKeeper has lost its data. From then on only our own tokens must rise, and not another cluster's.
    pub wiped: bool,
    is_restored: bool,
    /// When the last turn was claimed.
    pub last_claim: Option<i64>,
    /// When the Lease's latest renewal that landed was sent.
    pub renewal_sent: u64,
    pub pauses: Vec<Range<Timestamp>>,
    /// When the status first named each term's leader.
    pub served: BTreeMap<Token, Timestamp>,
    pub steering: Steering,
}

impl Ledger {
    pub fn forget_what_etcd_has_lost(&mut self) {
        (self.seats, self.last_claim, self.is_restored) = (BTreeMap::new(), None, true);
        self.steering.latest.clear();
    }

    /// Whether both stores have lost data, so that nothing can show which tokens were used.
    fn has_lost_both(&self) -> bool {
        self.is_restored && self.wiped
    }
}

impl World {
    fn leaders(&self) -> impl Iterator<Item = &Pod> {
        self.api.pods.values().filter(|pod| pod.keys_of(NAME).leads() && !self.ledger.forged.contains(&pod.uid))
    }

    pub fn open_services(&self) -> impl Iterator<Item = &str> {
        self.api
            .services
            .values()
            .filter_map(|service| service.target())
            .map(|(_, member)| member)
            .filter(|member| *member != keys::NOBODY)
    }

    /// After every event.
    pub fn check_safety(&mut self) {
        if self.leaders().nth(1).is_some() {
            let leaders: Vec<String> = self.leaders().map(|pod| pod.name.clone()).collect();
            self.require(false, || format!("One: {leaders:?} have the leader role"));
        }
        if self.climate == Climate::OwnParts && self.time > FAULTS_FROM {
            let is_served = self.leaders().count() == 1 && self.open_services().count() == 2;
            self.require(is_served, || "Harmless: a healthy leader has lost its label or its traffic".into());
        }
        if self.climate == Climate::Partitions && self.zookeeper.nodes.first().is_some_and(|head| head.session == 0) {
            let demoted = self.leaders().next().is_none() && self.open_services().next().is_none();
            self.require(demoted, || {
                "Demote: a foreign contender leads while a pod has the label or the traffic".into()
            });
        }
    }

    /// After every change to the queue.
    pub fn saw_head(&mut self) {
        let head = self.zookeeper.nodes.first().cloned();
        if std::mem::replace(&mut self.ledger.head, head.as_ref().map(|head| head.birth)) == self.ledger.head {
            return;
        }
        let Some(head) = head else { return };
        if let Some(pod) = head.occupant() {
            self.ledger.been_first.insert(head.birth, (pod, self.ledger.highest_foreign));
            if self.observes() {
                self.ledger.births.insert(head.name, head.birth);
            }
            return;
        }
        self.count("foreign terms");
        self.let_a_foreigner_work(head.birth);
        self.zookeeper.zxid += 1;
        let (theirs, ours) = (self.position().token(), self.ledger.highest);
        self.ledger.highest_foreign = theirs.0;
        self.require(self.ledger.wiped || self.observes() || Some(theirs) > ours, || {
            format!("Fenced: another cluster's token {theirs} follows our {ours:?}")
        });
    }

    /// After the multi.
    pub fn check_token_taken(&mut self, seat: &str) {
        let birth = self.zookeeper.node(seat).unwrap().birth;
        self.ledger.births.insert(seat.to_owned(), birth);
        self.require(self.ledger.head == Some(birth), || "Fair: a token was taken on a seat that is not first".into());
    }

    /// Before a multi that will succeed.
    pub fn check_seat_write(&mut self, step: &SeatStep) {
        let touched: Vec<&String> = match step {
            SeatStep::Adopt(seats) => seats.iter().map(|seat| &seat.name).collect(),
            SeatStep::Reseat(Reseat { leave, .. }) => leave.iter().collect(),
            SeatStep::TakeToken { .. } | SeatStep::Confirm => return,
        };
        let nodes: Vec<Node> = touched.iter().map(|name| self.zookeeper.node(name).unwrap().clone()).collect();
        self.require(nodes.iter().all(|node| node.session != 0), || "Fair: a foreign seat was written to".into());
        if matches!(step, SeatStep::Adopt(_)) {
            return;
        }
        self.ledger.deleted.extend(nodes.iter().map(|node| node.birth));
        let unseated = self
            .leaders()
            .find(|pod| self.has_lost_seat(pod, pod.keys_of(NAME).token(PodKey::Term)))
            .map(|pod| pod.name.clone());
        self.require(unseated.is_none(), || {
            format!("Earned: the seat of {unseated:?} was deleted while it had the leader role")
        });

        let new_head = self.zookeeper.nodes.iter().find(|node| !touched.contains(&&node.name));
        let vacates = self.ledger.head.is_some_and(|head| {
            nodes.iter().any(|node| node.birth == head && self.ledger.seats.values().any(|seat| *seat == head))
        });
        if vacates && new_head.is_none_or(|new_head| new_head.session == 0) {
            let closed = self.open_services().next().is_none();
            self.require(closed, || "Earned: the first seat was given up to others while a Service was open".into());
        }
    }

    fn has_lost_seat(&self, pod: &Pod, token: Option<Token>) -> bool {
        token
            .and_then(|token| self.ledger.seats.get(&(pod.uid.clone(), token)))
            .is_some_and(|seat| self.ledger.deleted.contains(seat))
    }

    pub fn check_claim(&mut self, old: &Status, new: &Status) {
        if new.history.first().is_some_and(|past| past.reason == EndReason::PromotionRefused)
            && new.history != old.history
        {
            self.count("terms given up");
        }
        let Some((token, claim)) = new.term.zip(new.claim.as_ref()) else { return };
        if new.term == old.term {
            if old.claim.as_ref().is_some_and(|old| old.seat != claim.seat) {
                self.count("leaders that kept their term on a new seat");
                let is_latest = Some(token) >= self.ledger.highest || self.ledger.has_lost_both();
                self.require(is_latest, || format!("Fenced: an old token, {token}, leads on a new seat"));
                self.require(self.private, || "Earned: a term moved to a new seat on a shared ensemble".into());
                let birth = self.zookeeper.node(&claim.seat).map(|node| node.birth);
                self.ledger.seats.extend(birth.map(|birth| ((claim.pod_uid.clone(), token), birth)));
            }
            return;
        }
        self.require(new.term > old.term, || format!("Fenced: status.term fell from {:?} to {token}", old.term));
        if self.observes() {
            self.count(if self.has_nameless_seats { "terms that the probe has found" } else { "observed terms" });
        }
        let birth = self.ledger.births.get(&claim.seat).copied().unwrap_or_default();
        self.ledger.seats.insert((claim.pod_uid.clone(), token), birth);
        let interval = self.api.election().and_then(|election| election.spec.turns()?.interval_seconds).unwrap_or(0);
        let began = claim.since.0.as_millisecond();
        let early = self.ledger.last_claim.replace(began).is_some_and(|last| began - last < i64::from(interval) * 1000);
        if let Some(past) = new.history.first().filter(|past| past.not_started) {
            self.count("turns that passed on unstarted");
            let has_run = old.claim.as_ref().is_some_and(|old| self.workers.has_started(&old.pod_uid, past.term));
            let same_try = old.claim.as_ref().is_some_and(|old| old.retry == claim.retry);
            return self.require(!has_run && same_try, || format!("Turns: term {} passed on wrongly", past.term));
        }
        if let Some(retry) = claim.retry {
            self.count("retries");
            let follows = old.claim.as_ref().is_some_and(|old| old.retry.unwrap_or(0) + 1 == retry);
            let was_needed = new.history.first().is_some_and(|past| past.reason != EndReason::TurnFinished);
            return self.require(follows && was_needed && retry <= 2, || format!("Turns: retry {retry} was not due"));
        }
        self.require(!early, || "Turns: a turn began before the interval had passed".into());
    }

    /// Before a promotion that will succeed.
    pub fn check_promotion(&mut self, pod: &Pod, token: Token) {
        let term = (pod.uid.clone(), token);
        // A late promotion breaks several promises at once, and this is the gravest.
        let other = self.leaders().find(|other| other.uid != pod.uid).map(|other| other.name.clone());
        self.require(other.is_none(), || format!("One: {} was promoted beside {other:?}", pod.name));
        self.require(!self.has_lost_seat(pod, Some(token)), || {
            format!("Earned: {} was promoted after the operator deleted its seat", pod.name)
        });
        if self.ledger.terms.last() == Some(&term) {
            return;
        }
        self.count("terms");
        // A sabotaged replica promotes with no claim to name the seat, so any of the pod's will do. The probe can be
        // ahead of the operator's view of the queue, and then the claim names the seat before.
        let claimed = |birth: &u64| {
            let is_claimed = |seat: &u64| seat == birth || (self.observes() && seat < birth);
            self.has_nameless_seats || self.ledger.seats.get(&term).is_none_or(is_claimed)
        };
        let first = self.ledger.been_first.iter().find(|(birth, (holder, _))| *holder == pod.tag && claimed(birth));
        let foreign = first.map(|(_, (_, foreign))| *foreign);
        self.require(foreign.is_some(), || format!("Earned: {} was promoted, but its seat was never first", pod.name));
        let (highest, wiped, status_lost) = (self.ledger.highest, self.ledger.wiped, self.ledger.elections.len() > 1);
        // An observer writes no zxid of its own, so only its status orders its tokens.
        let by_zxid = !wiped && !self.observes();
        let rises = (Some(token) > highest || self.ledger.has_lost_both() || (status_lost && self.observes()))
            && (Some(token.0) > foreign || !by_zxid);
        self.require(rises, || {
            format!("Fenced: token {token} follows our {highest:?} and another cluster's {foreign:?}")
        });
        self.ledger.highest = Some(token);
        self.ledger.terms.push(term);
    }

    /// When a replica begins any request but a probe or one for the Lease.
    pub fn check_deadline(&mut self, replica: usize) {
        let (who, holder) =
            (self.identity(replica), self.api.lease.as_ref().and_then(|lease| lease.record.holder.clone()));
        let deadline = self.ledger.renewal_sent + millis(lease::VALIDITY);
        self.require(holder.as_ref() == Some(&who) && self.time < deadline, || {
            format!("Lease: {who} began a write, and the Lease of {holder:?} was good until {deadline} ms")
        });
    }

    pub fn check_call(&mut self, call: &Call) {
        let term = (call.pod.uid.clone(), call.notice.term.unwrap_or(Token(0)));
        let pod = self.api.pods.get(&call.pod.name).filter(|pod| pod.uid == call.pod.uid);
        let in_order = match call.notice.event {
            Event::IsLeader | Event::TakeLeadership => self.ledger.terms.contains(&term),
            Event::NotLeader => pod.is_none_or(|pod| pod.keys_of(NAME).token(PodKey::Term) != Some(term.1)),
            Event::StateChanged | Event::StillLeader => true,
        };
        self.require(in_order, || format!("Order: {} came before the label changed", call.notice.event.name()));
    }

    pub fn check_eviction(&mut self, pod: &Pod) {
        self.count("evictions");
        let has_led = pod.keys_of(NAME).has(PodKey::Ended);
        let leads = self.leaders().any(|leader| leader.uid == pod.uid);
        self.require(has_led && !leads, || format!("Evicted: {} is no old leader", pod.name));
    }

    /// Once the faults have stopped, and the foreign contenders have left.
    pub fn agreement(&self) -> Result<(), String> {
        let ensure = |holds: bool, what: &str| if holds { Ok(()) } else { Err(what.to_owned()) };
        let election = self.api.election().ok_or("there is no election")?;
        let status = &election.status;
        let seated: Vec<&Pod> = self
            .zookeeper
            .nodes
            .iter()
            .filter_map(|node| self.api.pods.values().find(|pod| Some(pod.tag) == node.occupant()))
            .collect();
        ensure(seated.len() == self.zookeeper.nodes.len(), "a seat has no pod")?;
        let is_known = |position: usize| position == 0 || !self.has_nameless_seats;
        let names = seated.iter().enumerate().map(|(position, pod)| is_known(position).then_some(&pod.name));
        ensure(status.participants.iter().map(|it| it.pod.as_ref()).eq(names), "the participants are not the queue")?;

        let is_latest = status.term >= self.ledger.highest || self.observes() || self.ledger.has_lost_both();
        ensure(is_latest, "an old token leads")?;

        let leader = seated.first().ok_or("nobody is seated")?;
        for pod in self.api.pods.values() {
            let keys = pod.keys_of(NAME);
            let once = election.spec.mode == Mode::Selector && !election.spec.turns().unwrap().requeue();
            let role = match seated.iter().filter(|seated| seated.uid == pod.uid).count() {
                0 if once && keys.has(PodKey::Retired) => None,
                1 if pod.uid == leader.uid => Some(keys::LEADER),
                1 => Some(keys::FOLLOWER),
                seats => return Err(format!("{} has {seats} seats", pod.name)),
            };
            ensure(keys.get(PodKey::Role) == role, &format!("{} is not {role:?}", pod.name))?;
            ensure(keys.token(PodKey::Term) == status.term.filter(|_| pod.uid == leader.uid), "a token is wrong")?;
        }
        ensure(self.open_services().eq([&*leader.uid.0; 2]), "a Service does not select the leader")?;
        ensure(
            status.leader.as_ref().and_then(|it| it.pod.as_ref()) == Some(&leader.name),
            "the status names another leader",
        )?;
        ensure(
            [Condition::READY, Condition::LEADER_ELECTED, Condition::CONNECTED].iter().all(|kind| status.holds(kind)),
            "a condition is false",
        )?;
        ensure(status.no_working_leader_since.is_none(), "the leader does not count as working")?;
        // The turn that runs now never ends, so the result of the one before stays.
        let harmful = status.problems.iter().find(|it| !it.is_mild() && !it.is_for(ProblemReason::LastTurnFailed));
        ensure(harmful.is_none(), &format!("a problem has outlasted its cause: {harmful:?}"))?;
        ensure(status.old_leaders.is_empty(), "an old leader is neither told nor evicted")?;
        let resets = match election.spec.stale_connections {
            Some(StaleConnections::Keep) => None,
            Some(StaleConnections::Reset) => Some(Resets::AtOnce),
            _ => Some(Resets::AfterGrace),
        };
        let mut steered = self.api.services.values().filter(|service| service.election.is_some());
        ensure(steered.all(|service| service.resets == resets), "a Service has the wrong label")?;
        let followers = self.api.services.contains_key(&OwnService::Followers.name(NAME));
        ensure(followers == election.spec.wants(OwnService::Followers), "the followers' Service is missing")?;
        if election.spec.listener.is_some() && status.claim.as_ref().is_some_and(|claim| claim.grant.is_some()) {
            ensure(self.who_works() == [&leader.name], "the leader's command does not run")?;
        }
        self.rest(election, leader)?;
        ensure(status.observed_generation == election.generation, "the status is of an old spec")
    }

    pub fn check_still(&mut self) {
        let terms = self.ledger.terms.len();
        self.require(!matches!(self.climate, Climate::Restarts | Climate::OwnParts) || terms == 1, || {
            format!("Still: there were {terms} terms")
        });
        let starts = self.workers.starts;
        self.require(self.climate != Climate::Restarts || starts <= 1, || format!("Still: there were {starts} starts"));
    }
}
