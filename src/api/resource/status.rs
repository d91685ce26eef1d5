//! What the operator reports and remembers. The doc comments here are what `kubectl explain` shows.

use std::str::FromStr;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    end_reason::{EndReason, Flapping},
    problem::ProblemReason,
    reason::{LeaderState, Objection},
    turns::TurnsStatus,
    when_disconnected::WhenDisconnected,
};
use crate::api::{
    ids::{Token, Uid},
    protocol::grant::GrantRecord,
};

pub const MAX_PARTICIPANTS: usize = 100;
pub const MAX_HISTORY: usize = 10;
pub const MAX_NAME: usize = 253;
pub const MAX_PATH: usize = 2048;
pub const MAX_ID: usize = 512;
pub const MAX_MESSAGE: usize = 1024;
pub const MAX_DETAIL: usize = 256;
const MAX_WORD: usize = 64;

/// The election as the operator last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The generation of the spec that this status describes.
    #[serde(default = "unobserved")]
    pub observed_generation: i64,

    /// The full path in ZooKeeper.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_PATH))]
    pub path: Option<String>,

    /// The leader's `id`, `pod` and `node`, and `since` when it leads. Another client or cluster that leads has no
    /// `pod`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader: Option<Leader>,

    /// Everything that is wrong now, worst first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub problems: Vec<ReportedProblem>,

    /// Since when the election has needed a working leader, and had none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_WORD))]
    pub no_working_leader_since: Option<Time>,

    /// The token of the latest term of this election's pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub term: Option<Token>,

    /// The operator's own record of the latest term. To learn who leads, read `leader`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim: Option<Claim>,

    /// The first 100 entries of the queue.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_PARTICIPANTS))]
    pub participants: Vec<Participant>,

    /// The length of the queue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub participant_count: Option<i64>,

    /// Who would lead if the term ended now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<Next>,

    /// Why each of the other members would not lead next, for up to 100 members.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_PARTICIPANTS))]
    pub not_next: Vec<NotNext>,

    /// A job's `nextStart`, `lastResult` and `lastSuccess`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turns: Option<TurnsStatus>,

    /// The policy in effect, Keep or Demote, when `spec.whenDisconnected` is not set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when_disconnected: Option<WhenDisconnected>,

    /// The last 10 terms, newest first, and why each ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_HISTORY))]
    pub history: Vec<PastTerm>,

    /// The old leaders that have yet to accept notLeader, or to be evicted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_PARTICIPANTS))]
    pub old_leaders: Vec<OldLeader>,

    /// Why the step-down that the annotations ask for was refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_request: Option<RefusedRequest>,

    /// When the pause ends, if it has an end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_WORD))]
    pub paused_until: Option<Time>,

    /// The installation of zoocrat that runs the election.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator: Option<InstallationRef>,

    /// Ready, LeaderElected, Connected, Stalled, Degraded and Paused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstallationRef {
    /// The installation's Lease, as namespace/name.
    #[schemars(length(max = MAX_ID))]
    pub lease: String,

    /// When that Lease was created.
    #[schemars(length(max = MAX_WORD))]
    pub since: Time,

    /// The Lease of a later installation that asks whether this installation is still there. This installation answers
    /// by removing the field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_ID))]
    pub asked_by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReportedProblem {
    /// The kind of problem, in one CamelCase word. The list has each reason at most once.
    #[schemars(length(max = MAX_WORD))]
    pub reason: String,

    /// What is wrong.
    #[schemars(length(max = MAX_MESSAGE))]
    pub message: String,

    /// What to do about the problem.
    #[schemars(length(max = MAX_MESSAGE))]
    pub remedy: String,

    /// When the problem began.
    #[schemars(length(max = MAX_WORD))]
    pub since: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Leader {
    /// The leader's participant id.
    #[schemars(length(max = MAX_ID))]
    pub id: String,

    /// The leader's pod. Absent when another client or cluster leads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_NAME))]
    pub pod: Option<String>,

    /// The node of the leader's pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_NAME))]
    pub node: Option<String>,

    /// When the term began, or when the operator first saw another client lead.
    #[schemars(length(max = MAX_WORD))]
    pub since: MicroTime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    /// The pod that the term was given to.
    #[schemars(length(max = MAX_NAME))]
    pub pod: String,

    /// The UID of the term's pod.
    #[serde(rename = "podUID")]
    #[schemars(length(max = MAX_WORD))]
    pub pod_uid: Uid,

    /// The name of the pod's znode.
    #[schemars(length(max = MAX_NAME))]
    pub seat: String,

    /// How often the pod's containers had restarted when the term began.
    pub restarts: i64,

    /// The container whose restarts are counted. Absent when all containers count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_WORD))]
    pub container: Option<String>,

    /// The term's grants. Absent when it has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<GrantRecord>,

    /// How many tries of this turn came before. Absent for the first try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<i32>,

    /// The time of the schedule that this turn is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_WORD))]
    pub scheduled: Option<Time>,

    /// When the term began.
    #[schemars(length(max = MAX_WORD))]
    pub since: MicroTime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Participant {
    /// The participant's id. Control characters are escaped, and a long id is cut.
    #[schemars(length(max = MAX_ID))]
    pub id: String,

    /// The participant's pod. Absent for another client or cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_NAME))]
    pub pod: Option<String>,

    /// Whether this participant leads.
    pub is_leader: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Next {
    /// The next leader's participant id.
    #[schemars(length(max = MAX_ID))]
    pub id: String,

    /// The next leader's pod. Absent for another client or cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_NAME))]
    pub pod: Option<String>,

    /// The probe's failure, if the next leader fails the probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_DETAIL))]
    pub detail: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NotNext {
    /// The member's pod.
    #[schemars(length(max = MAX_NAME))]
    pub pod: String,

    /// Why the member is not next, such as FailsCheck or LaterInQueue.
    #[schemars(length(max = MAX_WORD))]
    pub reason: String,

    /// The failure of the check or the probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_DETAIL))]
    pub detail: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PastTerm {
    /// The term's token.
    pub term: Token,

    /// The pod that led.
    #[schemars(length(max = MAX_NAME))]
    pub pod: String,

    /// When the term began.
    #[schemars(length(max = MAX_WORD))]
    pub from: MicroTime,

    /// When the term ended.
    #[schemars(length(max = MAX_WORD))]
    pub to: MicroTime,

    /// Why the term ended, such as SteppedDown, PodDeleted or PodNotReady.
    #[schemars(with = "String", length(max = MAX_WORD))]
    pub reason: EndReason,

    /// More about the reason: what the probe, the listener or a server answered, or who asked for the step-down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_DETAIL))]
    pub detail: Option<String>,

    /// The term was a turn whose work never started, so the turn passed to another pod.
    #[serde(default, rename = "notStarted", skip_serializing_if = "std::ops::Not::not")]
    pub not_started: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OldLeader {
    /// The pod that led.
    #[schemars(length(max = MAX_NAME))]
    pub pod: String,

    /// The UID of the pod that led.
    #[serde(rename = "podUID")]
    #[schemars(length(max = MAX_WORD))]
    pub pod_uid: Uid,

    /// The token of the pod's last term.
    pub term: Token,

    /// Why the pod's last term ended.
    #[schemars(with = "String", length(max = MAX_WORD))]
    pub reason: EndReason,

    /// The pod's listener has not answered notLeader, which is sent until it does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_not_leader: bool,

    /// The pod is to be evicted, once another pod has the traffic and the pod's disruption budget allows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_eviction: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RefusedRequest {
    /// The value of the zoocrat.io/step-down annotation.
    #[schemars(length(max = MAX_NAME))]
    pub step_down: String,

    /// The value of the zoocrat.io/successor annotation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_NAME))]
    pub successor: Option<String>,

    /// Why the request was refused.
    #[schemars(length(max = MAX_MESSAGE))]
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Which condition this is.
    #[serde(rename = "type")]
    #[schemars(length(max = MAX_WORD))]
    pub kind: String,

    /// Whether it holds.
    pub status: Truth,

    /// The cause, in one CamelCase word.
    #[schemars(length(max = MAX_WORD))]
    pub reason: String,

    /// The cause, for people.
    #[schemars(length(max = MAX_MESSAGE))]
    pub message: String,

    /// When status last changed.
    #[schemars(length(max = MAX_WORD))]
    pub last_transition_time: Time,

    /// The generation of the spec that this condition describes.
    #[serde(default)]
    pub observed_generation: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Truth {
    True,
    False,
    Unknown,
}

impl ReportedProblem {
    pub fn is_for(&self, reason: ProblemReason) -> bool {
        self.reason.parse() == Ok(reason)
    }

    /// Whether the problem alone harms no client. A reason that only a later version knows counts as harmful.
    pub fn is_mild(&self) -> bool {
        self.reason.parse().is_ok_and(|reason: ProblemReason| reason >= ProblemReason::ProbeKeepsFailing)
    }

    /// The message and the remedy, for a condition or an Event.
    pub fn in_full(&self) -> String {
        format!("{}. {}", self.message, self.remedy)
    }
}

impl Condition {
    pub const READY: &str = "Ready";
    pub const LEADER_ELECTED: &str = "LeaderElected";
    pub const CONNECTED: &str = "Connected";
    pub const STALLED: &str = "Stalled";
    pub const DEGRADED: &str = "Degraded";
    pub const PAUSED: &str = "Paused";

    pub fn holds(&self) -> bool {
        self.status == Truth::True
    }

    pub fn is_for(&self, reason: impl Into<&'static str>) -> bool {
        self.reason == reason.into()
    }
}

impl Status {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    /// A term later than `token`, of this pod or of any, that has ended and not by a fault. A short turn can end before `leader` has named it.
    pub fn led_after(&self, token: Option<Token>, pod: Option<&str>) -> Option<&PastTerm> {
        let has_led = |past: &PastTerm| past.reason.policy().alert == Flapping::Expected;
        let later = self.history.iter().filter(|past| Some(past.term) > token && has_led(past));
        later.rev().find(|past| pod.is_none_or(|pod| pod == past.pod))
    }

    /// What speaks against a member, and its detail.
    pub fn objection_to(&self, pod: &str) -> Option<(Objection, Option<&String>)> {
        match self.next.as_ref().filter(|next| next.pod.as_deref() == Some(pod)) {
            Some(next) => next.detail.as_ref().map(|detail| (Objection::FailsProbe, Some(detail))),
            None => {
                let member = self.not_next.iter().find(|member| member.pod == pod)?;
                Some((member.reason.parse().ok()?, member.detail.as_ref()))
            }
        }
    }

    /// The condition's reason, if it is one of the type `R`.
    pub fn reason<R: FromStr>(&self, kind: &str) -> Option<R> {
        self.condition(kind)?.reason.parse().ok()
    }

    /// The reason of LeaderElected, unless that names a problem.
    pub fn leader_state(&self) -> Option<LeaderState> {
        self.reason(Condition::LEADER_ELECTED)
    }

    pub fn problem(&self, reason: ProblemReason) -> Option<&ReportedProblem> {
        self.problems.iter().find(|problem| problem.is_for(reason))
    }

    pub fn holds(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(Condition::holds)
    }
}

fn unobserved() -> i64 {
    -1
}
