//! When probes and reports are sent.

use super::*;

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
