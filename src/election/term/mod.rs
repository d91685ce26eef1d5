//! Where the term stands, why it ends, who is next, and when. These are judgements: no step is made here.

mod ending;
pub mod grants;
pub mod hooks;
pub mod interest;
pub mod listener;
pub mod next_turn;
pub mod old_leaders;
pub mod probe;
mod rank;
pub mod rejoin;
pub mod release;
mod relocation;
mod request;
mod seating;
mod shortlist;
pub mod silence;
mod stage;
mod state;
mod step_down;
pub mod stopping;
mod successor;
pub mod turns;
mod weighing;
pub mod working;

pub use ending::cause_without_pause;
pub use rejoin::rejoin_at;
pub use relocation::{Move, Obstacle};
pub use request::Request;
pub use seating::Seating;
pub use shortlist::Contender;
pub use stage::{Stage, Term};
pub use state::State;
pub use successor::Choice;
