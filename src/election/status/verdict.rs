//! One condition's value.

use crate::api::Reason;

/// Whether the condition holds, its reason and its message. Each change of a message is a write, so a message must not
/// change unless something has.
pub type Verdict = (bool, Reason, String);

pub fn blocked() -> Verdict {
    (false, Reason::Blocked, "see the condition Stalled".to_owned())
}
