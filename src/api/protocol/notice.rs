//! The body of a listener event. Users' programs parse it, so no field may change.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::grant::{Grant, StopTimes};
use crate::api::{
    ids::{Token, Uid},
    resource::status::Participant,
};

/// The status with which a sidecar says that a hook has failed. Its gates are then closed.
pub const HOOK_FAILED: u16 = 500;
/// The status with which a sidecar refuses a `stateChanged` that names it as the leader, since it has not been promoted.
pub const NOT_PROMOTED: u16 = 428;
/// `exec` or a sidecar does not obey the event, or the command of `exec` has failed.
pub const REFUSED: u16 = 409;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Notice {
    pub event: Event,
    pub reason: String,
    pub election: String,
    /// Tokens are sure to rise only within one election object.
    #[serde(rename = "electionUID")]
    pub election_uid: Uid,
    pub namespace: String,
    /// The receiver's. An IP can pass to another pod, and this lets that pod see that it is not meant.
    #[serde(rename = "podUID")]
    pub pod_uid: Uid,
    pub term: Option<Token>,
    pub connection: String,
    pub leader: Option<NoticeLeader>,
    pub participants: Vec<Participant>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant: Option<Grant>,
    /// Only in `notLeader`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<StopTimes>,
    /// Only in `stillLeader`: the pod is deleted, and its turn may go on until `notLeader` comes.
    #[serde(rename = "mayFinish", skip_serializing_if = "std::ops::Not::not")]
    pub may_finish: bool,
    /// Only for a pod that has a sidecar or a gate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<Box<MemberNotice>>,
}

/// What hooks and gates need to know, beyond what every listener is told.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MemberNotice {
    /// The receiver's own address.
    pub ip: Option<IpAddr>,
    /// The ports of the gates that the operator has found in its spec.
    pub gates: Box<[u16]>,
    /// How often its containers have restarted. A server that has restarted needs its hooks again.
    pub restarts: i64,
    /// The listener's timeout, which also limits each hook.
    pub timeout_seconds: u64,
    /// In `isLeader` with no grant: the nonce of the sidecar's latest reading.
    pub nonce: Option<String>,
    /// In `stateChanged`: nobody leads, but a member is about to.
    pub handing_over: bool,
    /// In `notLeader`: the sidecar answers once its gates are closed, and does not wait for the demote hook.
    pub gates_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::VariantArray)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    IsLeader,
    NotLeader,
    TakeLeadership,
    StateChanged,
    /// Prolongs a grant, or with none only asks for a reading.
    StillLeader,
}

impl Event {
    pub fn name(self) -> &'static str {
        match self {
            Self::IsLeader => "isLeader",
            Self::NotLeader => "notLeader",
            Self::TakeLeadership => "takeLeadership",
            Self::StateChanged => "stateChanged",
            Self::StillLeader => "stillLeader",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NoticeLeader {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip: Option<IpAddr>,
}
