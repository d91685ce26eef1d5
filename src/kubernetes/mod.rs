//! Kubernetes: `cache` follows what it holds, `write` changes that, and `lease` decides which replica may.

pub mod agents;
mod cache;
pub mod client;
pub mod lease;
mod node_leaders;
mod request;
pub mod stranded;
mod write;

pub use cache::{
    Cache, Key, NodeCache, NodeWatch, Preview, Scope, WatchHealth, Watches, check_access, read_election, read_pod,
    scopes,
};
#[cfg(test)]
pub use cache::{Object, Store, Watch};
pub use node_leaders::leaders_on;
pub use request::{Error, within};
pub use write::{LiveLists, Writer};
