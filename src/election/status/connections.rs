//! Why open connections would not follow the leader.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::{
    api::{ProblemReason, StaleConnections},
    election::{
        model::{Agents, Effect, Problem, Purpose, Service},
        remedies,
        view::{Standing, View, standing},
    },
};

pub fn problem(view: &View<'_>) -> Option<Problem> {
    let capabilities = &view.facts.capabilities;
    match (view.election.spec.stale_connections, &capabilities.agents) {
        (None | Some(StaleConnections::Reset), _) if is_gated(view) => None,
        (Some(StaleConnections::Reset), Agents::Disabled) => Some(Problem::new(
            ProblemReason::NoAgent,
            Effect::Stalls,
            "staleConnections is Reset, but this installation has no agent, so open connections stay with an old leader",
            "Set the chart value agent.enabled=true, or remove the kustomize component no-agent. Allow privileged pods \
             in the operator's namespace.",
        )),
        (Some(StaleConnections::Reset), Agents::Missing(problem)) => Some(problem.clone()),
        // An election that has not asked for the agent runs as well as it can.
        (None, Agents::Missing(problem)) if tcp_targets(view).next().is_some() => {
            Some(Problem { effect: Effect::Degrades, ..problem.clone() })
        }
        // A new replica has yet to hear from the agents.
        (None | Some(StaleConnections::Reset), Agents::Unknown) => {
            Problem::carried_over(view.last_judged().problem(ProblemReason::NoAgent)?)
        }
        (Some(StaleConnections::Evict), _) if !capabilities.may_evict => Some(Problem::new(
            ProblemReason::CannotEvict,
            Effect::Stalls,
            "staleConnections is Evict, but this installation may not evict pods",
            "Set the chart value rbac.evict=true, or add the kustomize component evict.",
        )),
        (Some(StaleConnections::Evict), _) => failed_eviction(view),
        _ => None,
    }
}

fn tcp_targets<'a>(view: &View<'a>) -> impl Iterator<Item = &'a IntOrString> {
    let is_steered = |service: &&Arc<Service>| matches!(standing(&view.election.name, service), Standing::Steered);
    view.facts.services.iter().filter(is_steered).flat_map(|service| &service.tcp_targets)
}

/// Whether all TCP through the steered Services goes to gates, which need no agent.
fn is_gated(view: &View<'_>) -> bool {
    let is_gate = |port: &IntOrString| match view.members().next() {
        Some(_) => view.members().all(|pod| pod.has_gate_at(port)),
        None => view.election.spec.gate_ports().any(|gate| *port == IntOrString::Int(gate.into())),
    };
    tcp_targets(view).next().is_some() && tcp_targets(view).all(is_gate)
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
