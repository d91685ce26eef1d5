//! The reasons in conditions, Events, listener bodies and the log. Users' scripts and alerts match their names.

/// Why a term ended has a type of its own, [`EndReason`](crate::api::EndReason), because it is stored and read back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
pub enum Reason {
    // Reasons of the condition Ready.
    Running,
    ShortSession,
    SharedPath,
    UnmatchedPreference,
    CannotHandOver,
    ProbeKeepsFailing,
    LastTurnFailed,
    Progressing,
    Disconnected,
    WriteFailed,

    // Reasons of LeaderElected.
    PodLeads,
    ForeignLeader,
    NobodyPassesProbe,
    NobodyPassesCheck,
    LeaderUnwell,
    NoMembers,
    NoEligibleMember,
    HandingOver,
    AwaitingGrant,
    BetweenTurns,
    BackingOff,
    Blocked,

    // Reasons of LeaderElected in mode Observe.
    NoContenders,
    UnmatchedLeader,
    AmbiguousLeader,
    StaleSeat,
    LeaderNotReady,

    // Reasons of Connected.
    Connected,
    Reconnected,
    Suspended,
    Lost,

    // Reasons of Stalled.
    NotStalled,
    UnknownEnsemble,
    ForbiddenEnsemble,
    ReservedPath,
    InvalidSpec,
    AccessDenied,
    AuthFailed,
    TlsFailed,
    BadCredentials,
    TooManySeats,
    KeepWithForeignSeats,
    MixedRecipes,
    StrayNode,
    ServiceConflict,
    NoAgent,
    CannotEvict,
    CannotReadNodes,
    UnknownContainer,
    InvalidPause,
    InvalidSchedule,
    InvalidPattern,

    // Reasons of Paused.
    Paused,
    PausedUntil,
    Resumed,

    // Reasons in `status.notNext`.
    Terminating,
    NotReady,
    Retired,
    NotSeated,
    BehindForeignContender,
    FailsCheck,
    PromotionRefused,
    HasJustLed,
    LowerNumber,
    FailsProbe,
    NodeCordoned,
    AboutToBeReplaced,
    LessPreferred,
    LaterInQueue,

    // A reason of LeaderElected that only the CLI shows. The operator never stores it.
    Stale,

    // Reasons of Events.
    LeaderElected,
    TermEnded,
    StepDownRefused,

    // Reasons in listener events.
    Elected,
    Joined,
    LeaderChanged,
    ConnectionChanged,
    Repeated,

    // Reasons in the log line for a new leader.
    ForeignLeaderLeft,
    Vacant,
}
