//! The order of the rules, and nothing else.

use super::{
    model::{Facts, Memory, Now, Plan},
    steps::{
        connections, followers, grants, handover, installations, labels, listener,
        outline::outline,
        probes, questions, report,
        route::{self, Route},
        seats, services,
    },
    term::State,
    view::View,
};

/// What to do now. The numbers are those of the table "A handover" in `docs/architecture.md`.
///
/// Each rule gives its step only once the steps before it are done. Services come last, because where they point
/// depends on whether any of the others is failing.
pub fn decide(facts: &Facts, memory: &Memory, now: Now) -> Plan {
    let view = &View::new(facts, memory, now);
    if let Some((plan, wanted)) = installations::give_precedence(view) {
        return memory.schedule_all(plan, wanted, now);
    }
    if facts.election.frozen && !facts.election.deleted {
        return freeze(view);
    }
    let state = &State::of(view);

    let mut wanted = Vec::new();
    wanted.extend(handover::demote(state)); // 1
    wanted.extend(listener::tell_old_leader(state)); // 2
    wanted.extend(state.seating.as_ref().and_then(|_| seats::adopt(view))); // Before any other change to the queue.
    wanted.extend(handover::confirm(state)); // Before 1, if the ending is voluntary.
    wanted.extend(questions::awaited(state)); // Then too, and before 4.
    wanted.extend(seats::vacate(state)); // 4, once 3 is done
    wanted.extend(handover::take_token(state)); // 5
    wanted.extend(handover::claim(state)); // 6
    wanted.extend(handover::promote(state)); // 7
    wanted.extend(listener::tell_new_leader(state)); // 8
    wanted.extend(seats::seat_members(state));

    let labelling = labels::correct(state, seats::is_failing(state));
    let route = route::choose(state, wanted.iter().chain(&labelling));
    wanted.extend(services::steer(state, route)); // 3 and 9
    wanted.extend(services::provide(view));
    wanted.extend(connections::ask_for_resets(view));
    wanted.extend(labelling);
    wanted.extend(followers::correct(state, &wanted)); // After 10.

    // Nothing waits for the rest.
    let mut plan = outline(state, &wanted);
    wanted.extend(report::due(state, &wanted, &mut plan)); // 10
    wanted.extend(services::disown(&facts.election.name, &facts.services).filter(|_| route != Route::Unchanged));
    wanted.extend(listener::give_turn(state));
    wanted.extend(listener::tell_late(state));
    wanted.extend(connections::evict(state));
    wanted.extend(labels::correct_deletion_costs(state));
    wanted.extend(probes::due(state, &mut plan));
    wanted.extend(questions::due(state, &mut plan));
    memory.schedule_all(plan, wanted, now)
}

/// Keeps the leader's grant going. Ask after each decision, and when this plan says, also while the Lease has lapsed:
/// unless the ensemble is private, a grant outlasts an outage of the API server. Of the facts, it needs no
/// Service, no node and no pod but the claimed one.
pub fn renew(facts: &Facts, memory: &Memory, has_lease: bool, now: Now) -> Plan {
    let (view, mut plan) = (&View::new(facts, memory, now), Plan::default());
    if installations::other(view).is_some() {
        return plan;
    }
    let renewal = grants::renew(view, has_lease && !facts.election.frozen, &mut plan);
    memory.schedule(plan, Vec::from_iter(renewal), now)
}

/// Keeps the seats alive and says why nothing else happens, for a spec that this version cannot read.
fn freeze(view: &View<'_>) -> Plan {
    let adoption = seats::adopt(view);
    let plan = Plan { settled: adoption.is_none(), ..Plan::default() };
    view.memory.schedule_all(plan, adoption.into_iter().chain(report::frozen(view)).collect(), view.now)
}

/// Adopts the seats, which is all that can be done before the pods are known. Listing those of a large cluster can
/// take longer than the seats last.
pub fn hold(facts: &Facts, memory: &Memory, now: Now) -> Plan {
    // Pods from a list that is not whole must not change a seat's id.
    let facts = Facts { pods: Vec::new(), ..facts.clone() };
    let view = &View::new(&facts, memory, now);
    let (plan, wanted) = installations::give_precedence(view).unwrap_or_else(|| {
        let adoption = seats::adopt(view);
        (Plan { settled: adoption.is_none(), ..Plan::default() }, Vec::from_iter(adoption))
    });
    memory.schedule_all(plan, wanted, now)
}
