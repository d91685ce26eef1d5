//! Plumbing that knows nothing of elections.

mod labels;
mod shrink;
pub mod text;
pub mod yaml;

pub use labels::Labels;
pub use shrink::Shrink;
