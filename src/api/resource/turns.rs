//! A Selector's turns, in the spec and in the status. The doc comments here are what `kubectl explain` shows.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!has(self.schedule) || !has(self.intervalSeconds)", "message": "give either schedule or intervalSeconds"},
    {"rule": "!has(self.timeZone) || has(self.schedule)", "message": "timeZone needs a schedule"},
]))]
pub struct Turns {
    /// Whether a pod joins at the back after its turn. If not, it is retired until someone requeues it.
    #[serde(default)]
    pub auto_requeue: bool,

    /// The longest turn, counted from status.leader.since. Unset means no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_seconds: Option<i32>,

    /// The least time from the start of one turn to the start of the next, among this election's pods. The next pod
    /// waits at the head of the queue, so foreign contenders wait too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub interval_seconds: Option<i32>,

    /// When turns start, in a CronJob's syntax, such as "0 2 * * *". Turns never overlap. Starts that were missed
    /// are made up for by one turn, as soon as it can start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub schedule: Option<String>,

    /// The schedule's time zone, such as Europe/Berlin. Unset means UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,

    /// How often a turn that failed or was cut short passes to the next pod at once, without waiting for the
    /// schedule or the interval. Unset means 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub retries: Option<i32>,
}

impl Turns {
    pub const UNSET: Self = Self {
        auto_requeue: false,
        max_seconds: None,
        interval_seconds: None,
        schedule: None,
        time_zone: None,
        retries: None,
    };

    /// Whether a turn waits for its time.
    pub fn are_paced(&self) -> bool {
        self.interval_seconds.is_some() || self.schedule.is_some()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TurnsStatus {
    /// When the next turn is due, by the schedule or the interval. It lies in the past while that turn cannot start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub next_start: Option<Time>,

    /// How the last turn ended, after its retries: Succeeded, Failed or Interrupted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", length(max = 64))]
    pub last_result: Option<TurnResult>,

    /// When the last turn that succeeded ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub last_success: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray)]
pub enum TurnResult {
    Succeeded,
    /// The turn's work is not done, and nobody meant that.
    Failed,
    /// A step-down ended the turn, or the next turn follows at once anyway.
    #[serde(other)]
    Interrupted,
}
