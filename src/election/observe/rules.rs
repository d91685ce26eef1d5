//! The answers that the common rules get in mode Observe.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::jiff::Timestamp;

use super::{conditions, queue, winner};
use crate::{
    api::{Claim, Probe, Token, WhenDisconnected},
    election::{
        model::{
            Facts, Leadership, Memory, Pod, ProbeRecord, ProbeVerdict, Problem, Round,
            seat::{Recipe, Seat},
        },
        term::probe,
        view::{Bar, Ineligibility, Passes, Place, SeatRules, View, Winner},
    },
};

/// How long Services stay with a pod that has lost its seat, while the next winner has yet to pass the probe. To close
/// them would use up kube-proxy's one batch of that second, and keep clients from a winner that is ready sooner.
const PATIENCE: Duration = Duration::from_millis(750);
/// How long a leader has to take a seat again. A probe that every pod passes must not keep it for ever.
const WITHOUT_A_SEAT: Duration = Duration::from_secs(20);

pub struct ObservedSeats;

impl SeatRules for ObservedSeats {
    fn places<'a>(&self, facts: &'a Facts, memory: &Memory, children: &'a [Seat]) -> Vec<Place<'a>> {
        queue::places(facts, memory, children)
    }

    fn movable<'v, 'a>(&self, _: &'v View<'a>) -> Option<&'v [Place<'a>]> {
        None
    }

    fn winner<'a>(&self, view: &View<'a>, rejoin_at: Option<Timestamp>) -> Option<Winner<'a>> {
        let head = view.places().first().copied().filter(|_| winner::is_due(view, rejoin_at));
        Some(Winner { head, contenders: winner::contenders(view) })
    }

    fn recipe(&self, view: &View<'_>) -> Option<(Recipe, &'static str)> {
        view.places().iter().find_map(|place| Some((place.recipe?, "the first seat")))
    }

    fn id_of(&self, view: &View<'_>, pod: &Pod) -> Option<String> {
        view.place_of(pod).map(Place::shown_id).or_else(|| view.record.leader_id().map(str::to_owned))
    }

    fn bar(&self, why: Ineligibility) -> Bar {
        queue::bar(why)
    }

    fn vouches_for(&self, _: &Seat) -> bool {
        true
    }

    /// An observer makes no write, so the token comes from the seat's own zxid.
    fn token(&self, view: &View<'_>, seat: &Seat) -> Option<Token> {
        view.record.token().map(Token::next).max(Some(Token(seat.czxid)))
    }

    /// Two recipes have two leaders, and nothing says which of them the application means.
    fn keeps_its_seat<'a>(&self, view: &View<'a>, claim: &'a Claim, pod: &Pod, has_led: bool) -> bool {
        match view.places().first() {
            Some(head) => head.is_claimed(claim) && view.other_recipe().is_none(),
            None => has_led && self.seatless_until(view, pod).is_some(),
        }
    }

    /// A leader that passes the probe goes on for a while, since it has no rival yet.
    fn seatless_until(&self, view: &View<'_>, leader: &Pod) -> Option<Instant> {
        let is_seatless = view.queue.as_ref().is_some_and(Vec::is_empty);
        let serves = view.election.spec.probe.is_some() && !probe::is_suspect(view, leader);
        let until = view.memory.queue.empty_since.unwrap_or(view.now.instant) + WITHOUT_A_SEAT;
        (is_seatless && serves && until > view.now.instant).then_some(until)
    }

    fn default_when_disconnected(&self, _: &View<'_>) -> WhenDisconnected {
        WhenDisconnected::Keep
    }

    fn chooses_leader(&self) -> bool {
        false
    }

    fn refuses_step_down(&self) -> Option<&'static str> {
        Some("in mode Observe the application decides who leads, so a step-down does not apply")
    }

    /// The election's own pods do not wait for the operator either.
    fn leads_unasked(&self, view: &View<'_>, head: &Place<'_>) -> bool {
        !view.record.claim().is_some_and(|claim| head.is_claimed(claim))
    }

    /// A winner that has no term is about to lead, or is unwell.
    fn may_have_won(&self, view: &View<'_>, pod: &Pod) -> bool {
        view.queue.is_none() || winner::of(view).is_some_and(|winner| winner.uid == pod.uid)
    }

    fn patience(&self, view: &View<'_>) -> Option<Duration> {
        view.election.spec.probe.as_ref().map(|_| PATIENCE)
    }

    /// The winner is probed before it has a term, so results count while one seat is first.
    fn round(&self, view: &View<'_>) -> Option<Round> {
        let claimed = view.record.claim().map(|claim| &claim.seat);
        view.places().first().map(|head| &head.seat.name).or(claimed).map(|seat| Round::of_seat(seat))
    }

    fn who_passes(&self, _: &Probe) -> Passes {
        Passes::Winner
    }

    /// Any answer from another member shows that a silent leader is at fault, and not the operator's network.
    fn witnesses<'a>(&self, view: &View<'a>, leader: &Pod) -> Vec<&'a Arc<Pod>> {
        if !probe::is_silent(view, leader) {
            return Vec::new();
        }
        let others = view.facts.pods.iter().filter(|pod| pod.uid != leader.uid && view.is_eligible(pod));
        let mut others = Vec::from_iter(others);
        others.sort_by_key(|pod| pod.node == leader.node);
        others.truncate(probe::WITNESSES);
        others
    }

    fn judge_failure(&self, view: &View<'_>, leader: &Pod, failure: &ProbeRecord) -> ProbeVerdict {
        let witnesses = self.witnesses(view, leader);
        let answers = witnesses.iter().map(|pod| probe::record(view, pod).map(|record| record.answering_since()));
        if witnesses.is_empty() { ProbeVerdict::Depose } else { probe::compare(failure, answers) }
    }

    fn possible_winners<'a>(&self, view: &View<'a>) -> Option<Vec<&'a Arc<Pod>>> {
        let mut pods = queue::possible_holders(view.facts, view.places());
        pods.extend(winner::of(view).filter(|winner| pods.iter().all(|pod| pod.uid != winner.uid)));
        Some(pods)
    }

    fn is_led_from_outside(&self, view: &View<'_>) -> bool {
        conditions::leads_elsewhere(view)
    }

    fn without_leader(&self, view: &View<'_>, rejoin_at: Option<Timestamp>) -> Option<Leadership> {
        conditions::without_leader(view, rejoin_at)
    }

    fn problem(&self, view: &View<'_>) -> Option<Problem> {
        conditions::problem(view)
    }

    fn remedy_for_shared_path(&self) -> &'static str {
        "Give each application a path of its own."
    }
}
