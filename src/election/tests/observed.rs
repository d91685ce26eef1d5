//! Mode Observe.

use super::*;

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

#[test]
fn a_leader_that_fails_the_probe_during_its_demotion_has_still_lost_its_seat_first() {
    let now = origin();
    let (mut facts, mut memory) = (settled(now), Memory::default());
    let spec = &mut Arc::make_mut(&mut facts.election).spec;
    spec.mode = Mode::Observe;
    spec.probe = Some(serde_json::from_value(json!({"tcpSocket": {"port": 80}})).unwrap());
    facts.zookeeper.children = Some([].into());
    let round = Round::of_seat(&facts.election.status.claim.as_ref().unwrap().seat);
    let Step::Probe(call) = health_probe(&facts, "web-0", now) else { panic!() };
    let probe = Step::Probe(ProbeCall { question: Question::Health(round), ..call });
    for _ in 0..3 {
        memory.record(&probe, &failure(FaultKind::Refused), now);
        let mut plan = decide(&facts, &memory, now);
        assert_eq!(plan.learned.term.ending.as_ref().unwrap().reason, EndReason::SeatLost);
        plan.steps.retain(|step| matches!(step, Step::Api(ApiStep::Demote { .. })));
        memory.begin(&plan, now);
    }
}
