//! The problems of pods under `zoocrat exec`.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::wording::some_of;
use crate::{
    api::{ProblemReason, keys::PodKey},
    election::{
        model::{Effect, Pod, Problem},
        term::{State, release},
        view::View,
    },
};

pub fn problems(state: &State<'_>) -> impl Iterator<Item = Problem> + use<> {
    [unguarded(state.view), failed_release(state), probed_standby(state.view)].into_iter().flatten()
}

pub fn unguarded(view: &View<'_>) -> Option<Problem> {
    view.unguarded_members().next()?;
    let pods = some_of(view.unguarded_members().map(|pod| &pod.name), ", ");
    let message = format!("no term starts while these pods run the program without zoocrat exec: {pods}");
    let remedy =
        "If the workload is being converted, wait for its rollout. Otherwise pass its manifest through zoocrat inject.";
    Some(Problem::new(ProblemReason::UnguardedPod, Effect::Degrades, message, remedy))
}

fn failed_release(state: &State<'_>) -> Option<Problem> {
    let failure = state.releases.failure()?;
    let detail = failure.detail.as_ref().map(|detail| format!("; {detail}")).unwrap_or_default();
    let (pod, reason) = (&failure.pod, failure.reason);
    let message = format!("the rollout is held, because the new release has failed in pod {pod}: {reason}{detail}");
    let remedy = format!(
        "Read the log of pod {pod}, with --previous if it has restarted. Then undo the rollout or roll out a mended release. This release is tried \
         again after {} minutes, or on a step-down.",
        release::BACKOFF.as_secs() / 60
    );
    Some(Problem::new(ProblemReason::ReleaseFailed, Effect::Degrades, message, remedy))
}

/// A probe that runs a command may be meant for a standby too. It counts only once a pod that never led has restarted.
fn probed_standby(view: &View<'_>) -> Option<Problem> {
    let listener = view.election.spec.listener.as_ref().filter(|listener| listener.grant_seconds.is_some())?;
    let asks_the_program = |pod: &Pod, container: &str, probe: &Option<IntOrString>| match probe {
        Some(port) => pod.port(&listener.port).is_some_and(|events| pod.port(port) != Some(events)),
        None => {
            let keys = pod.keys_of(&view.election.name);
            pod.restarts_of(Some(container)) > 1 && !keys.has(PodKey::Term) && !keys.has(PodKey::Ended)
        }
    };
    let (pod, container) = view.members().filter(|pod| !pod.terminating).find_map(|pod| {
        let exec = pod.exec.as_ref()?;
        exec.probes.iter().any(|probe| asks_the_program(pod, &exec.container, probe)).then_some((pod, &exec.container))
    })?;
    let message = format!(
        "container {container} of pod {} has a probe that is not of the listener's port, and a standby runs no program \
         that could pass it",
        pod.name
    );
    let remedy = "Remove the program's probes from the container, as zoocrat inject does. To replace a leader that hangs, \
                  give the election a probe with leaderOnly: true.";
    Some(Problem::new(ProblemReason::StandbyIsProbed, Effect::Degrades, message, remedy))
}
