//! The members among which the next leader is chosen: those ahead of the first foreign contender that waits.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use super::{
    next_turn,
    rank::Rank,
    rejoin,
    release::{Release, Releases},
    stage::Term,
};
use crate::{
    api::{EndedPod, Mode, Objection},
    election::{
        model::{Pod, ProbeRecord, Topic},
        view::{Handicap, Rollouts, View, preference},
    },
};

/// The most members that are asked, beside the members that are known to fail the check.
const LONGEST: usize = 32;

#[derive(Clone, Copy)]
pub struct Contender<'a> {
    pub pod: &'a Arc<Pod>,
    pub is_seated: bool,
    pub rank: Rank,
}

#[derive(Default)]
pub struct Shortlist<'a> {
    /// The members, best first by all that needs no answer from them.
    pub contenders: Vec<Contender<'a>>,
    pub asks_check: bool,
    pub asks_probe: bool,
    /// No term runs, and a pod that has led has been told.
    pub is_vacant: bool,
}

/// What a shortlist is drawn from, beside the queue.
pub struct Circumstances<'a, 'b> {
    pub term: Option<Term<'a>>,
    /// The term has used up its pod's place.
    pub is_spent: bool,
    /// The members that are about to be seated at the back.
    pub joining: &'b [&'a Arc<Pod>],
    /// The member that a step-down names.
    pub named: Option<&'a Arc<Pod>>,
    pub releases: &'b Releases,
}

impl<'a> Shortlist<'a> {
    pub fn of(view: &View<'a>, circumstances: &Circumstances<'a, '_>) -> Self {
        let (spec, term) = (&view.election.spec, circumstances.term);
        if view.seats.movable(view).is_none() {
            return Self::default();
        }
        let mut contenders = in_queue_order(view, circumstances);
        if spec.mode == Mode::Latch {
            rank(view, circumstances, &mut contenders);
        } else if next_turn::retry(view, term).is_some() {
            let rollouts = Rollouts::of(view);
            contenders.iter_mut().for_each(|it| it.rank.goes_soon = rollouts.urgency(it.pod));
        }
        contenders.sort_by_key(|contender| contender.rank);
        let mut count = 0;
        contenders.retain(|Contender { pod, .. }| {
            let fails = view.memory.members.probes.is_failing(Topic::Check, &pod.uid);
            count += usize::from(!fails);
            count <= LONGEST || circumstances.named.is_some_and(|named| named.uid == pod.uid)
        });
        Self {
            contenders,
            asks_check: spec.candidates().check.is_some(),
            asks_probe: spec.probe.as_ref().is_some_and(|probe| !probe.leader_only),
            is_vacant: term.is_none_or(|term| term.is_over()),
        }
    }

    pub fn asks(&self, topic: Topic) -> bool {
        if topic == Topic::Check { self.asks_check } else { self.asks_probe }
    }

    pub fn latest(&self, view: &View<'a>, topic: Topic, pod: &Pod) -> Option<&'a ProbeRecord> {
        view.memory.members.probes.latest(topic, &pod.uid).filter(|_| self.asks(topic))
    }

    /// The member's answer, if it is recent enough to base a handover on. Silence is not waited for a second time.
    pub fn fresh(&self, view: &View<'a>, topic: Topic, pod: &Pod) -> Option<&'a ProbeRecord> {
        let (members, answer) = (&view.memory.members, self.latest(view, topic, pod)?);
        let since = if topic == Topic::Check && self.is_vacant { members.vacant_since } else { members.handover_since };
        let is_fresh = since.is_some_and(|since| answer.began >= since)
            || (answer.is_silence() && members.handover_since.is_some_and(|since| answer.ended >= since));
        is_fresh.then_some(answer)
    }

    /// The order by the latest answers, for when no handover is under way. Where this replica has none yet, it goes by
    /// the status, so that a change of replica rewrites nothing.
    pub fn forecast(&self, view: &View<'a>) -> Vec<Contender<'a>> {
        let numbers = self.contenders.iter().filter_map(|it| self.latest(view, Topic::Check, it.pod)?.number());
        let highest = numbers.max();
        let judge = |&Contender { pod, is_seated, mut rank }: &Contender<'a>| {
            let stored = || view.record.objection_to(&pod.name);
            let finds = |topic: Topic, reason: Objection, shows: &dyn Fn(&ProbeRecord) -> bool| {
                self.asks(topic) && self.latest(view, topic, pod).map_or_else(|| stored() == Some(reason), shows)
            };
            rank.cannot_serve |= stored() == Some(Objection::CannotServe) && Handicap::is_unknown(view, pod);
            rank.fails_check = finds(Topic::Check, Objection::FailsCheck, &|answer| answer.fault().is_some());
            rank.fails_probe = finds(Topic::Probe, Objection::FailsProbe, &|answer| answer.fault().is_some());
            let lags = |answer: &ProbeRecord| answer.number() < highest.min(answer.goal.or(highest));
            rank.number = Reverse((!finds(Topic::Check, Objection::LowerNumber, &lags)).then_some(0));
            Contender { pod, is_seated, rank }
        };
        let mut order: Vec<Contender<'a>> = self.contenders.iter().map(judge).collect();
        order.sort_by_key(|contender| contender.rank);
        order
    }
}

fn in_queue_order<'a>(view: &View<'a>, circumstances: &Circumstances<'a, '_>) -> Vec<Contender<'a>> {
    let Circumstances { term, is_spent, joining, .. } = *circumstances;
    let leader = term.filter(|term| !term.is_over()).map(|term| &term.claim.pod_uid);
    let spent_seat = term.filter(|_| is_spent).map(|term| &term.claim.seat);
    let foreign_leader = view.places().first().is_some_and(|head| head.is_foreign_contender());
    let ahead = view.places().iter().skip(foreign_leader.into()).take_while(|place| place.ours);
    let seated =
        ahead.filter(|place| Some(&place.seat.name) != spent_seat).filter_map(|place| Some((place.pod?, true)));

    // A rollout deletes the leader in the instant that the pod which should follow it becomes Ready.
    let may_join = leader.is_none() && !view.has_foreign_seats() && view.facts.zookeeper.room >= joining.len();
    let unseated = joining.iter().filter(|_| may_join).map(|pod| (*pod, false));

    let mut seen = BTreeSet::new();
    let members = seated.chain(unseated).filter(|(pod, _)| view.is_eligible(pod) && Some(&pod.uid) != leader);
    let contender = |(position, (pod, is_seated)): (usize, (&'a Arc<Pod>, bool))| Contender {
        pod,
        is_seated,
        rank: Rank {
            position,
            is_unwritable: view.is_unwritable(pod),
            is_node_lost: view.node_lost_since(pod).is_some(),
            cannot_serve: Handicap::of(view, pod).is_some(),
            ..Rank::default()
        },
    };
    members.filter(|(pod, _)| seen.insert(pod.tag)).enumerate().map(contender).collect()
}

fn rank<'a>(view: &View<'a>, circumstances: &Circumstances<'a, '_>, contenders: &mut [Contender<'a>]) {
    let last = circumstances.term.filter(|term| term.is_over() && !term.is_superseded(view));
    let failed = last.map(|last| rejoin::futile_terms(view, Some(last))).unwrap_or_default();
    let rollouts = Rollouts::of(view);
    for Contender { pod, rank, .. } in contenders {
        let own = last.filter(|last| last.claim.pod_uid == pod.uid);
        rank.has_just_led = own.is_some() && circumstances.is_spent;
        rank.is_not_incumbent = own.is_none() || circumstances.is_spent || rank.position > 0;
        let is_blameless =
            own.and_then(Term::end_reason).is_some_and(|reason| reason.policy().pod == EndedPod::Blameless);
        let terms_ago = (rank.has_just_led && !is_blameless).then_some(0);
        rank.was_sent_away = terms_ago.or_else(|| failed.iter().position(|past| past.pod == pod.name)).map(Reverse);
        rank.release = match circumstances.releases.of_pod(pod) {
            // A pod that has just been asked to step down must not win again for its trial's sake.
            Release::Due if terms_ago.is_some() => Release::Accepted,
            release => release,
        };
        rank.is_cordoned = preference::is_cordoned(view, pod);
        rank.goes_soon = rollouts.urgency(pod);
        rank.preference = preference::rank(view, pod);
    }
}
