//! What to do. Each function gives the step that is wanted now, or nothing until the steps before it are done.

pub mod broadcast;
pub mod connections;
mod events;
pub mod followers;
pub mod grants;
pub mod handover;
pub mod installations;
pub mod labels;
pub mod listener;
pub mod outline;
mod pacing;
pub mod probes;
pub mod questions;
pub mod readiness;
pub mod report;
pub mod route;
pub mod seats;
pub mod services;
