//! Scripted decisions. The simulator in `src/tests/sim` covers whole histories.
//!
//! A fault that the simulator has found is kept here as a script, since any change to the rules gives its seed another history.

mod commands;
mod endings;
mod installations;
mod observed;
mod pacing;
mod routing;
mod work;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{MicroTime, Time},
    jiff::Timestamp,
};
use serde_json::json;

use super::{
    decide::{decide, renew},
    seat::{self, Seat, Tag},
    view::SeatRules,
    *,
};
use crate::api::{Claim, EndReason, GrantRecord, InstallationRef, Leader, Mode, PastTerm, Token, Uid, keys::PodKey};

fn installation(name: &str, second: i64) -> InstallationRef {
    InstallationRef { lease: name.to_owned(), since: Time(Timestamp::from_second(second).unwrap()), asked_by: None }
}

fn failure(kind: FaultKind) -> Outcome {
    Outcome::Failed(Fault::new(kind, "503 from /health"))
}

/// Where a test's time begins. An `Instant` can be made in no other way, and only differences from it count.
fn origin() -> Now {
    Now { instant: Instant::now(), wall: Timestamp::UNIX_EPOCH }
}

fn later(now: Now, seconds: u64) -> Now {
    Now { instant: now.instant + Duration::from_secs(seconds), ..now }
}

/// A latch in which web-0 leads and has the Service, and web-1 and web-2 wait in that order.
fn settled(now: Now) -> Facts {
    let labels = BTreeMap::from([("app".to_owned(), "web".to_owned())]);
    let spec = serde_json::from_value(json!({"path": "/web", "podSelector": {"matchLabels": labels}})).unwrap();
    let mut election = Election { name: "web".into(), spec, ..Election::default() };
    let member = |(number, role)| {
        let (name, mut keys) = (format!("web-{number}"), PodKeys::default());
        keys.set(PodKey::Role, Some(role));
        keys.set(PodKey::Member, Some(&name));
        keys.set(PodKey::Term, (number == 0).then_some(7));
        let (uid, keys, ip) =
            (Uid(name.as_str().into()), [("web".into(), keys)].into_iter().collect(), Some([127, 0, 0, 1].into()));
        let pod = Pod {
            name,
            tag: Tag::of(&uid),
            uid,
            labels: (&labels).into(),
            election_keys: keys,
            ip,
            ready: true,
            deletion_cost: if number == 0 { DeletionCost::Leaders } else { DeletionCost::Unset },
            ..Pod::default()
        };
        let name = seat::seat_prefix(election.spec.mode, Tag::of(&election.uid), pod.tag) + &format!("{number:010}");
        (Seat { name, payload: pod.name.clone().into(), held: true, ..Seat::default() }, Arc::new(pod))
    };
    let roles = [(0, "leader"), (1, "follower"), (2, "follower")];
    let (seats, pods): (Vec<_>, Vec<_>) = roles.map(member).into_iter().unzip();
    let (pod, pod_uid, seat) = (pods[0].name.clone(), pods[0].uid.clone(), seats[0].name.clone());
    election.status.claim = Some(Claim {
        pod,
        pod_uid,
        seat,
        restarts: 0,
        container: None,
        grant: None,
        retry: None,
        scheduled: None,
        since: MicroTime(now.wall),
    });
    election.status.term = Some(Token(7));
    let service = Service {
        election: Some("web".into()),
        term: Some("7".into()),
        selector: [(PodKey::Member.of("web"), "web-0".into())].into_iter().collect(),
        ..Service::default()
    };
    let zookeeper = ZooKeeper {
        connection: Connection::Connected,
        private: false,
        safe_until: now.instant + Duration::from_secs(9),
        short_timeout: None,
        path: None,
        children: Some(seats.into()),
        nested_path: None,
        is_path_missing: false,
        last_token: None,
        are_children_current: true,
        marker: None,
        room: usize::MAX,
        problem: None,
    };
    Facts {
        election: election.into(),
        pods,
        services: vec![service.into()],
        slices: Vec::new(),
        nodes: Nodes::default(),
        reach: Reach { well_since: Some(now.instant), opinion: Some(Opinion::Missing), ..Reach::default() },
        zookeeper,
        operator: installation("first", 0).into(),
        capabilities: Default::default(),
        lease: LeaseTimes { renewed: now.instant, taken: now.instant },
        either_proof: None,
    }
}

fn demote_web_0(facts: &mut Facts) {
    let keys = Arc::make_mut(&mut facts.pods[0]).election_keys.get_mut("web").unwrap();
    keys.set(PodKey::Role, Some("follower"));
    keys.set(PodKey::Ended, Some(7));
}

fn health_probe(facts: &Facts, pod: &str, now: Now) -> Step {
    let pod = facts.pods.iter().find(|it| it.name == pod).unwrap().clone();
    let (probe, question) = (facts.election.spec.probe.clone().unwrap(), Question::Health(Round::Term(Token(7))));
    let (timeout, handler) = (probe.timeout(), probe.handler);
    Step::Probe(ProbeCall { pod, question, handler, timeout, began: now.instant, repeat: None })
}

fn probed(facts: &Facts, memory: &mut Memory, pod: &str, outcome: Outcome, now: Now) {
    memory.record(&health_probe(facts, pod, now), &outcome, now);
    memory.begin(&Plan { steps: Vec::new(), ..decide(facts, memory, now) }, now);
}

/// The pod whose seat is made first, once the leader has been demoted.
fn successor(facts: &Facts, memory: &Memory, now: Now) -> String {
    let mut facts = facts.clone();
    demote_web_0(&mut facts);
    // Among the members that are asked again, only web-2 passes.
    let mut memory = memory.clone();
    let plan = decide(&facts, &memory, now);
    let questions = Vec::from_iter(plan.steps.iter().filter(|step| matches!(step.lane(), Lane::Fitness(..))).cloned());
    memory.begin(&Plan { steps: questions.clone(), ..plan }, now);
    for step in &questions {
        let passes = step.purpose().to_string() == "probe pod web-2";
        memory.record(step, &if passes { Outcome::Done } else { failure(FaultKind::Refused) }, now);
    }
    let steps = decide(&facts, &memory, now).steps;
    let new_head = steps.iter().find_map(|step| if let Step::Seats(step) = step { step.token_for() } else { None });
    let seats = facts.zookeeper.children.as_ref().unwrap();
    seats
        .iter()
        .find(|seat| Some(&seat.name) == new_head)
        .map(|seat| seat::show_id(&seat.payload, 99))
        .unwrap_or_else(|| panic!("{steps:#?}"))
}

/// The settled latch, once the leader has failed the probe, only web-2 has passed it, and the plan for that has begun.
fn deposing_for_web_2(now: Now) -> (Facts, Memory, Plan) {
    let (mut facts, mut memory) = (settled(now), Memory::default());
    let probe = json!({"tcpSocket": {"port": 80}, "failureThreshold": 1});
    Arc::make_mut(&mut facts.election).spec.probe = Some(serde_json::from_value(probe).unwrap());
    memory.begin(&Plan { steps: Vec::new(), ..decide(&facts, &memory, now) }, now);
    for pod in &facts.pods {
        let outcome = if pod.name == "web-2" { Outcome::Done } else { failure(FaultKind::Refused) };
        probed(&facts, &mut memory, &pod.name, outcome, now);
    }
    let mut plan = decide(&facts, &memory, now);
    plan.steps.retain(|step| matches!(step, Step::Api(_)));
    memory.begin(&plan, now);
    (facts, memory, plan)
}
