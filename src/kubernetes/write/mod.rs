//! Carries out the steps that go to the API server.

mod demotions;
mod events;
mod live_lists;
mod patches;
#[cfg(test)]
mod tests;
mod writer;

pub use live_lists::LiveLists;
pub use writer::Writer;
