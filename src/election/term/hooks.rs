//! A promote hook that has failed. Its pod may well fail again when it is needed.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{rejoin::ended_terms, stage::Term, turns};
use crate::{
    api::{EndReason, PastTerm},
    election::view::View,
};

pub const REPORTED_FOR: Duration = Duration::from_secs(5 * 60);

/// The latest term that a sidecar has refused, unless its pod has led since. Also gives the time at which that stops counting.
pub fn failed_promotion<'a>(view: &View<'a>, term: Option<Term<'a>>) -> Option<(PastTerm, Timestamp)> {
    view.facts.pods.iter().find(|pod| pod.has_sidecar)?;
    let mut have_led = Vec::from_iter(term.and_then(|term| term.serving(view)).map(|pod| pod.name.clone()));
    ended_terms(view, term).find_map(|past| {
        let is_own = view.members().any(|pod| pod.has_sidecar && pod.name == past.pod && pod.created <= past.from.0);
        let is_latest = !have_led.contains(&past.pod);
        have_led.push(past.pod.clone());
        let until = turns::after(past.to.0, REPORTED_FOR);
        (past.reason == EndReason::ListenerFailed && is_own && is_latest && until > view.now.wall)
            .then(|| (past.into_owned(), until))
    })
}
