//! What runs inside a member's pod, as processes. The test plays the operator.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, clippy::panic, reason = "this is how a test fails")]

mod exec;
mod gate;
mod hooks;
mod pod;
