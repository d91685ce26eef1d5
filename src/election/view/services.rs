//! Which Services are the election's to steer.

use crate::{
    api::keys::{OwnService, PodKey},
    election::model::Service,
};

/// How a Service relates to an election.
pub enum Standing {
    Steered,
    /// The Service has lost the election's label, but still has our key in its selector.
    Abandoned,
    /// The Service is marked for the election, but someone else decides its selector.
    Contested,
    Unrelated,
}

pub fn standing(election: &str, service: &Service) -> Standing {
    let edited_by_hand = service.term.is_some() && service.selector_manager.is_none();
    match service.election.as_deref() {
        _ if is_own(election, service) => Standing::Steered,
        Some(named) if named == election && service.owned.is_none() => {
            if service.selector.is_empty() || service.target().is_some() || edited_by_hand {
                Standing::Steered
            } else {
                Standing::Contested
            }
        }
        _ if service.owned.is_none()
            && service.term.is_some()
            && service.selector.contains_key(&PodKey::Member.of(election)) =>
        {
            Standing::Abandoned
        }
        _ => Standing::Unrelated,
    }
}

fn is_own(election: &str, service: &Service) -> bool {
    service.owned.is_some() && OwnService::parse(&service.name) == Some((OwnService::Leader, election))
}

/// What the Service selects, if its selector is this election's: a pod's UID, or `none`.
pub fn selected_member<'a>(election: &str, service: &'a Service) -> Option<&'a str> {
    service.target().filter(|(of, _)| *of == election).map(|(_, member)| member)
}
