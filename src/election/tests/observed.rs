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
