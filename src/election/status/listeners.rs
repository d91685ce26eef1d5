//! Members whose listener has not accepted what it was told.

use super::wording::some_of;
use crate::{
    api::{OldLeader, ProblemReason, Status},
    election::{
        model::{Effect, Fault, FaultCause, Pod, Problem, Purpose},
        remedies,
        term::{State, hooks},
        view::View,
    },
};

/// `status` is the status as it should be.
pub fn problems(state: &State<'_>, status: &Status) -> impl Iterator<Item = Problem> + use<> {
    [not_leader(state.view, status), state_changed(state.view), promotion(state)].into_iter().flatten()
}

fn promotion(state: &State<'_>) -> Option<Problem> {
    let (past, _) = hooks::failed_promotion(state.view, state.term)?;
    let message = format!("pod {} could not be promoted: {}", past.pod, past.detail.unwrap_or_default());
    let remedy = format!(
        "The log of the pod's sidecar has the hook's output. This problem goes when the pod leads, or after {} minutes.",
        hooks::REPORTED_FOR.as_secs() / 60
    );
    Some(Problem::new(ProblemReason::PromoteHookFailed, Effect::Degrades, message, remedy))
}

fn not_leader(view: &View<'_>, status: &Status) -> Option<Problem> {
    // With grants, a term is over only once its pod has stopped, whether or not the pod has said so.
    view.record.claim()?.grant.is_none().then_some(())?;
    let fault = |old: &OldLeader| view.memory.lanes.fault(&Purpose::DeliverNotLeader(old.pod.clone(), old.term));
    let untold = || status.old_leaders.iter().filter(|old| old.awaits_not_leader);
    let failed = untold().filter_map(|old| Some((&**view.pod(&old.pod_uid)?, fault(old)?)));
    // A process that has exited leads nothing.
    let has_exited = |pod: &Pod, fault: &Fault| {
        (fault.cause == FaultCause::ClosedPort || pod.reports_failed_hook(fault)) && (pod.terminating || !pod.running)
    };
    let failed = failed.filter(|(pod, fault)| !has_exited(pod, fault)).collect();
    let is_unknown = untold().any(|old| fault(old).is_none());
    let what = "not accepted notLeader, and may still act as the leader";
    problem(view, ProblemReason::NotLeaderFailed, what, failed, is_unknown)
}

fn state_changed(view: &View<'_>) -> Option<Problem> {
    view.election.spec.listener.as_ref()?;
    let (memory, eligible) = (&view.memory.members, || view.members().filter(|pod| view.is_eligible(pod)));
    let failed = eligible().filter_map(|pod| Some((&**pod, view.failed_state(pod)?))).collect();
    let is_unknown = eligible().any(|pod| !memory.sent_states.contains_key(&pod.uid));
    let what = "not accepted stateChanged, and may not know who leads";
    problem(view, ProblemReason::StateChangedFailed, what, failed, is_unknown)
}

/// `is_unknown` says that this replica has yet to get the answer of some pod.
fn problem(
    view: &View<'_>,
    reason: ProblemReason,
    what: &str,
    mut failed: Vec<(&Pod, &Fault)>,
    is_unknown: bool,
) -> Option<Problem> {
    failed.sort_by_key(|(pod, _)| &pod.name);
    let Some((pod, fault)) = failed.first() else {
        return view.last_judged().problem(reason).filter(|_| is_unknown).and_then(Problem::carried_over);
    };
    let pods = some_of(failed.iter().map(|(pod, _)| &pod.name), ", ");
    let message =
        if failed.len() > 1 { format!("pods {pods} have {what}: ") } else { format!("pod {pods} has {what}: ") };
    let remedy = match pod.reports_failed_hook(fault) {
        true => {
            "The log of the pod's sidecar has the hook's output. A hook may take as long as listener.timeoutSeconds."
        }
        false => remedies::for_listener(fault.cause),
    };
    let remedy = format!("{remedy} The call is repeated until it succeeds, or the pod is deleted.");
    Some(Problem::new(reason, Effect::Degrades, message, remedy).quoting(fault.to_string()))
}
