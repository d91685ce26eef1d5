//! Why a term ends, and who leads next.

use super::*;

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

#[test]
fn lost_grants_keep_a_pod_out_of_the_queue_for_half_a_second_however_many_there_were() {
    let now = origin();
    let joins = |reason: EndReason, milliseconds: i64| {
        let mut facts = settled(now);
        let (from, to) = (MicroTime(now.wall), MicroTime(now.wall));
        let past = |token| PastTerm {
            not_started: false,
            term: Token(token),
            pod: "web-0".into(),
            from: from.clone(),
            to: to.clone(),
            reason,
            detail: None,
        };
        Arc::make_mut(&mut facts.election).status.history = [7, 6, 5].map(past).into();
        demote_web_0(&mut facts);
        facts.zookeeper.children = Some(facts.zookeeper.children.unwrap()[1..].into());
        let at = Now { wall: Timestamp::from_millisecond(milliseconds).unwrap(), ..now };
        let steps = decide(&facts, &Memory::default(), at).steps;
        let purposes = Vec::from_iter(steps.iter().filter(|step| step.lane() == Lane::Seats).map(Step::purpose));
        // Taking a token has the lane, until the next leader is claimed.
        assert_eq!(purposes, [Purpose::TakeToken]);
        let mut memory = Memory::default();
        memory.record(steps.iter().find(|step| step.lane() == Lane::Seats).unwrap(), &Outcome::Token(Token(8)), at);
        decide(&facts, &memory, at).steps.iter().any(|step| step.purpose() == Purpose::Reseat)
    };
    assert_eq!([499, 500].map(|after| joins(EndReason::GrantLost, after)), [false, true]);
    assert_eq!([500, 2000].map(|after| joins(EndReason::ListenerFailed, after)), [false, true]);
}

#[test]
fn an_earlier_terms_demotion_that_times_out_says_nothing_about_the_current_term() {
    let now = origin();
    let (facts, mut memory, _) = deposing_for_web_2(now);
    let mut keys = PodKeys::default();
    keys.set(PodKey::Ended, Some(6));
    memory.record(&ApiStep::Demote { pod: facts.pods[1].clone(), keys }.into(), &failure(FaultKind::Unavailable), now);
    memory.begin(&Plan::default(), now);
    assert!(memory.term(Some(Token(7))).first_ending().is_none());
}

#[test]
fn the_first_seat_stays_while_its_claim_is_being_stored_though_the_choice_has_changed() {
    let now = origin();
    let (mut facts, mut memory) = (settled(now), Memory::default());
    demote_web_0(&mut facts);
    Arc::make_mut(&mut facts.election).status = Default::default();
    let mut begin = |facts: &Facts, is_wanted: fn(&Step) -> bool, outcome: Option<Outcome>| {
        let mut plan = decide(facts, &memory, now);
        plan.steps.retain(is_wanted);
        memory.begin(&plan, now);
        plan.steps.iter().zip(outcome).for_each(|(step, outcome)| memory.record(step, &outcome, now));
        plan.steps.len()
    };
    let is_seat_write = |step: &Step| matches!(step, Step::Seats(_));
    begin(&facts, |step| matches!(step, Step::ListPods), Some(Outcome::Listed(Vec::new())));
    assert_eq!(begin(&facts, is_seat_write, Some(Outcome::Token(Token(8)))), 1);
    assert_eq!(begin(&facts, |step| matches!(step, Step::Api(ApiStep::Claim { .. })), None), 1);

    Arc::make_mut(&mut facts.pods[0]).runs_to_completion = true;
    assert_eq!(begin(&facts, is_seat_write, None), 0);
}
