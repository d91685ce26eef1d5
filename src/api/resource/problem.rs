//! The reasons in `status.problems`.

use strum::{Display, EnumString, IntoStaticStr, VariantNames};

/// The variants go from the worst to the mildest. A new variant needs a row in the troubleshooting page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, IntoStaticStr, VariantNames)]
pub enum ProblemReason {
    InvalidSpec,
    UnknownEnsemble,
    ForbiddenEnsemble,
    ReservedPath,
    BadCredentials,
    AuthFailed,
    TlsFailed,
    InvalidSchedule,
    InvalidPattern,
    NoWorkingLeader,
    AccessDenied,
    MixedRecipes,
    StrayNode,
    TooManySeats,
    Disconnected,
    NobodyPassesProbe,
    LeaderUnwell,
    UnmatchedLeader,
    AmbiguousLeader,
    ServiceConflict,
    WriteFailed,
    TermsKeepFailing,
    NotLeaderFailed,
    KeepWithForeignSeats,
    SharedPath,
    NoMemberForNextTurn,
    LastTurnFailed,
    StateChangedFailed,
    NoAgent,
    CannotEvict,
    InvalidPause,
    CannotReadNodes,
    // From here on, clients are served as they should be.
    ProbeKeepsFailing,
    CannotHandOver,
    NobodyPassesCheck,
    MemberCannotServe,
    UnknownContainer,
    UnmatchedPreference,
    ProbeRedirects,
    ShortSession,
}
