//! The pod's monotonic clock, in milliseconds. Unlike an `Instant`, a reading of this clock can be sent to another
//! process.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

pub fn now() -> u64 {
    millis(clock_gettime(ClockId::Monotonic).try_into().unwrap_or_default())
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Sleeps until `time`, or for ever if `time` is `None`.
pub async fn reach(time: Option<u64>) {
    match time {
        Some(time) => tokio::time::sleep(Duration::from_millis(time.saturating_sub(now()))).await,
        None => std::future::pending().await,
    }
}
