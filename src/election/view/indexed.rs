//! The facts of one decision, and the questions whose answers depend on who holds the seats.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::jiff::Timestamp;

use super::{
    eligibility::{Bar, Ineligibility},
    place::Place,
};
use crate::{
    api::{Claim, Probe, Token, WhenDisconnected},
    election::model::{
        Election, Facts, Leadership, Memory, Now, Pod, ProbeRecord, ProbeVerdict, Problem, Record, Round, TermMemory,
        seat::{Recipe, Seat, Tag},
    },
};

/// `lookups.rs` has its methods.
pub struct View<'a> {
    pub facts: &'a Facts,
    pub memory: &'a Memory,
    /// What is remembered of the term that the status names.
    pub term_memory: &'a TermMemory,
    pub now: Now,
    pub election: &'a Arc<Election>,
    pub record: Record<'a>,
    pub tag: Tag,
    pub seats: &'static dyn SeatRules,
    /// The queue in its order, if it is known.
    pub queue: Option<Vec<Place<'a>>>,
    /// The round of the probes whose results count.
    pub round: Option<Round>,
    /// The workloads that have a member under `exec`. Empty unless the election gives grants.
    pub guarded_workloads: BTreeSet<Tag>,
}

/// All that differs between seats that the operator holds (`held.rs`) and seats that an application holds (`observe/`).
///
/// `decide.rs` makes that choice once, and no other rule looks at whether the mode is Observe.
pub trait SeatRules {
    // The queue.

    /// The path's children in the order of the queue, each with the pod that sits there.
    fn places<'a>(&self, facts: &'a Facts, memory: &Memory, children: &'a [Seat]) -> Vec<Place<'a>>;
    /// The queue, if it is known and the operator may change it.
    fn movable<'v, 'a>(&self, view: &'v View<'a>) -> Option<&'v [Place<'a>]>;
    /// The result of the election, if that is not the operator's to choose. `rejoin_at` ends the back-off after failed terms.
    fn winner<'a>(&self, view: &View<'a>, rejoin_at: Option<Timestamp>) -> Option<Winner<'a>>;
    /// The recipe that every seat should use, and how a message names it.
    fn recipe(&self, view: &View<'_>) -> Option<(Recipe, &'static str)>;
    /// The pod's id as the status shows it, if that may not be the one that `participantId` gives.
    fn id_of(&self, view: &View<'_>, pod: &Pod) -> Option<String>;
    fn bar(&self, why: Ineligibility) -> Bar;

    // The term.

    /// Whether a term may begin on this seat, once it is first.
    fn vouches_for(&self, seat: &Seat) -> bool;
    /// The token for a term on this seat. `None` until one has been taken.
    fn token(&self, view: &View<'_>, seat: &Seat) -> Option<Token>;
    /// Whether the claimed term may go on with this queue. `has_led` says whether its pod has been promoted.
    fn keeps_its_seat<'a>(&self, view: &View<'a>, claim: &'a Claim, pod: &Pod, has_led: bool) -> bool;
    /// Until when the leader goes on, while the path has no seat at all.
    fn seatless_until(&self, view: &View<'_>, leader: &Pod) -> Option<Instant>;
    /// What an unset `whenDisconnected` comes to.
    fn default_when_disconnected(&self, view: &View<'_>) -> WhenDisconnected;
    /// Whether the operator decides who leads, and so can replace a leader.
    fn chooses_leader(&self) -> bool;
    /// Why no step-down applies.
    fn refuses_step_down(&self) -> Option<&'static str>;

    // The Services.

    /// Whether the holder of the first seat may be leading without the operator's leave.
    fn leads_unasked(&self, view: &View<'_>, head: &Place<'_>) -> bool;
    /// Whether the pod may have won though it has no term. Such a pod does not join the followers' Service.
    fn may_have_won(&self, view: &View<'_>, pod: &Pod) -> bool;
    /// How long the Services stay with a pod that has lost its seat, while no successor is ready.
    fn patience(&self, view: &View<'_>) -> Option<Duration>;

    // The probe.

    fn round(&self, view: &View<'_>) -> Option<Round>;
    fn who_passes(&self, probe: &Probe) -> Passes;
    /// The members to probe beside the leader, since their results show whether a failure is the leader's own.
    fn witnesses<'a>(&self, view: &View<'a>, leader: &Pod) -> Vec<&'a Arc<Pod>>;
    /// Judges a leader that has failed the probe often enough.
    fn judge_failure(&self, view: &View<'_>, leader: &Pod, failure: &ProbeRecord) -> ProbeVerdict;
    /// The pods to probe while no term goes on, if a term begins only after a pass.
    fn possible_winners<'a>(&self, view: &View<'a>) -> Option<Vec<&'a Arc<Pod>>>;

    // The status.

    /// Whether the first seat is taken for that of a contender outside the election.
    fn is_led_from_outside(&self, view: &View<'_>) -> bool;
    /// The condition LeaderElected while none of the pods leads, if the cause lies in reading the seats.
    fn without_leader(&self, view: &View<'_>, rejoin_at: Option<Timestamp>) -> Option<Leadership>;
    /// What only a change to the election puts right.
    fn problem(&self, view: &View<'_>) -> Option<Problem>;
    fn remedy_for_shared_path(&self) -> &'static str;
}

/// The result of an election that an application runs itself.
pub struct Winner<'a> {
    /// The first seat, if nothing keeps its pod from leading.
    pub head: Option<Place<'a>>,
    pub contenders: BTreeSet<Tag>,
}

/// Which healthy pods pass the probe.
#[derive(Clone, Copy, PartialEq)]
pub enum Passes {
    EveryMember,
    /// Only the leader passes, once it has been told that it leads.
    ToldLeader,
    /// Only the holder of the first seat passes, and it does so before it has a term.
    Winner,
}
