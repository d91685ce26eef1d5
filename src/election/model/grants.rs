//! What a replica knows of the grants that it has given, and of those that others may have.

use std::time::Instant;

use super::{
    call::Call,
    outcome::{Fault, FaultKind, Outcome},
    step::Reseat,
};
use crate::api::{Event, Reading, Token};

#[derive(Clone, Debug, Default)]
pub struct Grants {
    holder: Option<Box<Holder>>,
    pub front: Option<Front>,
    /// Until then another release ran the election, and may have given grants.
    pub stood_back: Option<Instant>,
}

/// The pod of one term.
#[derive(Clone, Debug)]
pub struct Holder {
    token: Token,
    /// Its latest reading, and when that was received.
    pub reading: Option<(Reading, Instant)>,
    /// When the latest reading that a grant was made from was received. That grant may have arrived.
    pub used: Option<Instant>,
    /// The same for the latest that it is known to have accepted. At first, when it was first called.
    pub accepted: Instant,
    /// When the latest round of both proofs began that has succeeded.
    pub proved: Option<Instant>,
    /// This replica has sent `isLeader` or `takeLeadership`.
    pub was_started: bool,
    /// How the latest `stillLeader` failed, and when.
    pub failure: Option<(Fault, Instant)>,
    /// It has answered `notLeader` with a reading.
    pub has_stopped: bool,
}

/// Our seat that is first.
#[derive(Clone, Debug, PartialEq)]
pub struct Front {
    pub seat: String,
    /// When it was seen to be first. `None` if a term on it has already waited for all earlier grants.
    pub since: Option<Instant>,
}

impl Holder {
    pub fn has_refused(&self) -> bool {
        self.failure.as_ref().is_some_and(|(fault, _)| fault.kind == FaultKind::Refused)
    }
}

impl Grants {
    pub fn holder(&self, token: Token) -> Option<&Holder> {
        self.holder.as_deref().filter(|holder| holder.token == token)
    }

    fn holder_mut(&mut self, token: Option<Token>) -> Option<&mut Holder> {
        self.holder.as_deref_mut().filter(|holder| Some(holder.token) == token)
    }

    /// Call before the event is sent.
    pub fn begin(&mut self, call: &Call, now: Instant) {
        let Some(token) = call.notice.term.filter(|_| call.needs_reading || call.notice.grant.is_some()) else {
            return;
        };
        self.holder.take_if(|holder| holder.token != token);
        let holder = self.holder.get_or_insert_with(|| {
            Box::new(Holder {
                token,
                reading: None,
                used: None,
                accepted: now,
                proved: None,
                was_started: false,
                failure: None,
                has_stopped: false,
            })
        });
        if call.notice.grant.is_some() {
            holder.used = holder.reading.as_ref().map(|(_, received)| *received);
            holder.was_started |= call.notice.event != Event::StillLeader;
        }
    }

    pub fn record(&mut self, call: &Call, outcome: &Outcome, now: Instant) {
        let Some(holder) = self.holder_mut(call.notice.term) else { return };
        match (call.notice.event, outcome) {
            (Event::NotLeader, Outcome::Reading(_)) => holder.has_stopped = true,
            (Event::StillLeader, Outcome::Reading(reading)) => {
                holder.accepted = holder.used.filter(|_| call.notice.grant.is_some()).unwrap_or(holder.accepted);
                (holder.reading, holder.failure) = (Some((reading.clone(), now)), None);
            }
            (Event::StillLeader, Outcome::Failed(fault)) => holder.failure = Some((fault.clone(), now)),
            _ => {}
        }
    }

    pub fn record_proof(&mut self, token: Token, began: Instant) {
        if let Some(holder) = self.holder_mut(Some(token)) {
            holder.proved = Some(began);
        }
    }

    /// For a change that has succeeded. Nobody can have led between the two seats, so the heir need not wait again.
    pub fn pass_front_on(&mut self, change: &Reseat) {
        let front = self.front.as_mut().filter(|front| change.leave.contains(&front.seat));
        if let Some((front, new_head)) = front.zip(change.new_head.as_ref()) {
            front.seat.clone_from(new_head);
        }
    }
}
