//! The right to give a pod the leader role. `steps/handover.rs` says why that right keeps two leaders apart.
//!
//! The fields of [`Clearance`] and [`Promote`] are private to this file. So the compiler enforces that only a clearance
//! makes a `Promote`, and that only `claim_stored` leads to a clearance. `memory/term.rs` is its one caller.

use std::{sync::Arc, time::Instant};

use k8s_openapi::jiff::Timestamp;

use super::pod::{Pod, PodKeys};
use crate::api::{
    Token, Version,
    keys::{self, PodKey},
};

/// How far this replica has come with promoting the pod of one term.
#[derive(Clone, Debug, Default)]
pub struct Promotion {
    phase: Phase,
    landing: Landing,
    is_given_up: bool,
}

#[derive(Clone, Copy, Debug, Default)]
enum Phase {
    /// This replica has not stored the claim, or has sent a promotion since it did.
    #[default]
    NeedsClaim,
    /// This replica stored the term's claim after it had read the pod at this version.
    Cleared(Token, Version),
}

/// Whether a promotion for the term has landed, or still can.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Landing {
    #[default]
    Possible,
    /// This replica began the term, and the API server has rejected every promotion that it sent. That holds while the
    /// claim has this start, because another replica changes the start before it promotes.
    RuledOut { since: Timestamp },
}

/// A write of the claim that the API server has acknowledged.
pub(super) struct StoredClaim {
    pub token: Token,
    pub since: Timestamp,
    /// The start of the claim that the write replaced, if that claim was of the same term.
    pub replaced_since: Option<Timestamp>,
    /// The version of the pod, as read before the write was sent.
    pub pod_version: Version,
}

/// Shows that the claim was stored after the pod had the version that it has here.
pub struct Clearance {
    token: Token,
    pod: Arc<Pod>,
}

/// The write that gives a pod the leader role. It is conditional on the pod's version.
#[derive(Clone, Debug)]
pub struct Promote {
    pod: Arc<Pod>,
    keys: PodKeys,
    not_after: Instant,
}

impl Promotion {
    /// `None` if the claim must be stored first: it was not, a promotion has been sent since, or the pod has changed.
    pub fn clearance(&self, pod: &Arc<Pod>) -> Option<Clearance> {
        match self.phase {
            Phase::Cleared(token, version) if version == pod.version => Some(Clearance { token, pod: pod.clone() }),
            Phase::Cleared(..) | Phase::NeedsClaim => None,
        }
    }

    /// Whether no promotion has landed or can land for the claim with this start, apart from one that is in flight.
    pub fn cannot_land(&self, since: Timestamp) -> bool {
        self.landing == Landing::RuledOut { since }
    }

    /// Whether this replica has sent the write that gives the term up.
    pub fn is_given_up(&self) -> bool {
        self.is_given_up
    }

    pub(super) fn claim_stored(&mut self, claim: StoredClaim) {
        let is_ruled_out = claim.replaced_since.is_none_or(|since| self.cannot_land(since));
        self.landing = if is_ruled_out { Landing::RuledOut { since: claim.since } } else { Landing::Possible };
        self.phase = Phase::Cleared(claim.token, claim.pod_version);
    }

    /// A clearance is good for one attempt.
    pub(super) fn promotion_sent(&mut self) {
        self.phase = Phase::NeedsClaim;
    }

    /// The promotion has succeeded, or got no answer.
    pub(super) fn promotion_may_have_landed(&mut self) {
        self.landing = Landing::Possible;
    }

    pub(super) fn give_up_sent(&mut self) {
        self.is_given_up = true;
    }
}

impl Clearance {
    pub fn promote(self, election: &str, not_after: Instant) -> Promote {
        let mut keys = self.pod.keys_of(election).clone();
        keys.set(PodKey::Role, Some(keys::LEADER));
        keys.set(PodKey::Member, Some(&self.pod.uid));
        keys.set(PodKey::Term, Some(self.token));
        Promote { pod: self.pod, keys, not_after }
    }
}

impl Promote {
    pub fn pod(&self) -> &Arc<Pod> {
        &self.pod
    }

    pub fn keys(&self) -> &PodKeys {
        &self.keys
    }

    /// The write must not be sent after this moment, when the pod's seat may have expired.
    pub fn not_after(&self) -> Instant {
        self.not_after
    }

    #[cfg(test)]
    pub fn for_test(pod: Arc<Pod>, keys: PodKeys, not_after: Instant) -> Self {
        Self { pod, keys, not_after }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn store(promotion: &mut Promotion, replaced: Option<i64>, since: i64) {
        let (token, pod_version) = (Token(7), Version(3));
        promotion.claim_stored(StoredClaim { token, since: at(since), replaced_since: replaced.map(at), pod_version });
    }

    #[test]
    fn a_stored_claim_clears_one_attempt_on_the_version_that_was_read_before_it() {
        let [read, changed] = [3, 4].map(|version| Arc::new(Pod { version: Version(version), ..Pod::default() }));
        let mut promotion = Promotion::default();
        assert!(promotion.clearance(&read).is_none());
        store(&mut promotion, None, 1);
        assert!(promotion.clearance(&read).is_some() && promotion.clearance(&changed).is_none());
        promotion.promotion_sent();
        assert!(promotion.clearance(&read).is_none());
    }

    #[test]
    fn a_landing_is_ruled_out_only_while_every_claim_and_promotion_of_the_term_is_accounted_for() {
        let mut own = Promotion::default();
        store(&mut own, None, 1);
        store(&mut own, Some(1), 2);
        assert!(own.cannot_land(at(2)) && !own.cannot_land(at(3)));

        let (mut inherited, mut interleaved, mut unanswered) = (Promotion::default(), own.clone(), own);
        store(&mut inherited, Some(2), 4);
        store(&mut interleaved, Some(3), 4);
        unanswered.promotion_may_have_landed();
        store(&mut unanswered, Some(2), 4);
        assert_eq!([inherited, interleaved, unanswered].map(|it| it.cannot_land(at(4))), [false; 3]);
    }
}
