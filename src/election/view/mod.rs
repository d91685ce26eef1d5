//! The facts, indexed: who sits where, who is eligible, and which Services are ours. Nothing is decided here.

mod eligibility;
pub mod hosts;
mod indexed;
pub mod observe;
mod place;
pub mod preference;
mod rollout;
mod services;

pub use eligibility::{Ineligibility, ineligibility, unfitness_to_lead};
pub use indexed::View;
pub use place::{Mismatch, Place};
pub use rollout::Rollouts;
pub use services::{Standing, selected_member, standing};
