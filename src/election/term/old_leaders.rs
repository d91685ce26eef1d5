//! What is still owed to the pods whose terms are over. No handover waits for any of it.

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;

use super::{
    listener,
    stage::{Stage, Term},
    turns,
};
use crate::{
    api::{self, EndedPod, OldLeader},
    election::{model::Pod, view::View},
};

/// The time from the status naming a leader until every node routes to that leader. The condition's time is in whole
/// seconds, so this leaves kube-proxy at least two.
const SETTLING: Duration = Duration::from_secs(3);

/// The list as the status should have it, newest first.
pub fn list(view: &View<'_>, term: Option<Term<'_>>) -> Vec<OldLeader> {
    let mut list = view.record.old_leaders().to_vec();
    if let Some(mut newest) = term.and_then(|term| newest(view, term)) {
        if let Some(earlier) = list.extract_if(.., |old| old.pod_uid == newest.pod_uid).next() {
            newest.awaits_eviction |= earlier.awaits_eviction;
        }
        list.insert(0, newest);
    }
    let leader = term.and_then(|term| term.serving(view));
    // Evictions must not pile up while the right is missing, and then all come at once.
    let evicts = view.election.spec.evicts() && view.facts.capabilities.may_evict;
    list.retain_mut(|old| {
        let Some(pod) = view.pod(&old.pod_uid).filter(|pod| leader.is_none_or(|leader| leader.uid != pod.uid)) else {
            return false;
        };
        old.awaits_not_leader &= listener::has_yet_to_hear(view, pod, old.term);
        old.awaits_eviction &= evicts && !pod.terminating;
        old.awaits_not_leader || old.awaits_eviction
    });
    list.truncate(api::MAX_PARTICIPANTS);
    list
}

/// The entry for a term that is over and not yet in the history. One write stores the entry and the history.
fn newest(view: &View<'_>, Term { token, claim, stage }: Term<'_>) -> Option<OldLeader> {
    let Stage::Over(reason, _) = stage else { return None };
    (!view.record.is_term_over()).then(|| OldLeader {
        pod: claim.pod.clone(),
        pod_uid: claim.pod_uid.clone(),
        term: token,
        reason,
        awaits_not_leader: claim.grant.is_some()
            || listener::gets_not_leader(view, view.pod(&claim.pod_uid).map(Arc::as_ref), reason),
        awaits_eviction: reason.policy().pod != EndedPod::NeverLed,
    })
}

/// The old leaders with their pods. A pod that is claimed again is left out, since nothing about its last term may
/// overtake its new term.
pub fn at_rest<'a>(view: &View<'a>, term: Option<Term<'a>>) -> Vec<(OldLeader, &'a Arc<Pod>)> {
    let claimed = term.filter(|term| !term.is_over()).map(|term| &term.claim.pod_uid);
    let resting = list(view, term).into_iter().filter(|old| Some(&old.pod_uid) != claimed);
    resting.filter_map(|old| view.pod(&old.pod_uid).map(|pod| (old, pod))).collect()
}

/// When old leaders may be evicted: once another pod has the traffic. `None` if no eviction is waiting.
pub fn eviction_time(view: &View<'_>, term: Option<Term<'_>>) -> Option<Timestamp> {
    term?.serving(view).filter(|_| view.record.old_leaders().iter().any(|old| old.awaits_eviction))?;
    Some(turns::after(view.record.routed_since()?, SETTLING))
}
