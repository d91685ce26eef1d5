//! The reasons in conditions, Events, listener bodies and the log. Users write against their names, so none may go.

/// Why a term ended has a type of its own, [`EndReason`](crate::api::EndReason), because it is stored and read back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
pub enum Reason {
    // Of the condition Ready.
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

    // Of LeaderElected.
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

    // Of LeaderElected, in mode Observe.
    NoContenders,
    UnmatchedLeader,
    AmbiguousLeader,
    StaleSeat,
    LeaderNotReady,

    // Of Connected.
    Connected,
    Reconnected,
    Suspended,
    Lost,

    // Of Stalled.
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

    // Of Paused.
    Paused,
    PausedUntil,
    Resumed,

    // Of `status.notNext`.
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

    // Of LeaderElected as the CLI shows it. The operator never stores this.
    Stale,

    // Of Events.
    LeaderElected,
    TermEnded,
    StepDownRefused,

    // Of listener events.
    Elected,
    Joined,
    LeaderChanged,
    ConnectionChanged,
    Repeated,

    // Of the log line for a new leader.
    ForeignLeaderLeft,
    Vacant,
}
