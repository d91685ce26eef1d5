//! `zoocrat exec`: a listener that runs a command while its pod has a grant.
//!
//! `exec` runs as two processes, so that the command ends in time if either process is killed or stopped. The main
//! process answers the operator (`server`, `verifier`, `holder`, `runner`). For each term it starts a `guard`, which is the
//! command's parent.

mod channel;
mod clock;
pub mod guard;
pub mod holder;
mod preconditions;
mod processes;
mod run;
mod runner;
mod server;
mod signals;
mod terminal;
mod verifier;

pub use runner::{ExecOptions, run};
