//! What becomes of a leader without ZooKeeper. Both the spec and the status say it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WhenDisconnected {
    Demote,
    Keep,
}
