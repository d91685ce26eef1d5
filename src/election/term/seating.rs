//! Who should sit where: the difference between the queue and the eligible members.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    rejoin::rejoin_at,
    request::Request,
    stage::{Stage, Term},
    successor::Choice,
};
use crate::{
    api::{Cause, Mode, keys::PodKey},
    election::{
        model::{
            Pod,
            seat::{Seat, Tag},
        },
        view::{Place, View, Winner},
    },
};

#[derive(Default)]
pub struct Seating<'a> {
    /// Our seats that must go, in queue order.
    pub leaving: Vec<Place<'a>>,
    /// The eligible members that have no seat to keep, in the order in which they join.
    pub joining: Vec<&'a Arc<Pod>>,
    /// How many more members would join, if the session had room for them.
    pub left_standing: usize,
    /// The first seat that stays.
    pub new_head: Option<Place<'a>>,
    /// The pods that have a seat to keep.
    seated: BTreeSet<Tag>,
    /// The pods that leave only to let the successor pass, in queue order.
    overtaken: Vec<Tag>,
    /// The first seat in the queue is among those that go.
    pub vacates: bool,
    /// The pod that has won the application's own election, and is due to lead.
    pub winner: Option<Tag>,
}

impl<'a> Seating<'a> {
    /// `None` while the queue is not known.
    pub fn of(view: &View<'a>, term: Option<Term<'a>>, spent: bool, choice: Choice<'a>) -> Option<Self> {
        let places = view.queue.as_ref()?;
        let rejoin_at = rejoin_at(view, term);
        if let Some(Winner { head, contenders }) = view.seats.winner(view, rejoin_at) {
            let winner = head.and_then(|head| head.pod).map(|pod| pod.tag);
            return Some(Self { new_head: head, seated: contenders, winner, ..Self::default() });
        }
        let has_its_seat = term.is_some_and(|term| places.iter().any(|place| place.seat.name == term.seat(view)));
        let is_kept = places.is_empty() && term.is_some_and(|term| term.goes_on());
        let mut seating = Self::default();
        seating.sort_out_seats(view, term, spent, choice);
        // After ZooKeeper lost its data, a new seat can get the claimed seat's very name and pass for it. So nobody
        // joins until that term is over, which also lets the last leader join first, unless the term is to go on.
        if has_its_seat || is_kept || term.is_none_or(|term| term.is_over()) {
            seating.line_up_the_rest(view, term, spent, rejoin_at.is_some());
        }
        Some(seating)
    }

    /// Decides which seats stay and which leave.
    fn sort_out_seats(&mut self, view: &View<'a>, term: Option<Term<'a>>, spent: bool, choice: Choice<'a>) {
        let mut is_in_the_way = matches!(choice, Choice::Member(_) | Choice::Foreign);
        let running = term.is_some_and(|term| !term.is_over());
        for (position, place) in view.places().iter().enumerate() {
            let claimed = term.is_some_and(|term| term.seat(view) == place.seat.name);
            is_in_the_way &= match choice {
                Choice::Member(chosen) => (claimed && spent) || place.pod.is_none_or(|pod| pod.uid != chosen.uid),
                _ => place.ours,
            };
            let member = place.pod.filter(|pod| view.is_eligible(pod) && !self.seated.contains(&pod.tag));
            let stays = match member {
                _ if !place.ours || (claimed && running) => true,
                Some(_) if claimed && spent => false,
                Some(pod) if position == 0 && !claimed && view.cannot_be_labelled(pod) && view.another_could_lead() => {
                    false
                }
                Some(pod) if is_in_the_way => {
                    self.overtaken.push(pod.tag);
                    false
                }
                member => member.is_some(),
            };
            if stays {
                self.seated.extend(place.pod.map(|pod| pod.tag));
                self.new_head.get_or_insert(*place);
            } else {
                self.vacates |= position == 0;
                self.leaving.push(*place);
            }
        }
    }

    /// Decides who joins, and in which order.
    fn line_up_the_rest(&mut self, view: &View<'a>, term: Option<Term<'a>>, spent: bool, pausing: bool) {
        let must_pause = |pod: &Pod| {
            pausing && pod.keys_of(&view.election.name).has(PodKey::Ended) && !self.overtaken.contains(&pod.tag)
        };
        let unseated = view.facts.pods.iter().filter(|pod| view.is_eligible(pod) && !self.is_seated(pod));
        let mut joining: Vec<&Arc<Pod>> = unseated.filter(|pod| !must_pause(pod)).collect();
        joining.sort_by_cached_key(|&pod| {
            let precedence = match term.filter(|term| term.claim.pod_uid == pod.uid) {
                Some(_) if spent || self.overtaken.contains(&pod.tag) => Precedence::HasJustLed,
                Some(_) => Precedence::WasInterrupted,
                None => self.former_position(view, pod).map_or(Precedence::IsNew, Precedence::SatAt),
            };
            (precedence, view.keys_of(pod).token(PodKey::Ended), pod.created, &pod.name)
        });
        let room = view.facts.zookeeper.room.saturating_add(self.leaving.len());
        self.left_standing = joining.len().saturating_sub(room);
        joining.truncate(room);
        self.joining = joining;
    }

    fn former_position(&self, view: &View<'a>, pod: &'a Pod) -> Option<usize> {
        self.overtaken.iter().position(|tag| *tag == pod.tag).or_else(|| {
            // A pod without the member label has never had a seat, whatever its name.
            view.record.position_in_queue(&pod.name).filter(|_| view.is_member_labelled(pod))
        })
    }

    /// The member whose seat is first once the queue is as it should be, as far as can be known now.
    pub fn next_member(&self) -> Option<&'a Arc<Pod>> {
        match self.new_head {
            Some(new_head) => new_head.pod,
            None => self.joining.first().copied(),
        }
    }

    /// The first seat in the queue, if it stays and is a member's.
    pub fn head(&self) -> Option<(&'a Seat, &'a Arc<Pod>)> {
        let head = self.new_head.filter(|_| !self.vacates)?;
        Some((head.seat, head.pod?))
    }

    pub fn is_seated(&self, pod: &Pod) -> bool {
        self.seated.contains(&pod.tag)
    }

    pub fn is_joining(&self, pod: &Pod) -> bool {
        self.joining.iter().any(|joining| joining.uid == pod.uid)
    }

    /// Whether giving up the first seat could let someone else lead.
    pub fn hands_over_to_others(&self) -> bool {
        self.new_head.is_none_or(|new_head| !new_head.ours)
    }
}

/// The order in which members join, from first to last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    WasInterrupted,
    SatAt(usize),
    IsNew,
    HasJustLed,
}

/// Whether the term has used up the pod's place. As in Curator, a latch keeps it if only ZooKeeper's trouble ended the
/// term, and an interrupted selector does not.
pub fn is_spent(view: &View<'_>, term: Term<'_>, request: &Request<'_>) -> bool {
    let interrupted = matches!(term.stage, Stage::Over(reason, _) if reason.policy().cause == Cause::ZooKeeper);
    term.is_over()
        && (!interrupted || view.election.spec.mode == Mode::Selector || matches!(request, Request::Granted(_)))
}
