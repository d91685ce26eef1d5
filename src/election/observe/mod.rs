//! Mode Observe, in which the application holds the seats and the operator only reads them.

mod conditions;
pub(super) mod hosts;
mod id_advice;
mod queue;
mod rules;
mod winner;

pub use rules::ObservedSeats;
