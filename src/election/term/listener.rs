//! What the listener's replies mean for the term.

use crate::{
    api::{Claim, CloseMode, EndReason, Mode, Token},
    election::{
        model::{Pod, Reply},
        view::View,
    },
};

pub fn reply<'a>(view: &View<'a>, token: Token) -> Option<&'a Reply> {
    view.memory.welcomed.as_ref().filter(|(term, _)| *term == token).map(|(_, reply)| reply)
}

/// What `isLeader` or `takeLeadership` got, if it failed.
pub fn failure<'a>(view: &View<'a>, token: Token) -> Option<&'a str> {
    match reply(view, token)? {
        Reply::Success => None,
        Reply::Failure(answer) | Reply::Silence(answer) => Some(answer),
    }
}

/// Why the reply to `isLeader` or `takeLeadership` ends the term.
pub fn verdict(view: &View<'_>, token: Token) -> Option<EndReason> {
    match (view.election.spec.mode, reply(view, token)?) {
        (Mode::Selector, Reply::Success) => Some(EndReason::TurnFinished),
        (Mode::Selector, Reply::Failure(_)) => Some(EndReason::TurnFailed),
        (_, Reply::Success) => None,
        (_, Reply::Failure(_) | Reply::Silence(_)) => Some(EndReason::ListenerFailed),
    }
}

/// Whether Services may move to the labelled leader. The status names a leader only once they may, and so tells the
/// next replica that `isLeader` has succeeded.
pub fn is_welcomed(view: &View<'_>, token: Token, claim: &Claim) -> bool {
    let (spec, reported) = (&view.election.spec, view.election.status.leader.as_ref());
    spec.listener.is_none()
        || spec.mode == Mode::Selector
        || reply(view, token) == Some(&Reply::Success)
        || reported.is_some_and(|leader| leader.pod.as_ref() == Some(&claim.pod) && leader.since == claim.since)
}

/// Whether the handover has yet to wait for the released pod's `notLeader`.
pub fn owes_farewell(view: &View<'_>, pod: &Pod, token: Token, reason: EndReason) -> bool {
    gets_farewell(view, token, reason) && has_yet_to_hear(view, pod, token) && view.memory.bade_farewell != Some(token)
}

/// Whether a term that ends so is followed by `notLeader`.
pub fn gets_farewell(view: &View<'_>, token: Token, reason: EndReason) -> bool {
    let spec = &view.election.spec;
    let Some(listener) = &spec.listener else { return false };
    let returned =
        spec.mode == Mode::Selector && matches!(reply(view, token), Some(Reply::Success | Reply::Failure(_)));
    let closed = matches!(reason, EndReason::Retired | EndReason::ElectionDeleted);
    let silent = closed && listener.close_mode == CloseMode::Silent;
    !returned && !silent
}

/// Whether the pod has not answered this term's `notLeader`, and can be called.
pub fn has_yet_to_hear(view: &View<'_>, pod: &Pod, token: Token) -> bool {
    let has_heard = view.memory.heard_farewell.get(&pod.uid).is_some_and(|heard| *heard >= token);
    can_be_called(view, pod) && !has_heard
}

/// The IP of a pod that has finished may be another's by now.
pub fn can_be_called(view: &View<'_>, pod: &Pod) -> bool {
    view.election.spec.listener.is_some() && pod.ip.is_some()
}
