//! What to tell people: the status, its conditions, and the Events that a change of them is worth.

mod candidates;
mod conditions;
mod connections;
mod events;
mod id_advice;
mod leader_elected;
mod next;
mod observed;
mod pause;
mod problems;
mod progress;
mod report;
mod turns;
mod verdict;

pub use events::{Announcement, announcements, succession};
pub use report::{add_to_history, current, frozen, participants, with_claim};
