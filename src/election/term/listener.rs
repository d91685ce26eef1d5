//! What the listener's replies mean for the term.

use std::time::{Duration, Instant};

use super::probe;
use crate::{
    api::{CloseMode, EndReason, EndedPod, Mode, Token, notice::HOOK_FAILED},
    election::{
        model::{Fault, FaultCause, Pod, Purpose, StartReply},
        view::View,
    },
};

/// A sidecar that has not closed its gates in this time counts as silent.
pub const GATES_CLOSE_WITHIN: Duration = Duration::from_secs(1);

/// What `isLeader` or `takeLeadership` got, if it failed.
pub fn failure<'a>(view: &View<'a>) -> Option<&'a Fault> {
    match view.term_memory.start_reply.as_ref()? {
        StartReply::Success => None,
        StartReply::Failure(fault) | StartReply::Silence(fault) => Some(fault),
    }
}

/// Why the reply to `isLeader` or `takeLeadership` ends the term.
pub fn verdict(view: &View<'_>) -> Option<EndReason> {
    match (view.election.spec.mode, view.term_memory.start_reply.as_ref()?) {
        (Mode::Selector, StartReply::Success) => Some(EndReason::TurnFinished),
        (Mode::Selector, StartReply::Failure(_)) => Some(EndReason::TurnFailed),
        (_, StartReply::Success) => None,
        (_, StartReply::Failure(_) | StartReply::Silence(_)) => Some(EndReason::ListenerFailed),
    }
}

/// Whether the labelled leader has accepted `isLeader`, or needs no such call. From then on Services may move to it.
pub fn has_accepted(view: &View<'_>) -> bool {
    let spec = &view.election.spec;
    spec.listener.is_none()
        || spec.mode == Mode::Selector
        || view.term_memory.start_reply == Some(StartReply::Success)
        || view.record.has_leader_accepted()
}

/// Whether a handover without grants has yet to wait for the demoted pod to accept `notLeader`.
///
/// A pod that seems dead is not waited for, unless it has a gate. Its sidecar may be well, and must close that gate.
pub fn owes_not_leader(view: &View<'_>, pod: &Pod, token: Token, reason: EndReason) -> bool {
    let may_answer = if pod.has_gate() { view.node_lost_since(pod).is_none() } else { !is_unwell(view, pod, reason) };
    let memory = view.term_memory;
    may_answer
        && gets_not_leader(view, Some(pod), reason)
        && has_yet_to_hear(view, pod, token)
        // Once the term is over it stays so, though the probe's results are forgotten.
        && !(memory.is_over || memory.has_accepted_not_leader || memory.is_not_leader_unanswered)
        && !is_hook_given_up(view, pod, token, reason)
        && not_leader_deadline(view).is_none_or(|deadline| view.now.instant < deadline)
}

/// Whether `notLeader` asks a sidecar only to close its gates. A demote hook would hang or fail with its server.
pub fn asks_only_for_gates(view: &View<'_>, pod: &Pod, token: Token, reason: EndReason) -> bool {
    let is_gone = view.pod(&pod.uid).is_none();
    pod.has_sidecar
        && pod.has_gate()
        && (is_gone || is_unwell(view, pod, reason) || is_hook_given_up(view, pod, token, reason))
}

fn is_unwell(view: &View<'_>, pod: &Pod, reason: EndReason) -> bool {
    reason.policy().pod == EndedPod::Unresponsive || probe::seems_dead(view, pod)
}

/// A demote hook that fails is waited for only if the leader could have gone on. Otherwise its server has probably ended.
fn is_hook_given_up(view: &View<'_>, pod: &Pod, token: Token, reason: EndReason) -> bool {
    let fault = view.memory.lanes.fault(&Purpose::DeliverNotLeader(pod.name.clone(), token));
    let has_failed = pod.has_sidecar && fault.is_some_and(|fault| fault.cause == FaultCause::Status(HOOK_FAILED));
    has_failed && !reason.policy().cause.is_voluntary()
}

/// Until when the handover waits for a pod that answers `notLeader` with an error.
pub fn not_leader_deadline(view: &View<'_>) -> Option<Instant> {
    let is_gone = view.record.claim().is_some_and(|claim| view.pod(&claim.pod_uid).is_none());
    let patience = if is_gone { GATES_CLOSE_WITHIN } else { view.election.spec.listener.as_ref()?.timeout() };
    Some(view.term_memory.not_leader_since? + patience)
}

/// Whether a term that ends so is followed by `notLeader`.
pub fn gets_not_leader(view: &View<'_>, pod: Option<&Pod>, reason: EndReason) -> bool {
    let spec = &view.election.spec;
    let Some(listener) = &spec.listener else { return false };
    let returned = spec.mode == Mode::Selector
        && matches!(view.term_memory.start_reply.as_ref(), Some(StartReply::Success | StartReply::Failure(_)));
    let silent = reason.policy().pod == EndedPod::Closed && listener.close_mode == CloseMode::Silent;
    pod.is_some_and(Pod::has_sidecar_or_gate) || (!returned && !silent)
}

/// Whether the pod has not accepted this term's `notLeader`, and can be called.
pub fn has_yet_to_hear(view: &View<'_>, pod: &Pod, token: Token) -> bool {
    let has_heard = view.memory.members.heard_not_leader.get(&pod.uid).is_some_and(|heard| *heard >= token);
    can_be_called(view, pod) && !has_heard
}

/// The IP of a pod that has finished may be another's by now.
pub fn can_be_called(view: &View<'_>, pod: &Pod) -> bool {
    view.election.spec.listener.is_some() && pod.ip.is_some()
}
