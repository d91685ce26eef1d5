//! When to ask the members that do not lead for the check and the probe.

use std::{sync::Arc, time::Duration};

use super::repeats;
use crate::{
    api::keys::OwnService,
    election::{
        model::{Choosing, Plan, Pod, Question, Repeat, Step, Topic},
        term::{Choice, State, probe},
        view::View,
    },
};

/// Between handovers, answers serve the status and the decision to return.
const EVERY: Duration = Duration::from_secs(2);
/// Every election with a probe has a member that is next, so this one must cost little.
const WHILE_NEXT_PASSES: Duration = Duration::from_secs(5);
const WHILE_NOBODY_PASSES: Duration = Duration::from_millis(500);
/// A probe's own timeout may be an hour, and no handover should wait for that.
const LONGEST_PROBE: Duration = Duration::from_secs(2);

/// The questions that a handover waits for.
pub fn awaited(state: &State<'_>) -> Vec<Step> {
    if state.is_considering() || state.choice == Choice::Open { unanswered(state) } else { Vec::new() }
}

/// The others that are due. The plan is told when the next is.
pub fn due(state: &State<'_>, plan: &mut Plan) -> Vec<Step> {
    let (view, list) = (state.view, &state.shortlist);
    let checked = list.contenders.iter().filter(|_| list.asks_check).map(|it| (it.pod, Topic::Check));
    let mut steps = unanswered(state);
    for (pod, topic) in checked.chain(probed(state).into_iter().map(|pod| (pod, Topic::Probe))) {
        let Some(answer) = view.memory.members.answers.of(topic, &pod.uid) else {
            steps.extend(ask(view, pod, topic));
            continue;
        };
        let probe = view.election.spec.probe.as_ref();
        let probes_period = probe.map_or(EVERY, |probe| probe.period());
        let period = match topic {
            Topic::Check if state.choice == Choice::Nobody => WHILE_NOBODY_PASSES,
            Topic::Check => EVERY,
            Topic::Probe if answer.fault().is_some() => probes_period.max(EVERY),
            Topic::Probe => probes_period.max(WHILE_NEXT_PASSES),
        };
        // Every answer to a check counts, since it is held against those of the others.
        let repeat = probe.filter(|_| topic == Topic::Probe).map(|probe| Repeat {
            pod: pod.clone(),
            probe: probe.clone(),
            round: None,
            period,
            timeout: probe.timeout().min(LONGEST_PROBE),
            outcome: answer.outcome.clone(),
        });
        let due = answer.began + period;
        match repeat.and_then(|repeat| repeats::while_steady(state, repeat, due)) {
            Some(step) => steps.push(step),
            None if due > view.now.instant => plan.wake(due),
            None => steps.extend(ask(view, pod, topic)),
        }
    }
    steps
}

/// What `Memory` must keep for the next decision.
pub fn choosing(state: &State<'_>) -> Choosing {
    let view = state.view;
    // One that has passed is off probation, but its answer counts until it has its label.
    let followers = followers(state).filter(|_| view.election.spec.wants(OwnService::Followers));
    Choosing {
        members: state.shortlist.contenders.iter().map(|it| it.pod).chain(followers).map(|it| it.uid.clone()).collect(),
        is_handing_over: state.is_handing_over(),
        is_vacant: state.is_choosing() && state.shortlist.is_vacant,
        fit: state.relocation.fit.clone(),
    }
}

/// All are asked at once, and as soon as a handover is in sight, so that their timeouts overlap with it and each other.
fn unanswered(state: &State<'_>) -> Vec<Step> {
    let (view, list) = (state.view, &state.shortlist);
    let contenders = list.contenders.iter().filter(|_| state.is_choosing());
    let questions = contenders.flat_map(|it| [(it.pod, Topic::Check), (it.pod, Topic::Probe)]);
    let open = questions.filter(|(pod, topic)| list.asks(*topic) && list.fresh(view, *topic, pod).is_none());
    open.filter_map(|(pod, topic)| ask(view, pod, topic)).collect()
}

/// The member that is next, those to return to, and those that have failed.
fn probed<'a>(state: &State<'a>) -> Vec<&'a Arc<Pod>> {
    let (view, list) = (state.view, &state.shortlist);
    let mut pods: Vec<&Arc<Pod>> = followers(state).filter(|pod| probe::is_on_probation(view, pod)).collect();
    if list.asks_probe {
        let order = list.forecast(view).into_iter().enumerate();
        pods.extend(order.filter(|(place, it)| *place == 0 || it.rank.fails_probe).map(|(_, it)| it.pod));
        pods.extend(&state.relocation.preferred);
    }
    pods
}

fn followers<'a>(state: &State<'a>) -> impl Iterator<Item = &'a Arc<Pod>> {
    let (view, leader) = (state.view, state.term.filter(|term| !term.is_over()).map(|term| &term.claim.pod_uid));
    view.facts.pods.iter().filter(move |pod| Some(&pod.uid) != leader && view.is_eligible(pod))
}

fn ask(view: &View<'_>, pod: &Arc<Pod>, topic: Topic) -> Option<Step> {
    let spec = &view.election.spec;
    let (handler, timeout) = match topic {
        Topic::Check => spec.candidates().check.as_ref().map(|check| (&check.handler, check.timeout()))?,
        Topic::Probe => spec.probe.as_ref().map(|probe| (&probe.handler, probe.timeout().min(LONGEST_PROBE)))?,
    };
    Some(Step::Ask(Question { pod: pod.clone(), topic, handler: handler.clone(), timeout, began: view.now.instant }))
}
