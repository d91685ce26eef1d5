//! The condition LeaderElected: whether somebody leads, and if not, why.

use std::sync::Arc;

use super::{candidates, commands, progress::Progress, queue, services, wording::some_of};
use crate::{
    api::{Leader, LeaderState, Mode, ProblemReason, keys},
    election::{
        model::{Effect, Fault, Leadership, Pod, ProbeVerdict, Problem, Topic},
        remedies,
        term::{
            Choice, Stage, State, Term,
            next_turn::{self, Wait},
            probe, rejoin_at, silence,
        },
        view::{Handicap, Ineligibility, Passes, View},
    },
};

/// The condition holds only if somebody leads and is not known to fail, and no Service can reach anything else.
pub fn judge<'a>(state: &State<'a>, leader: Option<&Leader>, progress: &Progress<'a>) -> Leadership {
    let leadership = who_leads(state, leader, progress);
    if !leadership.holds() {
        return leadership;
    }
    let conflict = services::conflict(state.view).filter(|conflict| conflict.effect == Effect::Blocks);
    let failure = || progress.problem(state).filter(|_| progress.fails_to_route(state.view));
    conflict.or_else(failure).map_or(leadership, Leadership::Problem)
}

fn who_leads(state: &State<'_>, leader: Option<&Leader>, progress: &Progress<'_>) -> Leadership {
    let view = state.view;
    if let Some(Leader { pod: Some(name), .. }) = leader {
        return match state.term.and_then(|term| term.serving(view)).filter(|_| progress.has_routed(view)) {
            Some(pod) => our_leader(state, pod),
            None => {
                Leadership::new(LeaderState::HandingOver, format!("labels and Services do not agree on pod {name}"))
            }
        };
    }
    if view.election.path_taken_by.is_some() {
        return Leadership::blocked();
    }
    let unread = || view.seats.without_leader(view, rejoin_at(view, state.term));
    (!queue::is_spoilt(view)).then(unread).flatten().unwrap_or_else(|| match leader {
        Some(Leader { id, .. }) => Leadership::new(
            LeaderState::ForeignLeader,
            format!("\"{id}\" leads, and is not one of this election's pods"),
        ),
        None => nobody(state),
    })
}

pub fn handing_over(pod: &str) -> Leadership {
    Leadership::new(LeaderState::HandingOver, format!("pod {pod} is next"))
}

/// The handover to this pod is done, as far as it can be.
fn our_leader(state: &State<'_>, pod: &Pod) -> Leadership {
    let (view, name) = (state.view, &pod.name);
    if let Some(problem) = kept_though_unwell(state, pod).or_else(|| nobody_passes_probe(view, pod)) {
        Leadership::Problem(problem)
    } else if view.seats.seatless_until(view, pod).is_some() {
        Leadership::new(
            LeaderState::PodLeads,
            format!("pod {name} leads, as it passes the probe and the path has no seat"),
        )
    } else if let Some(fault) =
        probe::record(view, pod).and_then(|it| it.fault()).filter(|_| probe::is_starting(view, pod))
    {
        let message = format!("pod {name} has yet to pass the probe, and has 60 seconds to start: {}", fault.message);
        Leadership::with_remedy(LeaderState::HandingOver, message, "If that lasts, look at the pod's log.")
    } else if awaits_first_pass(state, pod) {
        Leadership::new(LeaderState::HandingOver, format!("pod {name} has yet to pass the probe"))
    } else {
        Leadership::new(LeaderState::PodLeads, format!("pod {name} leads"))
    }
}

/// Reports a leader that clients get nothing from, and that a pause or the loss of ZooKeeper keeps.
fn kept_though_unwell(state: &State<'_>, pod: &Pod) -> Option<Problem> {
    let (view, claim) = (state.view, state.term?.claim);
    let (keeper, remedy) = if view.is_paused() {
        (
            "the election is paused",
            "Mend the pod, or have it replaced: kubectl zoocrat resume, or kubectl zoocrat step-down.",
        )
    } else if view.is_cut_off() {
        ("nobody can be promoted without ZooKeeper", "Mend the pod, or bring ZooKeeper back.")
    } else if silence::judge_node(view, pod) == ProbeVerdict::NobodyPasses {
        ("no other member is on a node that answers", "Bring the node back, and spread the members over several nodes.")
    } else {
        return None;
    };
    let record = probe::record(view, pod);
    let ailment = match record.and_then(|record| record.fault()).filter(|_| probe::has_failed(view, pod)) {
        _ if view.election.spec.listener.is_some() && pod.has_restarted_since(claim) => {
            "has restarted since its listener was told that it leads".to_owned()
        }
        _ if !view.election.finds_ready(pod) => "is not ready".to_owned(),
        Some(fault) => format!("fails the probe ({})", fault.message),
        None if matches!(silence::judge_node(view, pod), ProbeVerdict::Depose | ProbeVerdict::NobodyPasses) => {
            Handicap::NodeLost.to_string()
        }
        None => return still_reported(view, pod, ProblemReason::LeaderUnwell),
    };
    let message = format!("pod {} {ailment}, and stays because {keeper}", pod.name);
    Some(Problem::new(ProblemReason::LeaderUnwell, Effect::Degrades, message, remedy))
}

fn nobody_passes_probe(view: &View<'_>, pod: &Pod) -> Option<Problem> {
    let reported = still_reported(view, pod, ProblemReason::NobodyPassesProbe);
    let Some(fault) = probe::record(view, pod).and_then(|record| record.fault()) else { return reported };
    // Once reported, the problem stays while the leader fails, whatever else is in doubt for a moment.
    (reported.is_some() || probe::judge(view, pod) == ProbeVerdict::NobodyPasses).then(|| not_deposed(view, pod, fault))
}

/// A problem of this term's probe that the status has, until the leader passes.
fn still_reported(view: &View<'_>, leader: &Pod, reason: ProblemReason) -> Option<Problem> {
    let may_fail =
        view.election.spec.probe.is_some() && view.record.has_leader_accepted() && !probe::passes(view, leader);
    Problem::carried_over(view.last_judged().problem(reason).filter(|_| may_fail)?)
}

fn not_deposed(view: &View<'_>, pod: &Pod, fault: &Fault) -> Problem {
    let passes = probe::who_passes(view);
    let lacking = match (passes, view.election.spec.candidates().check.is_some()) {
        (Some(Passes::Winner), _) => "answers",
        (Some(Passes::EveryMember) | None, false) => "passes it",
        (Some(Passes::EveryMember) | None, true) => "passes it and the check",
        (Some(Passes::ToldLeader), false) => "is seated",
        (Some(Passes::ToldLeader), true) => "passes the check",
    };
    let message = format!(
        "pod {} fails the probe, but is not replaced, because no other member {lacking}: {}",
        pod.name, fault.message
    );
    let remedy = if passes == Some(Passes::Winner) { remedies::for_observed_probe } else { remedies::for_probe };
    Problem::new(ProblemReason::NobodyPassesProbe, Effect::Degrades, message, remedy(fault.cause))
        .quoting(fault.quote())
}

/// Whether a new leader must pass the probe before it is reported. It need not if it follows straight on a working one,
/// and is not known to fail.
fn awaits_first_pass(state: &State<'_>, pod: &Pod) -> bool {
    let (view, last) = (state.view, state.view.last_judged());
    let start = state.term.and_then(|term| probe::start(view, term.claim));
    view.election.spec.probe.is_some()
        && start.is_none_or(|start| start <= view.now.wall)
        && !probe::passes(view, pod)
        && view.record.routed_since().is_none()
        && (!last.is_ready()
            || last.no_working_leader_since().is_some()
            || view.memory.members.probes.is_failing(Topic::Probe, &pod.uid))
}

fn nobody(state: &State<'_>) -> Leadership {
    let view = state.view;
    if view.facts.zookeeper.problem.is_some() {
        return Leadership::blocked();
    } else if view.queue.is_none() {
        return Leadership::Problem(queue::disconnected(view));
    }
    let seated = view.places().iter().filter_map(|place| place.pod).find(|pod| view.is_eligible(pod));
    let Some(next) = seated.or_else(|| view.facts.pods.iter().find(|pod| view.is_eligible(pod))) else {
        return no_eligible_member(view);
    };
    if queue::is_spoilt(view) || (seated.is_none() && queue::full_session(state).is_some()) {
        Leadership::blocked()
    } else if let Some(term) = state.term.filter(|term| !term.is_over()) {
        match state.awaits_grant() {
            _ if let Some(pod) = state.stopping_pod() => Leadership::new(
                LeaderState::HandingOver,
                format!("the handover waits for the work in pod {} to stop", pod.name),
            ),
            Some(_) => awaited_grant(view, &format!("pod {}", term.claim.pod)),
            None => handover_under_way(view, term),
        }
    } else if next_turn::obstacle(view).is_some() {
        Leadership::blocked()
    } else if let Some(problem) = commands::unguarded(view) {
        Leadership::Problem(problem)
    } else if state.choice == Choice::Nobody {
        Leadership::Problem(candidates::nobody_passes_check("every eligible member fails candidates.check"))
    } else if matches!(state.choice, Choice::Open) && !next_turn::must_wait(view, state.term) {
        Leadership::new(LeaderState::HandingOver, "the next leader is being chosen")
    } else if let Some(wait) = next_turn::wait(view, state.term) {
        let message = match wait {
            Wait::Until(at) => format!("pod {} takes the next turn at {at:.0}", next.name),
            Wait::ForReplacement(at) => format!("the retry waits for the deleted pod's replacement, until {at:.0}"),
            Wait::Suspended => "turns are suspended".to_owned(),
            Wait::ForRequest => "the schedule names no time that comes, so only run-now starts a turn".to_owned(),
        };
        Leadership::new(LeaderState::BetweenTurns, message)
    } else if view.awaits_key(next) {
        let message = format!("pod {} is next, and has yet to accept a signed event", next.name);
        let remedy =
            "The kubelet can take a minute to give the operator's key to a new pod. After that, see status.problems.";
        Leadership::with_remedy(LeaderState::HandingOver, message, remedy)
    } else if state.awaits_grant().is_some() {
        awaited_grant(view, "an earlier leader")
    } else if let Some(at) = rejoin_at(view, state.term).filter(|_| seated.is_none()) {
        Leadership::new(
            LeaderState::BackingOff,
            format!("the last terms failed or ended at once; pods join again at {at:.0}"),
        )
    } else {
        handing_over(&next.name)
    }
}

fn handover_under_way(view: &View<'_>, term: Term<'_>) -> Leadership {
    let awaited = match term.stage {
        _ if view.election.spec.listener.is_none() => None,
        Stage::Leading(pod) if view.election.spec.mode == Mode::Latch => Some((pod, "isLeader")),
        Stage::Demoted(pod, _) => Some((pod, "notLeader")),
        _ => None,
    };
    match awaited {
        Some((pod, event)) => Leadership::with_remedy(
            LeaderState::HandingOver,
            format!("the handover waits for pod {} to accept {event}", pod.name),
            "If that lasts, look at the pod's log. listener.timeoutSeconds limits the wait.",
        ),
        None => Leadership::new(LeaderState::HandingOver, "a handover is under way"),
    }
}

fn no_eligible_member(view: &View<'_>) -> Leadership {
    let mut members = Vec::from_iter(view.members());
    if members.is_empty() {
        return Leadership::new(LeaderState::NoMembers, "podSelector matches no pod");
    }
    members.sort_by_key(|pod| (pod.terminating, &pod.name));
    let describe = |pod: &Arc<Pod>| match (view.ineligibility(pod), &pod.node) {
        (Some(Ineligibility::Terminating), _) => format!("{} is terminating", pod.name),
        (Some(Ineligibility::Retired), _) => format!("{} has retired", pod.name),
        (Some(Ineligibility::Unguarded), _) => format!("{} runs without zoocrat exec", pod.name),
        (_, None) => format!("{} is not scheduled", pod.name),
        (_, Some(node)) if pod.node_lost => format!("{} is on the lost node {node}", pod.name),
        _ => format!("{} is not ready", pod.name),
    };
    let has_retired = |pod: &&Arc<Pod>| view.ineligibility(pod) == Some(Ineligibility::Retired);
    let is_job = view.election.spec.turns().is_some_and(|turns| turns.are_paced() && !turns.requeue());
    let remedy = (is_job && members.iter().any(has_retired)).then(|| {
        "Each pod retires after one turn. Set turns.autoRequeue: true, and run kubectl zoocrat requeue POD for each pod.".to_owned()
    });
    let message = format!("no member is eligible: {}", some_of(members.into_iter().map(describe), ", "));
    Leadership::State { state: LeaderState::NoEligibleMember, message, remedy }
}

fn awaited_grant(view: &View<'_>, holder: &str) -> Leadership {
    if view.facts.either_proof.as_ref().is_some_and(|it| it.awaits_a_second_quorum(view.now.instant)) {
        let (namespace, lease) = view.facts.operator.lease.split_once('/').unwrap_or_default();
        let message = format!(
            "{holder} may still be at work: the last active replica was lost, and pods of ZooKeeper were replaced, so the \
             old pods may go on renewing its grant for ten minutes"
        );
        let remedy = format!(
            "Wait. If you know that the old pods have stopped, run: kubectl annotate lease {lease} -n {namespace} {}-",
            keys::SERVERS
        );
        return Leadership::with_remedy(LeaderState::AwaitingGrant, message, remedy);
    }
    let message = format!("{holder} may still be at work, so the next term waits until its grant has run out");
    Leadership::with_remedy(
        LeaderState::AwaitingGrant,
        message,
        "A smaller listener.grantSeconds makes such waits shorter.",
    )
}
