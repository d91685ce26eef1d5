//! The rules of an election, as pure functions: no I/O, no clock, no runtime.
//!
//! The caller gathers [`Facts`], asks [`decide`] for a [`Plan`], tells [`Memory`] that it began the plan's steps,
//! carries them out, records each [`Outcome`] and decides again. No phase of a handover is stored, so recovering
//! from a crash is the ordinary path.

mod conditions;
mod decide;
mod facts;
mod handover;
mod health;
mod lineup;
mod marks;
mod memory;
mod news;
mod notify;
mod observe;
mod probe;
pub mod queue;
mod report;
mod request;
mod routing;
mod scene;
mod step;
mod term;
mod turn;

pub use decide::{Plan, decide, dissolve, has_left_traces, hold};
pub use facts::*;
pub use memory::Memory;
pub use news::{News, news, succession};
pub use step::*;
