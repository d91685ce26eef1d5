//! What the listener's replies mean for the term.

use std::time::Instant;

use crate::{
    api::{CloseMode, EndReason, EndedPod, Mode, Token},
    election::{
        model::{Pod, StartReply},
        view::View,
    },
};

/// What `isLeader` or `takeLeadership` got, if it failed.
pub fn failure<'a>(view: &View<'a>) -> Option<&'a str> {
    match view.term_memory.start_reply.as_ref()? {
        StartReply::Success => None,
        StartReply::Failure(answer) | StartReply::Silence(answer) => Some(answer),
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

/// Whether the handover has yet to wait for the demoted pod to accept `notLeader`.
pub fn owes_not_leader(view: &View<'_>, pod: &Pod, token: Token, reason: EndReason) -> bool {
    gets_not_leader(view, reason)
        && has_yet_to_hear(view, pod, token)
        && !view.term_memory.is_not_leader_unanswered
        && not_leader_deadline(view).is_none_or(|deadline| view.now.instant < deadline)
}

/// Until when the handover waits for a pod that answers `notLeader` with an error.
pub fn not_leader_deadline(view: &View<'_>) -> Option<Instant> {
    Some(view.term_memory.not_leader_since? + view.election.spec.listener.as_ref()?.timeout())
}

/// Whether a term that ends so is followed by `notLeader`.
pub fn gets_not_leader(view: &View<'_>, reason: EndReason) -> bool {
    let spec = &view.election.spec;
    let Some(listener) = &spec.listener else { return false };
    let returned = spec.mode == Mode::Selector
        && matches!(view.term_memory.start_reply.as_ref(), Some(StartReply::Success | StartReply::Failure(_)));
    let silent = reason.policy().pod == EndedPod::Closed && listener.close_mode == CloseMode::Silent;
    !returned && !silent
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
