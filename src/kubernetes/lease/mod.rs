//! The Lease that makes one replica the writer.

mod answers;
mod holder;
mod rules;

pub use answers::AnswerBoard;
pub use holder::Lease;
#[cfg(test)]
pub use rules::{Candidate, LeaseRecord, VALIDITY};
pub use rules::{DURATION, HURRIED, LeaseAction, POLL_EVERY, RENEW_EVERY};
