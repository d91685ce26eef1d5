//! Label and annotation keys. They are a stored format, and users' manifests select by them.

/// Label on a Service: the election that steers it.
pub const ELECTION: &str = "zoocrat.io/election";
/// Annotation on a steered Service: the term that its selector was written for.
pub const SERVICE_TERM: &str = "zoocrat.io/term";
/// Label on a steered Service, and so on its EndpointSlices: how the agent [ends](crate::api::Resets) its stale connections.
pub const STALE_CONNECTIONS: &str = "zoocrat.io/stale-connections";
/// Annotation on an election: the token of the term to end.
pub const STEP_DOWN: &str = "zoocrat.io/step-down";
/// Annotation on an election: the pod that leads after the step-down.
pub const SUCCESSOR: &str = "zoocrat.io/successor";
/// Annotation on an election: the token of that term, a space, and who asks, for the history.
pub const STEP_DOWN_BY: &str = "zoocrat.io/step-down-by";
/// Annotation on an election: any word. Each new word asks for one turn now.
pub const RUN_NOW: &str = "zoocrat.io/run-now";
/// Annotation on an election: a [`Pause`](crate::api::Pause).
pub const PAUSED: &str = "zoocrat.io/paused";
/// Annotation on a pod: of two that are Ready, a ReplicaSet removes the one with the lower cost.
pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
/// Readiness gate of a pod under `exec`, and the pod's condition that the operator sets for it.
pub const RELEASE: &str = "zoocrat.io/release";
/// Annotation on a pod under `exec`: the election's probe, as `zoocrat inject` made it from the liveness probe that it removed.
pub const PROBE: &str = "zoocrat.io/probe";
/// Annotation on a member of an election with a listener: the public key that checks events.
pub const KEY: &str = "zoocrat.io/key";
/// How a volume of the downward API names that annotation.
pub const KEY_FIELD: &str = "metadata.annotations['zoocrat.io/key']";
/// The variable that `exec` and `sidecar` need. The operator knows their container by it.
pub const POD_UID: &str = "ZOOCRAT_POD_UID";

/// Label on the replicas' Lease, by which `doctor` finds it.
pub const OPERATOR: &str = "zoocrat.io/operator";
/// Annotation on that Lease: the namespaces that its holder watches, with commas between. Empty means all.
pub const NAMESPACES: &str = "zoocrat.io/namespaces";
/// Annotation on that Lease: its holder's [`Bulletin`](crate::api::Bulletin).
pub const BULLETIN: &str = "zoocrat.io/bulletin";
/// Annotation on that Lease: a standby's offer to take over, since it reaches more of ZooKeeper.
pub const OFFER: &str = "zoocrat.io/offer";
/// Annotation on the standbys' Lease: a standby's [`Answers`](crate::api::Answers).
pub const ANSWERS: &str = "zoocrat.io/answers";
/// Annotation on the replicas' Lease: the UIDs of the bundled servers on which a holder's marker may prove grants.
pub const SERVERS: &str = "zoocrat.io/servers";
/// Annotation on the replicas' Lease: the high-water mark of each ensemble's tokens.
pub const HIGH_WATER: &str = "zoocrat.io/high-water";

pub const LEADER: &str = "leader";
pub const FOLLOWER: &str = "follower";
/// The value of the label that the followers' Service selects.
pub const TRUE: &str = "true";
/// A leader's deletion cost. The odd number tells it from one that somebody else has set.
pub const LEADERS_COST: &str = "2000002181";
/// What a steered Service selects while none of our pods leads. No UID equals it.
pub const NOBODY: &str = "none";

/// The keys that an election has on pods. Each is a prefix followed by the election's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodKey {
    Role,
    Member,
    Follower,
    Term,
    Ended,
    Retired,
}

impl PodKey {
    pub const ALL: [Self; 6] = [Self::Role, Self::Member, Self::Follower, Self::Term, Self::Ended, Self::Retired];

    fn prefix(self) -> &'static str {
        match self {
            Self::Role => "role.zoocrat.io/",
            Self::Member => "member.zoocrat.io/",
            Self::Follower => "follower.zoocrat.io/",
            Self::Term => "term.zoocrat.io/",
            Self::Ended => "ended.zoocrat.io/",
            Self::Retired => "retired.zoocrat.io/",
        }
    }

    /// The others are annotations.
    pub fn is_label(self) -> bool {
        matches!(self, Self::Role | Self::Member | Self::Follower)
    }

    pub fn of(self, election: &str) -> String {
        [self.prefix(), election].concat()
    }

    /// Splits a full key into its kind and its election.
    pub fn parse(key: &str) -> Option<(Self, &str)> {
        Self::ALL.into_iter().find_map(|kind| Some((kind, key.strip_prefix(kind.prefix())?)))
    }
}

/// The Services that `spec.service` can ask for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OwnService {
    Leader,
    Followers,
}

impl OwnService {
    pub const ALL: [Self; 2] = [Self::Leader, Self::Followers];

    fn suffix(self) -> &'static str {
        match self {
            Self::Leader => "-leader",
            Self::Followers => "-followers",
        }
    }

    pub fn name(self, election: &str) -> String {
        [election, self.suffix()].concat()
    }

    /// Which Service, and of which election, would have this name.
    pub fn parse(service: &str) -> Option<(Self, &str)> {
        Self::ALL.into_iter().find_map(|kind| Some((kind, service.strip_suffix(kind.suffix())?)))
    }
}
