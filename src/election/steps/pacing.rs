//! When a probe or a check is sent again.

use std::time::Duration;

use crate::election::{
    model::{Plan, ProbeCall, ProbeRecord, Repeat, Step, Topic},
    term::State,
};

/// The step for a call that is due one period after the latest began. The plan is told if that is still to come.
///
/// A decision costs more than the probe that it would send. So while no rule needs to know of a probe's passes, the probe
/// repeats by itself. Every answer to a check counts, since it is compared with those of the other members.
pub fn next(
    state: &State<'_>,
    call: ProbeCall,
    latest: Option<&ProbeRecord>,
    period: Duration,
    plan: &mut Plan,
) -> Option<Step> {
    let Some(latest) = latest else { return Some(Step::Probe(call)) };
    let due = latest.began + period;
    let has_leader = state.term.is_some_and(|term| term.serving(state.view).is_some());
    if call.topic() == Topic::Probe && latest.fault().is_none() && has_leader && !state.is_handing_over() {
        let repeat = Repeat { period, outcome: latest.outcome.clone() };
        return Some(Step::Probe(ProbeCall { began: due, repeat: Some(Box::new(repeat)), ..call }));
    }
    if due > state.view.now.instant {
        plan.wake(due);
        return None;
    }
    Some(Step::Probe(call))
}
