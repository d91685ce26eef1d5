//! Calls to pods and their nodes. A call goes to a member's own IP or a node's, and nowhere else: it uses no DNS and no proxy, and follows no
//! redirect.

mod agent;
mod connection;
mod grpc;
mod http;
mod lenient;
mod listener;
mod metered;
mod ping;
mod probe;
#[cfg(test)]
mod tests;
mod tls;

pub use agent::ask_agent;
pub use listener::deliver;
pub use ping::ping;
pub use probe::{check, probe};
