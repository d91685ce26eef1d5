//! Waiting on conditions.

use std::time::{Duration, Instant};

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
