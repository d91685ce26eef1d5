//! Sends a probe again and again, in a task of its own. Waking that task costs far less than waking the election's.

use std::{panic::resume_unwind, time::Instant};

use futures::FutureExt;
use prometheus_client::metrics::counter::Counter;
use tokio::time::{MissedTickBehavior, interval_at};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    calls,
    election::{Outcome, ProbeCall, Repeat, Step},
};

/// Gives the first probe that has another outcome than the usual one, and counts those before it.
///
/// The task stops only between probes. Hanging up would break the pod's pipe, and could hide a failure.
pub async fn run(
    call: ProbeCall,
    repeat: Repeat,
    passes: Counter,
    stop: CancellationToken,
) -> Option<(Box<Step>, Outcome)> {
    let task = tokio::spawn(async move {
        let mut ticks = interval_at(call.began.into(), repeat.period);
        // Otherwise one stall would make all elections probe at the same moment from then on.
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            stop.run_until_cancelled(ticks.tick()).await?;
            let began = Instant::now();
            let result = calls::probe(&call.pod, &call.handler, call.timeout).boxed().await;
            match result.unwrap_or_else(Outcome::Failed) {
                outcome if outcome == repeat.outcome => passes.inc(),
                outcome => return Some((Box::new(Step::Probe(call.once(began))), outcome)),
            };
        }
    });
    // With no panic, the error means that the program is ending.
    AbortOnDropHandle::new(task)
        .await
        .unwrap_or_else(|error| error.try_into_panic().map_or(None, |it| resume_unwind(it)))
}
