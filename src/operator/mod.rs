//! The operator's tasks, and the wiring between them.

mod agents;
mod bundled;
mod driver;
mod installation;
mod keyring;
mod limits;
mod lookout;
mod metrics;
mod paths;
mod prober;
mod repeats;
mod replica;
pub mod settings;
mod shared;
mod sources;
mod standby;
mod supervisor;
mod tenure;
mod troubles;

pub use replica::{Options, run};
#[cfg(test)]
pub use {limits::can_wait, metrics::Metrics};
