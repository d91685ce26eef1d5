//! The watches, and the trimmed objects that they keep current.

mod by_election;
mod follow;
mod index;
mod nodes;
mod preview;
pub mod raw;
mod raw_pods;
mod raw_services;
mod store;
mod watch;

pub use by_election::{Cache, Cached};
pub use follow::key_of;
pub use nodes::{NodeCache, NodeWatch};
pub use preview::Preview;
pub use raw::{Object, read_election};
pub use raw_pods::read_pod;
pub use store::{Key, Scope};
pub use watch::{WatchHealth, Watches, api, check_access, scopes};
#[cfg(test)]
pub use {follow::Watch, store::Store};
