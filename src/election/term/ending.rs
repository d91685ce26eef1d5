//! Finds why a term ends. `api/resource/end_reason.rs` says what follows from each reason.
//!
//! A reason in `causes` ends the term at once. A voluntary end must first wait for ZooKeeper and for a successor, so it
//! is found in `step_down.rs` or `relocation.rs`. A reason that time alone brings about must also be in
//! `State::next_change` or `State::next_timeout`, or nothing wakes the election for it.

use super::{grants, listener, probe, request::Request, silence, stopping, turns};
use crate::{
    api::{self, Claim, EndDetail, EndReason, InPause, Token, WhenDisconnected, keys::PodKey},
    election::{
        model::{Outcome, Pod, ProbeVerdict, Purpose},
        view::{Ineligibility, View},
    },
    util::text::printable,
};

/// A cause that lies with the pod or with its user, and so costs the pod its place in the queue.
pub fn cause_at_pod(view: &View<'_>, request: &Request<'_>, claim: &Claim, pod: &Pod) -> Option<EndReason> {
    let causes = causes(view, claim, pod, matches!(request, Request::Granted(_)));
    causes
        .into_iter()
        .find(|(reason, is_final)| *is_final || !is_held_back(view, pod, *reason))
        .map(|(reason, _)| reason)
}

/// What would end the term if nobody asked for a step-down, and there were no pause.
pub fn cause_without_pause(view: &View<'_>, claim: &Claim, pod: &Pod) -> Option<EndReason> {
    causes(view, claim, pod, false).first().map(|(reason, _)| *reason)
}

/// Whether a pause keeps the leader despite this reason. A pause does not wait for a pod that has yet to become the leader.
pub fn is_held_back(view: &View<'_>, pod: &Pod, reason: EndReason) -> bool {
    let has_led = || view.record.token().is_some_and(|token| view.keys_of(pod).has_term(token));
    reason.policy().pause == InPause::Held && view.is_paused() && has_led() && listener::has_accepted(view)
}

/// The reasons that apply, in the order of their precedence. Each says whether the pod has stopped for good, in which case
/// a pause has nothing to keep.
fn causes(view: &View<'_>, claim: &Claim, pod: &Pod, steps_down: bool) -> Vec<(EndReason, bool)> {
    let not_final = |reason: EndReason| (reason, false);
    let has_finished = |why: Ineligibility| why == Ineligibility::NotReady && pod.ip.is_none();
    let is_time_up = turns::deadline(view, claim).is_some_and(|at| at <= view.now.wall);

    let mut causes = Vec::new();
    // A restarted container has forgotten that it led, though its pod may never have been seen unready.
    causes.extend(pod.has_restarted_since(claim).then_some(not_final(EndReason::ContainerRestarted)));
    let may_finish = stopping::may_finish_until(view, pod).is_some();
    let counts =
        |why: &Ineligibility| !may_finish || !matches!(why, Ineligibility::Terminating | Ineligibility::NotReady);
    causes.extend(view.bars_to_leading(pod).filter(counts).map(|why| (why.end_reason(), has_finished(why))));
    causes.extend(steps_down.then_some(not_final(EndReason::SteppedDown)));
    causes.extend((probe::judge(view, pod) == ProbeVerdict::Depose).then_some(not_final(EndReason::ProbeFailed)));
    causes.extend((silence::judge_node(view, pod) == ProbeVerdict::Depose).then_some(not_final(EndReason::NodeLost)));
    causes.extend(listener::verdict(view).map(not_final));
    causes.extend(grants::verdict(view, claim).map(|reason| (reason, true)));
    causes.extend(is_time_up.then_some(not_final(EndReason::TimeUp)));
    causes
}

/// A cause that lies with ZooKeeper. It counts only if there is no other, since a latch's pod keeps its place after it.
pub fn seat_cause<'a>(view: &View<'a>, token: Token, claim: &'a Claim, pod: &Pod) -> Option<EndReason> {
    let disconnected = (view.when_disconnected() == WhenDisconnected::Demote).then_some(EndReason::Disconnected);
    if view.is_cut_off() {
        return disconnected;
    }
    let queue = view.queue.as_ref()?;
    if view.is_claim_outdated() || !view.seats.keeps_its_seat(view, claim, pod, view.keys_of(pod).has_term(token)) {
        return Some(EndReason::SeatLost);
    }
    let head = queue.first()?;
    // A seat that cannot be adopted will expire with its old session, at a time that we cannot know.
    disconnected.filter(|_| view.memory.lanes.refusal(&Purpose::Adopt).is_some() && !head.seat.held)
}

/// The `detail` for the history. It can be found only while the cause lasts.
pub fn detail(view: &View<'_>, token: Token, claim: &Claim, pod: &Pod, reason: EndReason) -> Option<String> {
    let detail = match reason.policy().detail {
        EndDetail::Nothing => format!("election {} has the path", view.election.path_taken_by.as_ref()?),
        EndDetail::Probe => match &probe::record(view, pod)?.outcome {
            Outcome::Failed(fault) => format!("probe: {fault}"),
            _ => return None,
        },
        EndDetail::Listener if let Some(fault) = listener::failure(view) => pod.describe_listener_fault(fault),
        EndDetail::Listener | EndDetail::Grant => grants::failure(view, claim, pod)?,
        EndDetail::Requester => {
            let signed = view.election.step_down_by.as_ref().and_then(|text| text.trim().split_once(' '));
            match signed.filter(|(term, _)| term.parse().ok() == Some(token)) {
                Some((_, who)) => format!("asked by {who}"),
                None => "asked by annotation".to_owned(),
            }
        }
        EndDetail::NodeName => format!("node {}", pod.node.as_ref()?),
        EndDetail::Annotation => format!("retired: {}", pod.keys_of(&view.election.name).get(PodKey::Retired)?),
        EndDetail::Ensemble => view.facts.zookeeper.problem.as_ref()?.message.clone(),
    };
    Some(printable(detail.trim_end_matches([':', ' ']), api::MAX_DETAIL))
}
