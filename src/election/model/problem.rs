//! What is wrong with an election, and whether somebody leads. The code that knows a cause makes these values.
//!
//! Each change of a message is a write, so a message must not change unless something has.

use crate::api::{LeaderState, ProblemReason, ReportedProblem};

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub reason: ProblemReason,
    pub effect: Effect,
    pub message: String,
    /// A pod's or a server's own words, which follow the message. They may differ with every answer, so the status
    /// keeps the first.
    pub quote: String,
    /// One or more whole sentences.
    pub remedy: String,
}

/// What a problem does to the conditions. The variants go from the worst to the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// The election does not run until a person acts. It is Stalled and not Ready.
    Halts,
    /// The election cannot do its work until a person acts. It is Stalled and Degraded, and it is Ready only while it
    /// needs no leader.
    Blocks,
    /// A person must act, and the election works meanwhile. It is Stalled and Degraded.
    Stalls,
    /// The problem may pass by itself. The election is Degraded.
    Degrades,
}

impl Problem {
    pub fn new(reason: ProblemReason, effect: Effect, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { reason, effect, message: message.into(), quote: String::new(), remedy: remedy.into() }
    }

    pub fn quoting(self, quote: String) -> Self {
        Self { quote, ..self }
    }

    /// A problem as the status has it, for a replica that has yet to get an answer of its own. So a change of replica
    /// neither hides the problem nor rewrites the status.
    pub fn carried_over(stored: &ReportedProblem) -> Option<Self> {
        Some(Self::new(stored.reason.parse().ok()?, Effect::Degrades, &stored.message, &stored.remedy))
    }
}

/// The condition LeaderElected.
pub enum Leadership {
    /// Somebody leads, or nobody does for a reason that often passes. `remedy` is for when that reason lasts.
    State { state: LeaderState, message: String, remedy: Option<String> },
    /// The problem keeps the election from having a leader that clients get.
    Problem(Problem),
    /// An observed leader matches no member, and may be outside the cluster.
    Unmatched(Problem),
}

impl Leadership {
    pub fn new(state: LeaderState, message: impl Into<String>) -> Self {
        Self::State { state, message: message.into(), remedy: None }
    }

    pub fn with_remedy(state: LeaderState, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::State { state, message: message.into(), remedy: Some(remedy.into()) }
    }

    pub fn blocked() -> Self {
        Self::new(LeaderState::Blocked, "see the condition Stalled")
    }

    pub fn holds(&self) -> bool {
        self.is(LeaderState::PodLeads) || self.is(LeaderState::ForeignLeader) || matches!(self, Self::Unmatched(_))
    }

    pub fn is(&self, wanted: LeaderState) -> bool {
        matches!(self, Self::State { state, .. } if *state == wanted)
    }

    pub fn problem(&self) -> Option<&Problem> {
        match self {
            Self::State { .. } => None,
            Self::Problem(problem) | Self::Unmatched(problem) => Some(problem),
        }
    }
}
