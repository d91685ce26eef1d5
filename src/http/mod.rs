//! The HTTP server of the operator, the agent and `exec`.

pub mod health;
pub mod listen;
mod pages;
pub mod server;
