//! A grant is a pod's right to act, until a time on its own clock. `docs/listeners.md` has the protocol.

use std::{fmt, str::FromStr, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The time from the reply to one renewal until the next renewal is sent.
pub const RENEW_EVERY: Duration = Duration::from_secs(2);
/// The header of a reply that has the pod's [`Reading`].
pub const READING_HEADER: &str = "zoocrat-reading";
/// The header of a reply to `notLeader`, if the work ended only by SIGKILL.
pub const KILLED_HEADER: &str = "zoocrat-killed";
/// The status with which a renewal is refused because a latch's work has finished.
pub const WORK_FINISHED: u16 = 410;
/// The status with which `zoocrat exec` refuses a turn whose command it has not started.
pub const NOT_STARTED: u16 = 503;
const MAX_NONCE: usize = 64;

/// What a pod says of itself in every reply.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// The nonce changes when the pod's process starts and when its grant ends, so that a late grant is refused.
    pub nonce: String,
    /// The pod's monotonic clock, in milliseconds.
    pub clock: u64,
}

/// A grant as an event carries it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub nonce: String,
    /// On the pod's clock.
    pub until: u64,
    pub seconds: u16,
}

/// How long the work may take to stop, counted from the arrival of `notLeader`. The grant is renewed meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StopTimes {
    /// The stop signal may wait this long for the kubelet, which first runs a preStop hook.
    pub delay_milliseconds: u64,
    pub limit_milliseconds: u64,
}

/// What a term's grants are like. An edit of the spec or of the settings does not change that.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GrantRecord {
    /// How long each lasts.
    pub seconds: u16,

    /// Whether renewals rest only on the operator's Lease, and never on ZooKeeper.
    pub private: bool,
}

impl GrantRecord {
    pub fn length(self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }

    pub fn grant_from(self, reading: &Reading) -> Grant {
        let until = reading.clock.saturating_add(u64::from(self.seconds) * 1000);
        Grant { nonce: reading.nonce.clone(), until, seconds: self.seconds }
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("a reading is a nonce of up to {MAX_NONCE} characters, a space, and a whole number of milliseconds")]
pub struct NotAReading;

impl FromStr for Reading {
    type Err = NotAReading;

    fn from_str(text: &str) -> Result<Self, NotAReading> {
        let (nonce, clock) = text.trim().split_once(' ').filter(|(it, _)| it.len() <= MAX_NONCE).ok_or(NotAReading)?;
        Ok(Self { nonce: nonce.to_owned(), clock: clock.trim().parse().map_err(|_| NotAReading)? })
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.nonce, self.clock)
    }
}
