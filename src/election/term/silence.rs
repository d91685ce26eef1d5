//! When silence deposes a leader. A refusal comes from the pod, but silence may be the operator's own fault. So silence
//! counts only if all of these hold:
//!
//! 1. This replica was well for that whole time, and the way to the leader's node did not come and go.
//! 2. The other replica does not reach the leader either, or gives no answer.
//! 3. Some successor is clearly better.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{probe, shortlist::Shortlist, stage::Term};
use crate::election::{
    model::{Doubt, Interest, Opinion, Pod, ProbeRecord, ProbeVerdict},
    view::{LOST_AFTER, View},
};

/// The nodes of this many likely successors are pinged.
const SUCCESSORS: usize = 3;
/// For this long, a member that was slow to answer is no better than a leader that is slow.
const LATELY: Duration = Duration::from_secs(30);
/// A leader that has failed the probe for this long is more than slow.
const STALL: Duration = Duration::from_secs(10);
/// How often to look again at a node that is silent.
const LOOK_AGAIN: Duration = Duration::from_millis(500);

pub fn interest<'a>(view: &View<'a>, term: Option<Term<'a>>, list: &Shortlist<'a>) -> Interest {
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

/// Whether a lost node ends the term. A probe or a grant notices that by itself, and an observed application does too.
pub fn minds_node(view: &View<'_>) -> bool {
    let spec = &view.election.spec;
    spec.probe.is_none() && spec.grant_seconds().is_none() && view.seats.chooses_leader()
}

/// Judges the leader by its node.
pub fn judge_node(view: &View<'_>, leader: &Pod) -> ProbeVerdict {
    let missed = view.node_lost_since(leader).and(view.facts.reach.pulse_of(leader).missed);
    let Some(since) = missed.filter(|_| minds_node(view)).map(|missed| missed - LOST_AFTER) else {
        return ProbeVerdict::Fine;
    };
    let is_better = |pod: &Arc<Pod>| view.facts.reach.pulse_of(pod).is_steady_since(since);
    let verdict = if view.queue.is_none() || !view.connection().is_up() {
        ProbeVerdict::Doubtful
    } else if probe::candidates(view, leader).any(is_better) {
        ProbeVerdict::Depose
    } else {
        ProbeVerdict::NobodyPasses
    };
    weigh(view, leader, since, verdict)
}

/// Applies the first two rules to a verdict that rests on silence since this moment.
pub fn weigh(view: &View<'_>, leader: &Pod, since: Instant, verdict: ProbeVerdict) -> ProbeVerdict {
    let reach = &view.facts.reach;
    let was_well = reach.well_since.is_some_and(|well_since| well_since <= since);
    match reach.opinion {
        None | Some(Opinion::Reaches) => ProbeVerdict::Doubtful,
        _ if verdict != ProbeVerdict::Depose => verdict,
        Some(Opinion::DoesNotReach) if was_well => verdict,
        // With no second opinion, nothing shows whose end of the way loses the packets.
        Some(Opinion::Missing) if was_well && reach.pulse_of(leader).flapped < Some(since) => verdict,
        Some(_) => ProbeVerdict::Doubtful,
    }
}

/// Whether a member that passes the probe is clearly better than a leader that has been silent since this moment.
pub fn passes_clearly(view: &View<'_>, leader: &Pod, member: &ProbeRecord, since: Instant) -> bool {
    let now = view.now.instant;
    let failing_since = probe::record(view, leader).and_then(|record| record.silent_since(u32::MAX));
    let is_gone = failing_since.is_some_and(|since| now >= since + STALL)
        || view.facts.reach.pulse_of(leader).fell_silent().is_some();
    member.failed_at < Some(since) && (is_gone || member.slow_at.is_none_or(|at| now >= at + LATELY))
}

/// Whether a member that cannot be probed is clearly better. Where nodes never answer, there is no way to know.
pub fn has_steady_node(view: &View<'_>, member: &Pod, since: Instant) -> bool {
    view.facts.reach.pulse_of(member).is_steady_since(since)
        || view.node_never_answers(member).unwrap_or(member.host_ip.is_none())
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
