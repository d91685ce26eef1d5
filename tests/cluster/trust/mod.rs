//! One namespace cannot disturb another.

mod events;
pub mod installation;
mod paths;
mod replies;
mod siege;
