//! What only a person can put right. Each is a reason of the condition Stalled.

use super::{candidates, connections, pause, progress::Progress, turns};
use crate::{
    api::{
        Reason, WhenDisconnected,
        keys::{self, OwnService},
    },
    election::{
        model::{ApiStep, FaultKind, MAX_SESSION_BYTES, Pod, Problem, Service, Step, Work},
        term::State,
        view::{Standing, View, standing},
    },
};

/// The problem to report, if there are several.
pub fn first(state: &State<'_>, progress: &Progress<'_>) -> Option<Problem> {
    let view = state.view;
    invalid_spec(view)
        .or_else(|| view.facts.zookeeper.problem.clone())
        .or_else(|| turns::invalid_schedule(view))
        .or_else(|| refused_seat(view, progress))
        .or_else(|| path_trouble(view))
        .or_else(|| view.seats.problem(view))
        .or_else(|| unsafe_keep(view))
        .or_else(|| full_session(state))
        .or_else(|| conflict(view))
        .or_else(|| refused_handover(state, progress))
        .or_else(|| lesser_conflict(view))
        .or_else(|| pause::invalid(view))
        .or_else(|| candidates::lack(view))
        .or_else(|| connections::lack(view))
}

fn invalid_spec(view: &View<'_>) -> Option<Problem> {
    view.election.invalid.clone().map(|message| Problem { reason: Reason::InvalidSpec, message })
}

fn refused_seat(view: &View<'_>, progress: &Progress<'_>) -> Option<Problem> {
    let failure = progress
        .failures(view)
        .find(|it| matches!(it.work, Work::Due(Step::Seats(_))) && it.kind == FaultKind::Refused)?;
    Some(Problem { reason: Reason::AccessDenied, message: failure.message })
}

/// A write that the API server refuses, and without which nobody leads or a Service does not follow.
fn refused_handover(state: &State<'_>, progress: &Progress<'_>) -> Option<Problem> {
    let next = state.seating.as_ref().and_then(|seating| seating.next_member());
    let is_needed = |step: &Step| match step {
        Step::Api(ApiStep::Label { pod, .. }) => {
            pod.keys_of(&state.view.election.name).leads() || next.is_some_and(|next| next.uid == pod.uid)
        }
        Step::Api(ApiStep::ReshapeService { .. } | ApiStep::DeleteService { .. } | ApiStep::Unsteer { .. }) => false,
        Step::Api(ApiStep::Adjust { .. } | ApiStep::CreateService { kind: OwnService::Followers, .. }) => false,
        step => matches!(step, Step::Api(_) | Step::ListPods),
    };
    let failure = progress
        .failures(state.view)
        .find(|it| it.kind == FaultKind::Refused && it.work.step().is_none_or(is_needed))?;
    Some(Problem { reason: Reason::WriteFailed, message: failure.message })
}

/// Children that spoil the election for Curator's clients as much as for us.
pub fn path_trouble(view: &View<'_>) -> Option<Problem> {
    let places = view.places();
    if let Some((other, (_, ours))) = view.other_recipe().zip(view.seats.recipe(view)) {
        let message = format!(
            "\"{}\" uses another recipe than {} on this path, and each recipe elects a leader of its own; use the same one, or another path",
            other.shown_id(),
            ours,
        );
        return Some(Problem { reason: Reason::MixedRecipes, message });
    }
    let last_seat = places.iter().rposition(|place| place.recipe.is_some())?;
    let stray = places.iter().take(last_seat).find(|place| place.recipe.is_none())?;
    let message = format!(
        "the child \"{}\" of the path is not a seat, but sorts before seats and blocks them; delete it",
        stray.seat.name
    );
    Some(Problem { reason: Reason::StrayNode, message })
}

fn unsafe_keep(view: &View<'_>) -> Option<Problem> {
    let keeps = view.election.spec.when_disconnected == Some(WhenDisconnected::Keep);
    let foreign = view.seats.movable(view)?.iter().find(|place| keeps && place.is_foreign_contender())?;
    let message = format!(
        "whenDisconnected is Keep, so the foreign contender \"{}\" could lead beside a kept leader; use Demote",
        foreign.shown_id()
    );
    Some(Problem { reason: Reason::KeepWithForeignSeats, message })
}

pub fn full_session(state: &State<'_>) -> Option<Problem> {
    let left_standing = state.seating.as_ref().map(|seating| seating.left_standing).filter(|count| *count > 0)?;
    let message = format!(
        "{left_standing} of the eligible pods cannot be seated: the paths of all seats on ensemble {} may have \
         {MAX_SESSION_BYTES} bytes, or ZooKeeper could not restart; use shorter paths, or list its servers again as \
         another ensemble",
        state.view.election.spec.ensemble
    );
    Some(Problem { reason: Reason::TooManySeats, message })
}

/// Why a Service that is meant for the leader can reach something else.
pub fn conflict(view: &View<'_>) -> Option<Problem> {
    let message = view.facts.services.iter().find_map(|service| conflict_of(view, service))?;
    Some(Problem { reason: Reason::ServiceConflict, message })
}

fn conflict_of(view: &View<'_>, service: &Service) -> Option<String> {
    let (election, name) = (view.election, &service.name);
    if is_in_the_way(view, service, OwnService::Leader) {
        return Some(format!("Service {name} exists and was not made by zoocrat; delete it, or remove spec.service"));
    }
    match standing(&election.name, service) {
        Standing::Abandoned | Standing::Unrelated => None,
        _ if service.external_name && service.owned.is_none() => Some(format!(
            "Service {name} is of type ExternalName, which ignores a selector; change its type, or remove the label {}",
            keys::ELECTION
        )),
        Standing::Contested => Some(contested(service)),
        Standing::Steered => stray_slice(view, service).or_else(|| missing_port(view, service)).or_else(|| {
            hides_unready_leader(view, service).filter(|_| labelled_leader(view).is_some_and(|leader| !leader.ready))
        }),
    }
}

/// What is wrong with a Service though the leader gets its traffic, for now.
fn lesser_conflict(view: &View<'_>) -> Option<Problem> {
    let message = view.facts.services.iter().find_map(|service| match standing(&view.election.name, service) {
        _ if is_in_the_way(view, service, OwnService::Followers) => Some(format!(
            "Service {} exists and was not made by zoocrat; delete it, or remove spec.service.followers",
            service.name
        )),
        Standing::Steered => hides_unready_leader(view, service),
        _ => None,
    })?;
    Some(Problem { reason: Reason::ServiceConflict, message })
}

fn is_in_the_way(view: &View<'_>, service: &Service, own: OwnService) -> bool {
    service.name == own.name(&view.election.name) && service.owned.is_none() && view.election.spec.wants(own)
}

fn hides_unready_leader(view: &View<'_>, service: &Service) -> Option<String> {
    let may_be_unready = view.election.spec.candidates().admits_unready_pods();
    (may_be_unready && service.owned.is_none() && !service.reaches_unready_pods).then(|| {
        format!(
            "Service {} reaches only a Ready pod, and with candidates.container or requireReady: false the leader need \
             not be one; set publishNotReadyAddresses: true in its spec",
            service.name
        )
    })
}

fn labelled_leader<'a>(view: &View<'a>) -> Option<&'a Pod> {
    let claimed = view.pod(&view.election.status.claim.as_ref()?.pod_uid)?;
    view.keys_of(claimed).leads().then_some(claimed)
}

fn stray_slice(view: &View<'_>, Service { name, .. }: &Service) -> Option<String> {
    let slice = &view.facts.slices.iter().find(|slice| slice.service == *name && slice.has_endpoints)?.name;
    Some(format!(
        "Service {name} also sends traffic to the EndpointSlice {slice}, which does not follow its selector; delete that \
         slice"
    ))
}

fn missing_port(view: &View<'_>, service: &Service) -> Option<String> {
    let leader = labelled_leader(view)?;
    let port = service.named_targets.iter().find(|wanted| leader.ports.iter().all(|(name, _)| name != *wanted))?;
    Some(format!(
        "Service {} sends traffic to the port named {port}, which pod {} lacks; give a container port that name, or use a \
         number",
        service.name, leader.name
    ))
}

fn contested(service: &Service) -> String {
    let manager = service.selector_manager.as_deref().unwrap_or("someone else");
    let mut message = format!(
        "Service {} has a selector that {manager} manages; remove the selector, or the label {}",
        service.name,
        keys::ELECTION
    );
    // The Service's author will find no selector in a kustomize manifest. In a chart the selector is there to be seen.
    if service.selector_repeats_a_label && manager != "helm" {
        message += "; kustomize adds one for commonLabels, and for labels with includeSelectors";
    }
    message
}
