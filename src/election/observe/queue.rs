//! Reads an election that the application runs itself, and works out which pod holds each seat.

use std::{collections::BTreeSet, sync::Arc};

use super::hosts::hosts;
use crate::election::{
    model::{
        Facts, Memory, Pod, Round,
        seat::{self, Recipe, Seat},
    },
    view::{Bar, Ineligibility, Mismatch, Place},
};

/// The most members that are asked whether they hold a nameless seat.
const MOST_ASKED: usize = 32;

/// The application knows nothing of retiring. It leads on in a pod that terminates, until it gives up its seat.
pub fn bar(why: Ineligibility) -> Bar {
    match why {
        Ineligibility::Retired | Ineligibility::Unguarded => Bar::Nothing,
        Ineligibility::Terminating => Bar::Following,
        Ineligibility::ElectionDeleted | Ineligibility::Deselected | Ineligibility::NotReady => Bar::Everything,
    }
}

/// The application's queue, in the order that its library gives it.
pub fn places<'a>(facts: &'a Facts, memory: &Memory, children: &'a [Seat]) -> Vec<Place<'a>> {
    let queue = queue(children);
    let payloads = queue.iter().map(|(seat, _)| seat.payload.as_slice());
    let mut ids = match facts.election.id_pattern.as_deref() {
        None => payloads.map(Some).collect(),
        Some(Ok(pattern)) => pattern.extract(payloads),
        Some(Err(_)) => Vec::new(),
    };
    ids.resize(queue.len(), None);

    let mut seated = BTreeSet::new();
    let place = |((seat, recipe), id): ((&'a Seat, Option<Recipe>), Option<&'a [u8]>)| {
        let occupant = recipe.ok_or(Mismatch::NoMember).and_then(|_| occupant(facts, seat, id.ok_or(Mismatch::NoId)?));
        let occupant =
            occupant.and_then(|pod| if seated.insert(pod.tag) { Ok(pod) } else { Err(Mismatch::Stale(pod)) });
        let id = id.unwrap_or(&seat.payload);
        Place { seat, recipe, id, ours: occupant.is_ok(), pod: occupant.ok(), mismatch: occupant.err() }
    };
    // Seats are matched from the back, because a process that has restarted takes a new seat while its old seat waits
    // to expire.
    let mut places: Vec<Place<'a>> = queue.into_iter().zip(ids).rev().map(place).collect();
    places.reverse();
    if let Some(pod) = holder_of_nameless_head(facts, memory, &places) {
        (places[0].ours, places[0].pod) = (true, Some(pod));
    }
    places
}

fn queue(children: &[Seat]) -> Vec<(&Seat, Option<Recipe>)> {
    let recipe: fn(&Seat) -> Option<Recipe> = match children.iter().filter_map(Seat::recipe).min() {
        Some(curators @ (Recipe::Latch | Recipe::Lock)) => {
            return seat::ordered(curators, children).into_iter().map(|seat| (seat, seat.recipe())).collect();
        }
        Some(_) => Seat::recipe,
        None => |seat| (seat.is_ephemeral && seat.sequence().is_some()).then_some(Recipe::Other),
    };
    // The other libraries go by the number, and pass over a child that has none.
    let mut seats: Vec<_> = children.iter().map(|seat| (seat, recipe(seat))).filter(|(_, it)| it.is_some()).collect();
    seats.sort_by_key(|(seat, _)| seat.sequence());
    seats
}

fn occupant<'a>(facts: &'a Facts, seat: &Seat, id: &[u8]) -> Result<&'a Arc<Pod>, Mismatch<'a>> {
    let election = &facts.election;
    let id = str::from_utf8(id).map_err(|_| Mismatch::Illegible)?;
    let hosts = hosts(id);
    let matches = |pod: &&Arc<Pod>| match election.spec.participant_id {
        Some(_) => election.participant_id(pod) == id,
        None => hosts.iter().any(|host| host.names(pod, &election.namespace)),
    };
    let members: Vec<&Arc<Pod>> = facts.pods.iter().filter(|pod| election.selects(pod)).filter(matches).collect();
    // A pod shares its node with the one that it replaces, and with those that have finished.
    let mut possible = members.iter().copied().filter(|pod| pod.ip.is_some() && seat.written >= pod.started);
    let pod = match (possible.next().or(members.first().copied()), possible.next()) {
        (Some(one), Some(other)) => return Err(Mismatch::Several([one, other])),
        (Some(pod), None) => pod,
        (None, _) if !could_be_an_id(id, election.spec.participant_id.is_some()) => return Err(Mismatch::Illegible),
        (None, _) => return Err(Mismatch::NoMember),
    };
    // The claim needs no clock of ZooKeeper's. The time covers a seat that was not first while its pod lived.
    let led_for_another = election.record().claim().is_some_and(|claim| {
        // If the pod was there before the claim, the earlier match was wrong. Kubernetes keeps only the second, and a
        // doubt must favour the pod: a dead one's seat expires, and a live one's would be stale for good.
        claim.seat == seat.name && claim.pod_uid != pod.uid && pod.created.as_second() > claim.since.0.as_second()
    });
    if led_for_another || seat.written < pod.started { Err(Mismatch::Stale(pod)) } else { Ok(pod) }
}

/// Whether the text could be the id of a contender anywhere. A JSON object is an id only for an application whose ids have a form of their own.
fn could_be_an_id(text: &str, has_template: bool) -> bool {
    let is_binary = text.contains(|c: char| c.is_control() && !c.is_whitespace());
    !text.trim().is_empty() && !is_binary && (has_template || !text.trim_start().starts_with('{'))
}

/// The holder of a nameless first seat: the pod whose term runs on that seat, or else the one member that passes the
/// probe, once all have been asked.
fn holder_of_nameless_head<'a>(facts: &'a Facts, memory: &Memory, places: &[Place<'a>]) -> Option<&'a Arc<Pod>> {
    let (election, head) = (&facts.election, places.first().filter(|head| head.is_nameless())?);
    // A slip in the pattern takes no traffic from the leader.
    if election.spec.probe.is_none() && election.pattern_error().is_none() {
        return None;
    }
    let record = election.record();
    if let Some(claim) = record.claim().filter(|claim| !record.is_term_over() && claim.seat == head.seat.name) {
        return facts.pods.iter().find(|pod| pod.uid == claim.pod_uid);
    }
    if let [only] = passing_holders(facts, memory, places)?[..] { Some(only) } else { None }
}

/// The [`possible_holders`] that pass the probe. `None` until all have answered.
pub fn passing_holders<'a>(facts: &'a Facts, memory: &Memory, places: &[Place<'a>]) -> Option<Vec<&'a Arc<Pod>>> {
    let (mut passing, round) = (Vec::new(), places.first().map(|head| Round::of_seat(&head.seat.name)));
    for pod in possible_holders(facts, places) {
        passing.extend(memory.members.probes.in_round(round, &pod.uid)?.passing_since().map(|_| pod));
    }
    Some(passing)
}

/// The members that may hold the first seat, if that is nameless: those that could lead, and that no other seat names.
pub fn possible_holders<'a>(facts: &'a Facts, places: &[Place<'a>]) -> Vec<&'a Arc<Pod>> {
    if !places.first().is_some_and(Place::is_nameless) {
        return Vec::new();
    }
    let named: BTreeSet<_> = places.iter().skip(1).filter_map(|place| Some(place.pod?.tag)).collect();
    let is_possible = |pod: &&Arc<Pod>| {
        Ineligibility::all(&facts.election, pod).all(|why| bar(why) != Bar::Everything) && !named.contains(&pod.tag)
    };
    facts.pods.iter().filter(is_possible).take(MOST_ASKED).collect()
}
