//! Where Services point while a handover is held up.

use super::*;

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

    // The leader has been demoted, and a foreign contender is next.
    demote_web_0(&mut facts);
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
fn the_followers_do_not_change_while_a_service_has_yet_to_move_to_a_leader_that_the_status_names() {
    let now = origin();
    let mut facts = settled(now);
    let election = Arc::make_mut(&mut facts.election);
    election.spec.service = serde_json::from_value(json!({"ports": [{"port": 80}], "followers": true})).unwrap();
    election.status.leader =
        Some(Leader { id: String::new(), pod: Some("web-0".into()), node: None, since: MicroTime(now.wall) });
    let adjusts = |facts: &Facts| {
        let steps = decide(facts, &Memory::default(), now).steps;
        steps.iter().filter(|step| matches!(step, Step::Api(ApiStep::Adjust { .. }))).count()
    };
    assert_eq!(adjusts(&facts), 2);

    Arc::make_mut(&mut facts.services[0]).selector = [(PodKey::Member.of("web"), "web-2".into())].into_iter().collect();
    assert_eq!(adjusts(&facts), 0);
}

/// A replica that takes over may adopt the seats of an election that was deleted meanwhile, and whose leader nobody demoted.
#[test]
fn a_deleted_elections_seats_stay_while_its_leader_has_the_role_or_the_traffic() {
    let mut facts = settled(origin());
    let (new, claimed) = (Election::default(), facts.election.clone());
    assert!(may_still_lead("web", Some(&new), &facts.pods, &[]));
    assert!(!may_still_lead("web", Some(&claimed), &facts.pods, &facts.services), "that is the successor's leader");
    demote_web_0(&mut facts);
    assert!(may_still_lead("web", None, &facts.pods, &facts.services));
    assert!(!may_still_lead("web", None, &facts.pods, &[]));
}
