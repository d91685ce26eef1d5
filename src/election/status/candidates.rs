//! Mistakes in `candidates` and the probe that the API server cannot see, and what keeps them from having their effect.

use crate::{
    api::Reason,
    election::{
        model::{Pod, Problem},
        term::{Choice, Move, Obstacle, State, rejoin},
        view::{View, preference},
    },
};

/// A field of `candidates` that has no effect. The election goes on without it, and is Stalled.
pub fn lack(view: &View<'_>) -> Option<Problem> {
    let nodes = view.facts.nodes.trouble.as_ref().map(|why| Problem {
        reason: Reason::CannotReadNodes,
        message: format!("nodeSelector and leaveCordonedNodes in candidates have no effect, because {why}"),
    });
    nodes.or_else(|| unknown_container(view).filter(|_| members(view).all(|pod| lacks_container(view, pod))))
}

/// A problem that may pass by itself, as in a rollout. The election stays Ready.
pub fn doubt(state: &State<'_>) -> Option<Problem> {
    let view = state.view;
    probe_keeps_failing(state)
        .or_else(|| cannot_hand_over(state))
        .or_else(|| nobody_passes_check(state))
        .or_else(|| unknown_container(view))
        .or_else(|| unmatched_preference(view))
}

fn members<'a>(view: &View<'a>) -> impl Iterator<Item = &'a Pod> {
    view.facts.pods.iter().map(AsRef::as_ref).filter(|pod| view.election.selects(pod))
}

fn lacks_container(view: &View<'_>, pod: &Pod) -> bool {
    pod.container(view.election.spec.candidates().container.as_deref()).is_none()
}

fn unknown_container(view: &View<'_>) -> Option<Problem> {
    let name = view.election.spec.candidates().container.as_ref()?;
    let pod = members(view).find(|pod| lacks_container(view, pod))?;
    let names: Vec<&str> = pod.containers.iter().map(|container| &*container.name).collect();
    let message = format!(
        "candidates.container is {name}, which pod {} lacks, so that pod is judged as a whole; name one of its \
         containers: {}",
        pod.name,
        names.join(", ")
    );
    Some(Problem { reason: Reason::UnknownContainer, message })
}

fn unmatched_preference(view: &View<'_>) -> Option<Problem> {
    let mut entries = view.election.spec.candidates().prefer.iter().enumerate();
    let (index, entry) = entries.find(|(_, entry)| members(view).all(|pod| !preference::matches(view, entry, pod)))?;
    // With no member at all, that is not the entry's fault.
    members(view).find(|pod| pod.node.is_some() || entry.node_selector.is_none())?;
    let remedy = match entry.pod_selector.as_ref().and_then(|it| it.key_written_by(&view.election.name)) {
        Some(key) => format!("{key} is written by this election, so select on the pods' own labels"),
        None if entry.node_selector.is_some() => "compare it with the labels of the members and their nodes".to_owned(),
        None => "compare it with the members' labels".to_owned(),
    };
    let message = format!("candidates.prefer[{index}] matches no member; {remedy}");
    Some(Problem { reason: Reason::UnmatchedPreference, message })
}

/// Reports that no other member passes the check, while somebody leads. With no leader, the condition LeaderElected
/// says so.
fn nobody_passes_check(state: &State<'_>) -> Option<Problem> {
    let (view, list) = (state.view, &state.shortlist);
    let applies = list.asks_check && state.choice != Choice::Nobody && !view.foreign_contender_waits();
    let all_fail = applies && list.forecast(view).first().is_some_and(|best| best.rank.fails_check);
    let message = "no other member passes candidates.check, so a step-down is refused, and if the leader goes nobody \
                   leads; status.notNext says what each got";
    all_fail.then(|| Problem { reason: Reason::NobodyPassesCheck, message: message.to_owned() })
}

fn cannot_hand_over(state: &State<'_>) -> Option<Problem> {
    let (Move::Impossible(obstacle), Some(term)) = (state.relocation.next, state.term) else { return None };
    let leader = &term.claim.pod;
    let message = match obstacle {
        Obstacle::NoBetterMember => format!(
            "pod {leader} stays on its cordoned node, because no member is next that is on an uncordoned node and \
             passes the check and the probe; see status.next and status.notNext, or ask for a step-down"
        ),
        Obstacle::Misses(target) => format!(
            "pod {leader} stays, because three handovers that were meant for pod {} did not end with it leading; see \
             status.history, and ask for a step-down when that is mended",
            target.name
        ),
    };
    Some(Problem { reason: Reason::CannotHandOver, message })
}

fn probe_keeps_failing(state: &State<'_>) -> Option<Problem> {
    rejoin::probe_streak_until(state.view, state.term)?;
    let message =
        "the probe has ended several terms in a row soon after they began, so pods that have led wait before \
                   they join again; status.history says what it got, and if a new leader only needs time, raise \
                   probe.initialDelayMilliseconds"
            .to_owned();
    Some(Problem { reason: Reason::ProbeKeepsFailing, message })
}
