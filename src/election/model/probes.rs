//! What probes have found.

use std::time::Instant;

use litemap::LiteMap;

use super::{outcome::Outcome, seat::Tag};
use crate::{
    api::{Token, Uid},
    util::Shrink,
};

/// For how long a result counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Round {
    Term(Token),
    /// In mode Observe a pod is probed before it has a term. Results count while one seat is first.
    Seat(Tag),
}

impl Round {
    pub fn of_seat(name: &str) -> Self {
        Self::Seat(Tag::of_bytes(name.as_bytes()))
    }
}

/// What the probe's results say about the leader.
#[derive(PartialEq)]
pub enum ProbeVerdict {
    Fine,
    /// The leader fails, and it is too early to say more.
    Doubtful,
    /// The leader fails, and that is not the fault of the operator's own network.
    Depose,
    /// No member passes either, so the fault may well be the operator's own.
    NobodyPasses,
}

/// The results so far, in one round.
#[derive(Clone, Debug, Default)]
pub struct Probes {
    round: Option<Round>,
    pods: LiteMap<Uid, ProbeRecord>,
}

#[derive(Clone, Debug)]
pub struct ProbeRecord {
    /// When the latest probe that has ended began.
    pub began: Instant,
    /// In a row, up to the latest.
    pub failures: u32,
    /// When the first of an unbroken run of passes ended.
    pub passing_since: Option<Instant>,
    /// The same for answers of any kind.
    pub answering_since: Option<Instant>,
    /// Of the latest.
    pub outcome: Outcome,
}

impl Probes {
    pub fn in_term(term: Token) -> Self {
        Self { round: Some(Round::Term(term)), pods: LiteMap::new() }
    }

    /// Keeps only the results that a plan still cares about, so that an old pass never vouches for a member.
    pub fn retain(&mut self, round: Option<Round>, pods: &[Uid]) {
        let same_round = std::mem::replace(&mut self.round, round) == round;
        self.pods.retain(|pod, _| same_round && pods.contains(pod));
    }

    /// What is known of the pod in this round.
    pub fn of(&self, round: Option<Round>, pod: &Uid) -> Option<&ProbeRecord> {
        self.pods.get(pod).filter(|_| self.round == round)
    }

    pub fn is_failing(&self, pod: &Uid) -> bool {
        self.pods.get(pod).is_some_and(|record| record.failures > 0)
    }

    pub fn record(&mut self, round: Round, pod: &Uid, began: Instant, outcome: Outcome, now: Instant) {
        if self.round == Some(round) {
            let (old, passed) = (self.pods.get(pod), !matches!(outcome, Outcome::Failed(_)));
            let failures = if passed { 0 } else { old.map_or(0, |old| old.failures).saturating_add(1) };
            let passing_since = passed.then(|| old.and_then(|old| old.passing_since).unwrap_or(now));
            let answering_since =
                (!outcome.is_silence()).then(|| old.and_then(|old| old.answering_since).unwrap_or(now));
            self.pods.insert(pod.clone(), ProbeRecord { began, failures, passing_since, answering_since, outcome });
            self.pods.shrink_to_fit();
        }
    }
}
