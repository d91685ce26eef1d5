//! Why open connections would not follow the leader, though the election asks for that.

use crate::{
    api::{ProblemReason, StaleConnections},
    election::{
        model::{Agents, Effect, Problem, Purpose},
        remedies,
        view::View,
    },
};

pub fn problem(view: &View<'_>) -> Option<Problem> {
    let capabilities = &view.facts.capabilities;
    match (view.election.spec.stale_connections(), &capabilities.agents) {
        (StaleConnections::Reset, Agents::Disabled) => Some(Problem::new(
            ProblemReason::NoAgent,
            Effect::Stalls,
            "staleConnections is Reset, but this installation has no agent, so open connections stay with an old leader",
            "Set the chart value agent.enabled=true, and allow privileged pods in the operator's namespace.",
        )),
        (StaleConnections::Reset, Agents::Missing(problem)) => Some(problem.clone()),
        (StaleConnections::Evict, _) if !capabilities.may_evict => Some(Problem::new(
            ProblemReason::CannotEvict,
            Effect::Stalls,
            "staleConnections is Evict, but this installation may not evict pods, so open connections stay with an old \
             leader",
            "Set the chart value rbac.evict=true.",
        )),
        (StaleConnections::Evict, _) => failed_eviction(view),
        _ => None,
    }
}

fn failed_eviction(view: &View<'_>) -> Option<Problem> {
    let awaited = view.record.old_leaders().iter().filter(|old| old.awaits_eviction);
    let mut pods = awaited.filter_map(|old| view.pod(&old.pod_uid).filter(|pod| !pod.terminating)).peekable();
    pods.peek()?;
    let failed = pods.find_map(|pod| {
        let purpose = Purpose::Evict(pod.name.clone());
        let fault = view.memory.lanes.fault(&purpose)?;
        let message = format!("cannot {purpose}, so its connections stay open: ");
        let problem =
            Problem::new(ProblemReason::CannotEvict, Effect::Degrades, message, remedies::for_write(fault.cause));
        Some(problem.quoting(fault.message.clone()))
    });
    failed.or_else(|| Problem::carried_over(view.last_judged().problem(ProblemReason::CannotEvict)?))
}

/// Whether it is too early to say how the agents are.
pub fn is_unknown(view: &View<'_>) -> bool {
    view.election.spec.stale_connections() == StaleConnections::Reset
        && view.facts.capabilities.agents == Agents::Unknown
}
