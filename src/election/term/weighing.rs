//! Whether a leader's silence may be this replica's own fault. These are the first two rules in `silence.rs`.

use std::time::Instant;

use crate::election::{
    model::{Opinion, Pod, ProbeVerdict},
    view::View,
};

/// Weighs a verdict that rests on silence since this moment.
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
