//! What the members that do not lead have answered, when they were asked whether they could.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use litemap::LiteMap;

use super::{
    call::Topic,
    outcome::{Fault, Outcome},
};
use crate::{api::Uid, util::Shrink};

/// Numbers that grow are never read at the same moment. So a member is held to what the others had this long before.
const CATCHING_UP: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default)]
pub struct Answers {
    latest: LiteMap<(Topic, Uid), Answer>,
    /// Since when a handover has been in sight or under way. An earlier probe says nothing about it.
    pub handover_since: Option<Instant>,
    /// Since when the old leader has been out of the way. Until then, a check's number could still change.
    pub vacant_since: Option<Instant>,
    /// Since when each member that the leader should return to has been fit to lead.
    pub fit_since: LiteMap<Uid, Instant>,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub began: Instant,
    pub ended: Instant,
    pub outcome: Outcome,
    /// The highest number among the other members, some time before this answer.
    pub goal: Option<i128>,
    /// The same for a later answer, and when it was noted.
    next_goal: (Option<i128>, Instant),
}

/// What a plan tells [`Answers`].
#[derive(Debug, Default)]
pub struct Choosing {
    /// Those whose answers still count.
    pub members: BTreeSet<Uid>,
    pub is_handing_over: bool,
    pub is_vacant: bool,
    pub fit: Vec<Uid>,
}

impl Answer {
    pub fn fault(&self) -> Option<&Fault> {
        self.outcome.fault()
    }

    pub fn number(&self) -> Option<i128> {
        if let Outcome::Number(number) = self.outcome { Some(number) } else { None }
    }

    pub fn is_silence(&self) -> bool {
        self.outcome.is_silence()
    }
}

impl Answers {
    pub fn of(&self, topic: Topic, pod: &Uid) -> Option<&Answer> {
        self.latest.get(&(topic, pod.clone()))
    }

    pub fn begin(&mut self, choosing: &Choosing, now: Instant) {
        self.latest.retain(|(_, pod), _| choosing.members.contains(pod));
        self.handover_since = choosing.is_handing_over.then(|| self.handover_since.unwrap_or(now));
        self.vacant_since = choosing.is_vacant.then(|| self.vacant_since.unwrap_or(now));
        let since = |pod: &Uid| (pod.clone(), self.fit_since.get(pod).copied().unwrap_or(now));
        self.fit_since = choosing.fit.iter().map(since).collect();
    }

    pub fn record(&mut self, topic: Topic, pod: &Uid, began: Instant, outcome: Outcome, ended: Instant) {
        let others = self.latest.iter().filter(|((_, other), _)| other != pod);
        let highest = (others.filter_map(|(_, answer)| answer.number()).max(), ended);
        let (goal, next_goal) = match self.of(topic, pod) {
            Some(old) if ended < old.next_goal.1 + CATCHING_UP => (old.goal, old.next_goal),
            Some(old) => (old.next_goal.0, highest),
            None => (None, highest),
        };
        self.latest.insert((topic, pod.clone()), Answer { began, ended, outcome, goal, next_goal });
        self.latest.shrink_to_fit();
    }
}
