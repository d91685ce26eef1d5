//! The facts, indexed for the questions that every rule asks.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Connection, Election, Facts, Marks, Memory, Now, Pod,
    observe::{self, Mismatch},
    queue::{self, Recipe, Seat, Tag},
};
use crate::api::{self, Claim, Mode, Uid, keys::PodKey, template, text::printable};

pub struct Scene<'a> {
    pub facts: &'a Facts,
    pub memory: &'a Memory,
    pub now: Now,
    pub election: &'a Arc<Election>,
    pub tag: Tag,
    /// In Curator's order, if known.
    pub queue: Option<Vec<Place<'a>>>,
}

#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub seat: &'a Seat,
    /// The seat is this election's. Any other is foreign, and is never written to.
    pub ours: bool,
    /// Who sits there, if the seat is ours and the pod still exists.
    pub pod: Option<&'a Arc<Pod>>,
    /// In mode Observe, why the seat is not ours.
    pub mismatch: Option<Mismatch<'a>>,
}

impl Place<'_> {
    pub fn is_claimed(&self, claim: &Claim) -> bool {
        self.seat.name == claim.seat && self.pod.is_some_and(|pod| pod.uid == claim.pod_uid)
    }
}

impl<'a> Scene<'a> {
    pub fn new(facts: &'a Facts, memory: &'a Memory, now: Now) -> Self {
        let election = &facts.election;
        let tag = Tag::of(&election.uid);
        let pods: BTreeMap<Tag, &Arc<Pod>> = facts.pods.iter().map(|pod| (pod.tag, pod)).collect();
        let place = |seat: &'a Seat| {
            let occupant = seat.occupant(tag);
            Place {
                seat,
                ours: occupant.is_some(),
                pod: occupant.and_then(|tag| pods.get(&tag).copied()),
                mismatch: None,
            }
        };
        let mut scene = Self { facts, memory, now, election, tag, queue: None };
        if let Some(children) = facts.zookeeper.children.as_deref().filter(|_| !scene.is_cut_off()) {
            scene.queue = Some(match election.spec.mode {
                Mode::Observe => observe::places(&scene, children),
                mode => queue::ordered(Recipe::of(mode), children).into_iter().map(place).collect(),
            });
        }
        scene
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

    pub fn observes(&self) -> bool {
        self.election.spec.mode == Mode::Observe
    }

    pub fn places(&self) -> &[Place<'a>] {
        self.queue.as_deref().unwrap_or_default()
    }

    pub fn pod(&self, uid: &Uid) -> Option<&'a Arc<Pod>> {
        self.facts.pods.iter().find(|pod| pod.uid == *uid)
    }

    pub fn marks(&self, pod: &'a Pod) -> &'a Marks {
        pod.marks(&self.election.name)
    }

    pub fn is_eligible(&self, pod: &Pod) -> bool {
        super::health::ineligibility(self.election, pod).is_none()
    }

    pub fn is_member_labelled(&self, pod: &'a Pod) -> bool {
        self.marks(pod).get(PodKey::Member) == Some(&pod.uid.0)
    }

    pub fn participant_id(&self, pod: &Pod) -> String {
        let ip = pod.ip.map(|ip| ip.to_string()).unwrap_or_default();
        // An election with a bad template is invalid, and seats nobody.
        template::participant_id(self.election.spec.id_template(), &pod.name, &self.election.namespace, &ip)
            .unwrap_or_else(|_| pod.name.clone())
    }

    /// The id as status shows it.
    pub fn shown_id(&self, pod: &Pod) -> String {
        let reported = || self.election.status.leader.as_ref().map(|leader| leader.id.clone());
        let observed = self.observes().then(|| self.seat_of(pod).map(Seat::id).or_else(reported)).flatten();
        observed.unwrap_or_else(|| printable(&self.participant_id(pod), api::MAX_ID))
    }

    pub fn seat_of(&self, pod: &Pod) -> Option<&'a Seat> {
        self.places().iter().find(|place| place.pod.is_some_and(|seated| seated.tag == pod.tag)).map(|place| place.seat)
    }
}
