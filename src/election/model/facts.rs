//! What the outside world looks like to one election.
//!
//! Facts may lag, but they never go back, and they include every write that this replica saw acknowledged.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::jiff::Timestamp;

use super::{
    either_proof::EitherProof,
    node::Nodes,
    pod::Pod,
    problem::Problem,
    reach::Reach,
    record::Record,
    seat::Seat,
    service::{Service, Slice},
};
use crate::api::{
    IdPattern, InstallationRef, Mode, Pause, Schedule, SessionState, Spec, Status, Token, Uid, Version, ZkPath,
    keys::PodKey, template,
};

#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// The monotonic clock, for deadlines.
    pub instant: Instant,
    /// The time of day, for what is stored. It is in whole microseconds, so that it equals itself when read back.
    pub wall: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Facts {
    pub election: Arc<Election>,
    /// The pods that the election selects, has claimed, or has keys on.
    pub pods: Vec<Arc<Pod>>,
    /// The Services that name the election in their label or selector, or have the name of one of its own.
    pub services: Vec<Arc<Service>>,
    /// The EndpointSlices of `services` that Kubernetes did not make.
    pub slices: Vec<Arc<Slice>>,
    pub nodes: Nodes,
    pub reach: Reach,
    pub zookeeper: ZooKeeper,
    /// This installation.
    pub operator: Arc<InstallationRef>,
    pub capabilities: Capabilities,
    pub lease: LeaseTimes,
    /// Present only on the three private bundled servers.
    pub either_proof: Option<EitherProof>,
}

/// What this replica's hold on the Lease shows.
#[derive(Clone, Copy, Debug)]
pub struct LeaseTimes {
    /// When this replica sent the latest renewal that succeeded.
    pub renewed: Instant,
    /// No earlier holder has renewed the Lease since this moment. The waits for grants that this replica does not
    /// remember count from here.
    pub taken: Instant,
}

/// What this installation has to work with.
#[derive(Clone, Debug, Default)]
pub struct Capabilities {
    pub agents: Agents,
    pub may_evict: bool,
    /// The public key that checks its events.
    pub key: Option<Arc<str>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Agents {
    #[default]
    Disabled,
    /// This replica has just taken over.
    Unknown,
    Ready,
    /// Some node has no agent that works.
    Missing(Problem),
}

impl Facts {
    /// See [`Election::is_finished`].
    pub fn is_finished(&self) -> bool {
        let Self { election, pods, services, .. } = self;
        let members = pods.iter().filter(|pod| election.selects(pod) && !pod.terminating);
        let has_service = services.iter().any(|service| service.election.as_ref() == Some(&election.name));
        election.is_finished(members.map(|pod| pod.keys_of(&election.name).has(PodKey::Retired)), has_service)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Election {
    pub namespace: String,
    pub name: String,
    pub uid: Uid,
    pub version: Version,
    pub generation: i64,
    pub created: Timestamp,
    pub spec: Spec,
    /// `turns.schedule`, or why it cannot be read.
    pub schedule: Option<Arc<Result<Schedule, String>>>,
    /// `idPattern`, or why it cannot be used.
    pub id_pattern: Option<Arc<Result<IdPattern, String>>>,
    pub status: Status,
    pub step_down: Option<String>,
    pub successor: Option<String>,
    pub step_down_by: Option<String>,
    pub paused: Option<String>,
    pub run_now: Option<String>,
    /// Why the spec cannot be used.
    pub invalid: Option<String>,
    /// The spec is invalid only for this version of zoocrat, which therefore leaves the leader, labels and Services as
    /// they are.
    pub frozen: bool,
    /// The earlier election in another namespace that has this path, as `namespace/name`. This election then has no members.
    pub path_taken_by: Option<String>,
    /// The object is gone or going; the rest is how it was last seen.
    pub deleted: bool,
}

impl Election {
    /// The version of an election that is known only from before this replica took the Lease. Its status may lack the
    /// last writer's work, so it serves only to adopt seats. Every real version is later.
    pub const PROVISIONAL: Version = Version(0);

    pub fn is_provisional(&self) -> bool {
        self.version == Self::PROVISIONAL
    }

    pub fn record(&self) -> Record<'_> {
        Record::of(&self.status)
    }

    /// `spec.path`, with `{namespace}` filled in. An election whose seats were placed under that very text, as 0.1.0 placed
    /// them, stays where its seats are.
    pub fn path(&self) -> String {
        let path = &self.spec.path;
        let placed_as_written = self.record().path().is_some_and(|full| full.ends_with(path));
        if placed_as_written { path.clone() } else { path.replace("{namespace}", &self.namespace) }
    }

    /// The payload of the pod's seat.
    pub fn participant_id(&self, pod: &Pod) -> String {
        let ip = pod.ip.map(|ip| ip.to_string()).unwrap_or_default();
        let node = pod.node.as_deref().unwrap_or_default();
        let member = template::Member { name: &pod.name, namespace: &self.namespace, ip: &ip, node };
        // An election with a bad template is frozen, and seats nobody.
        template::participant_id(self.spec.id_template(), member).unwrap_or_else(|_| pod.name.clone())
    }

    /// Why `idPattern` cannot be used.
    pub fn pattern_error(&self) -> Option<&String> {
        self.id_pattern.as_deref()?.as_ref().err()
    }

    /// A value that cannot be read pauses nothing, and is reported.
    pub fn pause(&self) -> Pause {
        self.paused.as_ref().and_then(|text| text.parse().ok()).unwrap_or_default()
    }

    /// Whether the pod is Ready, or what `candidates` accepts in place of that.
    pub fn finds_ready(&self, pod: &Pod) -> bool {
        let candidates = self.spec.candidates();
        // A pod that lacks the container is judged as a whole, so that a mistyped name deposes nobody.
        match (pod.container(candidates.container.as_deref()), candidates.requires_ready()) {
            _ if pod.node_lost || pod.ip.is_none() => false,
            (Some(container), true) => container.ready,
            (Some(container), false) => container.running,
            (None, true) => pod.ready,
            (None, false) => pod.running,
        }
    }

    pub fn selects(&self, pod: &Pod) -> bool {
        !self.deleted
            && self.invalid.is_none()
            && self.path_taken_by.is_none()
            && self.spec.pod_selector.matches(&pod.labels)
    }

    /// Whether nobody is meant to lead: every member has retired, and no Service of a latch, schedule or
    /// interval waits for a leader.
    pub fn is_finished(&self, retired: impl IntoIterator<Item = bool>, has_service: bool) -> bool {
        let may_finish = self.spec.turns().is_some_and(|turns| !turns.are_paced())
            || (self.spec.mode == Mode::Latch && !has_service);
        let mut retired = retired.into_iter().peekable();
        may_finish && retired.peek().is_some() && retired.all(|is_retired| is_retired)
    }

    /// Whether the pod belongs among this election's facts.
    pub fn concerns(&self, pod: &Pod) -> bool {
        self.selects(pod)
            || pod.election_keys.contains_key(&self.name)
            || self.record().claim().is_some_and(|claim| claim.pod_uid == pod.uid)
    }
}

/// The limit on the paths of all seats in one session, which keeps ZooKeeper able to read its own log.
pub const MAX_SESSION_BYTES: usize = 2_000_000;

#[derive(Clone, Debug)]
pub struct ZooKeeper {
    pub connection: Connection,
    /// Only this installation contends on the ensemble.
    pub private: bool,
    /// The server cannot expire the election's seats before this.
    pub safe_until: Instant,
    /// The timeout that the server granted, if it is too short for a standby replica to adopt the seats.
    pub short_timeout: Option<Duration>,
    /// The election's full path, if it has a place in an ensemble.
    pub path: Option<ZkPath>,
    /// The path's children in the server's order. `None` until the present session has read them, and from a write
    /// whose outcome is unknown until they were read again.
    pub children: Option<Arc<[Seat]>>,
    /// The name of a child that only leads to another election's path. `children` leaves such children out.
    pub nested_path: Option<Arc<str>>,
    /// The path has no children, because it does not exist.
    pub is_path_missing: bool,
    /// The last token that was taken on the path. Only a private ensemble keeps it, and only until it loses its data.
    pub last_token: Option<Token>,
    /// ZooKeeper has told of no change to the children since they were read.
    pub are_children_current: bool,
    /// The present session's marker.
    pub marker: Option<Marker>,
    /// How many more seats on this path the session can hold.
    pub room: usize,
    /// Why the election cannot use ZooKeeper until a person acts.
    pub problem: Option<Problem>,
}

/// The znode that shows this replica to be the only writer of seats.
#[derive(Clone, Copy, Debug)]
pub struct Marker {
    /// When the marker was made. The markers of all earlier writers had been deleted by then.
    pub made: Instant,
    /// When the latest round trip that found the marker was sent.
    pub found: Option<Instant>,
}

/// Curator's connection states, and the moment before them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connection {
    /// This replica has just taken over, and the seats of the one before cannot have expired yet.
    Connecting,
    Connected,
    /// The connection dropped, but the session cannot have expired yet.
    Suspended,
    Reconnected,
    /// The session may have expired.
    Lost,
}

impl Connection {
    pub fn is_up(self) -> bool {
        matches!(self, Self::Connected | Self::Reconnected)
    }

    /// Curator's name for the state.
    pub fn reason(self) -> SessionState {
        match self {
            Self::Connected => SessionState::Connected,
            Self::Reconnected => SessionState::Reconnected,
            Self::Connecting | Self::Suspended => SessionState::Suspended,
            Self::Lost => SessionState::Lost,
        }
    }
}
