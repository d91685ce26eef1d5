//! The operator's tasks, and the wiring between them.

mod driver;
mod installation;
mod metrics;
mod paths;
mod repeats;
mod replacement;
mod replica;
mod scout;
pub mod settings;
mod shared;
mod standby;
mod supervisor;
mod tenure;
mod troubles;

#[cfg(test)]
pub use metrics::Metrics;
pub use replica::{Options, run};
