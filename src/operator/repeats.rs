//! Sends a probe again and again, in a task of its own. Waking that costs far less than waking the election's.

use std::{panic::resume_unwind, sync::Arc, time::Instant};

use futures::FutureExt;
use prometheus_client::metrics::counter::Counter;
use tokio::time::{MissedTickBehavior, interval_at};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    calls,
    election::{Outcome, Repeat, Step},
};

/// Gives the first probe that has another outcome than the usual one, and counts those before it.
pub async fn run(repeat: Arc<Repeat>, from: Instant, passes: Counter) -> (Step, Outcome) {
    let task = tokio::spawn(async move {
        let mut ticks = interval_at(from.into(), repeat.period);
        // Otherwise one stall would make all elections probe at the same moment from then on.
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            ticks.tick().await;
            let began = Instant::now();
            let result = calls::probe(&repeat.pod, &repeat.probe.handler, repeat.timeout).boxed().await;
            match result.unwrap_or_else(Outcome::Failed) {
                outcome if outcome == repeat.outcome => passes.inc(),
                outcome => return (Step::one_of(&repeat, began), outcome),
            };
        }
    });
    match AbortOnDropHandle::new(task).await.map_err(|error| error.try_into_panic()) {
        Ok(ended) => ended,
        Err(Ok(panic)) => resume_unwind(panic),
        // The program is ending.
        Err(Err(_)) => std::future::pending().await,
    }
}
