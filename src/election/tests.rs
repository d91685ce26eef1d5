//! Single decisions whose timing matters. The simulator in `src/tests/sim` covers whole histories.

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
use crate::api::{Claim, EndReason, GrantRecord, InstallationRef, Leader, Mode, Token, Uid, keys::PodKey};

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
            (Uid(name.clone()), [("web".into(), keys)].into_iter().collect(), Some([127, 0, 0, 1].into()));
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
        is_path_missing: false,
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
        zookeeper,
        rivals: Vec::new(),
        operator: installation("first", 0).into(),
        capabilities: Default::default(),
        lease: LeaseTimes { renewed: now.instant, taken: now.instant },
    }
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

/// The pod whose seat is made first, once the leader has been released.
fn successor(facts: &Facts, memory: &Memory, now: Now) -> String {
    let mut facts = facts.clone();
    let keys = Arc::make_mut(&mut facts.pods[0]).election_keys.get_mut("web").unwrap();
    keys.set(PodKey::Role, Some("follower"));
    keys.set(PodKey::Ended, Some(7));
    // Of those that are asked again, only web-2 passes.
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

#[test]
fn a_slow_demotion_keeps_no_service_open_and_costs_no_place_if_zookeeper_returns() {
    let now = origin();
    let (mut facts, mut memory) = (settled(now), Memory::default());
    assert!(decide(&facts, &memory, now).settled);

    facts.zookeeper.connection = Connection::Lost;
    let plan = decide(&facts, &memory, now);
    let [demotion @ Step::Api(ApiStep::Demote { keys, .. }), Step::Api(ApiStep::Steer { member: None, .. })] =
        &plan.steps[..]
    else {
        panic!("{:#?}", plan.steps)
    };
    memory.begin(&plan, now);

    facts.zookeeper.connection = Connection::Reconnected;
    memory.begin(&decide(&facts, &memory, now), now);
    Arc::make_mut(&mut facts.pods[0]).election_keys.insert("web".into(), keys.clone());
    memory.record(demotion, &Outcome::Done, now);

    let plan = decide(&facts, &memory, now);
    assert_eq!(plan.learned.term.ending.unwrap().reason, EndReason::Disconnected);
    let own_seat = &facts.election.status.claim.as_ref().unwrap().seat;
    assert!(
        matches!(&plan.steps[..], [Step::Seats(SeatStep::TakeToken { seat, .. })] if seat == own_seat),
        "{:#?}",
        plan.steps
    );
}

#[test]
fn a_slow_demotion_keeps_its_reason_and_its_successor_through_trouble_with_zookeeper() {
    let now = origin();
    for meanwhile in [Connection::Suspended, Connection::Lost] {
        let (mut facts, mut memory, plan) = deposing_for_web_2(now);
        let [demotion @ Step::Api(ApiStep::Demote { keys, .. }), ..] = &plan.steps[..] else {
            panic!("{:#?}", plan.steps)
        };

        facts.zookeeper.connection = meanwhile;
        memory.begin(&Plan { steps: Vec::new(), ..decide(&facts, &memory, now) }, now);
        Arc::make_mut(&mut facts.pods[0]).election_keys.insert("web".into(), keys.clone());
        memory.record(demotion, &Outcome::Done, now);

        facts.zookeeper.connection = Connection::Reconnected;
        assert_eq!(decide(&facts, &memory, now).learned.term.ending.unwrap().reason, EndReason::ProbeFailed);
        assert_eq!(successor(&facts, &memory, now), "web-2");
    }
}

#[test]
fn a_successor_that_fails_the_probe_during_a_slow_demotion_loses_its_lead() {
    let now = origin();
    let (facts, mut memory, _) = deposing_for_web_2(now);
    assert_eq!(successor(&facts, &memory, now), "web-2");
    probed(&facts, &mut memory, "web-2", failure(FaultKind::Refused), now);
    assert_eq!(successor(&facts, &memory, now), "web-1");
}

#[test]
fn a_demotion_that_timed_out_and_landed_after_its_cause_had_passed_has_its_true_reason() {
    let now = origin();
    let (mut facts, mut memory, plan) = deposing_for_web_2(now);
    let [demotion @ Step::Api(ApiStep::Demote { keys, .. }), ..] = &plan.steps[..] else { panic!("{:#?}", plan.steps) };
    memory.record(demotion, &failure(FaultKind::Unavailable), now);
    memory.record(&health_probe(&facts, "web-0", now), &Outcome::Done, now);
    let recovered = decide(&facts, &memory, now);
    assert!(recovered.learned.term.ending.is_none());
    memory.begin(&recovered, now);

    Arc::make_mut(&mut facts.pods[0]).election_keys.insert("web".into(), keys.clone());
    let ending = decide(&facts, &memory, now).learned.term.ending.unwrap();
    assert_eq!((ending.reason, ending.detail.as_deref()), (EndReason::ProbeFailed, Some("probe: 503 from /health")));
    assert_eq!(successor(&facts, &memory, now), "web-2");
}

#[test]
fn a_second_cause_during_a_slow_demotion_keeps_the_reason_and_the_successor() {
    let now = origin();
    let (mut facts, mut memory, _) = deposing_for_web_2(now);
    memory.record(&health_probe(&facts, "web-0", now), &Outcome::Done, now);
    Arc::make_mut(&mut facts.pods[0]).ready = false;
    assert_eq!(decide(&facts, &memory, now).learned.term.ending.unwrap().reason, EndReason::ProbeFailed);
    assert_eq!(successor(&facts, &memory, now), "web-2");
}

/// Whether the Service is closed at first, and whether it is once this write has been refused.
fn closes_before_and_after_refusal(facts: &Facts, mut memory: Memory, purpose: &str, now: Now) -> [bool; 2] {
    let closes = |plan: &Plan| plan.steps.iter().any(|it| matches!(it, Step::Api(ApiStep::Steer { member: None, .. })));
    let plan = decide(facts, &memory, now);
    let write = plan
        .steps
        .iter()
        .find(|step| step.purpose().to_string() == purpose)
        .unwrap_or_else(|| panic!("{:#?}", plan.steps));
    memory.record(write, &failure(FaultKind::Refused), now);
    [closes(&plan), closes(&decide(facts, &memory, now))]
}

#[test]
fn a_pod_that_cannot_be_demoted_keeps_its_traffic_only_if_it_leads() {
    let now = origin();
    let mut facts = settled(now);
    Arc::make_mut(&mut facts.pods[0]).ready = false;
    assert_eq!(closes_before_and_after_refusal(&facts, Memory::default(), "demote pod web-0", now), [false, false]);

    // The Service has stayed with it since an earlier term.
    let keys = Arc::make_mut(&mut facts.pods[0]).election_keys.get_mut("web").unwrap();
    keys.set(PodKey::Role, Some("follower"));
    keys.set(PodKey::Term, None::<Token>);
    assert_eq!(closes_before_and_after_refusal(&facts, Memory::default(), "demote pod web-0", now), [false, true]);
}

#[test]
fn a_first_term_that_waits_for_an_unwritable_follower_leaves_no_service_with_the_earlier_elections_leader() {
    let now = origin();
    let (mut facts, mut memory) = (settled(now), Memory::default());
    Arc::make_mut(&mut facts.election).status = Default::default();
    let keys = Arc::make_mut(&mut facts.pods[0]).election_keys.get_mut("web").unwrap();
    keys.set(PodKey::Role, Some("follower"));
    keys.set(PodKey::Term, None::<Token>);
    let unchanged = &facts.pods[2];
    memory.record(&Step::ListPods, &Outcome::Listed(vec![(unchanged.uid.clone(), unchanged.version)]), now);
    assert_eq!(closes_before_and_after_refusal(&facts, memory, "label pod web-2", now), [false, true]);
}

#[test]
fn a_refused_close_holds_the_first_seat_while_an_unanswered_write_could_still_open_the_service() {
    let now = origin();
    let (mut facts, mut memory) = (settled(now), Memory::default());
    facts.zookeeper.safe_until = later(now, 3600).instant;
    memory.begin(&decide(&facts, &memory, now), now);
    Arc::make_mut(&mut facts.services[0]).selector = [(PodKey::Member.of("web"), "none".into())].into_iter().collect();
    let sent = later(now, 100);
    let opening = decide(&facts, &memory, sent).steps.remove(0);
    assert!(matches!(opening, Step::Api(ApiStep::Steer { member: Some(_), .. })));
    memory.record(&opening, &failure(FaultKind::Unavailable), sent);

    // The leader has been released, and a foreign contender is next.
    Arc::make_mut(&mut facts.pods[0]).election_keys.get_mut("web").unwrap().set(PodKey::Role, Some("follower"));
    Arc::make_mut(&mut facts.pods[0]).election_keys.get_mut("web").unwrap().set(PodKey::Ended, Some(7));
    let mut seats = facts.zookeeper.children.unwrap().to_vec();
    seats[1].name = "_c_java-latch-0000000001".into();
    facts.zookeeper.children = Some(seats.into());
    let closing = ApiStep::Steer { service: facts.services[0].clone(), member: None, term: None };
    memory.record(&closing.into(), &failure(FaultKind::Refused), sent);

    let vacates = |at: Now| decide(&facts, &memory, at).steps.iter().any(|step| step.lane() == Lane::Seats);
    assert_eq!([vacates(later(sent, 59)), vacates(later(sent, 60))], [false, true]);
}

#[test]
fn a_service_that_lags_a_term_behind_is_closed_while_the_leader_cannot_be_demoted_or_found() {
    let now = origin();
    for is_cached in [true, false] {
        let (mut facts, mut memory) = (settled(now), Memory::default());
        let selector = [(PodKey::Member.of("web"), "web-2".into())].into_iter().collect();
        let lagging = Service { name: "lagging".into(), selector, ..(*facts.services[0]).clone() };
        facts.services.push(lagging.into());
        Arc::make_mut(&mut facts.pods[0]).ready = false;
        facts.pods.retain(|pod| is_cached || pod.name != "web-0");
        let first = decide(&facts, &memory, now).steps.remove(0);
        assert_eq!(first.purpose().to_string(), if is_cached { "demote pod web-0" } else { "read pod web-0" });
        memory.record(&first, &failure(FaultKind::Refused), now);

        let purposes: Vec<String> =
            decide(&facts, &memory, now).steps.iter().map(|step| step.purpose().to_string()).collect();
        let closed: Vec<&String> = purposes.iter().filter(|purpose| purpose.starts_with("close")).collect();
        assert_eq!(closed, ["close Service lagging"]);
    }
}

#[test]
fn a_later_installation_only_asks_until_the_earlier_fails_to_answer_and_an_earlier_takes_over_at_once() {
    let now = origin();
    let (mut facts, mut memory) = (settled(now), Memory::default());
    // Its own ZooKeeper has none of the seats, which would otherwise end the term.
    (facts.zookeeper.children, facts.zookeeper.safe_until) = (Some([].into()), later(now, 3600).instant);
    facts.operator = installation("second", 1).into();
    // Gives whom the status names, and who asks, if a write was due.
    let mut step = |stored: Option<InstallationRef>, at: u64| {
        if let Some(stored) = stored {
            Arc::make_mut(&mut facts.election).status.operator = Some(stored);
        }
        let plan = decide(&facts, &memory, later(now, at));
        memory.begin(&plan, later(now, at));
        let [write @ Step::Api(ApiStep::Report { status, .. })] = &plan.steps[..] else {
            assert!(plan.steps.is_empty(), "{:#?}", plan.steps);
            return None;
        };
        memory.record(write, &Outcome::Done, later(now, at));
        Arc::make_mut(&mut facts.election).status = *status.clone();
        status.operator.clone().map(|it| format!("{} {}", it.lease, it.asked_by.unwrap_or_default()))
    };
    let first = || Some(installation("first", 0));
    assert_eq!(step(first(), 0).unwrap(), "first second");
    assert_eq!([step(first(), 1), step(None, 4)], [None, None]);
    assert_eq!(step(None, 5).unwrap(), "first second");
    assert_eq!(step(None, 19), None);
    assert_eq!(step(None, 20).unwrap(), "second ");
    assert_eq!(step(Some(installation("third", 2)), 21).unwrap(), "second ");
}

#[test]
fn a_grant_is_renewed_for_a_frozen_election_and_not_for_another_installations_election() {
    let (now, mut memory) = (origin(), Memory::default());
    let mut facts = settled(now);
    let election = Arc::make_mut(&mut facts.election);
    (election.frozen, election.spec.listener) = (true, serde_json::from_value(json!({"port": 9090})).unwrap());
    election.status.claim.as_mut().unwrap().grant = Some(GrantRecord { seconds: 10, private: false });
    election.status.leader = Some(Leader { id: String::new(), pod: Some("web-0".into()), since: MicroTime(now.wall) });

    let asking = renew(&facts, &memory, true, now).steps;
    memory.start(&asking, now);
    memory.record(&asking[0], &Outcome::Reading("nonce 500".parse().unwrap()), now);
    assert!(renew(&facts, &memory, true, now).steps.is_empty(), "there has been no proof since");
    facts.zookeeper.marker = Some(Marker { made: now.instant, found: Some(now.instant) });
    let [Step::Call(renewal)] = &renew(&facts, &memory, true, now).steps[..] else { panic!("no renewal") };
    assert_eq!(json!(renewal.notice.grant), json!({"nonce": "nonce", "until": 10_500, "seconds": 10}));

    Arc::make_mut(&mut facts.election).status.operator = Some(installation("second", 1));
    assert!(renew(&facts, &memory, true, now).steps.is_empty());
}

#[test]
fn a_passing_probe_goes_on_with_no_decision_until_it_fails_or_its_pod_changes() {
    let now = origin();
    let (mut facts, mut memory) = (settled(now), Memory::default());
    let probe = json!({"tcpSocket": {"port": 80}, "periodMilliseconds": 1000});
    Arc::make_mut(&mut facts.election).spec.probe = serde_json::from_value(probe).unwrap();
    let lane = Lane::Health(Uid("web-0".into()));
    let leaders = |plan: Plan| plan.steps.into_iter().find(|step| step.lane() == lane);
    memory.begin(&Plan { steps: Vec::new(), ..decide(&facts, &memory, now) }, now);
    assert!(matches!(leaders(decide(&facts, &memory, now)), Some(Step::Probe(ProbeCall { repeat: None, .. }))));

    probed(&facts, &mut memory, "web-0", Outcome::Done, now);
    let repeat = leaders(decide(&facts, &memory, now)).unwrap();
    assert!(
        matches!(repeat, Step::Probe(ProbeCall { repeat: Some(_), began, .. }) if began == later(now, 1).instant),
        "{repeat:?}"
    );
    memory.start(std::slice::from_ref(&repeat), now);
    let plan = decide(&facts, &memory, later(now, 5));
    assert_eq!((plan.wake_at(), &plan.cancel[..]), (None, &[][..]));

    Arc::make_mut(&mut facts.pods[0]).version.0 += 1;
    assert_eq!(decide(&facts, &memory, later(now, 5)).cancel, std::slice::from_ref(&lane));
    probed(&facts, &mut memory, "web-0", failure(FaultKind::Refused), later(now, 5));
    assert!(matches!(
        leaders(decide(&facts, &memory, later(now, 6))),
        Some(Step::Probe(ProbeCall { repeat: None, .. }))
    ));
}

#[test]
fn a_first_report_waits_longer_for_the_other_steps_unless_one_fails_and_none_is_due_in_a_crowd() {
    let now = origin();
    let (mut facts, mut memory) = (settled(now), Memory::default());
    let Step::Api(ApiStep::Report { status, .. }) = decide(&facts, &memory, now).steps.remove(0) else { panic!() };
    Arc::make_mut(&mut facts.services[0]).term = None;
    let mut plan = decide(&facts, &memory, now);
    assert_eq!(plan.wake_at(), Some(later(now, 5).instant));

    let mut reported = facts.clone();
    Arc::make_mut(&mut reported.election).status = *status;
    assert_eq!(decide(&reported, &memory, now).wake_at(), Some(later(now, 1).instant));

    memory.begin(&plan, now);
    let mut failing = memory.clone();
    failing.record(&plan.steps[0], &failure(FaultKind::Refused), now);
    assert!(decide(&facts, &failing, later(now, 1)).steps.iter().any(|step| step.lane() == Lane::Status));

    memory.put_off_report(&mut plan);
    assert_eq!(plan.wake_at(), None);
}

#[test]
fn an_observed_seat_that_was_claimed_for_a_pod_is_stale_only_for_one_that_was_surely_created_later() {
    let now = origin();
    let holder = |created: i64| {
        let mut facts = settled(now);
        let election = Arc::make_mut(&mut facts.election);
        election.spec.mode = Mode::Observe;
        let claim = election.status.claim.as_mut().unwrap();
        (claim.pod_uid, claim.since) = (Uid("gone".into()), MicroTime(Timestamp::from_millisecond(5700).unwrap()));
        Arc::make_mut(&mut facts.pods[0]).created = Timestamp::from_second(created).unwrap();
        let places =
            observe::ObservedSeats.places(&facts, &Memory::default(), facts.zookeeper.children.as_ref().unwrap());
        places[0].pod.map(|pod| pod.name.clone())
    };
    assert_eq!([4, 5, 6].map(holder), [Some("web-0".to_owned()), Some("web-0".to_owned()), None]);
}
