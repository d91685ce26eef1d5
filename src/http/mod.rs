//! The HTTP server of the operator, the agent and `exec`.

pub mod listen;
