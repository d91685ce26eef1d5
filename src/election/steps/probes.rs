//! Which pods to probe for the leader's health.

use std::{sync::Arc, time::Duration};

use super::pacing;
use crate::election::{
    model::{Plan, Pod, ProbeCall, ProbeRecord, Question, Step},
    term::{
        Stage, State, Term,
        probe::{self, awaits_members, record},
    },
    view::Passes,
};

/// Clients wait while an observed winner takes up its work. So it is asked again after this long, and a little later with
/// each failure, until that comes to the probe's period.
const FIRST_RETRY: Duration = Duration::from_millis(20);
const SLOWING: Duration = Duration::from_millis(4);

/// The probes that are due. The plan is told whose results to keep, and when the next is due.
pub fn due(state: &State<'_>, plan: &mut Plan) -> Vec<Step> {
    let view = state.view;
    let Some((probe, round)) = view.election.spec.probe.as_ref().zip(view.round) else { return Vec::new() };
    let goes_on = state.term.is_some_and(|term| term.goes_on());
    let possible_winners = if goes_on { None } else { view.seats.possible_winners(view) };
    let seeks_winner = possible_winners.is_some();
    let pause = |failures: u32| match failures {
        1.. if seeks_winner => probe.period().min(FIRST_RETRY + SLOWING * failures),
        _ => probe.period(),
    };
    let is_leader = |pod: &Pod| state.term.is_some_and(|term| term.claim.pod_uid == pod.uid && !term.is_demoted());
    let mut steps = Vec::new();
    for pod in targets(state).into_iter().chain(possible_winners.into_iter().flatten()) {
        plan.learned.probed.get_or_insert_default().1.push(pod.uid.clone());
        if is_leader(pod) && awaits_members(view, pod) {
            continue;
        }
        let call = ProbeCall {
            pod: pod.clone(),
            question: Question::Health(round),
            handler: probe.handler.clone(),
            timeout: probe.timeout(),
            began: view.now.instant,
            repeat: None,
        };
        let latest = record(view, pod);
        steps.extend(pacing::next(state, call, latest, pause(latest.map_or(0, ProbeRecord::failures)), plan));
    }
    steps
}

/// The leader, and the members whose results bear on judging it.
fn targets<'a>(state: &State<'a>) -> Vec<&'a Arc<Pod>> {
    let view = state.view;
    let has_started = |term: &Term<'_>| probe::start(view, term.claim).is_none_or(|start| start <= view.now.wall);
    let Some(term) = state.term.filter(has_started) else { return Vec::new() };
    let must_be_told = probe::who_passes(view) == Some(Passes::ToldLeader);
    match term.stage {
        // The leader cannot pass until it knows that it leads.
        Stage::Claimed(_) | Stage::Leading(_) if must_be_told && term.serving(view).is_none() => Vec::new(),
        Stage::Claimed(leader) | Stage::Leading(leader) | Stage::Ending(leader, _) => {
            [leader].into_iter().chain(view.seats.witnesses(view, leader)).collect()
        }
        // The handover stops waiting for `notLeader` if the pod turns out to be dead.
        Stage::Demoted(leader, _) => vec![leader],
        _ => Vec::new(),
    }
}
