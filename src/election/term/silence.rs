//! When silence deposes a leader. A refusal comes from the pod, but silence may be the operator's own fault. So silence
//! counts only if all of these hold:
//!
//! 1. This replica was well for that whole time, and the way to the leader's node did not come and go.
//! 2. The other replica does not reach the leader either, or gives no answer.
//! 3. Some successor is clearly better.
//!
//! `weighing.rs` has the first two rules.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{probe, weighing::weigh};
use crate::election::{
    model::{Pod, ProbeRecord, ProbeVerdict},
    view::{LOST_AFTER, View},
};

/// For this long, a member that was slow to answer is no better than a leader that is slow.
const LATELY: Duration = Duration::from_secs(30);
/// A leader that has failed the probe for this long is more than slow.
const STALL: Duration = Duration::from_secs(10);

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
