//! What runs inside a member's pod: `zoocrat exec` and `zoocrat sidecar`.
//!
//! Both take the operator's events (`server`, `verifier`), hold grants (`holder`), have gates (`gate`, `standing`), and
//! start each of the user's commands under a `guard`.

mod clock;
pub mod exec;
mod gate;
pub mod guard;
pub mod holder;
pub mod message;
mod server;
pub mod sidecar;
mod signals;
mod standing;
pub mod start;
mod verifier;
