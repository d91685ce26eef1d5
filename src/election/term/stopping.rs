//! How long a command under `zoocrat exec` may take to stop. It is stopped as Kubernetes would stop its container.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::turns;
use crate::{
    api::{Cause, EndDetail, EndReason, EndedPod, Mode, StopTimes, grant::RENEW_EVERY},
    election::{
        model::{Exec, Pod},
        view::View,
    },
};

/// A deleted pod's turn gets its stop signal this long before the pod's deadline, or halfway if that is later.
const NOTICE: Duration = Duration::from_secs(30);
/// `exec` needs this much of a deleted pod's grace period, to say that the command has ended. Without that answer, the
/// successor would wait for a whole grant.
const TO_ANSWER: Duration = Duration::from_millis(500);

/// The times for `notLeader`. `None` if the command gets only the short grace, since its grant must not be renewed or it
/// has failed its probe.
pub fn times(view: &View<'_>, pod: &Pod, reason: EndReason) -> Option<StopTimes> {
    let (exec, policy) = (pod.exec.as_ref()?, reason.policy());
    if policy.pod == EndedPod::Unresponsive || policy.cause == Cause::ZooKeeper || policy.detail == EndDetail::Grant {
        return None;
    }
    let until = |time: Timestamp| Duration::try_from(time.duration_since(view.now.wall)).unwrap_or_default();
    let limit = match exec.deadline {
        Some(deadline) => {
            until(turns::after(deadline, Duration::from_secs(1))).min(exec.grace).saturating_sub(TO_ANSWER)
        }
        None => exec.grace,
    };
    let awaits_kubelet = exec.has_pre_stop && view.election.spec.mode == Mode::Latch;
    let delay = signal_time(exec).filter(|_| awaits_kubelet).map(until).unwrap_or_default();
    let milliseconds = |time: Duration| time.as_millis().try_into().unwrap_or(u64::MAX);
    Some(StopTimes { delay_milliseconds: milliseconds(delay), limit_milliseconds: milliseconds(limit) })
}

/// Whether the grant of a demoted pod is still renewed, so that its command can stop in its own time.
pub fn is_renewed(view: &View<'_>, pod: &Pod) -> bool {
    let (memory, Some(exec)) = (view.term_memory, &pod.exec) else { return false };
    let told = memory.grantee.as_ref().and_then(|grantee| grantee.told_to_stop);
    memory.first_ending().is_none_or(|ending| times(view, pod, ending.reason).is_some())
        && told.is_none_or(|told| view.now.instant < told + exec.grace + RENEW_EVERY)
}

/// Until when the term's pod, which is deleted, may go on with a turn that it has begun.
pub fn may_finish_until(view: &View<'_>, pod: &Pod) -> Option<Timestamp> {
    let (token, claim) = view.record.term().filter(|_| view.election.spec.mode == Mode::Selector)?;
    let has_begun =
        claim.grant.is_some() && pod.keys_of(&view.election.name).has_term(token) && !turns::is_unstarted(view);
    signal_time(pod.exec.as_ref()?).filter(|time| has_begun && !pod.finished && *time > view.now.wall)
}

fn signal_time(exec: &Exec) -> Option<Timestamp> {
    exec.deadline?.checked_sub(NOTICE.min(exec.grace / 2)).ok()
}
