//! The facts, indexed for the questions that every rule asks.

use std::{collections::BTreeMap, sync::Arc};

use super::{eligibility::ineligibility, observe, place::Place};
use crate::{
    api::{self, Claim, Mode, Uid, WhenDisconnected, keys::PodKey},
    election::model::{
        Connection, Election, Facts, Memory, Now, Pod, PodKeys, Purpose, Record, Round, TermMemory,
        seat::{self, Recipe, Seat, Tag},
    },
    util::text::printable,
};

pub struct View<'a> {
    pub facts: &'a Facts,
    pub memory: &'a Memory,
    /// What is remembered of the term that the status names.
    pub term_memory: &'a TermMemory,
    pub now: Now,
    pub election: &'a Arc<Election>,
    pub record: Record<'a>,
    pub tag: Tag,
    /// In Curator's order, if known.
    pub queue: Option<Vec<Place<'a>>>,
    /// That of the probes whose results count.
    pub round: Option<Round>,
}

impl<'a> View<'a> {
    pub fn new(facts: &'a Facts, memory: &'a Memory, now: Now) -> Self {
        let election = &facts.election;
        let tag = Tag::of(&election.uid);
        let pods: BTreeMap<Tag, &Arc<Pod>> = facts.pods.iter().map(|pod| (pod.tag, pod)).collect();
        let place = |seat: &'a Seat| {
            let occupant = seat.occupant(tag);
            Place {
                seat,
                recipe: seat.recipe(),
                id: &seat.payload,
                ours: occupant.is_some(),
                pod: occupant.and_then(|tag| pods.get(&tag).copied()),
                mismatch: None,
            }
        };
        let mut view = Self {
            facts,
            memory,
            term_memory: memory.term(election.record().token()),
            now,
            election,
            record: election.record(),
            tag,
            queue: None,
            round: None,
        };
        if let Some(children) = facts.zookeeper.children.as_deref().filter(|_| !view.is_cut_off()) {
            view.queue = Some(match election.spec.mode {
                Mode::Observe => observe::places(facts, memory, children),
                mode => seat::ordered(Recipe::of(mode), children).into_iter().map(place).collect(),
            });
        }
        view.round = match election.spec.mode {
            Mode::Observe => {
                let claimed = election.record().claim().map(|claim| &claim.seat);
                view.places().first().map(|head| &head.seat.name).or(claimed).map(|seat| Round::of_seat(seat))
            }
            _ => election.record().token().map(Round::Term),
        };
        view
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
        let is_alone = || match (&self.queue, self.memory.queue.had_foreign_seats) {
            (None, None) => self.record.kept_its_leader_by_default(),
            _ => !self.has_foreign_seats(),
        };
        match self.election.spec.when_disconnected {
            Some(stated) => stated,
            None if self.observes() || (self.facts.zookeeper.private && is_alone()) => WhenDisconnected::Keep,
            None => WhenDisconnected::Demote,
        }
    }

    /// Whether the term goes on when all seats have vanished: nobody but this election can have led meanwhile.
    pub fn outlives_its_seat(&self) -> bool {
        self.facts.zookeeper.private
            && !self.observes()
            && self.when_disconnected() == WhenDisconnected::Keep
            && !self.election.spec.shared_path
            && self.facts.rivals.is_empty()
    }

    /// The seat of a term that is not over. A kept leader that was seated again has one that its claim does not name yet.
    pub fn seat_of_running_term(&self, claim: &'a Claim) -> &'a str {
        let leader = Some(Tag::of(&claim.pod_uid));
        let head = self.places().first().filter(|head| head.seat.occupant(self.tag) == leader);
        head.map_or(&claim.seat, |head| &head.seat.name)
    }

    /// Whether the API server has refused a write that the pod needs in order to lead.
    pub fn is_unwritable(&self, pod: &Pod) -> bool {
        self.memory.lanes.refusal(&Purpose::Promote(pod.name.clone())).is_some() || self.cannot_be_labelled(pod)
    }

    /// Whether it lacks a member's labels, and the API server will not have them written.
    pub fn cannot_be_labelled(&self, pod: &Pod) -> bool {
        !self.has_members_labels(pod) && self.memory.lanes.refusal(&Purpose::Label(pod.name.clone())).is_some()
    }

    pub fn has_members_labels(&self, pod: &Pod) -> bool {
        self.is_member_labelled(pod) && pod.keys_of(&self.election.name).has(PodKey::Role)
    }

    /// Whether somebody who could lead waits behind the first seat.
    pub fn another_could_lead(&self) -> bool {
        let is_fit = |pod: &Arc<Pod>| self.is_eligible(pod) && !self.is_unwritable(pod);
        let could_lead = |place: &Place<'_>| place.is_foreign_contender() || place.pod.is_some_and(is_fit);
        !self.observes() && self.places().iter().skip(1).any(could_lead)
    }

    pub fn is_paused(&self) -> bool {
        self.election.pause().holds_at(self.now.wall)
    }

    /// Whether a foreign contender is in the queue, and does not lead.
    pub fn foreign_contender_waits(&self) -> bool {
        self.places().iter().skip(1).any(Place::is_foreign_contender)
    }

    pub fn observes(&self) -> bool {
        self.election.spec.mode == Mode::Observe
    }

    pub fn places(&self) -> &[Place<'a>] {
        self.queue.as_deref().unwrap_or_default()
    }

    /// A seat that is in a queue of its own. The locks of all three libraries can be made to share one.
    pub fn other_recipe(&self) -> Option<Place<'a>> {
        let is_latch = |place: &Place<'_>| place.recipe.map(|recipe| recipe == Recipe::Latch);
        let ours = if self.observes() {
            self.places().iter().find_map(is_latch)?
        } else {
            self.election.spec.mode == Mode::Latch
        };
        self.places().iter().find(|place| is_latch(place).is_some_and(|theirs| theirs != ours)).copied()
    }

    pub fn pod(&self, uid: &Uid) -> Option<&'a Arc<Pod>> {
        self.facts.pods.iter().find(|pod| pod.uid == *uid)
    }

    pub fn keys_of(&self, pod: &'a Pod) -> &'a PodKeys {
        pod.keys_of(&self.election.name)
    }

    pub fn is_eligible(&self, pod: &Pod) -> bool {
        ineligibility(self.election, pod).is_none()
    }

    pub fn is_member_labelled(&self, pod: &Pod) -> bool {
        pod.keys_of(&self.election.name).get(PodKey::Member) == Some(&pod.uid.0)
    }

    /// The id as status shows it.
    pub fn shown_id(&self, pod: &Pod) -> String {
        let reported = || self.record.leader_id().map(str::to_owned);
        let observed = self.observes().then(|| self.place_of(pod).map(Place::shown_id).or_else(reported)).flatten();
        observed.unwrap_or_else(|| printable(&self.election.participant_id(pod), api::MAX_ID))
    }

    pub fn seat_of(&self, pod: &Pod) -> Option<&'a Seat> {
        self.place_of(pod).map(|place| place.seat)
    }

    fn place_of(&self, pod: &Pod) -> Option<&Place<'a>> {
        self.places().iter().find(|place| place.pod.is_some_and(|seated| seated.tag == pod.tag))
    }
}
