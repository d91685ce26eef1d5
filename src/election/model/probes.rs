//! Probes and checks of pods, and their results.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use litemap::LiteMap;

use super::{
    outcome::{Fault, Outcome},
    pod::Pod,
    seat::Tag,
};
use crate::{
    api::{Handler, Token, Uid},
    util::Shrink,
};

/// Numbers that grow are never read at the same moment. So a member is held to what the others had this long before.
const CATCHING_UP: Duration = Duration::from_secs(1);

/// Sends the probe or the check to a pod.
#[derive(Clone, Debug, PartialEq)]
pub struct ProbeCall {
    pub pod: Arc<Pod>,
    pub question: Question,
    pub handler: Arc<Handler>,
    pub timeout: Duration,
    /// When the call is sent. A repeated call is first sent then.
    pub began: Instant,
    pub repeat: Option<Box<Repeat>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    /// The probe, as evidence on whether the leader is well. Its results add up to a [`Streak`].
    Health(Round),
    /// The probe or the check, to learn whether a member could lead next.
    Fitness(Topic),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// `candidates.check`.
    Check,
    Probe,
}

/// The call is sent each period for as long as it has this outcome. It ends as the first single call with another outcome.
#[derive(Clone, Debug, PartialEq)]
pub struct Repeat {
    pub period: Duration,
    pub outcome: Outcome,
}

/// For how long a streak counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Round {
    Term(Token),
    /// While this seat is first.
    Seat(Tag),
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

/// The latest result for each pod and topic.
#[derive(Clone, Debug, Default)]
pub struct Probes(LiteMap<(Topic, Uid), ProbeRecord>);

#[derive(Clone, Debug)]
pub struct ProbeRecord {
    pub began: Instant,
    pub ended: Instant,
    pub outcome: Outcome,
    pub handler: Arc<Handler>,
    /// When the latest call ended that failed.
    pub failed_at: Option<Instant>,
    /// When the latest call ended that timed out, or took more than half of its timeout.
    pub slow_at: Option<Instant>,
    /// Boxed, because most results are of members that have no streak.
    streak: Option<Box<Streak>>,
    /// The highest number among the other members, some time before this result.
    pub goal: Option<i128>,
    /// The goal for a later result, and when that goal was noted.
    next_goal: (Option<i128>, Instant),
}

/// What the pod's answers to [`Question::Health`] add up to in one round.
#[derive(Clone, Copy, Debug)]
struct Streak {
    round: Round,
    failures: u32,
    /// How many of the failures, up to the latest, came from the pod itself and were not silence.
    refusals: u32,
    failing_since: Option<Instant>,
    has_passed: bool,
    passing_since: Option<Instant>,
    answering_since: Option<Instant>,
}

impl ProbeCall {
    pub fn topic(&self) -> Topic {
        match self.question {
            Question::Health(_) => Topic::Probe,
            Question::Fitness(topic) => topic,
        }
    }

    /// The single call that a repeated call sends at this moment.
    pub fn once(&self, began: Instant) -> Self {
        Self { began, repeat: None, ..self.clone() }
    }

    /// Whether the two differ only in when they begin.
    pub fn is_like(&self, other: &Self) -> bool {
        self.pod.uid == other.pod.uid && *self == Self { began: self.began, ..other.clone() }
    }
}

impl Round {
    pub fn of_seat(name: &str) -> Self {
        Self::Seat(Tag::of_bytes(name.as_bytes()))
    }
}

impl ProbeRecord {
    pub fn fault(&self) -> Option<&Fault> {
        self.outcome.fault()
    }

    pub fn number(&self) -> Option<i128> {
        if let Outcome::Number(number) = self.outcome { Some(number) } else { None }
    }

    pub fn is_silence(&self) -> bool {
        self.outcome.is_silence()
    }

    /// How many probes of its health the pod has failed in a row, up to the latest.
    pub fn failures(&self) -> u32 {
        self.streak.as_ref().map_or(0, |streak| streak.failures)
    }

    /// When the pod's failures began, if silence is among the latest `count` of them.
    pub fn silent_since(&self, count: u32) -> Option<Instant> {
        self.streak.as_ref().filter(|streak| streak.refusals < streak.failures.min(count))?.failing_since
    }

    /// Whether the pod has passed in this round.
    pub fn has_passed(&self) -> bool {
        self.streak.as_ref().is_some_and(|streak| streak.has_passed)
    }

    /// When the first of an unbroken run of passes ended.
    pub fn passing_since(&self) -> Option<Instant> {
        self.streak.as_ref()?.passing_since
    }

    /// When the first of an unbroken run of answers ended, whether they were passes or not.
    pub fn answering_since(&self) -> Option<Instant> {
        self.streak.as_ref()?.answering_since
    }
}

impl Streak {
    fn after(old: Option<Self>, round: Round, outcome: &Outcome, began: Instant, now: Instant) -> Self {
        let (old, passed) = (old.filter(|old| old.round == round), outcome.fault().is_none());
        Self {
            round,
            failures: if passed { 0 } else { old.map_or(0, |old| old.failures).saturating_add(1) },
            refusals: if passed || outcome.is_silence() {
                0
            } else {
                old.map_or(0, |old| old.refusals).saturating_add(1)
            },
            failing_since: (!passed).then(|| old.and_then(|old| old.failing_since).unwrap_or(began)),
            has_passed: passed || old.is_some_and(|old| old.has_passed),
            passing_since: passed.then(|| old.and_then(|old| old.passing_since).unwrap_or(now)),
            answering_since: (!outcome.is_silence()).then(|| old.and_then(|old| old.answering_since).unwrap_or(now)),
        }
    }
}

impl Probes {
    pub fn latest(&self, topic: Topic, pod: &Uid) -> Option<&ProbeRecord> {
        self.0.get(&(topic, pod.clone()))
    }

    /// The pod's latest probe, if its health has been probed in this round.
    pub fn in_round(&self, round: Option<Round>, pod: &Uid) -> Option<&ProbeRecord> {
        self.latest(Topic::Probe, pod)
            .filter(|record| record.streak.as_ref().is_some_and(|streak| Some(streak.round) == round))
    }

    pub fn is_failing(&self, topic: Topic, pod: &Uid) -> bool {
        self.latest(topic, pod).is_some_and(|record| record.fault().is_some())
    }

    pub fn record(&mut self, call: &ProbeCall, outcome: &Outcome, ended: Instant) {
        let (topic, pod) = (call.topic(), &call.pod.uid);
        let others = self.0.iter().filter(|((_, other), _)| other != pod);
        let (old, highest) = (self.latest(topic, pod), (others.filter_map(|(_, it)| it.number()).max(), ended));
        let (goal, next_goal) = match old {
            Some(old) if ended < old.next_goal.1 + CATCHING_UP => (old.goal, old.next_goal),
            Some(old) => (old.next_goal.0, highest),
            None => (None, highest),
        };
        let streak = match (
            call.question,
            old.filter(|old| old.handler == call.handler).and_then(|old| old.streak.as_deref().copied()),
        ) {
            (Question::Health(round), old) => Some(Streak::after(old, round, outcome, call.began, ended)),
            (Question::Fitness(_), old) => old,
        };
        let failed_at = outcome.fault().map(|_| ended).or(old.and_then(|old| old.failed_at));
        let is_slow = outcome.is_silence() || ended > call.began + call.timeout / 2;
        let slow_at = is_slow.then_some(ended).or(old.and_then(|old| old.slow_at));
        let (outcome, handler, streak) = (outcome.clone(), call.handler.clone(), streak.map(Box::new));
        let record =
            ProbeRecord { began: call.began, ended, outcome, handler, failed_at, slow_at, streak, goal, next_goal };
        self.0.insert((topic, pod.clone()), record);
        self.0.shrink_to_fit();
    }

    /// Drops the streaks that no longer count, so that an old pass never vouches for a member. Then drops the results of
    /// the pods that have no streak and could not lead next.
    pub(super) fn retain(&mut self, streak_counts: impl Fn(Round, &Uid) -> bool, could_lead: impl Fn(&Uid) -> bool) {
        for ((_, pod), record) in self.0.iter_mut() {
            record.streak.take_if(|streak| !streak_counts(streak.round, pod));
        }
        self.0.retain(|(_, pod), record| record.streak.is_some() || could_lead(pod));
    }
}
