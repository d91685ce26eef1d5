//! The rules of an election, as pure functions: no I/O, no clock, no runtime.
//!
//! The caller gathers [`Facts`], asks [`decide`] for a [`Plan`], tells [`Memory`] that it began the plan's steps,
//! carries them out, records each [`Outcome`] and decides again. No phase of a handover is stored, so recovering
//! from a crash is the ordinary path.
//!
//! Start with `decide.rs`. Each folder uses only those before it: `model`, `view`, `term`, `status`, `steps`.

mod decide;
mod dissolve;
mod held;
mod model;
mod observe;
mod status;
mod steps;
mod term;
#[cfg(test)]
mod tests;
mod view;

pub use decide::{decide, hold, renew};
pub use dissolve::{dissolve, has_left_traces};
pub use model::*;
pub use status::{Announcement, announcements, succession};
