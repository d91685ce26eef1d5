//! Why open connections would not follow the leader, though the election asks for that.

use crate::{
    api::{Reason, StaleConnections},
    election::{
        model::{Agents, Problem, Purpose},
        view::View,
    },
};

/// What the installation lacks altogether. The election goes on without it, and is Stalled.
pub fn lack(view: &View<'_>) -> Option<Problem> {
    let (capabilities, lacking) = (&view.facts.capabilities, |reason, message| Some(Problem { reason, message }));
    match (view.election.spec.stale_connections(), &capabilities.agents) {
        (StaleConnections::Reset, Agents::Disabled) => lacking(
            Reason::NoAgent,
            "staleConnections is Reset, but this installation has no agent, so open connections stay with an old leader; \
             set the chart value agent.enabled=true, and allow privileged pods in the operator's namespace"
                .to_owned(),
        ),
        (StaleConnections::Reset, Agents::Failing(why)) => {
            lacking(Reason::NoAgent, format!("staleConnections is Reset, but {why}"))
        }
        (StaleConnections::Evict, _) if !capabilities.may_evict => lacking(
            Reason::CannotEvict,
            "staleConnections is Evict, but this installation may not evict pods, so open connections stay with an old \
             leader; set the chart value rbac.evict=true"
                .to_owned(),
        ),
        _ => None,
    }
}

/// What fails for some connections only, and often passes by itself. The election stays Ready.
pub fn gap(view: &View<'_>) -> Option<Problem> {
    match (view.election.spec.stale_connections(), &view.facts.capabilities.agents) {
        (StaleConnections::Reset, Agents::Partial(why)) => {
            Some(Problem { reason: Reason::NoAgent, message: format!("staleConnections is Reset, but {why}") })
        }
        (StaleConnections::Evict, _) => view.election.status.old_leaders.iter().find_map(|old| {
            let purpose = Purpose::Evict(view.pod(&old.pod_uid).filter(|pod| !pod.terminating)?.name.clone());
            let fault = view.memory.lanes.fault(&purpose).filter(|_| old.awaits_eviction)?;
            let message = format!("cannot {purpose}, so its connections stay open: {}", fault.message);
            Some(Problem { reason: Reason::CannotEvict, message })
        }),
        _ => None,
    }
}

/// Whether it is too early to say how the agents are.
pub fn is_unknown(view: &View<'_>) -> bool {
    view.election.spec.stale_connections() == StaleConnections::Reset
        && view.facts.capabilities.agents == Agents::Unknown
}
