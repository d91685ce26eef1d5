//! The label that the followers' Service selects.
//!
//! The Service does not select the role, which changes in the middle of a handover. kube-proxy applies one batch of
//! changes a second, and a change to the followers would use up the batch that the leader's Service needs.

use std::{collections::BTreeMap, sync::Arc};

use super::{broadcast, labels};
use crate::{
    api::keys::{self, OwnService, PodKey},
    election::{
        model::{ApiStep, Pod, Step, Work, seat::Tag},
        status,
        term::{State, old_leaders, probe},
        view::Handicap,
    },
};

/// Whether a follower can serve.
#[derive(PartialEq)]
enum CanServe {
    Yes,
    /// The pod has yet to answer the latest `stateChanged`.
    Pending,
    No,
}

/// `wanted` are the other steps that are still to be done.
pub fn correct(state: &State<'_>, wanted: &[Work]) -> Vec<Step> {
    let view = state.view;
    if view.election.deleted || state.awaits_winner_until().is_some() || is_handover_under_way(state, wanted) {
        return Vec::new();
    }
    let candidates = candidates(state);
    let correct = |pod: &Arc<Pod>| {
        let old = pod.keys_of(&view.election.name);
        let all_fail = || candidates.values().all(|it| *it == CanServe::No);
        let serves = match candidates.get(&pod.tag) {
            None => false,
            Some(CanServe::Yes) => true,
            // If no follower can serve, the fault may well be the operator's, and must not empty the Service.
            Some(CanServe::No) if all_fail() => true,
            Some(CanServe::No) if candidates.values().any(|it| *it == CanServe::Yes) => false,
            Some(CanServe::No | CanServe::Pending) => old.has(PodKey::Follower),
        };
        let label = serves.then_some(keys::TRUE);
        (old.get(PodKey::Follower) != label).then(|| {
            let mut keys = old.clone();
            keys.set(PodKey::Follower, label);
            Step::from(ApiStep::Adjust { pod: pod.clone(), keys })
        })
    };
    labels::first_few(view, view.facts.pods.iter().filter_map(correct))
}

/// The pods that may serve as followers, and whether each can.
fn candidates(state: &State<'_>) -> BTreeMap<Tag, CanServe> {
    let view = state.view;
    if !view.election.spec.wants(OwnService::Followers) {
        return BTreeMap::new();
    }
    let (old_leaders, published) = (old_leaders::list(view, state.term), status::published(view));
    let order = state.shortlist.forecast(view);
    let fails_probe = |pod: &Pod| order.iter().any(|it| it.pod.uid == pod.uid && it.rank.fails_probe);
    let may_serve = |pod: &&Arc<Pod>| {
        let keys = pod.keys_of(&view.election.name);
        keys.get(PodKey::Role) == Some(keys::FOLLOWER)
            && view.is_eligible(pod)
            && !probe::is_on_probation(view, pod)
            // A pod that has not accepted `notLeader` may still act as the leader.
            && !old_leaders.iter().any(|old| old.pod_uid == pod.uid && old.awaits_not_leader)
            && (keys.has(PodKey::Follower) || !view.seats.may_have_won(view, pod))
    };
    view.facts
        .pods
        .iter()
        .filter(may_serve)
        .map(|pod| (pod.tag, if fails_probe(pod) { CanServe::No } else { ability(state, published.as_ref(), pod) }))
        .collect()
}

fn ability(state: &State<'_>, published: Option<&status::Published<'_>>, pod: &Pod) -> CanServe {
    if Handicap::of(state.view, pod).is_some() {
        CanServe::No
    } else if state.view.election.spec.listener.is_none() || broadcast::is_informed(state, published, pod) {
        CanServe::Yes
    } else {
        CanServe::Pending
    }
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
