//! Calls to pods. A call goes to a member's own IP and nowhere else: it uses no DNS and no proxy, and follows no
//! redirect.

mod connection;
mod grpc;
mod http;
mod listener;
mod probe;
mod tls;

pub use listener::deliver;
pub use probe::{check, probe};
