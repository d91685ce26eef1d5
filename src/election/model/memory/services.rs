//! Whether a write that opens a Service may still land.

use std::time::{Duration, Instant};

use crate::{
    api::Token,
    election::model::{
        outcome::Outcome,
        step::{ApiStep, Step},
    },
};

/// The API server's default request timeout. A write that has not landed by then never will.
const LATEST_LANDING: Duration = Duration::from_secs(60);

/// Such a write is one of this replica's that got no answer, or any that another replica may have sent.
#[derive(Clone, Debug, Default)]
pub struct LateOpenings {
    /// The latest term that this replica has seen or claimed. A later term is another replica's work.
    known_term: Option<Token>,
    land_by: Option<Instant>,
}

impl LateOpenings {
    pub fn are_possible(&self, now: Instant) -> bool {
        self.land_by.is_some_and(|by| now < by)
    }

    pub(super) fn learn(&mut self, term: Option<Token>, now: Instant) {
        if term > self.known_term {
            (self.known_term, self.land_by) = (term, Some(now + LATEST_LANDING));
        }
    }

    pub(super) fn start(&mut self, step: &Step) {
        if let Step::Api(ApiStep::Claim { status, .. }) = step {
            self.known_term = self.known_term.max(status.term);
        }
    }

    pub(super) fn record(&mut self, step: &Step, outcome: &Outcome, now: Instant) {
        if matches!(step, Step::Api(ApiStep::Steer { member: Some(_), .. })) && outcome.is_silence() {
            self.land_by = Some(now + LATEST_LANDING);
        }
    }
}
