//! Asks each rule for its work, and makes a plan of it.

use super::{
    held::HeldSeats,
    model::{Facts, Memory, Now, Plan, Work},
    observe::ObservedSeats,
    steps::{
        broadcast, connections, followers, grants, handover, installations, labels, listener,
        outline::outline,
        probes, questions, readiness, report,
        route::{self, Route},
        seats, services,
    },
    term::State,
    view::{SeatRules, View},
};
use crate::api::Mode;

#[derive(Default)]
struct Wanted(Vec<Work>);

impl Wanted {
    fn of(work: impl IntoIterator<Item: Into<Work>>) -> Self {
        Self(work.into_iter().map(Into::into).collect())
    }

    fn add(&mut self, work: impl IntoIterator<Item: Into<Work>>) {
        self.0.extend(work.into_iter().map(Into::into));
    }
}

/// What to do now. The numbers are those of the table "A handover" in `docs/architecture.md`.
///
/// Each rule gives its step only once the steps before it are done, so the rules' own conditions order a handover. The
/// order here decides only which step gets a lane that two want. Services come after the other steps, because where they
/// point depends on whether any of those is failing.
pub fn decide(facts: &Facts, memory: &Memory, now: Now) -> Plan {
    let view = &view(facts, memory, now);
    if let Some((plan, wanted)) = installations::give_precedence(view) {
        return memory.lanes.schedule_all(plan, wanted, now.instant);
    }
    if facts.election.frozen && !facts.election.deleted {
        return freeze(view);
    }
    let state = &State::of(view);

    let mut wanted = Wanted::default();
    wanted.add(handover::demote(state)); // 1
    wanted.add(listener::tell_old_leader(state)); // 2
    wanted.add(state.seating.as_ref().and_then(|_| seats::adopt(view))); // Adoption gets the lane of the seats first.
    wanted.add(handover::confirm(state)); // A voluntary step 1 waits for this.
    wanted.add(questions::awaited(state)); // A voluntary step 1 and step 4 wait for this.
    wanted.add(seats::vacate(state)); // 4
    wanted.add(handover::take_token(state)); // 5
    wanted.add(handover::claim(state)); // 6
    wanted.add(handover::promote(state)); // 7
    wanted.add(listener::tell_new_leader(state)); // 8
    wanted.add(seats::seat_members(state));

    let labelling = Wanted::of(labels::correct(state, seats::is_failing(state)));
    let route = route::choose(state, wanted.0.iter().chain(&labelling.0));
    wanted.add(services::steer(state, route)); // 3 and 9
    wanted.add(services::provide(view));
    wanted.add(connections::ask_for_resets(view));
    wanted.add(labelling.0);
    wanted.add(followers::correct(state, &wanted.0)); // This waits for step 10.
    wanted.add(readiness::correct(state));
    wanted.add(labels::give_keys(view));

    // Nothing waits for the rest.
    let mut plan = outline(state, &wanted.0);
    wanted.add(report::due(state, &wanted.0, &mut plan)); // 10
    wanted.add(broadcast::at_once(state));
    wanted.add(services::disown(&facts.election.name, &facts.services).filter(|_| route != Route::Unchanged));
    wanted.add(listener::give_turn(state));
    wanted.add(listener::tell_late(state));
    wanted.add(connections::evict(state));
    wanted.add(labels::correct_deletion_costs(state));
    wanted.add(probes::due(state, &mut plan));
    wanted.add(questions::due(state, &mut plan));
    memory.lanes.schedule_all(plan, wanted.0, now.instant)
}

/// Keeps the leader's grant going. Ask after each decision, and when this plan says, also while the Lease has lapsed:
/// unless the ensemble is private, a grant outlasts an outage of the API server. Of the facts, it needs no
/// Service, no node and no pod but the claimed one.
pub fn renew(facts: &Facts, memory: &Memory, has_lease: bool, now: Now) -> Plan {
    let (view, mut plan) = (&view(facts, memory, now), Plan::default());
    if installations::other(view).is_some() {
        return plan;
    }
    let renewal = grants::renew(view, has_lease && !facts.election.frozen, &mut plan);
    memory.lanes.schedule(plan, Wanted::of(renewal).0, now.instant)
}

/// Keeps the seats alive and says why nothing else happens, for a spec that this version cannot read.
fn freeze(view: &View<'_>) -> Plan {
    let adoption = seats::adopt(view);
    let plan = Plan { settled: adoption.is_none(), ..Plan::default() };
    let wanted = Wanted::of(adoption.into_iter().chain(report::frozen(view)));
    view.memory.lanes.schedule_all(plan, wanted.0, view.now.instant)
}

/// Adopts the seats, which is all that can be done before the pods are known. Listing the pods of a large cluster can
/// take longer than the seats last.
pub fn hold(facts: &Facts, memory: &Memory, now: Now) -> Plan {
    // Pods from a list that is not whole must not change a seat's id.
    let facts = Facts { pods: Vec::new(), ..facts.clone() };
    let view = &view(&facts, memory, now);
    let (plan, wanted) = installations::give_precedence(view).unwrap_or_else(|| {
        let adoption = seats::adopt(view);
        (Plan { settled: adoption.is_none(), ..Plan::default() }, Wanted::of(adoption).0)
    });
    memory.lanes.schedule_all(plan, wanted, now.instant)
}

fn view<'a>(facts: &'a Facts, memory: &'a Memory, now: Now) -> View<'a> {
    let seats: &dyn SeatRules = match facts.election.spec.mode {
        Mode::Latch | Mode::Selector => &HeldSeats,
        Mode::Observe => &ObservedSeats,
    };
    View::new(facts, memory, seats, now)
}
