//! Modes Latch and Selector, in which the operator holds a seat for each eligible member.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::jiff::Timestamp;

use super::{
    model::{
        Facts, Leadership, Memory, Pod, ProbeRecord, ProbeVerdict, Problem, Round,
        seat::{self, Recipe, Seat, Tag},
    },
    term::{probe, silence},
    view::{Bar, Ineligibility, Passes, Place, SeatRules, View, Winner},
};
use crate::api::{Claim, Probe, Token, WhenDisconnected};

pub struct HeldSeats;

impl SeatRules for HeldSeats {
    fn places<'a>(&self, facts: &'a Facts, _: &Memory, children: &'a [Seat]) -> Vec<Place<'a>> {
        let election = Tag::of(&facts.election.uid);
        let pods: BTreeMap<Tag, &Arc<Pod>> = facts.pods.iter().map(|pod| (pod.tag, pod)).collect();
        let place = |seat: &'a Seat| {
            let occupant = seat.occupant(election);
            let pod = occupant.and_then(|tag| pods.get(&tag).copied());
            Place { seat, recipe: seat.recipe(), id: &seat.payload, ours: occupant.is_some(), pod, mismatch: None }
        };
        seat::ordered(Recipe::of(facts.election.spec.mode), children).into_iter().map(place).collect()
    }

    fn movable<'v, 'a>(&self, view: &'v View<'a>) -> Option<&'v [Place<'a>]> {
        view.queue.as_deref()
    }

    fn winner<'a>(&self, _: &View<'a>, _: Option<Timestamp>) -> Option<Winner<'a>> {
        None
    }

    fn recipe(&self, view: &View<'_>) -> Option<(Recipe, &'static str)> {
        let recipe = Recipe::of(view.election.spec.mode);
        Some((recipe, if recipe == Recipe::Latch { "Latch" } else { "Selector" }))
    }

    fn id_of(&self, _: &View<'_>, _: &Pod) -> Option<String> {
        None
    }

    fn bar(&self, _: Ineligibility) -> Bar {
        Bar::Everything
    }

    /// A seat of another session may expire at any time.
    fn vouches_for(&self, seat: &Seat) -> bool {
        seat.held
    }

    /// The token comes from a write after which the seat was first.
    fn token(&self, view: &View<'_>, seat: &Seat) -> Option<Token> {
        let (taken_for, token) = view.memory.queue.taken_token.as_ref()?;
        (*taken_for == seat.name && Some(*token) > view.record.token()).then_some(*token)
    }

    /// A kept leader whose seat has vanished is seated first again, and goes on.
    fn keeps_its_seat<'a>(&self, view: &View<'a>, claim: &'a Claim, _: &Pod, has_led: bool) -> bool {
        let is_kept = view.outlives_its_seat() && has_led;
        let is_reseated = |head: &Place<'_>| is_kept && head.seat.name == view.seat_of_running_term(claim);
        view.places().first().map_or(is_kept, |head| head.is_claimed(claim) || is_reseated(head))
    }

    fn seatless_until(&self, _: &View<'_>, _: &Pod) -> Option<Instant> {
        None
    }

    /// It is safe to keep the leader only where nobody else can lead.
    fn default_when_disconnected(&self, view: &View<'_>) -> WhenDisconnected {
        let is_alone = || match (&view.queue, view.memory.queue.had_foreign_seats) {
            (None, None) => view.record.kept_its_leader_by_default(),
            _ => !view.has_foreign_seats(),
        };
        if view.facts.zookeeper.private && is_alone() { WhenDisconnected::Keep } else { WhenDisconnected::Demote }
    }

    fn chooses_leader(&self) -> bool {
        true
    }

    fn refuses_step_down(&self) -> Option<&'static str> {
        None
    }

    fn leads_unasked(&self, _: &View<'_>, head: &Place<'_>) -> bool {
        !head.ours
    }

    fn may_have_won(&self, _: &View<'_>, _: &Pod) -> bool {
        false
    }

    fn patience(&self, _: &View<'_>) -> Option<Duration> {
        None
    }

    fn round(&self, view: &View<'_>) -> Option<Round> {
        view.record.token().map(Round::Term)
    }

    fn who_passes(&self, probe: &Probe) -> Passes {
        if probe.leader_only { Passes::ToldLeader } else { Passes::EveryMember }
    }

    /// The possible successors are probed from the leader's first failure on, so that one is known by its last failure.
    fn witnesses<'a>(&self, view: &View<'a>, leader: &Pod) -> Vec<&'a Arc<Pod>> {
        let needs_successor = probe::is_suspect(view, leader) && !probe::is_leader_only(view);
        if needs_successor { probe::witnesses(view, leader) } else { Vec::new() }
    }

    fn judge_failure(&self, view: &View<'_>, leader: &Pod, failure: &ProbeRecord) -> ProbeVerdict {
        if view.queue.is_none() || !view.connection().is_up() {
            return ProbeVerdict::Doubtful;
        }
        let silent_since = probe::evidence_since(view, failure);
        if probe::is_leader_only(view) {
            let mut candidates = probe::candidates(view, leader).peekable();
            let another_waits = candidates.peek().is_some();
            let is_better =
                |pod: &Arc<Pod>| silent_since.is_none_or(|since| silence::has_steady_node(view, pod, since));
            return match candidates.any(is_better) || view.foreign_contender_waits() {
                true => ProbeVerdict::Depose,
                false if another_waits && view.node_lost_since(leader).is_none() => ProbeVerdict::Doubtful,
                false => ProbeVerdict::NobodyPasses,
            };
        }
        let result = |pod: &Arc<Pod>| {
            let record = probe::record(view, pod)?;
            let is_clear = silent_since.is_none_or(|since| silence::passes_clearly(view, leader, record, since));
            (is_clear || record.fault().is_some()).then(|| record.passing_since())
        };
        probe::compare(failure, probe::witnesses(view, leader).into_iter().map(result))
    }

    fn possible_winners<'a>(&self, _: &View<'a>) -> Option<Vec<&'a Arc<Pod>>> {
        None
    }

    fn is_led_from_outside(&self, view: &View<'_>) -> bool {
        view.places().first().is_some_and(Place::is_foreign_contender)
    }

    fn without_leader(&self, _: &View<'_>, _: Option<Timestamp>) -> Option<Leadership> {
        None
    }

    fn problem(&self, _: &View<'_>) -> Option<Problem> {
        None
    }

    fn remedy_for_shared_path(&self) -> &'static str {
        "Create this election again with {namespace} in its path."
    }
}
