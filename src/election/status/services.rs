//! Why a Service does not bring clients to the leader, and to the leader alone.

use super::wording::some_of;
use crate::{
    api::{
        ProblemReason,
        keys::{self, OwnService, PodKey},
    },
    election::{
        model::{Effect, Pod, Problem, Service},
        view::{Standing, View, standing},
    },
};

/// One problem that names every Service in conflict. Its effect is `Blocks` if clients may miss the leader now.
pub fn conflict(view: &View<'_>) -> Option<Problem> {
    let mut conflicts = Vec::from_iter(view.facts.services.iter().flat_map(|service| conflicts_of(view, service)));
    conflicts.sort_by(|one, other| (one.effect, &one.message).cmp(&(other.effect, &other.message)));
    let message = some_of(conflicts.iter().map(|it| &it.message), "; ");
    let mut remedies = Vec::from_iter(conflicts.iter().map(|it| it.remedy.as_str()));
    remedies.dedup();
    Some(problem(conflicts.first()?.effect, message, remedies.join(" ")))
}

fn problem(effect: Effect, message: String, remedy: impl Into<String>) -> Problem {
    Problem::new(ProblemReason::ServiceConflict, effect, message, remedy)
}

fn conflicts_of(view: &View<'_>, service: &Service) -> Vec<Problem> {
    if let Some(taken) = taken_name(view, service) {
        return vec![taken];
    }
    match standing(&view.election.name, service) {
        Standing::Abandoned | Standing::Unrelated => Vec::new(),
        _ if service.external_name && service.owned.is_none() => {
            let message = format!("Service {} is of type ExternalName, which ignores a selector", service.name);
            vec![problem(Effect::Blocks, message, format!("Change its type, or remove the label {}.", keys::ELECTION))]
        }
        Standing::Contested => vec![contested(view, service)],
        Standing::Steered => {
            let found = [stray_slice, missing_port, missing_gate, hides_unready_leader].map(|find| find(view, service));
            found.into_iter().flatten().collect()
        }
    }
}

fn taken_name(view: &View<'_>, service: &Service) -> Option<Problem> {
    let election = view.election;
    let is_wanted = |own: &OwnService| service.name == own.name(&election.name) && election.spec.wants(*own);
    let (effect, field) = match OwnService::ALL.into_iter().find(is_wanted).filter(|_| service.owned.is_none())? {
        OwnService::Leader => (Effect::Blocks, "spec.service"),
        OwnService::Followers => (Effect::Stalls, "spec.service.followers"),
    };
    let message = format!("Service {} exists and was not made by zoocrat", service.name);
    Some(problem(effect, message, format!("Delete that Service, or remove {field}.")))
}

fn hides_unready_leader(view: &View<'_>, service: &Service) -> Option<Problem> {
    if !view.election.spec.candidates().admits_unready_pods() || service.owned.is_some() || service.reaches_unready_pods
    {
        return None;
    }
    let effect =
        if labelled_leader(view).is_some_and(|leader| !leader.ready) { Effect::Blocks } else { Effect::Stalls };
    let message = format!(
        "Service {} reaches only a Ready pod, and with candidates.container or requireReady: false the leader need not be \
         one",
        service.name
    );
    Some(problem(effect, message, "Set publishNotReadyAddresses: true in its spec."))
}

fn labelled_leader<'a>(view: &View<'a>) -> Option<&'a Pod> {
    let claimed = view.pod(&view.election.status.claim.as_ref()?.pod_uid)?;
    view.keys_of(claimed).leads().then_some(claimed)
}

fn stray_slice(view: &View<'_>, Service { name, .. }: &Service) -> Option<Problem> {
    let slice = &view.facts.slices.iter().find(|slice| slice.service == *name && slice.has_endpoints)?.name;
    let message =
        format!("Service {name} also sends traffic to the EndpointSlice {slice}, which does not follow its selector");
    Some(problem(Effect::Blocks, message, "Delete that slice."))
}

fn missing_port(view: &View<'_>, service: &Service) -> Option<Problem> {
    let leader = labelled_leader(view)?;
    let port = service.tcp_targets.iter().find_map(|target| leader.lacks_name(target))?;
    let message =
        format!("Service {} sends traffic to the port named {port}, which pod {} lacks", service.name, leader.name);
    Some(problem(Effect::Blocks, message, "Give a container port that name, or use a number."))
}

fn missing_gate(view: &View<'_>, service: &Service) -> Option<Problem> {
    let leader = labelled_leader(view).filter(|_| service.owned.is_some())?;
    let port = view.election.spec.gate_ports().find(|port| !leader.gates.contains(port))?;
    let message =
        format!("Service {} sends traffic to a gate on port {port}, which pod {} lacks", service.name, leader.name);
    let remedy = format!("Give --gate {port}:SERVER_PORT to zoocrat sidecar or exec in the pods, or correct gatePort.");
    Some(problem(Effect::Blocks, message, remedy))
}

fn contested(view: &View<'_>, service: &Service) -> Problem {
    let (name, ours) = (&service.name, PodKey::Member.of(&view.election.name));
    let manager = service.selector_manager.as_deref().unwrap_or("someone else");
    let theirs = service.selector.iter().filter(|(key, _)| **key != ours).map(|(key, value)| format!("{key}={value}"));
    let effect = if service.selector.contains_key(&ours) {
        "stays with one pod, whoever leads"
    } else {
        "does not follow the leader"
    };
    let message =
        format!("Service {name} has a selector that {manager} manages ({}), so it {effect}", some_of(theirs, ","));
    // The Service's author will find no selector in a kustomize manifest. In a chart the selector is there to be seen.
    let hint = if service.selector_repeats_a_label && manager != "helm" {
        " kustomize adds a selector for commonLabels, and for labels with includeSelectors."
    } else {
        ""
    };
    let remedy = format!(
        "Remove the selector from its manifest, or remove the label {}.{hint} If the selector stays, run: kubectl patch \
         service {name} -n {} -p '{{\"spec\":{{\"selector\":null}}}}'",
        keys::ELECTION,
        view.election.namespace
    );
    problem(Effect::Blocks, message, remedy)
}
