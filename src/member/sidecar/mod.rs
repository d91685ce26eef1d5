//! `zoocrat sidecar`: a listener that runs the user's shell commands as its pod's role changes.
//!
//! `roles` decides which hook is due and where the gates go, and does no I/O. `runner` carries that out and answers the
//! operator. `pages` serves the probe, the check, the sidecar's readiness and the server's preStop hook.

mod pages;
mod roles;
mod runner;
mod shell;
#[cfg(test)]
mod tests;

pub use runner::{Commands, run};
