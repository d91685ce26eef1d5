//! Probes that go on by themselves while they pass. A decision costs more than the probe that it would send.

use std::{sync::Arc, time::Instant};

use crate::election::{
    model::{Outcome, Repeat, Step},
    term::State,
};

/// The step that sends a probe from when it is next due, if no rule needs to know of its passes.
pub fn while_steady(state: &State<'_>, repeat: Repeat, from: Instant) -> Option<Step> {
    let view = state.view;
    let has_leader = state.term.is_some_and(|term| term.serving(view).is_some());
    if !has_leader || state.is_handing_over() || matches!(repeat.outcome, Outcome::Failed(_)) {
        return None;
    }
    let step = Step::Repeat { repeat: Arc::new(repeat), from };
    // Any change to the pod cancels this step. So a probe that is overdue is sent by itself, or it might never end.
    let is_running = view.memory.in_flight.get(&step.lane()).is_some_and(|running| running.repeats_the_same(&step));
    (is_running || from > view.now.instant).then_some(step)
}
