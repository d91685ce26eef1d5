//! The reasons that users see, with one type for each place. Users' scripts and alerts match their names.
//!
//! Two more types have files of their own: [`ProblemReason`](crate::api::ProblemReason) says what is wrong, and
//! [`EndReason`](crate::api::EndReason) says why a term ended.

use strum::{Display, EnumString, IntoStaticStr, VariantNames};

/// The reason of Ready, Stalled or Degraded, when the condition does not name a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
pub enum HealthReason {
    Running,
    Progressing,
    NotStalled,
    NoProblems,
    NotRunning,
}

/// The reason of LeaderElected, when the condition does not name a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
pub enum LeaderState {
    PodLeads,
    ForeignLeader,
    NoMembers,
    NoEligibleMember,
    HandingOver,
    AwaitingGrant,
    BetweenTurns,
    BackingOff,
    Blocked,
    NoContenders,
    StaleSeat,
    LeaderNotReady,
    /// Only the CLI shows this reason. The operator never stores it.
    Stale,
}

/// The reason of Connected. These are Curator's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
pub enum SessionState {
    Connected,
    Reconnected,
    Suspended,
    Lost,
}

/// The reason of Paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
pub enum PauseState {
    Paused,
    PausedUntil,
    Resumed,
}

/// Why a member is in `status.notNext`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
pub enum Objection {
    Terminating,
    NotReady,
    Retired,
    Unguarded,
    NotSeated,
    BehindForeignContender,
    FailsCheck,
    AwaitsKey,
    PromotionRefused,
    CannotServe,
    ReleaseNotAccepted,
    HasJustLed,
    LowerNumber,
    FailsProbe,
    NodeCordoned,
    AboutToBeReplaced,
    LessPreferred,
    LaterInQueue,
}

/// The reason of a Kubernetes Event that tells of neither a problem nor a pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
pub enum EventReason {
    LeaderElected,
    TermEnded,
    StepDownRefused,
}

/// The reason in a listener event other than `notLeader`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
pub enum NoticeReason {
    Elected,
    Joined,
    LeaderChanged,
    ConnectionChanged,
    Repeated,
}

/// The reason in the log line for a new leader, when no term of the election's pods has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
pub enum Vacancy {
    ForeignLeaderLeft,
    Vacant,
}
