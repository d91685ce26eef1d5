//! The readiness gates of the pods under `zoocrat exec`.

use std::sync::Arc;

use super::labels;
use crate::election::{
    model::{ApiStep, Pod, ReadinessGate, Step},
    term::{
        State,
        release::{self, Release},
    },
};

/// A gate that is open stays open.
pub fn correct(state: &State<'_>) -> Vec<Step> {
    let view = state.view;
    if view.election.spec.grant_seconds().is_none() {
        return Vec::new();
    }
    // Helm takes a rollout for done as soon as enough pods are Ready. So a leader on trial is Ready only if a Service
    // needs that, and not before its command has shown a sign of life.
    let has_service = view.facts.services.iter().any(|it| it.election.as_ref() == Some(&view.election.name));
    let leader = state.term.and_then(|term| term.serving(view));
    let served = leader.filter(|leader| has_service && release::is_working(view, leader));
    let correct = |pod: &Arc<Pod>| {
        let old = pod.exec.as_ref()?.readiness_gate;
        let gate = match state.releases.of_pod(pod) {
            _ if old == ReadinessGate::Open || pod.terminating => old,
            Release::Accepted if view.election.finds_ready(pod) && !view.awaits_key(pod) => ReadinessGate::Open,
            _ if served.is_some_and(|leader| leader.uid == pod.uid) => ReadinessGate::OnTrial,
            // A new replica has yet to see for itself that the leader works.
            _ if leader.is_some_and(|leader| leader.uid == pod.uid) => old,
            _ => ReadinessGate::Closed,
        };
        (gate != old).then(|| ApiStep::SetReadinessGate { pod: pod.clone(), gate }.into())
    };
    labels::first_few(view, view.members().filter_map(correct))
}
