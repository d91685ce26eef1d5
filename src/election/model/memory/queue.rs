//! What a replica remembers of the queue in ZooKeeper.

use std::time::Instant;

use crate::{
    api::Token,
    election::model::{
        learned::{FirstSeat, Learned},
        outcome::Outcome,
        step::{ApiStep, SeatStep, Step},
    },
};

#[derive(Clone, Debug, Default)]
pub struct QueueMemory {
    /// Whether the queue had a foreign seat at the last look. `None` if this replica has never seen the queue.
    pub had_foreign_seats: Option<bool>,
    /// Since when the queue has been empty whenever this replica saw it.
    pub empty_since: Option<Instant>,
    /// A seat, and the token of a write after which that seat was first. The next claim uses the token.
    pub taken_token: Option<(String, Token)>,
    pub first_seat: Option<FirstSeat>,
}

impl QueueMemory {
    pub(super) fn learn(&mut self, learned: &Learned, now: Instant) {
        if let Some(queue) = learned.queue {
            self.had_foreign_seats = Some(queue.has_foreign_seats);
            self.empty_since = queue.is_empty.then(|| self.empty_since.unwrap_or(now));
        }
        self.first_seat.clone_from(&learned.first_seat);
    }

    pub(super) fn start(&mut self, step: &Step) {
        if let Step::Seats(SeatStep::Adopt(_) | SeatStep::Reseat(_)) = step {
            self.taken_token = None;
        }
    }

    pub(super) fn record(&mut self, step: &Step, outcome: &Outcome) {
        match (step, outcome) {
            (Step::Seats(step), Outcome::Token(token)) => {
                self.taken_token = step.token_for().map(|seat| (seat.clone(), *token));
                // Nobody can have led between the two seats, so the new head need not wait for grants again.
                if let SeatStep::Reseat(change) = step
                    && let Some(new_head) = &change.new_head
                    && let Some(first) = self.first_seat.as_mut().filter(|first| change.leave.contains(&first.name))
                {
                    first.name.clone_from(new_head);
                }
            }
            (Step::Api(ApiStep::Claim { .. }), Outcome::Done) => self.taken_token = None,
            _ => {}
        }
    }
}
