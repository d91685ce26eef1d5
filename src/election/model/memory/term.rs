//! All that a replica remembers of the current term. It is replaced as a whole when the token changes.

use std::{sync::Arc, time::Instant};

use super::grant::Grantee;
use crate::{
    api::{Event, Token, keys::PodKey, notice::NOT_PROMOTED},
    election::model::{
        call::{Call, StartReply},
        learned::{Ending, TermSeen},
        outcome::{FaultCause, FaultKind, Outcome},
        pod::Pod,
        promotion::{Promotion, StoredClaim},
        record::Record,
        step::{ApiStep, SeatStep, Step},
    },
};

#[derive(Clone, Debug, Default)]
pub struct TermMemory {
    token: Option<Token>,
    pub promotion: Promotion,
    /// This replica has stored the term's first claim.
    pub began_here: bool,
    /// How many of this replica's calls of `takeLeadership` may have started the work.
    pub possible_starts: u32,
    /// How `isLeader` or `takeLeadership` ended.
    pub start_reply: Option<StartReply>,
    /// Present once the pod has been called about a grant.
    pub grantee: Option<Box<Grantee>>,
    /// ZooKeeper has answered since a voluntary end of the term was first wanted.
    pub is_confirmed: bool,
    /// Why the term ends, as of the latest decision.
    pub ending: Option<Ending>,
    /// The ending for which a demotion was sent that got no answer. That write may have landed, or may yet land.
    unanswered_ending: Option<Ending>,
    /// When `notLeader` was first sent.
    pub not_leader_since: Option<Instant>,
    /// A call of `notLeader` got no reply, so another call is not worth waiting for.
    pub is_not_leader_unanswered: bool,
    pub has_accepted_not_leader: bool,
    /// The nonce that a sidecar has given for its promotion, if the term has no grants.
    pub nonce: Option<String>,
    /// The leader's sidecar has said that it was not promoted, which means that it has restarted.
    pub must_promote_again: bool,
    /// The term's pod as it was last seen, if it has a gate. A pod that is deleted by force runs on for a moment.
    pub gated_pod: Option<Arc<Pod>>,
    /// The latest decision found the term over.
    pub is_over: bool,
    /// A foreign contender has led since the term was over.
    pub is_superseded: bool,
}

impl TermMemory {
    pub(super) fn is_of(&self, token: Option<Token>) -> bool {
        token.is_some() && self.token == token
    }

    /// Why this replica set out to end the term. A demotion that got no answer may be the write that ended it.
    pub fn first_ending(&self) -> Option<&Ending> {
        self.unanswered_ending.as_ref().or(self.ending.as_ref())
    }

    /// Forgets the term before, if this one is another.
    fn enter(&mut self, token: Token) {
        if self.token != Some(token) {
            *self = Self { token: Some(token), ..Self::default() };
        }
    }

    pub(super) fn learn(&mut self, seen: &TermSeen) {
        if let Some(token) = seen.token {
            self.enter(token);
        }
        self.ending.clone_from(&seen.ending);
        self.is_over = seen.is_over;
        self.gated_pod = seen.gated_pod.clone().or(self.gated_pod.take()).filter(|_| !seen.is_over);
        self.is_confirmed &= seen.needs_confirmation;
        if seen.foreign_contender_leads {
            self.is_superseded = seen.is_over;
        }
    }

    /// A step that starts was made from the latest facts, so its term is the current one.
    pub(super) fn start(&mut self, step: &Step, now: Instant) {
        if matches!(step, Step::Call(call) if call.notice.event == Event::TakeLeadership) {
            self.possible_starts += 1;
        }
        match step {
            Step::Api(ApiStep::Promote(_)) => self.promotion.promotion_sent(),
            Step::Api(ApiStep::GiveUp { .. }) => self.promotion.give_up_sent(),
            Step::Call(call) if let Some(token) = call.notice.term.filter(|_| call.concerns_a_grant()) => {
                self.enter(token);
                self.grantee.get_or_insert_with(|| Box::new(Grantee::new(now))).start(call, now);
            }
            Step::Call(call) if call.notice.event == Event::NotLeader && self.is_of(call.notice.term) => {
                self.not_leader_since.get_or_insert(now);
            }
            _ => {}
        }
    }

    /// A step that ends may be of an earlier term, and then says nothing about the current one.
    pub(super) fn record(&mut self, step: &Step, outcome: &Outcome, now: Instant) {
        let is_done = *outcome == Outcome::Done;
        let is_rejected = *outcome == Outcome::Gone || (outcome.fault().is_some() && !outcome.is_silence());
        match step {
            Step::Api(ApiStep::Claim { election, status, pod }) if is_done => {
                let Some((token, claim)) = Record::of(status).term().filter(|(token, _)| Some(*token) >= self.token)
                else {
                    return;
                };
                let replaced = election.record().term().filter(|(old, _)| *old == token);
                let (since, replaced_since) = (claim.since.0, replaced.map(|(_, old)| old.since.0));
                self.enter(token);
                self.began_here |= replaced.is_none();
                self.promotion.claim_stored(StoredClaim { token, since, replaced_since, pod_version: pod.version });
            }
            Step::Api(ApiStep::Promote(write)) if self.is_of(write.keys().token(PodKey::Term)) && !is_rejected => {
                self.promotion.promotion_may_have_landed()
            }
            Step::Api(ApiStep::Demote { keys, .. }) if self.is_of(keys.token(PodKey::Ended)) => {
                if outcome.is_silence() {
                    self.unanswered_ending.clone_from(&self.ending);
                } else if is_done {
                    self.unanswered_ending = None;
                }
            }
            Step::Seats(SeatStep::Confirm) => self.is_confirmed |= is_done,
            Step::Prove { term, began } if is_done && self.is_of(Some(*term)) => {
                self.grantee.iter_mut().for_each(|grantee| grantee.proved = Some(*began));
            }
            Step::Call(call) if self.is_of(call.notice.term) => self.record_call(call, outcome, now),
            _ => {}
        }
    }

    fn record_call(&mut self, call: &Call, outcome: &Outcome, now: Instant) {
        self.grantee.iter_mut().for_each(|grantee| grantee.record(call, outcome, now));
        if call.notice.event == Event::TakeLeadership && outcome.fault().is_some_and(|it| call.has_started_nothing(it))
        {
            self.possible_starts = self.possible_starts.saturating_sub(1);
        }
        match call.notice.event {
            _ if *outcome == Outcome::Cancelled => {}
            Event::TakeLeadership if call.concerns_a_grant() && outcome.is_silence() => {}
            Event::StillLeader if !call.asks_for_nonce => {}
            Event::StillLeader if let Outcome::Reading(reading) = outcome => self.nonce = Some(reading.nonce.clone()),
            Event::IsLeader | Event::TakeLeadership | Event::StillLeader => {
                (self.nonce, self.must_promote_again) = (None, false);
                self.start_reply = Some(match outcome.fault() {
                    Some(fault) if fault.kind == FaultKind::Refused => StartReply::Failure(fault.clone()),
                    Some(fault) => StartReply::Silence(fault.clone()),
                    None => StartReply::Success,
                })
            }
            Event::NotLeader => {
                self.is_not_leader_unanswered |= outcome.is_silence();
                self.has_accepted_not_leader |= outcome.fault().is_none();
            }
            Event::StateChanged => {
                let is_leader = call.notice.leader.as_ref().is_some_and(|it| it.pod.as_ref() == Some(&call.pod.name));
                self.must_promote_again |=
                    is_leader && outcome.fault().is_some_and(|it| it.cause == FaultCause::Status(NOT_PROMOTED));
            }
        }
    }
}
