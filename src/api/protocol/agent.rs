//! What the operator and the node agents say to each other.

use serde::{Deserialize, Serialize};

/// The value of a Service's label [`STALE_CONNECTIONS`](super::keys::STALE_CONNECTIONS).
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
pub enum Resets {
    #[strum(serialize = "Reset")]
    AtOnce,
    /// Requests that are under way get a second to finish.
    #[strum(serialize = "ResetAfterGrace")]
    AfterGrace,
}

/// An agent's page `/report`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentReport {
    pub pod: Option<String>,
    /// Why the agent cannot work on its node.
    pub obstacle: Option<String>,
    /// Why the agent sees no Services at the moment.
    pub blindness: Option<String>,
}
