//! The reasons that users see, with one type for each place. Users' scripts and alerts match their names, and the
//! manual quotes their comments.
//!
//! Two more types have files of their own: [`ProblemReason`](crate::api::ProblemReason) says what is wrong, and
//! [`EndReason`](crate::api::EndReason) says why a term ended.

use strum::{Display, EnumString, IntoStaticStr, VariantNames};

/// The reason of Ready, Stalled or Degraded, when the condition does not name a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
#[cfg_attr(test, derive(strum::EnumIter, strum::EnumMessage))]
pub enum HealthReason {
    /// There is no problem.
    Running,
    /// The first leader does not work yet, or a new spec is being applied.
    Progressing,
    /// No problem needs a person.
    NotStalled,
    /// There is no problem.
    NoProblems,
    /// A problem keeps the election from running at all.
    NotRunning,
}

/// The reason of LeaderElected, when the condition does not name a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
#[cfg_attr(test, derive(strum::EnumIter, strum::EnumMessage))]
pub enum LeaderState {
    /// One of the election's pods leads.
    PodLeads,
    /// Another client, cluster or election leads.
    ForeignLeader,
    /// `podSelector` matches no pod.
    NoMembers,
    /// Every member is unready, terminating or taken out of the election.
    NoEligibleMember,
    /// A handover is under way.
    HandingOver,
    /// An earlier leader may still be at work, until its grant runs out.
    AwaitingGrant,
    /// The next turn is not due.
    BetweenTurns,
    /// The last terms failed, so the next term waits for up to 15 seconds.
    BackingOff,
    /// The condition `Stalled` has the cause.
    Blocked,
    /// In mode Observe, the path is empty or does not exist.
    NoContenders,
    /// In mode Observe, a process that is gone still holds the lock.
    StaleSeat,
    /// In mode Observe, the pod that has won is unready or fails the probe.
    LeaderNotReady,
    /// The status names a leader that is gone or unready. Only the plugin shows this reason.
    Stale,
}

/// The reason of Connected. These are Curator's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
#[cfg_attr(test, derive(strum::EnumIter, strum::EnumMessage))]
pub enum SessionState {
    /// The operator reaches ZooKeeper.
    Connected,
    /// The operator reaches ZooKeeper again.
    Reconnected,
    /// The connection has dropped, and the session has not expired yet.
    Suspended,
    /// The session may have expired.
    Lost,
}

/// The reason of Paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
#[cfg_attr(test, derive(strum::EnumIter, strum::EnumMessage))]
pub enum PauseState {
    /// The pause has no end.
    Paused,
    /// The pause ends at `status.pausedUntil`.
    PausedUntil,
    /// The pause is over.
    Resumed,
}

/// Why a member is in `status.notNext`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
#[cfg_attr(test, derive(strum::EnumIter, strum::EnumMessage))]
pub enum Objection {
    /// The pod is being deleted.
    Terminating,
    /// The pod is not Ready.
    NotReady,
    /// The pod is taken out of the election.
    Retired,
    /// The pod runs the program without `zoocrat exec`.
    Unguarded,
    /// The pod waits after a failed term, or the ensemble is full.
    NotSeated,
    /// Another client is ahead in the queue.
    BehindForeignContender,
    /// The pod fails the check.
    FailsCheck,
    /// The pod has yet to receive the operator's key, which can take a minute.
    AwaitsKey,
    /// The API server refuses writes to the pod.
    PromotionRefused,
    /// The pod lacks a named port, belongs to a Job, or has failed an event.
    CannotServe,
    /// The pod's release has failed, or a newer release is being tried.
    ReleaseNotAccepted,
    /// The pod was the last leader.
    HasJustLed,
    /// Another member's check gives a higher number.
    LowerNumber,
    /// The pod fails the probe.
    FailsProbe,
    /// The pod's node is cordoned.
    NodeCordoned,
    /// A rollout is about to replace the pod.
    AboutToBeReplaced,
    /// Another member is preferred.
    LessPreferred,
    /// Another member is ahead in the queue.
    LaterInQueue,
}

/// The reason of a Kubernetes Event that tells of neither a problem nor a pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
#[cfg_attr(test, derive(strum::EnumIter, strum::EnumMessage))]
pub enum EventReason {
    /// There is a new leader.
    LeaderElected,
    /// A term has ended.
    TermEnded,
    /// A step-down was refused.
    StepDownRefused,
}

/// The reason in a listener event other than `notLeader`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
#[cfg_attr(test, derive(strum::EnumIter, strum::EnumMessage))]
pub enum NoticeReason {
    /// The pod is the new leader.
    Elected,
    /// The pod has joined the election.
    Joined,
    /// The leader has changed.
    LeaderChanged,
    /// The connection to ZooKeeper has changed.
    ConnectionChanged,
    /// The last call failed, or the listener's port or path was edited.
    Repeated,
}

/// The reason in the log line for a new leader, when no term of the election's pods has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
#[cfg_attr(test, derive(strum::EnumIter, strum::EnumMessage))]
pub enum Vacancy {
    /// Another client led before.
    ForeignLeaderLeft,
    /// Nobody led before.
    Vacant,
}
