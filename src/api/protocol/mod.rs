//! What zoocrat writes on other objects, and what it says to pods.

pub mod agent;
pub mod bulletin;
pub mod gate;
pub mod grant;
pub mod keys;
pub mod notice;
pub mod signature;
pub mod stop_signal;
