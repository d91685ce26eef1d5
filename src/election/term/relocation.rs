//! The handovers that the spec asks for: to a new release, off a cordoned node, and back to a better-preferred member.
//!
//! The successor is chosen only once the leader has stopped, so such a move can miss, and end with a leader that is no
//! better. After a miss the next waits longer, and after a few there is none, so that leadership comes to rest.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    ending, rejoin,
    release::{Release, Releases},
    shortlist::{Contender, Shortlist},
    stage::{Stage, Term},
    successor,
};
use crate::{
    api::{Cause, EndReason, Mode, PastTerm, Uid},
    election::{
        model::{Attempts, Pod, Topic},
        view::{Handicap, Rollouts, View, preference},
    },
};

/// How long a term lasts before the next move, by the number of misses.
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_secs(5), Duration::from_secs(20)];

#[derive(Clone, Copy, Default)]
pub enum Move<'a> {
    #[default]
    None,
    NotBefore(Instant),
    /// The move needs a sign of life from ZooKeeper, and fresh answers.
    Wanted(EndReason, &'a Pod),
    Impossible(Obstacle<'a>),
}

#[derive(Clone, Copy)]
pub enum Obstacle<'a> {
    /// The leader's node is cordoned, and no member on another is fit.
    NoBetterMember,
    /// Too many moves to this member have missed.
    Misses(&'a Pod),
}

#[derive(Default)]
pub struct Relocation<'a> {
    pub next: Move<'a>,
    /// The members to return to.
    pub preferred: Vec<&'a Arc<Pod>>,
    /// The members to return to that are fit now.
    pub fit: Vec<Uid>,
}

impl<'a> Relocation<'a> {
    pub fn of(view: &View<'a>, term: Option<Term<'a>>, list: &Shortlist<'a>, releases: &Releases) -> Self {
        let candidates = view.election.spec.candidates();
        let serving = term.filter(|_| view.queue.is_some()).and_then(|term| Some((term, term.serving(view)?)));
        let Some((term, leader)) = serving else { return Self::default() };
        // No term could follow.
        if view.unguarded_members().next().is_some() {
            return Self::default();
        }
        if let Some(next) = to_new_release(view, term, list).filter(|_| releases.of_pod(leader) != Release::Due) {
            return Self { next, ..Self::default() };
        }
        let cannot_serve = view.election.spec.mode == Mode::Latch && Handicap::lasting(view, leader).is_some();
        if !cannot_serve && !candidates.leave_cordoned_nodes && candidates.return_after().is_none() {
            return Self::default();
        }

        let order = list.forecast(view);
        let (is_cordoned, own_preference) = (preference::is_cordoned(view, leader), preference::rank(view, leader));
        let is_preferred = |it: &&Contender<'a>| {
            let stays = !it.rank.is_cordoned && it.rank.goes_soon.is_none();
            candidates.return_after().is_some() && stays && it.rank.preference < own_preference
        };
        let preferred = order.iter().filter(is_preferred);
        let mut relocation = Self {
            next: Move::None,
            preferred: preferred.clone().map(|it| it.pod).collect(),
            fit: preferred.filter(|it| is_fit(view, list, it)).map(|it| it.pod.uid.clone()).collect(),
        };
        if !view.connection().is_up() || view.facts.nodes.are_awaited {
            return relocation;
        }
        let able = order.first().filter(|it| !it.rank.fails_check && !it.rank.fails_probe && !it.rank.cannot_serve);
        let may_end = |reason: EndReason| !ending::is_held_back(view, leader, reason);
        if let Some(able) = able.filter(|it| cannot_serve && may_end(EndReason::CannotServe) && is_fit(view, list, it))
        {
            relocation.next = schedule(view, term, able.pod, view.now.instant, EndReason::CannotServe);
            return relocation;
        }
        // Where no member can serve any better than the leader, that is no reason to stay.
        let is_no_worse = |it: &&Contender<'a>| !it.rank.cannot_serve || Handicap::of(view, leader).is_some();
        let target = order.first().filter(is_no_worse);
        let target = target.filter(|it| !it.rank.fails_check && !it.rank.fails_probe && !it.rank.is_cordoned);
        let is_cordoned = is_cordoned && may_end(EndReason::NodeCordoned);
        relocation.next = match (target, candidates.return_after().filter(|_| may_end(EndReason::Returned))) {
            (None, _) if is_cordoned => Move::Impossible(Obstacle::NoBetterMember),
            (Some(target), _) if is_cordoned && is_fit(view, list, target) => {
                schedule(view, term, target.pod, view.now.instant, EndReason::NodeCordoned)
            }
            (Some(target), Some(wait)) if relocation.fit.contains(&target.pod.uid) => {
                let since = view.memory.members.fit_since.get(&target.pod.uid).unwrap_or(&view.now.instant);
                schedule(view, term, target.pod, *since + wait, EndReason::Returned)
            }
            _ => Move::None,
        };
        relocation
    }
}

fn to_new_release<'a>(view: &View<'a>, term: Term<'a>, list: &Shortlist<'a>) -> Option<Move<'a>> {
    let is_due = |it: &Contender<'a>| it.rank.release == Release::Due && !it.rank.cannot_serve;
    list.contenders.iter().find(|it| is_due(it)).filter(|_| view.connection().is_up())?;
    let target = list.forecast(view).into_iter().next().filter(|it| is_due(it) && is_fit(view, list, it))?;
    Some(schedule(view, term, target.pod, view.now.instant, EndReason::NewRelease))
}

/// Whether all who matter have answered since the move was first wanted.
pub fn has_fresh_answers<'a>(view: &View<'a>, list: &Shortlist<'a>) -> bool {
    let is_probed = |target: &Contender<'a>| list.fresh(view, Topic::Probe, target.pod).is_some();
    successor::best(view, list).is_some_and(|(_, is_certain)| is_certain)
        && (!list.asks_probe || list.forecast(view).first().is_some_and(is_probed))
}

/// Whether the member is fit by its own answers. What the status remembers of it does not count.
fn is_fit<'a>(view: &View<'a>, list: &Shortlist<'a>, Contender { pod, rank, .. }: &Contender<'a>) -> bool {
    let passes =
        |topic: Topic| !list.asks(topic) || list.latest(view, topic, pod).is_some_and(|it| it.fault().is_none());
    passes(Topic::Check) && passes(Topic::Probe) && rank.number.0.is_some() && !rank.is_unwritable
}

fn schedule<'a>(view: &View<'a>, term: Term<'a>, target: &'a Pod, due: Instant, reason: EndReason) -> Move<'a> {
    let Some(pause) = PAUSES.get(misses(view, term, target, reason)) else {
        return Move::Impossible(Obstacle::Misses(target));
    };
    let age = Duration::try_from(view.now.wall.duration_since(term.claim.since.0)).unwrap_or_default();
    let due = due.max(view.now.instant + pause.saturating_sub(age));
    if due > view.now.instant { Move::NotBefore(due) } else { Move::Wanted(reason, target) }
}

/// A pod that has started since gets a new chance.
fn misses<'a>(view: &View<'a>, term: Term<'a>, target: &Pod, reason: EndReason) -> usize {
    let missed = open_attempts(view, term).find(|it| it.reason == reason && it.at >= target.started);
    let missed = missed.map_or(0, |attempts| attempts.count - usize::from(attempts.token == term.token));
    // A move can also reach its pod, which then fails as the leader.
    let streak = view.record.past_terms().iter().take_while(|past| is_part_of_a_move(view, past));
    let failed = streak.filter(|past| past.pod == target.name && past.to.0 >= target.started && !is_move(past.reason));
    missed.max(failed.count())
}

/// The attempts for each reason that have not reached their aim. Any other end of a term, or an edit of the spec,
/// clears them.
fn open_attempts<'a>(view: &View<'a>, term: Term<'a>) -> impl Iterator<Item = Attempts> {
    let is_open = move |attempts: &Attempts| {
        let is_aim = |leader: &Arc<Pod>| match attempts.reason {
            EndReason::CannotServe => Handicap::lasting(view, leader).is_none(),
            EndReason::NewRelease => Rollouts::of(view).urgency(leader).is_none(),
            _ => !preference::is_cordoned(view, leader) && preference::rank(view, leader) <= attempts.aim,
        };
        let goes_on = view.record.past_terms().first().is_some_and(|last| is_part_of_a_move(view, last));
        attempts.generation == view.election.generation
            && (attempts.token == term.token || (goes_on && !term.serving(view).is_some_and(is_aim)))
    };
    view.memory.moves.iter().copied().filter(is_open)
}

/// The open attempts, with the attempt that this decision begins.
pub fn attempts<'a>(view: &View<'a>, term: Term<'a>, next: Move<'a>) -> Vec<Attempts> {
    let mut all: Vec<Attempts> = open_attempts(view, term).collect();
    if let (Stage::Ending(..), Move::Wanted(reason, target)) = (term.stage, next) {
        let earlier = all.extract_if(.., |earlier| earlier.reason == reason).next();
        let aim = if reason == EndReason::Returned { preference::rank(view, target) } else { usize::MAX };
        all.push(Attempts {
            reason,
            count: earlier.map_or(1, |earlier| earlier.count + usize::from(earlier.token != term.token)),
            aim: earlier.map_or(aim, |earlier| earlier.aim.min(aim)),
            token: term.token,
            at: view.now.wall,
            generation: view.election.generation,
        });
    }
    all
}

fn is_move(reason: EndReason) -> bool {
    reason.policy().cause == Cause::Relocation
}

fn is_part_of_a_move(view: &View<'_>, past: &PastTerm) -> bool {
    is_move(past.reason) || past.reason.policy().cause == Cause::ApiServer || rejoin::is_futile(view, past)
}
