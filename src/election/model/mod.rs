//! What goes into a decision, what comes out of it, and what is remembered between decisions.

mod call;
mod either_proof;
mod exec;
mod facts;
mod learned;
mod memory;
mod node;
mod outcome;
mod plan;
mod pod;
mod probes;
mod problem;
mod promotion;
mod purpose;
mod reach;
mod record;
pub mod seat;
mod service;
mod step;

pub use call::*;
pub use either_proof::*;
pub use exec::*;
pub use facts::*;
pub use learned::*;
pub use memory::*;
pub use node::*;
pub use outcome::*;
pub use plan::*;
pub use pod::*;
pub use probes::*;
pub use problem::*;
#[cfg(test)]
pub use promotion::Promote;
pub use purpose::*;
pub use reach::*;
pub use record::*;
pub use service::*;
pub use step::*;
