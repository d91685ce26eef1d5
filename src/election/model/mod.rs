//! What goes into a decision and what comes out of it. No rule is here.

mod answers;
mod call;
mod facts;
mod grants;
mod memory;
mod node;
mod outcome;
mod plan;
mod pod;
mod probes;
pub mod seat;
mod service;
mod step;

pub use answers::*;
pub use call::*;
pub use facts::*;
pub use grants::*;
pub use memory::*;
pub use node::*;
pub use outcome::*;
pub use plan::*;
pub use pod::*;
pub use probes::*;
pub use service::*;
pub use step::*;
