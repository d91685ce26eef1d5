//! What pods, strangers and ZooKeeper's other clients can send. `calls/tests.rs` has the replies in HTTP.

use fastrand::Rng;

use super::for_all;
use crate::{
    api::{IdPattern, MAX_ID, Reading, Signed, Signer, Token},
    election::{
        hosts,
        seat::{self, Recipe, Seat},
    },
    tests::{mutated, seeds},
};

fn mutated_text(samples: &[&str], rng: &mut Rng) -> String {
    String::from_utf8_lossy(&mutated(rng.choice(samples).unwrap().as_bytes(), rng)).into_owned()
}

#[test]
fn a_reading_or_a_token_that_parses_is_short_and_parses_the_same_again() {
    let mut accepted = 0;
    for_all(|rng| {
        let text = mutated_text(&["9f3a-1 18446744073709551615", "n 0", "9223372036854775807"], rng);
        if let Ok(reading) = text.parse::<Reading>() {
            assert!(reading.nonce.len() <= 64 && reading.to_string().parse() == Ok(reading), "{text:?}");
            accepted += 1;
        }
        if let Ok(token) = text.parse::<Token>() {
            assert!(token.to_string().parse().ok() == Some(token) && token.next() >= token, "{text:?}");
        }
    });
    assert!(accepted > 500);
}

#[test]
fn any_name_of_a_child_has_one_place_in_the_queue() {
    let names = [
        "_c_ba7816bf-8f01-cfea-e3b0-c44298fc1c14-latch-0000000007",
        "_c_ba7816bf8f01cfeae3b0c44298fc1c14-lock--2147483648",
        "领导__lock__2147483647",
    ];
    for_all(|rng| {
        let children = [(); 3].map(|()| Seat { name: mutated_text(&names, rng), ..Seat::default() });
        for seat in &children {
            assert!(matches!(seat.recipe(), None | Some(Recipe::SingleNode)) || seat.sequence().is_some(), "{seat:?}");
            assert!(seat::tags_in(&seat.name).is_none_or(|(election, pod)| seat.occupant(election) == Some(pod)));
        }
        assert_eq!(seat::ordered(Recipe::Latch, &children).len(), 3);
    });
}

#[test]
fn any_payload_gives_an_id_of_its_own_bytes_and_is_shown_within_the_limit() {
    let payloads =
        ["https://[fd00::7%eth0]:8081/status", r#"{"host":"10-0-0-7.data.pod","port":80}"#, "nifi-0.nifi.data.svc."];
    let pattern = IdPattern::new(r#""host":"([^"]+)""#).unwrap();
    for_all(|rng| {
        let payload =
            mutated(rng.choice(payloads).unwrap().as_bytes(), rng).repeat(if rng.u8(..) == 0 { 300 } else { 1 });
        let shown = seat::show_id(&payload, MAX_ID);
        assert!(shown.chars().count() <= MAX_ID && !shown.contains(char::is_control), "{shown:?}");
        assert!(hosts(&String::from_utf8_lossy(&payload)).len() <= 2);
        let id = pattern.extract([payload.as_slice()].into_iter()).pop().flatten();
        assert!(id.is_none_or(|id| payload.as_ptr_range().contains(&id.as_ptr()) && !id.contains(&b'"')));
    });
}

#[test]
fn no_change_to_a_signature_or_to_its_body_passes() {
    let signer = Signer::new("secret").unwrap();
    for seed in seeds(2000) {
        let (rng, body) = (&mut Rng::with_seed(seed), br#"{"event":"isLeader","term":7}"#);
        let (header, other_body) = (signer.sign(body), mutated(body, rng));
        let other = mutated_text(&[&header], rng);
        assert_eq!(Signed::verify(&other, signer.public_key()).is_some(), other == header, "{other:?}");
        assert_eq!(Signed::verify(&header, signer.public_key()).unwrap().covers(&other_body), other_body == body);
    }
}
