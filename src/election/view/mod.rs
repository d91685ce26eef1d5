//! The facts, indexed: who sits where, who is eligible, and which Services are ours.

mod eligibility;
mod handicap;
mod indexed;
mod key;
mod lookups;
mod nodes;
mod place;
pub mod preference;
mod rollout;
mod services;

pub use eligibility::{Bar, Ineligibility};
pub use handicap::Handicap;
pub use indexed::{Passes, SeatRules, View, Winner};
pub use nodes::LOST_AFTER;
pub use place::{Mismatch, Place};
pub use rollout::{ORDINAL, Rollouts};
pub use services::{Standing, selected_member, standing};
