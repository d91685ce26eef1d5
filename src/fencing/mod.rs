//! What the Lease guarantees: that one replica writes, and that tokens keep rising.

pub mod authority;
pub mod high_water;
