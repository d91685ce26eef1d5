//! What the status says in a condition.

use crate::api::Reason;

/// Whether the condition holds, its reason and its message. Each change of a message is a write, so a message must not
/// change unless something has.
pub type ConditionValue = (bool, Reason, String);

pub fn blocked() -> ConditionValue {
    (false, Reason::Blocked, "see the condition Stalled".to_owned())
}
