//! The process between zoocrat and a user's command. It sees to it that no process of the command outlives a deadline.

pub(super) mod channel;
mod parent;
pub(super) mod processes;
mod terminal;

pub use parent::run;
pub(super) use parent::{OPEN_FILES, SWEEP_EVERY, command};
