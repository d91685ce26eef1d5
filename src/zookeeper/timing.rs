//! The times that follow from a session's timeout.

use std::time::Duration;

/// Each renewal of a grant needs a proof since the one before.
pub const PROVE_AT_LEAST_EVERY: Duration = Duration::from_secs(1);

/// How often the session must be proved by a round trip.
pub fn proof_interval(timeout: Duration) -> Duration {
    timeout / 10
}

/// How long the session is sure to live after a round trip that succeeded was sent.
///
/// The ensemble's leader hears of a follower's sessions up to half a tick late, at most a quarter of the timeout, and
/// the last touch that it knows of may be one interval old. The rest is time for a demotion to land.
pub fn proof_validity(timeout: Duration) -> Duration {
    timeout * 6 / 10
}

/// How long a silent server is trusted. It leaves time to find another before the proof runs out.
pub fn silence(timeout: Duration) -> Duration {
    timeout / 4
}

/// After this much silence the active replica gives way to a standby that reaches the ensemble. It asks for one at a
/// third of that.
pub fn patience(timeout: Duration) -> Duration {
    (timeout / 5).min(Duration::from_secs(3))
}

/// How long a new writer with no session yet takes the seats for safe. The writer before proved its own session about
/// a Lease's duration ago.
pub fn grace(timeout: Duration) -> Duration {
    timeout / 5
}

/// What a new session's proof is worth for the seats that it has not yet adopted. Those live only as long as
/// the session before, which expires no sooner than this after its own last proof ran out.
pub fn first_validity(timeout: Duration) -> Duration {
    timeout * 3 / 10
}
