//! The body of a listener event. Users' programs parse it, so no field may change.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::grant::{Grant, StopTimes};
use crate::api::{
    ids::{Token, Uid},
    resource::status::Participant,
};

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

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NoticeLeader {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip: Option<IpAddr>,
}
