//! Everything that users and other versions of zoocrat see: the resource, the keys on other objects, and the events.

mod ids;
mod protocol;
mod resource;

pub use ids::{Token, Uid, Version};
pub use protocol::{
    agent::{AgentReport, Resets},
    bulletin::{Answers, Bulletin, Links, PING_PORT, Question, Warning},
    gate::GatePorts,
    grant::{self, Grant, GrantRecord, Reading, StopTimes},
    keys,
    notice::{self, Event, MemberNotice, Notice, NoticeLeader},
    signature::{self, Signed, Signer},
    stop_signal::StopSignal,
};
pub use resource::{
    candidates::Preference,
    crd::crd,
    end_reason::{Cause, EndDetail, EndReason, EndedPod, EndedTurn, Flapping, InPause, Rejoin},
    id_pattern::IdPattern,
    path::ZkPath,
    pause::Pause,
    probe::{Grpc, Handler, HttpGet, Probe, Scheme},
    problem::ProblemReason,
    reason::*,
    schedule::Schedule,
    selector::LabelSelector,
    spec::*,
    status::*,
    template,
    turns::{RequestedTurn, TurnResult, TurnsStatus},
    when_disconnected::WhenDisconnected,
};
