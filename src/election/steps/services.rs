//! The writes to Services.

use std::sync::Arc;

use super::{connections, route::Route};
use crate::{
    api::keys::{self, OwnService, PodKey},
    election::{
        model::{ApiStep, Election, Service, Shape, Step},
        term::State,
        view::{Standing, View, selected_member, standing},
    },
};

/// The writes that make every steered Service follow the route.
pub fn steer(state: &State<'_>, route: Route<'_>) -> Vec<Step> {
    let view = state.view;
    let election = &view.election.name;
    // The annotation changes when a term ends, so closing a Service is a real write even if it looks closed. That
    // defeats an older write, still in flight, that would open it.
    let stamp = match state.term {
        Some(term) if term.is_demoted() => format!("{}-ended", term.token),
        Some(term) => term.token.to_string(),
        None => keys::NOBODY.to_owned(),
    };
    let correct = |service: &Arc<Service>| {
        let current = selected_member(election, service);
        let wanted = match (standing(election, service), route) {
            (Standing::Contested | Standing::Unrelated, _) => return None,
            (Standing::Abandoned, _) => return Some(let_go(service)),
            (_, Route::Unchanged) if current.is_some() => return None,
            (_, Route::AtMost(spared)) if current == Some(&spared.0) => return None,
            (_, Route::Leader(leader)) => Some(leader),
            (_, Route::Unchanged | Route::AtMost(_) | Route::Nobody) => None,
        };
        let right = current == Some(wanted.map_or(keys::NOBODY, |uid| &uid.0)) && service.term.as_ref() == Some(&stamp);
        (!right).then(|| {
            Step::Api(ApiStep::Steer { service: service.clone(), member: wanted.cloned(), term: Some(stamp.clone()) })
        })
    };
    view.facts.services.iter().filter_map(correct).collect()
}

/// Whether no Service can reach one of our pods, now or through a write that is still in flight.
pub fn are_closed(state: &State<'_>) -> bool {
    steer(state, Route::Nobody).iter().all(|step| is_dispensable(state.view, step))
}

/// Gives a Service back to its user, who may have added keys to the selector. If not, it selects nobody.
fn let_go(service: &Arc<Service>) -> Step {
    match service.target() {
        Some(_) => Step::Api(ApiStep::Steer { service: service.clone(), member: None, term: None }),
        None => Step::Api(ApiStep::Unsteer { service: service.clone() }),
    }
}

/// Whether nothing need wait for this step: it would close a Service that reaches no member anyway, and is refused.
pub fn is_dispensable(view: &View<'_>, step: &Step) -> bool {
    let Step::Api(ApiStep::Steer { service, member: None, .. }) = step else { return false };
    // A Service whose selector was taken away keeps the endpoints that it had.
    let never_steered = service.selector.is_empty() && service.term.is_none();
    (never_steered || selected_member(&view.election.name, service) == Some(keys::NOBODY))
        && view.memory.lanes.refusal(&step.purpose()).is_some()
        && !view.memory.late_openings.are_possible(view.now.instant)
}

/// Leaves the selectors that we wrote to whoever applies the Service. Otherwise a manifest that has one, as an older
/// revision of a chart may, would be refused as a conflict with the operator.
pub fn disown(election: &str, services: &[Arc<Service>]) -> impl Iterator<Item = Step> {
    let blocked = services.iter().filter(|service| service.blocks_apply && service.owned.is_none());
    blocked
        .filter(move |service| selected_member(election, service).is_some())
        .map(|service| Step::Api(ApiStep::Disown { service: service.clone() }))
}

/// Lets go of the Services that still select a member of an election that no longer exists.
pub fn close_orphans(election: &str, services: &[Arc<Service>]) -> impl Iterator<Item = Step> {
    let open = move |service: &&Arc<Service>| match standing(election, service) {
        Standing::Steered => selected_member(election, service).is_some_and(|member| member != keys::NOBODY),
        Standing::Abandoned => true,
        Standing::Contested | Standing::Unrelated => false,
    };
    services.iter().filter(open).map(let_go)
}

/// The writes that make the election's own Services match `spec.service`.
pub fn provide(view: &View<'_>) -> Vec<Step> {
    let election = view.election;
    let kinds = OwnService::ALL.into_iter().filter(|_| !election.deleted && election.invalid.is_none());
    kinds.filter_map(|kind| provide_one(view, kind)).map(Step::from).collect()
}

fn provide_one(view: &View<'_>, kind: OwnService) -> Option<ApiStep> {
    let (election, name) = (view.election, kind.name(&view.election.name));
    let is_wanted = election.spec.wants(kind);
    let Some(service) = view.facts.services.iter().find(|service| service.name == name) else {
        let resets = connections::resets(view).filter(|_| kind == OwnService::Leader);
        return is_wanted.then(|| ApiStep::CreateService { election: election.clone(), kind, resets });
    };
    let shape = service.owned.as_ref().filter(|_| !service.terminating)?;
    if !is_wanted {
        return Some(ApiStep::DeleteService { service: service.clone() });
    }
    let is_right = has_shape(election, kind, service, shape)
        && match kind {
            OwnService::Leader => service.election.as_ref() == Some(&election.name),
            OwnService::Followers => {
                service.selector.iter().eq([(&PodKey::Follower.of(&election.name), &keys::TRUE.to_owned())])
            }
        };
    (!is_right).then(|| ApiStep::ReshapeService { election: election.clone(), kind, service: service.clone() })
}

fn has_shape(election: &Election, kind: OwnService, service: &Service, shape: &Shape) -> bool {
    // If somebody else has set publishNotReadyAddresses, it stays.
    let reaches_the_right_pods = if election.spec.candidates().admits_unready_pods() {
        service.reaches_unready_pods
    } else {
        !shape.opened_to_unready_pods
    };
    shape.owner.as_ref() == Some(&election.uid)
        && shape.cluster_ip_only
        && election.spec.ports_of(kind).eq(shape.ports.iter().cloned())
        && reaches_the_right_pods
}
