//! What the stored status tells the rules.
//!
//! The status is both what people read and all that one replica leaves to the next. The rules read it only through
//! [`Record`], so this file lists every field whose meaning they depend on. `tests/imports.rs` enforces that.

use k8s_openapi::jiff::Timestamp;

use crate::api::{
    Claim, Condition, InstallationRef, Objection, OldLeader, PastTerm, ProblemReason, RefusedRequest, ReportedProblem,
    Status, Token, TurnsStatus, WhenDisconnected,
};

#[derive(Clone, Copy)]
pub struct Record<'a>(&'a Status);

impl<'a> Record<'a> {
    pub fn of(status: &'a Status) -> Self {
        Self(status)
    }

    /// Whether writing this status would change nothing.
    pub fn is(self, status: &Status) -> bool {
        self.0 == status
    }

    /// Whether no replica has reported on the election yet.
    pub fn is_new(self) -> bool {
        self.0.condition(Condition::READY).is_none()
    }

    /// Whether the status was written for this generation of the spec.
    pub fn describes(self, generation: i64) -> bool {
        self.0.observed_generation == generation
    }

    pub fn turns(self) -> Option<&'a TurnsStatus> {
        self.0.turns.as_ref()
    }

    pub fn is_ready(self) -> bool {
        self.0.holds(Condition::READY)
    }

    pub fn no_working_leader_since(self) -> Option<Timestamp> {
        self.0.no_working_leader_since.as_ref().map(|since| since.0)
    }

    pub fn problem(self, reason: ProblemReason) -> Option<&'a ReportedProblem> {
        self.0.problem(reason)
    }

    /// The token of the latest term, which may be over.
    pub fn token(self) -> Option<Token> {
        self.0.term
    }

    /// The claim of the latest term, which may be over.
    pub fn claim(self) -> Option<&'a Claim> {
        self.0.claim.as_ref()
    }

    pub fn term(self) -> Option<(Token, &'a Claim)> {
        self.token().zip(self.claim())
    }

    /// How the latest term ended. A term enters the history only once another term may begin.
    pub fn end_of_term(self) -> Option<&'a PastTerm> {
        self.0.history.first().filter(|past| Some(past.term) == self.token())
    }

    pub fn is_term_over(self) -> bool {
        self.end_of_term().is_some()
    }

    /// The terms that are over, newest first.
    pub fn past_terms(self) -> &'a [PastTerm] {
        &self.0.history
    }

    /// Whether the latest term's pod has accepted `isLeader`. The status names a pod as the leader only after that.
    pub fn has_leader_accepted(self) -> bool {
        let named = self.0.leader.as_ref().zip(self.claim());
        named.is_some_and(|(leader, claim)| leader.pod.as_ref() == Some(&claim.pod) && leader.since == claim.since)
    }

    /// Since when every Service has selected the latest term's pod, in whole seconds.
    pub fn routed_since(self) -> Option<Timestamp> {
        let elected = self.0.condition(Condition::LEADER_ELECTED).filter(|it| it.holds() && self.has_leader_accepted());
        elected.map(|elected| elected.last_transition_time.0)
    }

    /// The id under which the leader was reported.
    pub fn leader_id(self) -> Option<&'a str> {
        self.0.leader.as_ref().map(|leader| leader.id.as_str())
    }

    pub fn foreign_contender_leads(self) -> bool {
        self.0.leader.as_ref().is_some_and(|leader| leader.pod.is_none())
    }

    /// Whether the queue had a foreign seat when it was last reported.
    pub fn had_foreign_seats(self) -> bool {
        self.0.participants.iter().any(|participant| participant.pod.is_none())
    }

    /// Where the pod sat when the queue was last reported. Members whose seats have expired rejoin in this order.
    pub fn position_in_queue(self, pod: &str) -> Option<usize> {
        self.0.participants.iter().position(|participant| participant.pod.as_deref() == Some(pod))
    }

    /// Whether an unset `whenDisconnected` came to `Keep` when the queue was last reported.
    pub fn kept_its_leader_by_default(self) -> bool {
        self.0.when_disconnected == Some(WhenDisconnected::Keep)
    }

    /// Why the member was last reported not to be next.
    pub fn objection_to(self, pod: &str) -> Option<Objection> {
        self.0.objection_to(pod).map(|(reason, _)| reason)
    }

    /// The pods that are still owed `notLeader` or an eviction, newest first.
    pub fn old_leaders(self) -> &'a [OldLeader] {
        &self.0.old_leaders
    }

    pub fn refused_step_down(self) -> Option<&'a RefusedRequest> {
        self.0.refused_request.as_ref()
    }

    /// The installation that runs the election.
    pub fn installation(self) -> Option<&'a InstallationRef> {
        self.0.operator.as_ref()
    }

    /// The full path on which the election's seats were placed.
    pub fn path(self) -> Option<&'a str> {
        self.0.path.as_deref()
    }
}
