//! Why a term ends.

use serde::{Deserialize, Serialize};

/// The status stores it. The schema leaves the list open, so that one release can read what another wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantNames)]
pub enum EndReason {
    SteppedDown,
    /// A better-preferred member has been fit for `returnAfterSeconds`.
    Returned,
    NodeCordoned,
    PodDeleted,
    PodNotReady,
    ContainerRestarted,
    Retired,
    Deselected,
    /// The seat vanished, or is no longer first.
    SeatLost,
    /// The session could no longer be shown to be alive.
    Disconnected,
    ElectionDeleted,
    ProbeFailed,
    /// `isLeader` did not succeed, or the connection of `takeLeadership` broke.
    ListenerFailed,
    /// The pod refused a renewal of its grant, or none reached it in time.
    GrantLost,
    /// `takeLeadership` returned 2xx.
    TurnFinished,
    /// `takeLeadership` returned another status.
    TurnFailed,
    /// `turns.maxSeconds` has passed.
    TimeUp,
    /// The API server would not give the pod its label, so it never led.
    PromotionRefused,
    /// The replica that ended the term stopped before it could record why.
    #[serde(other)]
    Unknown,
}

/// Who ended a term. An ending is voluntary, or forced by one of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Someone or the spec asked for it, and the leader could have gone on.
    Voluntary,
    /// Forced: the pod cannot go on, or has had its turn.
    Pod,
    /// Forced by trouble that is not the pod's.
    ZooKeeper,
}

impl EndReason {
    pub fn cause(self) -> Cause {
        match self {
            Self::SteppedDown | Self::Returned | Self::NodeCordoned => Cause::Voluntary,
            Self::SeatLost | Self::Disconnected => Cause::ZooKeeper,
            Self::PodDeleted
            | Self::PodNotReady
            | Self::ContainerRestarted
            | Self::Retired
            | Self::Deselected
            | Self::ElectionDeleted
            | Self::ProbeFailed
            | Self::ListenerFailed
            | Self::GrantLost
            | Self::TurnFinished
            | Self::TurnFailed
            | Self::TimeUp
            | Self::PromotionRefused
            | Self::Unknown => Cause::Pod,
        }
    }
}
