//! What the tests stand on.

mod admission;
mod curator;
mod elections;
pub mod fixtures;
mod helm;
mod journal;
mod kept;
mod link;
mod listener;
mod operator;
mod oracle;
mod pki;
mod plugin;
mod process;
mod prometheus;
pub mod servers;
mod traffic;
mod wait;
mod witness;
mod world;
mod zookeeper;

pub use curator::{Java, contender_classpath};
pub use elections::*;
pub use helm::*;
pub use journal::*;
pub use kept::*;
pub use link::*;
pub use listener::*;
pub use operator::*;
pub use oracle::*;
pub use process::*;
pub use serde_json::{Value, json};
pub use traffic::*;
pub use wait::*;
pub use world::*;
pub use zookeeper::*;
