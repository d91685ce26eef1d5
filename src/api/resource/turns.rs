//! A Selector's turns, in the spec and in the status. The doc comments here are what `kubectl explain` shows.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::ids::Token;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!has(self.schedule) || !has(self.intervalSeconds)", "message": "give either schedule or intervalSeconds"},
    {"rule": "!has(self.timeZone) || has(self.schedule)", "message": "timeZone needs a schedule"},
    {"rule": "!has(self.startingDeadlineSeconds) || has(self.schedule)", "message": "startingDeadlineSeconds needs a schedule"},
]))]
pub struct Turns {
    /// Whether a pod gets further turns after its first. The default is true with a schedule or an interval, and
    /// otherwise false.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auto_requeue: Option<bool>,

    /// Starts no further turn, except by `kubectl zoocrat run-now`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,

    /// The longest that a turn may take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_seconds: Option<i32>,

    /// The least time between the starts of two turns, in place of a schedule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub interval_seconds: Option<i32>,

    /// When turns start, as in a CronJob.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub schedule: Option<String>,

    /// The schedule's time zone, such as Europe/Berlin. The default is UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,

    /// A turn that is later than this is skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub starting_deadline_seconds: Option<i32>,

    /// How many more times a turn that has failed is tried at once, each time on the next pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub retries: Option<i32>,
}

impl Turns {
    pub const UNSET: Self = Self {
        auto_requeue: None,
        suspend: false,
        starting_deadline_seconds: None,
        max_seconds: None,
        interval_seconds: None,
        schedule: None,
        time_zone: None,
        retries: None,
    };

    pub fn requeue(&self) -> bool {
        self.auto_requeue.unwrap_or(self.are_paced())
    }

    /// The schedule with its zone, in one form for all ways to space it.
    pub fn schedule_text(&self) -> Option<String> {
        let expression = Vec::from_iter(self.schedule.as_ref()?.split_whitespace()).join(" ");
        Some(format!("{expression} ({})", self.time_zone.as_deref().unwrap_or("UTC").trim()))
    }

    /// Whether a turn waits for its time.
    pub fn are_paced(&self) -> bool {
        self.interval_seconds.is_some() || self.schedule.is_some()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TurnsStatus {
    /// When the next turn is due. This time lies in the past while the turn cannot start.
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

    /// The schedule and its zone, as the operator last saw them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub schedule: Option<String>,

    /// When the operator saw the last edit of the schedule. No turn starts for an earlier time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub schedule_since: Option<Time>,

    /// The latest turn that was started by the annotation zoocrat.io/run-now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested: Option<RequestedTurn>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequestedTurn {
    /// The value of the annotation.
    #[schemars(length(max = 253))]
    pub id: String,

    /// The token of the turn's latest try.
    pub term: Token,

    /// Whether that try has ended, and no other follows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub finished: bool,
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
