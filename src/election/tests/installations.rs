//! Two installations that watch one namespace.

use super::*;

#[test]
fn a_later_installation_only_asks_until_the_earlier_fails_to_answer_and_an_earlier_takes_over_at_once() {
    let now = origin();
    let (mut facts, mut memory) = (settled(now), Memory::default());
    // The second installation's ZooKeeper has none of the seats, which would otherwise end the term.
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
    election.status.leader =
        Some(Leader { id: String::new(), pod: Some("web-0".into()), node: None, since: MicroTime(now.wall) });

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
