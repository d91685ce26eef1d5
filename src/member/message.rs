//! The fields of an event that `exec` and `sidecar` use.

use serde::Deserialize;

use crate::api::{Event, Grant, MemberNotice, NoticeLeader, StopTimes, Token, Uid};

#[derive(Clone, Debug, Deserialize)]
pub struct Message {
    pub event: Event,
    pub reason: String,
    #[serde(rename = "electionUID")]
    pub election: Option<Uid>,
    pub term: Option<Token>,
    pub leader: Option<NoticeLeader>,
    pub grant: Option<Grant>,
    pub stop: Option<StopTimes>,
    #[serde(default, rename = "mayFinish")]
    pub may_finish: bool,
    #[serde(default)]
    pub member: MemberNotice,
    #[serde(skip)]
    pub serial: Serial,
}

/// From the signature: the replica that has sent the event, and the event's place among that replica's events.
#[derive(Clone, Debug, Default)]
pub struct Serial {
    pub sender: String,
    pub number: u64,
}
