//! The pod's side of the grant protocol. This module does no I/O, so that the simulator can run it too. Times are in
//! milliseconds on the pod's clock.

use super::message::Message;
use crate::api::{Event, Grant, Reading, StopTimes, Token, Uid};

/// SIGKILL is sent this long before the grant ends, so that the processes are gone by then.
const KILL_MARGIN: u64 = 500;
/// If a process has survived SIGKILL, `exec` ends the container this long before the grant ends.
const EXIT_MARGIN: u64 = 250;
/// How much of a grant the grace must leave for renewals. Just before a renewal, a grant is as old as two intervals
/// between renewals. The rest of this time allows for a late renewal.
const RENEWAL_ROOM: u64 = 4500;
/// How long after a reading its term may still be about to start. After that, the term may be one that a restored etcd has
/// forgotten, and the operator could never finish the term before it.
const PROMOTION_FOLLOWS: u64 = 20_000;

/// A grant that is in force.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Held {
    pub term: Token,
    pub until: u64,
    pub grace: u64,
}

impl Held {
    /// Returns when the command is told to stop. After that time the grant can no longer be prolonged.
    pub fn stop_at(self) -> u64 {
        self.until.saturating_sub(self.grace.max(2 * KILL_MARGIN))
    }

    pub fn kill_at(self) -> u64 {
        self.until.saturating_sub(KILL_MARGIN)
    }

    pub fn exit_at(self) -> u64 {
        self.until.saturating_sub(EXIT_MARGIN)
    }
}

#[derive(Debug, PartialEq)]
pub enum Order {
    Nothing,
    Start(Held),
    Prolong(Held),
    /// Stop the command. Once all of its processes have ended, call [`GrantHolder::end`], and then answer the event.
    /// With no times, the grant has already ended and the short grace applies.
    Stop(Option<StopTimes>),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("zoocrat exec needs grants: set listener.grantSeconds in the election")]
    NoGrants,
    #[error("--grace is too long: a grant of {seconds} s leaves at most {most} ms")]
    Grace { seconds: u16, most: u64 },
    #[error("the grant has ended, or is for an earlier process")]
    Ended,
    #[error("the grant came too late")]
    Late,
    #[error("this pod is in another term")]
    OtherTerm,
    #[error(
        "this pod has already run the later term {0} of this election; if tokens have started over, delete the pod"
    )]
    OlderTerm(Token),
}

pub struct GrantHolder {
    /// The nonce consists of `process` and `endings`.
    process: String,
    endings: u64,
    grace: Option<u64>,
    held: Option<Held>,
    /// The term that a reading was last asked for, and when.
    asked: Option<(Token, u64)>,
    /// The latest term whose command was started. No term's command is started twice.
    started: Option<Token>,
    /// The election of that term, if the operator has named it.
    election: Option<Uid>,
}

impl GrantHolder {
    /// `process` is a random word that tells this process from earlier ones in the pod.
    pub fn new(process: String, grace: Option<u64>) -> Self {
        Self { process, endings: 0, grace, held: None, asked: None, started: None, election: None }
    }

    pub fn held(&self) -> Option<Held> {
        self.held
    }

    pub fn reading(&self, now: u64) -> Reading {
        Reading { nonce: format!("{}-{}", self.process, self.endings), clock: now }
    }

    /// Ends the grant and changes the nonce, so that no grant which was sent earlier is accepted.
    pub fn end(&mut self) {
        (self.held, self.endings) = (None, self.endings + 1);
    }

    /// Ends the grant if it is time to stop the command. Call this method before [`hear`](Self::hear).
    pub fn lapse(&mut self, now: u64) -> bool {
        let is_due = self.held.is_some_and(|held| held.stop_at() <= now);
        if is_due {
            self.end();
        }
        is_due
    }

    pub fn hear(&mut self, message: &Message, now: u64) -> Result<Order, Refusal> {
        match (message.event, message.term.zip(message.grant.as_ref())) {
            (Event::StateChanged, _) => Ok(Order::Nothing),
            (Event::StillLeader, None) => {
                self.asked = message.term.map(|term| (term, now));
                Ok(Order::Nothing)
            }
            // A late `notLeader` must not cost the pod its next term, and its reply must not confirm that the command
            // has stopped.
            (Event::NotLeader, _) if message.term < self.held.map(|held| held.term).or(self.coming(now)) => {
                Err(Refusal::OtherTerm)
            }
            (Event::NotLeader, _) => {
                let times = message.stop.filter(|_| self.held.is_some_and(|held| Some(held.term) == message.term));
                if times.is_none() {
                    self.end();
                }
                Ok(Order::Stop(times))
            }
            (Event::IsLeader | Event::TakeLeadership, None) => Err(Refusal::NoGrants),
            (_, Some((term, grant))) => self.accept(message, term, grant, now),
        }
    }

    fn coming(&self, now: u64) -> Option<Token> {
        self.asked.filter(|(_, at)| now < at + PROMOTION_FOLLOWS).map(|(term, _)| term)
    }

    fn accept(&mut self, message: &Message, term: Token, grant: &Grant, now: u64) -> Result<Order, Refusal> {
        let is_same_election = message.election.is_some() && message.election == self.election;
        let offered = Held { term, until: grant.until, grace: self.grace_for(grant.seconds)? };
        if grant.nonce != self.reading(now).nonce {
            return Err(Refusal::Ended);
        }
        match &mut self.held {
            Some(held) if held.term != term => Err(Refusal::OtherTerm),
            Some(held) => {
                held.until = held.until.max(grant.until);
                Ok(Order::Prolong(*held))
            }
            None if message.event == Event::StillLeader || self.started == Some(term) => Err(Refusal::Ended),
            None if let Some(later) = self.started.filter(|started| is_same_election && *started > term) => {
                Err(Refusal::OlderTerm(later))
            }
            None if offered.stop_at() <= now => Err(Refusal::Late),
            None => {
                (self.held, self.started, self.election) = (Some(offered), Some(term), message.election.clone());
                Ok(Order::Start(offered))
            }
        }
    }

    fn grace_for(&self, seconds: u16) -> Result<u64, Refusal> {
        let length = u64::from(seconds) * 1000;
        let most = (length / 2).saturating_sub(1).min(length.saturating_sub(RENEWAL_ROOM));
        Some(self.grace.unwrap_or(length / 5)).filter(|grace| *grace <= most).ok_or(Refusal::Grace { seconds, most })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_term_that_a_restored_etcd_has_forgotten_does_not_keep_an_earlier_term_from_ending() {
        let event = |name, term| serde_json::from_value(json!({"event": name, "reason": "", "term": term})).unwrap();
        let mut holder = GrantHolder::new("process".to_owned(), None);
        holder.hear(&event("stillLeader", 5), 1000).unwrap();
        let before = holder.reading(1000).nonce;
        assert_eq!(holder.hear(&event("notLeader", 3), 2000), Err(Refusal::OtherTerm));
        assert_eq!(holder.hear(&event("notLeader", 3), 1000 + PROMOTION_FOLLOWS), Ok(Order::Stop(None)));
        assert_ne!(holder.reading(1000).nonce, before, "a grant for term 5 may still be on its way");
    }
}
