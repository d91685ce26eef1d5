//! What to tell people: the status, its problems and conditions, and the Events that a change of them is worth.

mod candidates;
mod commands;
mod conditions;
mod connections;
mod events;
mod leader_elected;
mod listeners;
mod next;
mod pause;
mod problems;
mod progress;
mod published;
mod queue;
mod report;
mod services;
mod turns;
mod wording;
mod work;

pub use events::{Announcement, announcements, succession};
pub use published::{Published, published};
pub use report::{current, frozen, participants, with_claim, with_installation, with_past_term, with_same_term};
