//! `zoocrat exec`: a listener that runs a command while its pod has a grant.
//!
//! `exec` runs as two processes, so that the command ends in time if either process is killed or stopped. The main
//! process answers the operator. For each term it starts a guard, which is the command's parent.

mod preconditions;
mod run;
mod runner;

pub use runner::{ExecOptions, run};
