//! The times that follow from a session's timeout.

use std::time::Duration;

/// The longest interval between proofs. Each renewal of a grant needs a proof that is newer than the previous renewal.
pub const PROVE_AT_LEAST_EVERY: Duration = Duration::from_secs(1);

/// On a private ensemble, another server is tried once a round trip has taken this long. The server may have been on the
/// node of a leader that must now be replaced.
pub const TRY_ANOTHER_SERVER_AFTER: Duration = Duration::from_millis(400);

/// How often the session must be proved by a round trip.
pub fn proof_interval(timeout: Duration) -> Duration {
    timeout / 10
}

/// How long the session is sure to live after a round trip that succeeded was sent.
///
/// The ensemble's leader hears of a follower's sessions up to half a tick late, which is at most a quarter of the
/// timeout. The last touch that the leader knows of may also be one proof interval old. The rest of the timeout is for
/// a demotion to land.
pub fn proof_validity(timeout: Duration) -> Duration {
    timeout * 6 / 10
}

/// How long a silent server is trusted. The limit leaves time to find another server before the proof runs out.
pub fn silence(timeout: Duration) -> Duration {
    timeout / 4
}

/// After this much silence, the active replica gives way to a standby that reaches the ensemble. The active replica
/// asks for such a standby after a third of this time.
pub fn patience(timeout: Duration) -> Duration {
    (timeout / 5).min(Duration::from_secs(3))
}

/// How long a new writer that has no session yet takes the seats for safe. The previous writer proved its own session
/// about a Lease's duration ago.
pub fn grace(timeout: Duration) -> Duration {
    timeout / 5
}

/// How long a new session's proof holds for the seats that the session has not yet adopted. Those seats live only as
/// long as the previous session, which expires no sooner than this time after its own last proof ran out.
pub fn first_validity(timeout: Duration) -> Duration {
    timeout * 3 / 10
}
