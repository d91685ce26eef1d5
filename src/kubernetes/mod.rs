//! The operator's side of Kubernetes: `cache` follows the objects, `write` changes them, and `lease` decides which
//! replica may write.

pub mod agents;
mod cache;
pub mod client;
pub mod lease;
mod node_leaders;
pub mod own_secret;
mod request;
pub mod server_pods;
pub mod stranded;
mod write;

pub use cache::{
    Cache, NodeCache, NodeWatch, Preview, Scope, WatchHealth, Watches, check_access, read_election, read_pod, scopes,
};
#[cfg(test)]
pub use cache::{Object, Store};
pub use node_leaders::{leaders_on, questioned};
pub use write::{LiveLists, Writer};

pub use crate::apiserver::{
    Key,
    request::{ApiError, within},
};
