//! Waiting on conditions.

use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;

pub const PATIENCE: Duration = Duration::from_secs(90);

/// Polls until `check` gives a value. Its error says what it saw instead, and is shown if it never does.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match check().await {
            Ok(value) => return value,
            Err(saw) => assert!(Instant::now() < deadline, "gave up waiting until {what}: {saw}"),
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// Waits until the clock has passed this time, for a rule that compares timestamps.
pub async fn await_clock(time: Timestamp) {
    eventually(&format!("it is past {time}"), async || (Timestamp::now() > time).then_some(()).ok_or(String::new()))
        .await;
}

/// Kubernetes keeps only whole seconds. An object that is created after this wait counts as newer than all before it.
pub async fn await_next_second() {
    await_clock(Timestamp::from_second(Timestamp::now().as_second() + 1).unwrap()).await;
}

/// Returns from an `eventually` check unless the two are equal.
#[macro_export]
macro_rules! want {
    ($seen:expr, $wanted:expr) => {{
        let (seen, wanted) = (&$seen, &$wanted);
        if seen != wanted {
            return Err(format!("{} is {seen:?}, not {wanted:?}", stringify!($seen)));
        }
    }};
}
pub use want;
