//! Mistakes in `candidates` and the probe that the API server cannot see, and what keeps them from having their effect.

use std::sync::Arc;

use crate::{
    api::{PING_PORT, ProblemReason},
    election::{
        model::{Effect, Outcome, Pod, Problem},
        term::{Choice, Move, Obstacle, State, probe, rejoin, silence},
        view::{Handicap, View, preference},
    },
};

pub fn problems(state: &State<'_>) -> impl Iterator<Item = Problem> + use<> {
    let view = state.view;
    let found = [
        view.facts.nodes.problem.clone(),
        member_cannot_serve(view),
        unknown_container(view),
        unmatched_preference(view),
        no_successor_passes_check(state),
        cannot_hand_over(state),
        probe_keeps_failing(state),
        probe_redirects(state),
        node_does_not_answer(state),
    ];
    found.into_iter().flatten()
}

/// If no member can serve, the fault is in the election or its Service, or the members are all meant to be Jobs.
fn member_cannot_serve(view: &View<'_>) -> Option<Problem> {
    let eligible = || view.members().filter(|pod| view.is_eligible(pod));
    let (pod, handicap) = eligible().find_map(|pod| Some((pod, Handicap::lasting(view, pod)?)))?;
    eligible().find(|pod| Handicap::lasting(view, pod).is_none())?;
    let message = format!("pod {} is a member but {handicap}, so it comes after all other members", pod.name);
    let remedy = "If the pod is not meant to lead, narrow podSelector so that it leaves the pod out.";
    Some(Problem::new(ProblemReason::MemberCannotServe, Effect::Degrades, message, remedy))
}

fn unknown_container(view: &View<'_>) -> Option<Problem> {
    let name = view.election.spec.candidates().container.as_ref()?;
    let lacks_it = |pod: &Arc<Pod>| pod.container(Some(name)).is_none();
    let pod = view.members().find(|pod| lacks_it(pod))?;
    let message =
        format!("candidates.container is {name}, which pod {} lacks, so that pod is judged as a whole", pod.name);
    let names: Vec<&str> = pod.containers.iter().map(|container| &*container.name).collect();
    // If only some members lack the container, a rollout may be under way.
    let effect = if view.members().all(lacks_it) { Effect::Stalls } else { Effect::Degrades };
    let remedy = format!("Name one of the pod's containers: {}.", names.join(", "));
    Some(Problem::new(ProblemReason::UnknownContainer, effect, message, remedy))
}

fn unmatched_preference(view: &View<'_>) -> Option<Problem> {
    let mut entries = view.election.spec.candidates().prefer.iter().enumerate();
    let (index, entry) = entries.find(|(_, entry)| view.members().all(|pod| !preference::matches(view, entry, pod)))?;
    // With no member at all, or with nodes that cannot be read, the entry is not at fault.
    let can_match =
        |pod: &Pod| entry.node_selector.is_none() || (pod.node.is_some() && view.facts.nodes.problem.is_none());
    view.members().find(|pod| can_match(pod))?;
    let remedy = match entry.pod_selector.as_ref().and_then(|it| it.key_written_by(&view.election.name)) {
        Some(key) => format!("This election writes {key}, so select on the pods' own labels."),
        None if entry.node_selector.is_some() => {
            "Compare the entry with the labels of the members and their nodes.".to_owned()
        }
        None => "Compare the entry with the members' labels.".to_owned(),
    };
    let message = format!("candidates.prefer[{index}] matches no member");
    Some(Problem::new(ProblemReason::UnmatchedPreference, Effect::Degrades, message, remedy))
}

fn no_successor_passes_check(state: &State<'_>) -> Option<Problem> {
    let (view, list) = (state.view, &state.shortlist);
    let applies = list.asks_check && state.choice != Choice::Nobody && !view.foreign_contender_waits();
    let all_fail = applies && list.forecast(view).first().is_some_and(|best| best.rank.fails_check);
    let message =
        "no other member passes candidates.check, so a step-down is refused, and if the leader goes nobody leads";
    all_fail.then(|| nobody_passes_check(message))
}

pub fn nobody_passes_check(message: &str) -> Problem {
    let remedy =
        "status.notNext says what each member got. Mend a member, or remove candidates.check to let any member lead.";
    Problem::new(ProblemReason::NobodyPassesCheck, Effect::Degrades, message, remedy)
}

fn cannot_hand_over(state: &State<'_>) -> Option<Problem> {
    let (Move::Impossible(obstacle), Some(term)) = (state.relocation.next, state.term) else { return None };
    let leader = &term.claim.pod;
    let (message, remedy) = match obstacle {
        Obstacle::NoBetterMember => (
            format!(
                "pod {leader} stays on its cordoned node, because no member is next that is on an uncordoned node and \
                 passes the check and the probe"
            ),
            "See status.next and status.notNext, or ask for a step-down.",
        ),
        Obstacle::Misses(target) => (
            format!(
                "pod {leader} stays, because three handovers that were meant for pod {} did not end with it leading",
                target.name
            ),
            "See status.history, and ask for a step-down when the cause is mended.",
        ),
    };
    Some(Problem::new(ProblemReason::CannotHandOver, Effect::Degrades, message, remedy))
}

fn probe_keeps_failing(state: &State<'_>) -> Option<Problem> {
    rejoin::probe_streak_until(state.view, state.term)?;
    let message = "the probe has ended two or more terms in a row soon after they began, so pods that have led wait before \
                   they join again";
    let remedy = "status.history says what the probe got. If a new leader only needs time, raise \
                  probe.initialDelayMilliseconds. This problem goes once a leader has passed for about 30 seconds.";
    Some(Problem::new(ProblemReason::ProbeKeepsFailing, Effect::Degrades, message, remedy))
}

fn node_does_not_answer(state: &State<'_>) -> Option<Problem> {
    let (view, reason) = (state.view, ProblemReason::NodeDoesNotAnswer);
    let leader = state.term.filter(|_| silence::minds_node(view))?.serving(view);
    match leader.and_then(|leader| view.node_never_answers(leader)) {
        Some(never_answers) => never_answers.then(|| {
            let message = "the leader's node does not answer the operator, so if that node is lost, a failover takes about 50 seconds";
            let remedy = format!("Add a probe to the election, or let the operator's pods reach TCP port {PING_PORT} of the nodes.");
            Problem::new(reason, Effect::Degrades, message, remedy)
        }),
        None => Problem::carried_over(view.last_judged().problem(reason)?),
    }
}

fn probe_redirects(state: &State<'_>) -> Option<Problem> {
    let (view, reason) = (state.view, ProblemReason::ProbeRedirects);
    view.election.spec.probe.as_ref()?;
    let leader = state.term.and_then(|term| term.serving(view));
    match leader.and_then(|leader| probe::record(view, leader)).map(|record| &record.outcome) {
        Some(Outcome::Remark(got)) => {
            let message = format!("the probe gets {got}, a redirect, which passes and is not followed");
            let remedy = "A redirect shows only that the server answers. Probe the path that the redirect leads to.";
            Some(Problem::new(reason, Effect::Degrades, message, remedy))
        }
        Some(Outcome::Done) => None,
        _ => Problem::carried_over(view.last_judged().problem(reason)?),
    }
}
