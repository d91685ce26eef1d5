//! Why a term ends. The causes are in the order of their precedence.
//!
//! Those that also keep a pod from having a seat come from `view/eligibility.rs`, and the listener's from `listener.rs`
//! and `grants.rs`.
//! A return and a cordon are in `relocation.rs`.
//! One that time alone brings about must also be in `State::next_change`, or nothing wakes the election for it.

use super::{
    grants, listener,
    probe::{self, Verdict},
    request::Request,
    turns,
};
use crate::{
    api::{self, Claim, EndReason, Token, WhenDisconnected, keys::PodKey},
    election::{
        model::{Outcome, Pod, Purpose},
        view::{View, unfitness_to_lead},
    },
    util::text::printable,
};

/// A cause that lies with the pod or with its user, and so costs the pod its place in the queue.
pub fn own_cause(view: &View<'_>, request: &Request<'_>, token: Token, claim: &Claim, pod: &Pod) -> Option<EndReason> {
    let steps_down = matches!(request, Request::Granted(_)).then_some(EndReason::SteppedDown);
    // A pause keeps a leader. It does not wait for a pod that has yet to become one.
    let has_led = view.keys_of(pod).has_term(token);
    if view.is_paused() && has_led && listener::has_accepted(view) {
        return loss(view, pod).or(steps_down).or_else(|| grants::verdict(view, claim));
    }
    unfitness(view, claim, pod).or(steps_down).or_else(|| failure(view, claim, pod))
}

/// What would end the term if nobody asked for that, and there were no pause.
pub fn pods_cause(view: &View<'_>, claim: &Claim, pod: &Pod) -> Option<EndReason> {
    unfitness(view, claim, pod).or_else(|| failure(view, claim, pod))
}

fn unfitness(view: &View<'_>, claim: &Claim, pod: &Pod) -> Option<EndReason> {
    // A restarted container has forgotten that it led, though its pod may never have been seen unready.
    pod.has_restarted_since(claim)
        .then_some(EndReason::ContainerRestarted)
        .or_else(|| unfitness_to_lead(view.election, pod))
}

fn failure(view: &View<'_>, claim: &Claim, pod: &Pod) -> Option<EndReason> {
    let is_time_up = turns::deadline(view, claim).is_some_and(|at| at <= view.now.wall);
    ((probe::judge(view, pod) == Verdict::Depose).then_some(EndReason::ProbeFailed))
        .or_else(|| listener::verdict(view))
        .or_else(|| grants::verdict(view, claim))
        .or_else(|| is_time_up.then_some(EndReason::TimeUp))
}

/// What no pause holds back. A pod with no IP has finished, and never runs again.
fn loss(view: &View<'_>, pod: &Pod) -> Option<EndReason> {
    let is_retired = !view.observes() && pod.keys_of(&view.election.name).has(PodKey::Retired);
    [
        (view.election.deleted, EndReason::ElectionDeleted),
        (pod.terminating && !view.observes(), EndReason::PodDeleted),
        (is_retired, EndReason::Retired),
        (pod.ip.is_none(), EndReason::PodNotReady),
    ]
    .into_iter()
    .find_map(|(applies, reason)| applies.then_some(reason))
}

/// A cause that lies with ZooKeeper. It counts only if there is no other, since a latch's pod keeps its place after it.
pub fn seat_cause<'a>(view: &View<'a>, token: Token, claim: &'a Claim, pod: &Pod) -> Option<EndReason> {
    let disconnected = (view.when_disconnected() == WhenDisconnected::Demote).then_some(EndReason::Disconnected);
    if view.is_cut_off() {
        return disconnected;
    }
    let has_led = view.keys_of(pod).has_term(token);
    let is_kept = view.outlives_its_seat() && has_led;
    let Some(head) = view.queue.as_ref()?.first() else {
        // A kept leader is seated first, and goes on.
        let serves_on = has_led && probe::excused_until(view, pod).is_some();
        return (!is_kept && !serves_on).then_some(EndReason::SeatLost);
    };
    let is_reseated = is_kept && head.seat.name == view.seat_of_running_term(claim);
    // In mode Observe two recipes have two leaders, and nothing says which the application means.
    if !(head.is_claimed(claim) || is_reseated) || (view.observes() && view.other_recipe().is_some()) {
        return Some(EndReason::SeatLost);
    }
    // A seat that cannot be adopted will expire with its old session, at a time that we cannot know.
    disconnected.filter(|_| view.memory.lanes.refusal(&Purpose::Adopt).is_some() && !head.seat.held)
}

/// What more there is to say, for the history. It must be asked for while the cause lasts.
pub fn detail(view: &View<'_>, token: Token, claim: &Claim, pod: &Pod, reason: EndReason) -> Option<String> {
    let detail = match reason {
        EndReason::ProbeFailed => match &probe::record(view, pod)?.outcome {
            Outcome::Failed(fault) => format!("probe: {fault}"),
            _ => return None,
        },
        EndReason::ListenerFailed | EndReason::TurnFailed if let Some(got) = listener::failure(view) => {
            format!("listener: {got}")
        }
        EndReason::ListenerFailed | EndReason::GrantLost => grants::failure(view, claim)?,
        EndReason::SteppedDown => {
            let signed = view.election.step_down_by.as_ref().and_then(|text| text.trim().split_once(' '));
            match signed.filter(|(term, _)| term.parse().ok() == Some(token)) {
                Some((_, who)) => format!("asked by {who}"),
                None => "asked by annotation".to_owned(),
            }
        }
        EndReason::NodeCordoned => format!("node {}", pod.node.as_ref()?),
        EndReason::Retired => format!("retired: {}", pod.keys_of(&view.election.name).get(PodKey::Retired)?),
        EndReason::Disconnected => view.facts.zookeeper.problem.as_ref()?.message.clone(),
        _ => return None,
    };
    Some(printable(detail.trim_end_matches([':', ' ']), api::MAX_DETAIL))
}
