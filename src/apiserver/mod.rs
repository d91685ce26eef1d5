//! How the operator and the agent both talk to the API server: requests with a time limit, and watches.

mod key;
pub mod request;
pub mod watch;

pub use key::{Key, key_of};
