//! What the rules ask the outside world to do. Each kind of step has one executor.

use std::{sync::Arc, time::Instant};

use super::{
    call::Call,
    exec::ReadinessGate,
    facts::Election,
    outcome::Outcome,
    pod::{Pod, PodKeys},
    probes::{ProbeCall, Question, Topic},
    promotion::Promote,
    purpose::Purpose,
    service::Service,
};
use crate::api::{Event, Resets, Status, Token, Uid, keys::OwnService};

/// One request to the API server, to ZooKeeper or to a pod.
#[derive(Clone, Debug)]
pub enum Step {
    Api(ApiStep),
    /// Lists the pods that have a role, from the API server itself. The elections of a namespace share one list.
    ListPods,
    Seats(SeatStep),
    Call(Box<Call>),
    Probe(ProbeCall),
    /// Renews the Lease and finds the marker, both now, so that the term's work may start.
    Prove {
        term: Token,
        began: Instant,
    },
}

/// A request to the API server about one object. A write is conditional on the version that the object has here.
#[derive(Clone, Debug)]
pub enum ApiStep {
    /// Asks the API server itself whether this pod still exists.
    FindPod {
        name: String,
        uid: Uid,
    },
    /// Ends a term on its pod. The write always changes the pod, so an older one that is still in flight fails.
    Demote {
        pod: Arc<Pod>,
        keys: PodKeys,
    },
    Promote(Promote),
    /// Corrects the keys on a pod that does not lead.
    Label {
        pod: Arc<Pod>,
        keys: PodKeys,
    },
    /// Corrects what no handover waits for: the label for the followers' Service, or the deletion cost.
    Adjust {
        pod: Arc<Pod>,
        keys: PodKeys,
    },
    /// Sets the pod's condition for its readiness gate.
    SetReadinessGate {
        pod: Arc<Pod>,
        gate: ReadinessGate,
    },
    /// Writes the public key that checks events.
    GiveKey {
        pod: Arc<Pod>,
        key: Arc<str>,
    },
    /// Evicts an old leader, if its disruption budget allows.
    Evict {
        pod: Arc<Pod>,
    },

    /// Stores the claim. Once it is stored, it clears one promotion of `pod` at the version that the pod has here.
    Claim {
        election: Arc<Election>,
        status: Box<Status>,
        pod: Arc<Pod>,
    },
    /// Puts a term whose pod cannot be promoted into the history, so that another may begin.
    GiveUp {
        election: Arc<Election>,
        status: Box<Status>,
    },
    /// Stores the rest of the status.
    Report {
        election: Arc<Election>,
        status: Box<Status>,
    },

    /// Creates one of the election's own Services. The leader's Service starts closed, since a create has no
    /// precondition and may land late.
    CreateService {
        resets: Option<Resets>,
        election: Arc<Election>,
        kind: OwnService,
    },
    ReshapeService {
        election: Arc<Election>,
        kind: OwnService,
        service: Arc<Service>,
    },
    DeleteService {
        service: Arc<Service>,
    },
    /// Makes the Service select `member`, or nobody, and sets or removes its annotation.
    Steer {
        service: Arc<Service>,
        member: Option<Uid>,
        term: Option<String>,
    },
    /// Takes our key out of a selector that has others, and removes the annotation and the agent's label.
    Unsteer {
        service: Arc<Service>,
    },
    /// Sets or removes the label that the agent looks for.
    AskForResets {
        service: Arc<Service>,
        resets: Option<Resets>,
    },
    /// Takes the operator out of the Service's field managers, and changes nothing else.
    Disown {
        service: Arc<Service>,
    },
}

/// How urgent a request to the API server is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteClass {
    /// Takes the leader role or the traffic away from a pod.
    Demotion,
    /// Gives the leader role or the traffic to a pod.
    Handover,
    Upkeep,
    Report,
}

/// One atomic request to ZooKeeper. It fails if a later writer has removed this replica's marker.
#[derive(Clone, Debug)]
pub enum SeatStep {
    /// Moves seats to the present session, or gives them a new payload, each under its old name.
    Adopt(Vec<NewSeat>),
    Reseat(Reseat),
    /// Checks that the seat exists, in a write whose token is the outcome. The token is larger than `above`.
    TakeToken {
        seat: String,
        above: Option<Token>,
    },
    /// A round trip that writes nothing, and shows that ZooKeeper is there now.
    Confirm,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NewSeat {
    pub name: String,
    pub payload: Vec<u8>,
}

/// One atomic change to the queue.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reseat {
    /// The seat that the change makes first. The change fails unless that seat still exists, and its outcome is that
    /// seat's token.
    pub new_head: Option<String>,
    pub leave: Vec<String>,
    /// The seats to create, in order. The server appends a sequence number to each name.
    pub join: Vec<NewSeat>,
    /// The session is full, and the one seat that joins is about to replace the first.
    pub overdraws: bool,
}

impl Reseat {
    /// The most seats that join, and that leave, in one multi. It keeps the request under the server's limit of 1 MB.
    pub const BATCH: usize = 64;

    /// Whether the change only adds seats at the back of the queue.
    pub fn only_joins(&self) -> bool {
        self.new_head.is_none() && self.leave.is_empty()
    }
}

/// A lane has at most one step in flight, and a slow step holds up only its own lane.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    List,
    Pod(Uid),
    Seats,
    Status,
    Service(String),
    /// Calls to a pod about its own term, which must not overtake each other.
    Call(Uid),
    /// A turn's call stays open while its grant is renewed.
    Renewal(Uid),
    Proof,
    Broadcast(Uid),
    Health(Uid),
    /// A probe of health may have a long timeout, and a handover must not wait behind it.
    Fitness(Uid, Topic),
}

impl From<ApiStep> for Step {
    fn from(step: ApiStep) -> Self {
        Self::Api(step)
    }
}

impl From<SeatStep> for Step {
    fn from(step: SeatStep) -> Self {
        Self::Seats(step)
    }
}

impl Step {
    pub fn lane(&self) -> Lane {
        match self {
            Self::Api(step) => step.lane(),
            Self::ListPods => Lane::List,
            Self::Seats(_) => Lane::Seats,
            Self::Call(call) if call.notice.event == Event::StateChanged => Lane::Broadcast(call.pod.uid.clone()),
            Self::Call(call) if call.notice.event == Event::StillLeader => Lane::Renewal(call.pod.uid.clone()),
            Self::Prove { .. } => Lane::Proof,
            Self::Call(call) => Lane::Call(call.pod.uid.clone()),
            Self::Probe(call) => match call.question {
                Question::Health(_) => Lane::Health(call.pod.uid.clone()),
                Question::Fitness(topic) => Lane::Fitness(call.pod.uid.clone(), topic),
            },
        }
    }

    /// Whether the step has only prolonged a grant, which changes nothing else.
    pub fn is_routine_renewal(&self, outcome: &Outcome) -> bool {
        let is_renewal = |call: &Call| call.notice.event == Event::StillLeader && call.notice.grant.is_some();
        matches!((self, outcome), (Self::Call(call), Outcome::Reading(_)) if is_renewal(call))
    }

    pub fn purpose(&self) -> Purpose {
        match self {
            Self::Api(step) => step.purpose(),
            Self::ListPods => Purpose::ListPods,
            Self::Seats(SeatStep::Adopt(_)) => Purpose::Adopt,
            Self::Seats(SeatStep::Reseat(_)) => Purpose::Reseat,
            Self::Seats(SeatStep::TakeToken { .. }) => Purpose::TakeToken,
            Self::Seats(SeatStep::Confirm) => Purpose::Confirm,
            Self::Call(call) if let (Event::NotLeader, Some(term)) = (call.notice.event, call.notice.term) => {
                Purpose::DeliverNotLeader(call.pod.name.clone(), term)
            }
            Self::Call(call) if let Some(state) = &call.state => {
                Purpose::DeliverState(call.pod.name.clone(), state.is_eligible)
            }
            Self::Call(call) => Purpose::Deliver(call.notice.event, call.pod.name.clone()),
            Self::Prove { .. } => Purpose::Prove,
            Self::Probe(call) => match call.topic() {
                Topic::Probe => Purpose::Probe(call.pod.name.clone()),
                Topic::Check => Purpose::Check(call.pod.name.clone()),
            },
        }
    }
}

impl ApiStep {
    pub fn class(&self, election: &str) -> WriteClass {
        match self {
            Self::Demote { .. } | Self::FindPod { .. } | Self::Steer { member: None, .. } => WriteClass::Demotion,
            Self::Label { pod, .. } if pod.keys_of(election).leads() => WriteClass::Demotion,
            Self::Claim { .. } | Self::GiveUp { .. } | Self::Promote(_) | Self::Steer { .. } => WriteClass::Handover,
            Self::Label { .. }
            | Self::Adjust { .. }
            | Self::CreateService { .. }
            | Self::ReshapeService { .. }
            | Self::DeleteService { .. }
            | Self::Unsteer { .. }
            | Self::SetReadinessGate { .. }
            | Self::GiveKey { .. }
            | Self::Evict { .. }
            | Self::AskForResets { .. }
            | Self::Disown { .. } => WriteClass::Upkeep,
            Self::Report { .. } => WriteClass::Report,
        }
    }

    /// For a write of keys to a pod: the pod as it was read, and the keys that it gets.
    #[cfg(test)]
    pub fn pod_keys(&self) -> Option<(&Arc<Pod>, &PodKeys)> {
        match self {
            Self::Promote(write) => Some((write.pod(), write.keys())),
            Self::Demote { pod, keys } | Self::Label { pod, keys } | Self::Adjust { pod, keys } => Some((pod, keys)),
            _ => None,
        }
    }

    fn lane(&self) -> Lane {
        match self {
            Self::FindPod { uid, .. } => Lane::Pod(uid.clone()),
            Self::Promote(write) => Lane::Pod(write.pod().uid.clone()),
            Self::Demote { pod, .. }
            | Self::Label { pod, .. }
            | Self::Adjust { pod, .. }
            | Self::SetReadinessGate { pod, .. }
            | Self::GiveKey { pod, .. }
            | Self::Evict { pod } => Lane::Pod(pod.uid.clone()),
            Self::Claim { .. } | Self::GiveUp { .. } | Self::Report { .. } => Lane::Status,
            Self::CreateService { election, kind, .. } => Lane::Service(kind.name(&election.name)),
            Self::ReshapeService { service, .. }
            | Self::DeleteService { service }
            | Self::Steer { service, .. }
            | Self::Unsteer { service }
            | Self::AskForResets { service, .. }
            | Self::Disown { service } => Lane::Service(service.name.clone()),
        }
    }

    fn purpose(&self) -> Purpose {
        match self {
            Self::FindPod { name, .. } => Purpose::FindPod(name.clone()),
            Self::Demote { pod, .. } => Purpose::Demote(pod.name.clone()),
            Self::Promote(write) => Purpose::Promote(write.pod().name.clone()),
            Self::Label { pod, .. } => Purpose::Label(pod.name.clone()),
            Self::Adjust { pod, .. } => Purpose::Adjust(pod.name.clone()),
            Self::SetReadinessGate { pod, .. } => Purpose::SetReadinessGate(pod.name.clone()),
            Self::GiveKey { pod, .. } => Purpose::GiveKey(pod.name.clone()),
            Self::Evict { pod } => Purpose::Evict(pod.name.clone()),
            Self::Claim { .. } => Purpose::Claim,
            Self::GiveUp { .. } => Purpose::GiveUp,
            Self::Report { .. } => Purpose::Report,
            Self::CreateService { kind: OwnService::Leader, .. } => Purpose::CreateLeaderService,
            Self::CreateService { kind: OwnService::Followers, .. } => Purpose::CreateFollowersService,
            Self::ReshapeService { service, .. } | Self::Unsteer { service } => {
                Purpose::UpdateService(service.name.clone())
            }
            Self::DeleteService { service } => Purpose::DeleteService(service.name.clone()),
            Self::Steer { service, member: Some(_), .. } => Purpose::OpenService(service.name.clone()),
            Self::Steer { service, member: None, .. } => Purpose::CloseService(service.name.clone()),
            Self::AskForResets { service, .. } => Purpose::LabelService(service.name.clone()),
            Self::Disown { service } => Purpose::DisownService(service.name.clone()),
        }
    }
}

impl SeatStep {
    /// The seat for which the step's outcome is a token.
    pub fn token_for(&self) -> Option<&String> {
        match self {
            Self::TakeToken { seat, .. } => Some(seat),
            Self::Reseat(change) => change.new_head.as_ref(),
            Self::Adopt(_) | Self::Confirm => None,
        }
    }
}
