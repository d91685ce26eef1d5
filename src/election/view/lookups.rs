//! The questions that many rules ask of the facts.

use std::sync::Arc;

use super::{
    eligibility::{Bar, Ineligibility},
    indexed::{SeatRules, View},
    place::Place,
};
use crate::{
    api::{self, Claim, Uid, WhenDisconnected, keys::PodKey},
    election::model::{
        Connection, Facts, Memory, Now, Pod, PodKeys, Purpose, Record,
        seat::{Recipe, Seat, Tag},
    },
    util::text::printable,
};

impl<'a> View<'a> {
    pub fn new(facts: &'a Facts, memory: &'a Memory, seats: &'static dyn SeatRules, now: Now) -> Self {
        let (election, record) = (&facts.election, facts.election.record());
        let (tag, term_memory) = (Tag::of(&election.uid), memory.term(record.token()));
        let guarded = facts.pods.iter().filter(|pod| pod.exec.is_some() && election.spec.grant_seconds().is_some());
        let guarded_workloads = guarded.filter_map(|pod| Some(pod.revision?.workload)).collect();
        let mut view = Self {
            facts,
            memory,
            term_memory,
            now,
            election,
            record,
            tag,
            seats,
            queue: None,
            round: None,
            guarded_workloads,
        };
        let children = facts.zookeeper.children.as_deref().filter(|_| !view.is_cut_off());
        view.queue = children.map(|children| seats.places(facts, memory, children));
        view.round = seats.round(&view);
        view
    }

    /// The status as this replica last judged it, even if the write failed. Times that count from an earlier status
    /// must not start again with each failed write, since the metrics show them.
    pub fn last_judged(&self) -> Record<'a> {
        self.memory.unstored().map_or(self.record, |(status, _)| Record::of(status))
    }

    /// The pods that `podSelector` matches.
    pub fn members(&self) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        let election = self.election;
        self.facts.pods.iter().filter(|pod| election.selects(pod))
    }

    /// The clock has the last word: a process that was paused has not yet heard that its session is lost.
    pub fn connection(&self) -> Connection {
        let zookeeper = &self.facts.zookeeper;
        if self.now.instant < zookeeper.safe_until { zookeeper.connection } else { Connection::Lost }
    }

    /// Our seats may be gone, and we would not know.
    pub fn is_cut_off(&self) -> bool {
        self.connection() == Connection::Lost || self.facts.zookeeper.problem.is_some()
    }

    /// The queue is not known, but is about to be.
    pub fn is_reading(&self) -> bool {
        self.queue.is_none() && !self.is_cut_off() && self.connection() != Connection::Suspended
    }

    /// Whether the queue had a foreign contender at the last look.
    pub fn has_foreign_seats(&self) -> bool {
        match self.queue {
            Some(_) => self.places().iter().any(Place::is_foreign_contender),
            None => self.memory.queue.had_foreign_seats.unwrap_or_else(|| self.record.had_foreign_seats()),
        }
    }

    /// What the spec says, or else what is safe.
    pub fn when_disconnected(&self) -> WhenDisconnected {
        self.election.spec.when_disconnected.unwrap_or_else(|| self.seats.default_when_disconnected(self))
    }

    /// Whether a term on a held seat goes on when all seats have vanished: nobody but this election can have led meanwhile.
    pub fn outlives_its_seat(&self) -> bool {
        self.facts.zookeeper.private
            && self.when_disconnected() == WhenDisconnected::Keep
            && !self.election.spec.shared_path
    }

    /// The seat of a term that is not over. A kept leader that was seated again has one that its claim does not name yet.
    pub fn seat_of_running_term(&self, claim: &'a Claim) -> &'a str {
        let leader = Some(Tag::of(&claim.pod_uid));
        let head = self.places().first().filter(|head| head.seat.occupant(self.tag) == leader);
        head.map_or(&claim.seat, |head| &head.seat.name)
    }

    /// Whether ZooKeeper has given a later token than the status has, as after etcd was restored from a backup.
    pub fn is_claim_outdated(&self) -> bool {
        self.facts.zookeeper.last_token > self.record.token()
    }

    /// Whether a write that the pod needs in order to lead is refused, or must wait for the pod's key.
    pub fn is_unwritable(&self, pod: &Pod) -> bool {
        self.memory.lanes.refusal(&Purpose::Promote(pod.name.clone())).is_some() || self.cannot_be_labelled(pod)
    }

    /// Whether the pod lacks a member's labels, and cannot have them now.
    pub fn cannot_be_labelled(&self, pod: &Pod) -> bool {
        let is_refused = || self.memory.lanes.refusal(&Purpose::Label(pod.name.clone())).is_some();
        // The first term waits for the best pod's key, since no client waits for that term.
        let is_passed_over = || self.record.token().is_some() || self.failed_state(pod).is_some();
        !self.has_members_labels(pod) && (is_refused() || (self.awaits_key(pod) && is_passed_over()))
    }

    pub fn has_members_labels(&self, pod: &Pod) -> bool {
        self.is_member_labelled(pod) && pod.keys_of(&self.election.name).has(PodKey::Role)
    }

    /// Whether giving up the first seat would let somebody lead who can.
    pub fn another_could_lead(&self) -> bool {
        let is_fit = |pod: &Arc<Pod>| self.is_eligible(pod) && !self.is_unwritable(pod);
        let could_lead = |place: &Place<'_>| place.is_foreign_contender() || place.pod.is_some_and(is_fit);
        self.seats.movable(self).unwrap_or_default().iter().skip(1).any(could_lead)
    }

    pub fn is_paused(&self) -> bool {
        self.election.pause().holds_at(self.now.wall)
    }

    /// Whether a foreign contender is in the queue, and does not lead.
    pub fn foreign_contender_waits(&self) -> bool {
        self.places().iter().skip(1).any(Place::is_foreign_contender)
    }

    pub fn places(&self) -> &[Place<'a>] {
        self.queue.as_deref().unwrap_or_default()
    }

    /// A seat of another recipe, which is in a queue of its own. The locks of all three libraries can be made to share one.
    pub fn other_recipe(&self) -> Option<Place<'a>> {
        let is_latch = self.seats.recipe(self)?.0 == Recipe::Latch;
        self.places().iter().find(|place| place.recipe.is_some_and(|it| (it == Recipe::Latch) != is_latch)).copied()
    }

    pub fn pod(&self, uid: &Uid) -> Option<&'a Arc<Pod>> {
        self.facts.pods.iter().find(|pod| pod.uid == *uid)
    }

    pub fn keys_of(&self, pod: &'a Pod) -> &'a PodKeys {
        pod.keys_of(&self.election.name)
    }

    pub fn is_eligible(&self, pod: &Pod) -> bool {
        self.ineligibility(pod).is_none()
    }

    pub fn ineligibility(&self, pod: &Pod) -> Option<Ineligibility> {
        let own = Ineligibility::all(self.election, pod).find(|why| self.seats.bar(*why) != Bar::Nothing);
        own.or_else(|| self.is_unguarded(pod).then_some(Ineligibility::Unguarded))
    }

    /// Whether the pod runs its program without `exec`, or is about to, while other pods of its workload have `exec`.
    pub fn is_unguarded(&self, pod: &Pod) -> bool {
        pod.exec.is_none()
            && !pod.finished
            && pod.revision.is_some_and(|it| self.guarded_workloads.contains(&it.workload))
    }

    /// No term starts while there is such a member.
    pub fn unguarded_members(&self) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.facts.pods.iter().filter(|pod| self.is_unguarded(pod) && self.election.selects(pod))
    }

    /// All that keeps the pod from leading.
    pub fn bars_to_leading(&self, pod: &Pod) -> impl Iterator<Item = Ineligibility> {
        Ineligibility::all(self.election, pod).filter(|why| self.seats.bar(*why) == Bar::Everything)
    }

    pub fn is_member_labelled(&self, pod: &Pod) -> bool {
        pod.keys_of(&self.election.name).get(PodKey::Member) == Some(&pod.uid.0)
    }

    /// The id as status shows it.
    pub fn shown_id(&self, pod: &Pod) -> String {
        self.seats.id_of(self, pod).unwrap_or_else(|| printable(&self.election.participant_id(pod), api::MAX_ID))
    }

    pub fn seat_of(&self, pod: &Pod) -> Option<&'a Seat> {
        self.place_of(pod).map(|place| place.seat)
    }

    pub fn place_of(&self, pod: &Pod) -> Option<&Place<'a>> {
        self.places().iter().find(|place| place.pod.is_some_and(|seated| seated.tag == pod.tag))
    }
}
