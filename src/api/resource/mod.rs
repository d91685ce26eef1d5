//! The `LeaderElection` resource: its spec, its status and its validation.

pub mod candidates;
pub mod crd;
mod cron;
pub mod end_reason;
pub mod id_pattern;
pub mod path;
pub mod pause;
pub mod probe;
pub mod problem;
pub mod reason;
pub mod schedule;
mod schema;
pub mod selector;
pub mod spec;
pub mod status;
pub mod template;
pub mod turns;
pub mod when_disconnected;
