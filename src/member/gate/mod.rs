//! The gates: TCP proxies that bring a client to the leader's server, whichever pod the client has dialled.
//!
//! The gates have a thread of their own, so that traffic does not delay events. `switchboard` holds and dials
//! connections, and `pipe` moves their bytes.

mod control;
mod dial;
mod pipe;
mod route;
mod switchboard;

pub use control::Gates;
pub use dial::await_servers;
pub use route::Route;
