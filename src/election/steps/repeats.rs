//! Probes that go on by themselves while they pass. A decision costs more than the probe that it would send.

use std::{sync::Arc, time::Instant};

use crate::election::{
    model::{Outcome, Repeat, Step},
    term::State,
};

/// The step that sends a probe from when it is next due, if no rule needs to know of its passes.
pub fn while_steady(state: &State<'_>, repeat: Repeat, from: Instant) -> Option<Step> {
    let has_leader = state.term.is_some_and(|term| term.serving(state.view).is_some());
    let is_steady = has_leader && !state.is_handing_over() && !matches!(repeat.outcome, Outcome::Failed(_));
    is_steady.then(|| Step::Repeat { repeat: Arc::new(repeat), from })
}
