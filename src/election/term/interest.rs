//! Which nodes an election wants pinged, and which leader it wants a second opinion on.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{probe, shortlist::Shortlist, silence::minds_node, stage::Term};
use crate::election::{
    model::{Doubt, Interest, Pod},
    view::{LOST_AFTER, View},
};

/// The nodes of this many likely successors are pinged.
const SUCCESSORS: usize = 3;
/// How often to look again at a node that is silent.
const LOOK_AGAIN: Duration = Duration::from_millis(500);

pub fn of<'a>(view: &View<'a>, term: Option<Term<'a>>, list: &Shortlist<'a>) -> Interest {
    let leader = term.filter(|term| !term.is_over()).and_then(|term| view.pod(&term.claim.pod_uid));
    let order = list.forecast(view);
    // Members on the leader's node would be lost with the leader.
    let elsewhere = order.iter().map(|it| it.pod).filter(|pod| leader.is_none_or(|it| it.host_ip != pod.host_ip));
    let silent = order.iter().map(|it| it.pod).filter(|pod| view.facts.reach.pulse_of(pod).fell_silent().is_some());
    let pods = leader.into_iter().chain(elsewhere.take(SUCCESSORS)).chain(silent);
    let mut nodes = Vec::from_iter(pods.filter_map(|pod| pod.host_ip));
    nodes.sort_unstable();
    nodes.dedup();
    Interest { nodes, doubt: leader.and_then(|leader| doubt(view, leader)) }
}

fn doubt(view: &View<'_>, leader: &Arc<Pod>) -> Option<Doubt> {
    let probe = view.election.spec.probe.as_ref();
    let is_silent = match probe {
        Some(_) => probe::record(view, leader).and_then(|record| probe::silent_since(view, record)).is_some(),
        None => minds_node(view) && view.facts.reach.pulse_of(leader).fell_silent().is_some(),
    };
    is_silent.then(|| Doubt { leader: leader.clone(), probe_timeout: probe.map(|probe| probe.timeout()) })
}

/// When to decide again, while some member's node is silent and may yet turn out lost, or its leader is yet to be deposed.
pub fn next_look(view: &View<'_>, interest: &Interest) -> Option<Instant> {
    let (reach, now) = (&view.facts.reach, view.now.instant);
    let silent = reach.nodes.values().filter_map(|pulse| pulse.silent_since);
    let youngest = silent.map(|since| now.saturating_duration_since(since)).min()?;
    match youngest < 2 * LOST_AFTER {
        true => Some(now + LOOK_AGAIN / 2),
        false => interest.doubt.as_ref().map(|_| now + 2 * LOOK_AGAIN),
    }
}
