//! The watches, and the trimmed objects that they keep current.

mod by_election;
mod index;
mod nodes;
mod preview;
pub mod raw;
mod raw_commands;
mod raw_pods;
mod raw_services;
mod store;
mod watch;

pub use by_election::{Cache, Cached};
pub use nodes::{NodeCache, NodeWatch};
pub use preview::Preview;
pub use raw::{Object, read_election};
pub use raw_pods::read_pod;
pub use store::Scope;
#[cfg(test)]
pub use store::Store;
pub use watch::{WatchHealth, Watches, api, check_access, scopes};
