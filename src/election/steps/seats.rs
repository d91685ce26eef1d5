//! The writes that make the queue what the seating says.

use std::sync::Arc;

use super::{handover, labels, services};
use crate::election::{
    model::{NewSeat, Pod, Purpose, Reseat, SeatStep, Step, seat},
    term::{Choice, Seating, State},
    view::{Place, View},
};

/// Takes over the seats that another session holds, and renews those whose id has changed.
///
/// Setting a seat's data would use up the watch of a Java latch that waits behind it, so the seat is replaced.
pub fn adopt(view: &View<'_>) -> Option<Step> {
    let renewed = |place: &Place<'_>| {
        let member = place.pod.filter(|pod| view.is_eligible(pod));
        let payload =
            member.map_or_else(|| place.seat.payload.clone(), |pod| view.election.participant_id(pod).into_bytes());
        (!place.seat.held || payload != place.seat.payload).then(|| NewSeat { name: place.seat.name.clone(), payload })
    };
    let seats: Vec<NewSeat> = view
        .seats
        .movable(view)?
        .iter()
        .filter(|place| place.ours && view.connection().is_up())
        .filter_map(renewed)
        .take(Reseat::BATCH)
        .collect();
    (!seats.is_empty()).then_some(SeatStep::Adopt(seats).into())
}

/// Gives up the first seat, once nothing is left of its term.
pub fn vacate(state: &State<'_>) -> Option<Step> {
    let seating = state.seating.as_ref().filter(|seating| seating.vacates)?;
    // With nobody behind the first seat, join before leaving: only a seat that exists is sure to be next, and that
    // spares the Services a gap. A successor that has no seat yet needs the same.
    if (seating.new_head.is_none() || state.choice == Choice::Unseated) && !seating.joining.is_empty() {
        let room = state.view.facts.zookeeper.room;
        let join = new_seats(state.view, seating, room.max(1));
        return if_connected(state.view, Reseat { join, overdraws: room == 0, ..Reseat::default() });
    }
    // A late answer can change the choice while the claim for the first seat is being stored. That term must begin.
    let may_vacate = state.choice != Choice::Open
        && !handover::is_claiming(state.view)
        && labels::no_other_leader(state)
        && (!seating.hands_over_to_others() || services::are_closed(state));
    may_vacate.then(|| rearrange(state.view, seating)).flatten()
}

/// Seats new members and removes those that have gone, while the first seat stays.
pub fn seat_members(state: &State<'_>) -> Option<Step> {
    rearrange(state.view, state.seating.as_ref().filter(|seating| !seating.vacates)?)
}

/// Whether the latest change to the queue has failed.
pub fn is_failing(state: &State<'_>) -> bool {
    let is_wanted = || vacate(state).or_else(|| seat_members(state)).is_some();
    state.view.memory.lanes.fault(&Purpose::Reseat).is_some() && is_wanted()
}

fn rearrange(view: &View<'_>, seating: &Seating<'_>) -> Option<Step> {
    // Seats leave from the back, so that the first seat goes in the last batch.
    let leave = seating.leaving.iter().rev().take(Reseat::BATCH).map(|place| place.seat.name.clone()).collect();
    let mut change = Reseat { leave, ..Reseat::default() };
    if seating.leaving.len() <= Reseat::BATCH {
        change.new_head = seating
            .new_head
            .filter(|new_head| seating.vacates && new_head.ours)
            .map(|new_head| new_head.seat.name.clone());
        change.join = new_seats(view, seating, Reseat::BATCH);
    }
    if_connected(view, change)
}

fn new_seats(view: &View<'_>, seating: &Seating<'_>, most: usize) -> Vec<NewSeat> {
    let new_seat = |pod: &&Arc<Pod>| NewSeat {
        name: seat::seat_prefix(view.election.spec.mode, view.tag, pod.tag),
        payload: view.election.participant_id(pod).into_bytes(),
    };
    seating.joining.iter().take(most.min(Reseat::BATCH)).map(new_seat).collect()
}

fn if_connected(view: &View<'_>, change: Reseat) -> Option<Step> {
    let changes = !change.leave.is_empty() || !change.join.is_empty();
    (changes && view.connection().is_up()).then(|| SeatStep::Reseat(change).into())
}
