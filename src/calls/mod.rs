//! Calls to pods. They go to a member's own IP and nowhere else: no DNS, no proxy, no redirect.

mod connection;
mod grpc;
mod http;
mod listener;
mod probe;
mod tls;

pub use listener::deliver;
pub use probe::{check, probe};
