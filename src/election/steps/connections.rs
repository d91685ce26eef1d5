//! What makes open connections follow the leader: a label for the agent, or an eviction.

use std::sync::Arc;

use crate::{
    api::{Resets, StaleConnections},
    election::{
        model::{Agents, ApiStep, Service, Step},
        term::{State, old_leaders},
        view::{Standing, View, standing},
    },
};

/// What the election's steered Services ask of the agent.
pub fn resets(view: &View<'_>) -> Option<Resets> {
    match view.election.spec.stale_connections {
        Some(StaleConnections::Keep) => None,
        Some(StaleConnections::Reset) => Some(Resets::AtOnce),
        Some(StaleConnections::Evict) | None => {
            (view.facts.capabilities.agents != Agents::Disabled).then_some(Resets::AfterGrace)
        }
    }
}

/// Gives the agent's label to the steered Services of an election that asks for resets, and takes it from its others.
pub fn ask_for_resets(view: &View<'_>) -> Vec<Step> {
    let election = view.election;
    if election.deleted || election.invalid.is_some() {
        return Vec::new();
    }
    let correct = |service: &Arc<Service>| {
        let is_steered = matches!(standing(&election.name, service), Standing::Steered);
        let is_of_other_election =
            !is_steered && service.election.as_ref().is_some_and(|named| *named != election.name);
        let resets = resets(view).filter(|_| is_steered);
        (service.resets != resets && !is_of_other_election)
            .then(|| ApiStep::AskForResets { service: service.clone(), resets }.into())
    };
    view.facts.services.iter().filter_map(correct).collect()
}

/// Evicts the old leaders, once another pod leads and has the traffic.
pub fn evict(state: &State<'_>) -> Vec<Step> {
    let view = state.view;
    if !view.facts.capabilities.may_evict
        || old_leaders::eviction_time(view, state.term).is_none_or(|at| at > view.now.wall)
    {
        return Vec::new();
    }
    let due = old_leaders::at_rest(view, state.term).into_iter().filter(|(old, _)| old.awaits_eviction);
    due.map(|(_, pod)| ApiStep::Evict { pod: pod.clone() }.into()).collect()
}
