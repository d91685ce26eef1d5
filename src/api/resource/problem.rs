//! The reasons in `status.problems`.

use strum::{Display, EnumString, IntoStaticStr, VariantNames};

/// The variants go from the worst to the mildest. The manual quotes their comments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, IntoStaticStr, VariantNames)]
#[cfg_attr(test, derive(strum::EnumIter, strum::EnumMessage))]
pub enum ProblemReason {
    /// The spec has a fault that the API server cannot see, or this version cannot read the spec.
    InvalidSpec,
    /// The operator has no ensemble of that name.
    UnknownEnsemble,
    /// The ensemble does not allow this namespace.
    ForbiddenEnsemble,
    /// The path is one that zoocrat or ZooKeeper uses, or lies below another client's queue.
    ReservedPath,
    /// An older election in another namespace has this path.
    SharedPath,
    /// A file with ZooKeeper's credentials is missing, empty or not PEM.
    BadCredentials,
    /// ZooKeeper has refused the SASL password, or has no SASL.
    AuthFailed,
    /// A certificate is not trusted, or ZooKeeper's port has no TLS.
    TlsFailed,
    /// The schedule or its time zone cannot be read.
    InvalidSchedule,
    /// `idPattern` cannot be used.
    InvalidPattern,
    /// No leader has worked for 30 seconds.
    NoWorkingLeader,
    /// An ACL in ZooKeeper refuses the operator, or its Digest password is wrong.
    AccessDenied,
    /// Latches and selectors share the path, and each kind elects its own leader.
    MixedRecipes,
    /// Something under the path is no part of the queue, and blocks the queue.
    StrayNode,
    /// The queue or the ensemble has reached its limit.
    TooManySeats,
    /// The operator does not reach ZooKeeper.
    Disconnected,
    /// The leader fails the probe, and stays because all other members fail too.
    NobodyPassesProbe,
    /// The leader is sick, and stays because of a pause or because no other pod can take over.
    LeaderUnwell,
    /// The observed leader's id matches no member.
    UnmatchedLeader,
    /// The observed leader's id matches several members.
    AmbiguousLeader,
    /// A Service can miss the leader, or reach another pod.
    ServiceConflict,
    /// A write to a pod, a Service or ZooKeeper keeps failing.
    WriteFailed,
    /// A pod runs the program without `zoocrat exec`, so no term starts.
    UnguardedPod,
    /// Two or more terms in a row have failed within 10 seconds.
    TermsKeepFailing,
    /// A new release has failed, so its rollout is held.
    ReleaseFailed,
    /// A container under `zoocrat exec` has a probe that a standby cannot pass.
    StandbyIsProbed,
    /// An old leader has failed `notLeader` or its demote hook, and may still act as the leader.
    NotLeaderFailed,
    /// `whenDisconnected: Keep` is unsafe, because another client shares the queue.
    KeepWithForeignSeats,
    /// No member could take the next turn.
    NoMemberForNextTurn,
    /// The last turn has failed, and no retry is left.
    LastTurnFailed,
    /// A member has failed `stateChanged` or a hook, and may not follow the leader.
    StateChangedFailed,
    /// On some node no agent works, so open connections stay with an old leader.
    NoAgent,
    /// An old leader cannot be evicted.
    CannotEvict,
    /// The annotation `zoocrat.io/paused` cannot be read, so the election is not paused.
    InvalidPause,
    /// `candidates` needs the right to read nodes, which the operator lacks.
    CannotReadNodes,
    // From here on, clients are served as they should be.
    /// The probe has ended two or more terms in a row soon after they began.
    ProbeKeepsFailing,
    /// A pod's promotion has failed in the last five minutes.
    PromoteHookFailed,
    /// The leader should move to a preferred pod or off a cordoned node, and cannot.
    CannotHandOver,
    /// No member that could lead next passes the check.
    NobodyPassesCheck,
    /// `podSelector` also selects a pod that cannot serve, such as the pod of a Job.
    MemberCannotServe,
    /// A member lacks the container that `candidates.container` names.
    UnknownContainer,
    /// An entry of `candidates.prefer` matches no member.
    UnmatchedPreference,
    /// The operator would not notice the loss of the leader's node.
    NodeDoesNotAnswer,
    /// The probe gets a redirect, which shows only that the server answers.
    ProbeRedirects,
    /// ZooKeeper allows only a session that is too short for a takeover by the standby replica.
    ShortSession,
}
