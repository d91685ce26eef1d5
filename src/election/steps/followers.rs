//! The label that the followers' Service selects.
//!
//! The Service does not select the role, which changes in the middle of a handover. kube-proxy applies one batch of
//! changes a second, and a change to the followers would use up the batch that the leader's Service needs.

use std::sync::Arc;

use super::labels;
use crate::{
    api::keys::{self, OwnService, PodKey},
    election::{
        model::{ApiStep, Pod, Step, Work},
        term::{State, probe},
    },
};

/// `wanted` are the other steps that are still to be done.
pub fn correct(state: &State<'_>, wanted: &[Work]) -> Vec<Step> {
    let view = state.view;
    if view.election.deleted || state.awaits_winner_until().is_some() || is_handover_under_way(state, wanted) {
        return Vec::new();
    }
    let correct = |pod: &Arc<Pod>| {
        let old = pod.keys_of(&view.election.name);
        let serves = view.election.spec.wants(OwnService::Followers)
            && old.get(PodKey::Role) == Some(keys::FOLLOWER)
            && view.is_eligible(pod)
            && !probe::is_on_probation(view, pod)
            && (old.has(PodKey::Follower) || !view.seats.may_have_won(view, pod));
        let label = serves.then_some(keys::TRUE);
        (old.get(PodKey::Follower) != label).then(|| {
            let mut keys = old.clone();
            keys.set(PodKey::Follower, label);
            Step::from(ApiStep::Adjust { pod: pod.clone(), keys })
        })
    };
    labels::first_few(view, view.facts.pods.iter().filter_map(correct))
}

/// A handover that is held up by a failing write does not count as under way.
fn is_handover_under_way(state: &State<'_>, wanted: &[Work]) -> bool {
    let view = state.view;
    let is_awaited = |work: &Work| matches!(work, Work::Due(Step::Probe(_))) || labels::holds_up_handover(state, work);
    let is_stuck = |work: &Work| view.memory.lanes.fault(&work.purpose()).is_some();
    // The status is written after the Services, and records why the last term ended.
    let is_reported = state.term.is_none_or(|term| match term.serving(view) {
        Some(_) => view.record.has_leader_accepted(),
        None => !term.is_over() || view.record.is_term_over(),
    });
    let is_busy = wanted.iter().any(|work| is_awaited(work) && !is_stuck(work));
    if is_reported {
        // After a slow handover the status does not wait for the Services.
        let steers = |work: &Work| matches!(work, Work::Due(Step::Api(ApiStep::Steer { .. }))) && !is_stuck(work);
        wanted.iter().any(steers) || (is_busy && state.term.and_then(|term| term.serving(view)).is_none())
    } else {
        is_busy || view.memory.unstored().is_none()
    }
}
