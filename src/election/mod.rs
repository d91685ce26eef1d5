//! The rules of an election, as pure functions: no I/O, no clock, no runtime.
//!
//! A [`Conductor`] gathers [`Facts`], asks `decide` for a [`Plan`], and remembers the [`Outcome`] of each step. Every
//! decision starts from the facts, so recovering from a crash is the ordinary path.
//!
//! Start with `decide.rs`. `docs/architecture.md` says what each folder is for.

mod conductor;
mod decide;
mod dissolve;
mod held;
mod model;
mod observe;
pub mod remedies;
mod status;
mod steps;
mod term;
#[cfg(test)]
mod tests;
mod view;

pub use conductor::{Admission, Conductor, Sources};
pub use dissolve::{has_left_traces, may_still_lead};
pub use model::*;
#[cfg(test)]
pub use observe::hosts::hosts;
pub use status::{Announcement, announcements, succession};
