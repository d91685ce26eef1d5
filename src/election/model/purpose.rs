//! What a step is for.

use std::fmt;

use crate::api::{Event, Token};

/// Steps with the same purpose share their back-off. Each string is the name of a pod or a Service.
///
/// It is displayed as the words that follow "cannot".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    ListPods,
    FindPod(String),
    Demote(String),
    Promote(String),
    Label(String),
    Adjust(String),
    SetReadinessGate(String),
    GiveKey(String),
    Evict(String),

    Claim,
    GiveUp,
    Report,

    CreateLeaderService,
    CreateFollowersService,
    UpdateService(String),
    DeleteService(String),
    OpenService(String),
    CloseService(String),
    LabelService(String),
    DisownService(String),

    Adopt,
    Reseat,
    TakeToken,
    Confirm,
    Prove,

    Deliver(Event, String),
    /// Each term has its own, so that the back-off for an earlier term does not delay the call that a handover waits for.
    DeliverNotLeader(String, Token),
    /// The flag says whether the pod is eligible. So the back-off from a pod's start does not delay its joining.
    DeliverState(String, bool),
    Probe(String),
    Check(String),
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ListPods => write!(f, "list pods"),
            Self::FindPod(pod) => write!(f, "read pod {pod}"),
            Self::Demote(pod) => write!(f, "demote pod {pod}"),
            Self::Promote(pod) => write!(f, "promote pod {pod}"),
            Self::Label(pod) => write!(f, "label pod {pod}"),
            Self::Adjust(pod) => write!(f, "update pod {pod}"),
            Self::SetReadinessGate(pod) => write!(f, "set the readiness gate of pod {pod}"),
            Self::GiveKey(pod) => write!(f, "write the key on pod {pod}"),
            Self::Evict(pod) => write!(f, "evict pod {pod}"),
            Self::Claim => write!(f, "store the claim"),
            Self::GiveUp => write!(f, "withdraw the claim"),
            Self::Report => write!(f, "write the status"),
            Self::CreateLeaderService => write!(f, "create the Service"),
            Self::CreateFollowersService => write!(f, "create the followers' Service"),
            Self::UpdateService(service) => write!(f, "update Service {service}"),
            Self::DeleteService(service) => write!(f, "delete Service {service}"),
            Self::OpenService(service) => write!(f, "steer Service {service}"),
            Self::CloseService(service) => write!(f, "close Service {service}"),
            Self::LabelService(service) => write!(f, "label Service {service}"),
            Self::DisownService(service) => write!(f, "give up managing the selector of Service {service}"),
            Self::Adopt => write!(f, "adopt the seats"),
            Self::Reseat => write!(f, "change the seats"),
            Self::TakeToken => write!(f, "take a token"),
            Self::Confirm => write!(f, "reach ZooKeeper"),
            Self::Prove => write!(f, "show that this replica is the active one"),
            Self::Deliver(event, pod) => write!(f, "deliver {} to pod {pod}", event.name()),
            Self::DeliverNotLeader(pod, term) => write!(f, "deliver notLeader to pod {pod} for term {term}"),
            Self::DeliverState(pod, _) => write!(f, "deliver stateChanged to pod {pod}"),
            Self::Probe(pod) => write!(f, "probe pod {pod}"),
            Self::Check(pod) => write!(f, "check pod {pod}"),
        }
    }
}
