//! When to ask the members that do not lead for the check and the probe.

use std::{sync::Arc, time::Duration};

use super::pacing;
use crate::{
    api::keys::OwnService,
    election::{
        model::{Choosing, Plan, Pod, ProbeCall, Question, Step, Topic},
        term::{Choice, State, probe},
        view::View,
    },
};

/// Between handovers, answers serve the status and the decision to return.
const EVERY: Duration = Duration::from_secs(2);
/// Every election with a probe has a member that is next, so probing that member must cost little.
const WHILE_NEXT_PASSES: Duration = Duration::from_secs(5);
const WHILE_NOBODY_PASSES: Duration = Duration::from_millis(500);
/// A probe's own timeout may be an hour, and no handover should wait for that.
const LONGEST_PROBE: Duration = Duration::from_secs(2);

/// The questions that a handover waits for.
pub fn awaited(state: &State<'_>) -> Vec<Step> {
    if state.wants_voluntary_end() || state.choice == Choice::Open { unanswered(state) } else { Vec::new() }
}

/// The other questions that are due. The plan is told when the next is due.
pub fn due(state: &State<'_>, plan: &mut Plan) -> Vec<Step> {
    let (view, list) = (state.view, &state.shortlist);
    let checked = list.contenders.iter().filter(|_| list.asks_check).map(|it| (it.pod, Topic::Check));
    let mut steps = unanswered(state);
    for (pod, topic) in checked.chain(probed(state).into_iter().map(|pod| (pod, Topic::Probe))) {
        let latest = view.memory.members.probes.latest(topic, &pod.uid);
        let probes_period = view.election.spec.probe.as_ref().map_or(EVERY, |probe| probe.period());
        let period = match topic {
            Topic::Check if state.choice == Choice::Nobody => WHILE_NOBODY_PASSES,
            Topic::Check => EVERY,
            Topic::Probe if latest.is_some_and(|latest| latest.fault().is_some()) => probes_period.max(EVERY),
            Topic::Probe => probes_period.max(WHILE_NEXT_PASSES),
        };
        steps.extend(ask(view, pod, topic).and_then(|call| pacing::next(state, call, latest, period, plan)));
    }
    steps
}

/// What `Memory` must keep for the next decision.
pub fn choosing(state: &State<'_>) -> Choosing {
    let view = state.view;
    // A follower that has passed the probe is off probation, but its answer counts until it has its label.
    let followers = followers(state).filter(|_| view.election.spec.wants(OwnService::Followers));
    // A new leader that has failed the probe as a member is not reported as the leader until it passes.
    let leader = state.term.filter(|term| term.goes_on()).and_then(|term| view.pod(&term.claim.pod_uid));
    let failing = leader.filter(|pod| view.memory.members.probes.is_failing(Topic::Probe, &pod.uid));
    let members = state.shortlist.contenders.iter().map(|it| it.pod).chain(followers).chain(failing);
    Choosing {
        members: members.map(|it| it.uid.clone()).collect(),
        is_handing_over: state.is_handing_over(),
        is_vacant: state.is_choosing() && state.shortlist.is_vacant,
        fit: state.relocation.fit.clone(),
    }
}

/// The questions that have no fresh answer. All members are asked at once, and as soon as a handover is in sight, so
/// that their timeouts overlap with the handover and with each other.
fn unanswered(state: &State<'_>) -> Vec<Step> {
    let (view, list) = (state.view, &state.shortlist);
    let contenders = list.contenders.iter().filter(|_| state.is_choosing());
    let questions = contenders.flat_map(|it| [(it.pod, Topic::Check), (it.pod, Topic::Probe)]);
    let open = questions.filter(|(pod, topic)| list.asks(*topic) && list.fresh(view, *topic, pod).is_none());
    open.filter_map(|(pod, topic)| ask(view, pod, topic)).map(Step::Probe).collect()
}

/// The members to probe between handovers: the next leader, the members to return to, and the members that have failed.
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

fn ask(view: &View<'_>, pod: &Arc<Pod>, topic: Topic) -> Option<ProbeCall> {
    let spec = &view.election.spec;
    let (handler, timeout) = match topic {
        Topic::Check => spec.candidates().check.as_ref().map(|check| (&check.handler, check.timeout()))?,
        Topic::Probe => spec.probe.as_ref().map(|probe| (&probe.handler, probe.timeout().min(LONGEST_PROBE)))?,
    };
    let (question, began) = (Question::Fitness(topic), view.now.instant);
    Some(ProbeCall { pod: pod.clone(), question, handler: handler.clone(), timeout, began, repeat: None })
}
