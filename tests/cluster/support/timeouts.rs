//! The timeouts and periods that tests outlast. Each is a copy of a figure in the program that it names.

use std::time::Duration;

/// The operator's active replica renews the Lease this often.
pub const LEASE_RENEWAL: Duration = Duration::from_secs(1);
/// A standby takes a Lease that has not changed for this long.
pub const LEASE_DURATION: Duration = Duration::from_secs(5);
/// The operator makes a round trip to ZooKeeper, which checks its session and its marker, at least this often.
pub const ROUND_TRIP_PERIOD: Duration = Duration::from_secs(1);
/// The operator puts off a write of the status for up to this long while it has other work.
pub const STATUS_DELAY: Duration = Duration::from_secs(1);
/// The operator's longest pause before it tries a failed step again.
pub const SLOWEST_RETRY: Duration = Duration::from_secs(5);
/// The operator renews a leader's grant this often.
pub const GRANT_RENEWAL: Duration = Duration::from_secs(2);
/// kube-proxy applies at most one batch of changes in this time.
pub const PROXY_SYNC: Duration = Duration::from_secs(1);
/// The agent searches conntrack five times in this time after a change: at once, and after 0.25, 0.5, 1 and 2 seconds.
pub const AGENT_SEARCHES: Duration = Duration::from_secs(2);
/// The time that a program gets to act once its timeout has passed.
pub const MARGIN: Duration = Duration::from_secs(1);
