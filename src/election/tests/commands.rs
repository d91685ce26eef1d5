//! Calls that fail under a healthy command, and the trial of a release.

use super::*;
use crate::api::{Event, Reading};

/// The settled election with grants, as a replica finds it that has just taken over.
fn granted(mode: Mode, now: Now) -> Facts {
    let mut facts = settled(now);
    let election = Arc::make_mut(&mut facts.election);
    election.spec.mode = mode;
    election.spec.listener = serde_json::from_value(json!({"port": 9090, "grantSeconds": 20})).unwrap();
    let seats = facts.zookeeper.children.iter().flat_map(|seats| seats.iter()).zip(&facts.pods).enumerate();
    let seats = seats.map(|(number, (seat, pod))| Seat {
        name: seat::seat_prefix(mode, Tag::of(&election.uid), pod.tag) + &format!("{number:010}"),
        ..seat.clone()
    });
    let seats: Arc<[Seat]> = seats.collect();
    let claim = election.status.claim.as_mut().unwrap();
    (claim.grant, claim.seat) = (Some(GrantRecord { seconds: 20, private: false }), seats[0].name.clone());
    facts.zookeeper.children = Some(seats);
    facts.zookeeper.safe_until = later(now, 9999).instant;
    facts.zookeeper.marker = Some(Marker { made: now.instant, found: Some(later(now, 9999).instant) });
    facts
}

/// Starts the step that is due for this purpose.
fn start(facts: &Facts, memory: &mut Memory, purpose: Purpose, now: Now) -> Step {
    let plan = decide(facts, memory, now);
    let mut steps = plan.steps.iter().cloned().chain(renew(facts, memory, true, now).steps);
    let step = steps.find(|step| step.purpose() == purpose).unwrap_or_else(|| panic!("{purpose} is not due"));
    memory.begin(&Plan { steps: vec![step.clone()], ..plan }, now);
    step
}

fn call(event: Event) -> Purpose {
    Purpose::Deliver(event, "web-0".into())
}

fn reading() -> Outcome {
    Outcome::Reading(Reading { nonce: "it".into(), clock: 0 })
}

fn ends_the_term(facts: &Facts, memory: &Memory, now: Now) -> bool {
    decide(facts, memory, now).steps.iter().any(|step| matches!(step, Step::Api(ApiStep::Demote { .. })))
}

#[test]
fn one_lost_call_after_a_takeover_does_not_end_a_turn() {
    let now = origin();
    let (facts, mut memory) = (granted(Mode::Selector, now), Memory::default());
    let first = start(&facts, &mut memory, call(Event::StillLeader), now);
    memory.record(&first, &failure(FaultKind::Unavailable), now);
    assert!(!ends_the_term(&facts, &memory, later(now, 2)));
    assert!(ends_the_term(&facts, &memory, later(now, 16)));
}

#[test]
fn a_renewal_that_has_overtaken_is_leader_does_not_end_the_term_but_a_later_refusal_does() {
    let now = origin();
    let (facts, mut memory) = (granted(Mode::Latch, now), Memory::default());
    for (purpose, outcome) in [(call(Event::StillLeader), reading()), (Purpose::Prove, Outcome::Done)] {
        let step = start(&facts, &mut memory, purpose, now);
        memory.record(&step, &outcome, now);
    }
    let is_leader = start(&facts, &mut memory, call(Event::IsLeader), now);
    for (second, ends) in [(2, false), (3, true)] {
        let renewal = start(&facts, &mut memory, call(Event::StillLeader), later(now, second));
        memory.record(&renewal, &failure(FaultKind::Refused), later(now, second));
        memory.record(&is_leader, &Outcome::Done, later(now, second));
        assert_eq!(ends_the_term(&facts, &memory, later(now, second)), ends);
    }
}

#[test]
fn a_release_that_has_failed_is_tried_again_only_after_the_back_off() {
    let now = origin();
    let mut facts = granted(Mode::Latch, now);
    for (index, pod) in facts.pods.iter_mut().map(Arc::make_mut).enumerate() {
        let (template, readiness_gate) =
            if index == 2 { ("new", ReadinessGate::Closed) } else { ("old", ReadinessGate::Open) };
        pod.revision = Some(Revision { workload: Tag::default(), template: Tag::of_bytes(template.as_bytes()) });
        // An old pod that has replaced an evicted one is newer than the new pod.
        pod.created = now.wall + Duration::from_secs(u64::from(index == 1));
        pod.exec = Some(Exec { readiness_gate, ..Exec::default() }.into());
    }
    let status = &mut Arc::make_mut(&mut facts.election).status;
    let (since, pod) = (MicroTime(now.wall), "web-2".to_owned());
    status.leader = Some(Leader { id: "web-0".into(), pod: Some("web-0".into()), node: None, since: since.clone() });
    let reason = EndReason::GrantLost;
    status.history = vec![PastTerm {
        term: Token(6),
        pod,
        from: since.clone(),
        to: since,
        reason,
        detail: None,
        not_started: false,
    }];
    for (minutes, hands_over) in [(14, false), (15, true)] {
        let now = Now { wall: now.wall + Duration::from_secs(minutes * 60), ..now };
        let steps = decide(&facts, &Memory::default(), now).steps;
        assert_eq!(steps.iter().any(|step| step.purpose() == Purpose::Confirm), hands_over);
        assert!(!steps.iter().any(|step| matches!(step, Step::Api(ApiStep::SetReadinessGate { .. }))));
    }
}
