//! All that is settled before any step is chosen.

use std::time::Instant;

use k8s_openapi::jiff::Timestamp;

use super::{
    grants, hooks, listener, next_turn, old_leaders, probe,
    rejoin::{self, rejoin_at},
    release::{self, Releases},
    relocation::{self, Move, Relocation},
    request::Request,
    seating::{self, Seating},
    shortlist::{Circumstances, Shortlist},
    stage::{Stage, Term},
    step_down, stopping,
    successor::{self, Choice},
    turns, working,
};
use crate::{
    api::EndReason,
    election::{
        model::{Attempts, Ending, FirstSeat, Grantee, Pod, Purpose},
        view::View,
    },
};

pub struct State<'a> {
    pub view: &'a View<'a>,
    pub request: Request<'a>,
    /// The latest term. `None` before the first term.
    pub term: Option<Term<'a>>,
    pub releases: Releases,
    pub shortlist: Shortlist<'a>,
    pub relocation: Relocation<'a>,
    pub choice: Choice<'a>,
    /// Who should sit where. `None` while the queue is not known, and for a deleted election. The seats of a deleted
    /// election are removed once all the rest is done, so that the deletion never waits for ZooKeeper.
    pub seating: Option<Seating<'a>>,
    /// Present only in an election with grants.
    pub first_seat: Option<FirstSeat>,
}

impl<'a> State<'a> {
    pub fn of(view: &'a View<'a>) -> Self {
        let request = step_down::judge(view);
        let term = Term::of(view, &request);
        let is_spent = term.is_some_and(|term| seating::is_spent(view, term, &request));
        let seating = Seating::of(view, term, is_spent, Choice::Queue).filter(|_| !view.election.deleted);

        let releases = Releases::of(view, term);
        let named = step_down::named_successor(view, &request);
        let shortlist = seating.as_ref().map_or_else(Shortlist::default, |Seating { joining, .. }| {
            Shortlist::of(view, &Circumstances { term, is_spent, joining, named, releases: &releases })
        });
        let choice = successor::choose(view, term, &shortlist, named.map(AsRef::as_ref));
        let seating = match choice {
            Choice::Member(_) | Choice::Foreign => Seating::of(view, term, is_spent, choice),
            _ => seating,
        };
        let relocation = Relocation::of(view, term, &shortlist, &releases);
        let first_seat = grants::first_seat(view, term.filter(|term| !term.is_demoted()).map(|term| term.claim));
        Self { view, request, term, releases, shortlist, relocation, choice, seating, first_seat }
            .with_voluntary_ending()
    }

    /// Ends a term that could go on, once ZooKeeper and the members have shown that somebody can follow.
    fn with_voluntary_ending(mut self) -> Self {
        let view = self.view;
        if let Request::Unconfirmed(named) = self.request {
            self.request = step_down::review(view, &self.shortlist, named);
            self.term = Term::of(view, &self.request);
        } else if let (Move::Wanted(reason, _), Some(term)) = (self.relocation.next, &mut self.term)
            && let Stage::Leading(leader) = term.stage
            && view.term_memory.is_confirmed
            && relocation::has_fresh_answers(view, &self.shortlist)
        {
            term.stage = Stage::Ending(leader, reason);
        }
        self
    }

    /// Whether a voluntary end of the term is wanted, and not yet certain.
    pub fn wants_voluntary_end(&self) -> bool {
        let moves = matches!(self.relocation.next, Move::Wanted(..)) && self.term.is_some_and(|term| term.goes_on());
        moves || matches!(self.request, Request::Unconfirmed(_))
    }

    /// Whether the members' answers must be fresh, since one of them is about to be chosen.
    pub fn is_choosing(&self) -> bool {
        let leads = self.term.is_some_and(|term| term.goes_on()) || self.foreign_contender_leads();
        self.seating.is_some() && (self.wants_voluntary_end() || !leads)
    }

    /// Whether a member is being chosen, or soon may be. Until a refusal is stored, the answers that it rests on must
    /// stand.
    pub fn is_handing_over(&self) -> bool {
        let stored = self.view.record.refused_step_down();
        let is_refusing = matches!(&self.request, Request::Refused(refused) if Some(refused) != stored);
        let leader = self.term.and_then(|term| self.view.pod(&term.claim.pod_uid));
        self.is_choosing() || is_refusing || leader.is_some_and(|leader| probe::is_suspect(self.view, leader))
    }

    pub fn foreign_contender_leads(&self) -> bool {
        self.view.places().first().is_some_and(|head| head.is_foreign_contender())
    }

    /// Until when the next term waits, because some pod may still have a grant.
    pub fn awaits_grant(&self) -> Option<Instant> {
        match self.term {
            Some(term) if !term.is_demoted() => None,
            Some(term) if !term.is_over() => grants::may_act_until(self.view, term.claim),
            _ => grants::next_term_waits_until(self.view, self.first_seat.as_ref()?),
        }
    }

    /// The pod whose work under grants has been told to stop, and is still doing so.
    pub fn stopping_pod(&self) -> Option<&'a Pod> {
        let (view, term @ Term { stage: Stage::Demoted(pod, _), token, claim }) = (self.view, self.term?) else {
            return None;
        };
        let is_silent = |grantee: &Grantee| grantee.failure.is_some() && grantee.refusal().is_none();
        let has_failed = view.memory.lanes.fault(&Purpose::DeliverNotLeader(pod.name.clone(), token)).is_some()
            || view.term_memory.grantee.as_deref().is_some_and(is_silent);
        (claim.grant.is_some() && !term.was_deposed() && !has_failed).then_some(pod)
    }

    /// Until when a pod that has lost its seat keeps the Services, in the hope that the next winner passes the probe.
    pub fn awaits_winner_until(&self) -> Option<Timestamp> {
        let Stage::Over(EndReason::SeatLost, at) = self.term?.stage else { return None };
        Some(turns::after(at, self.view.seats.patience(self.view)?)).filter(|until| *until > self.view.now.wall)
    }

    pub fn attempts(&self) -> Vec<Attempts> {
        self.term.map(|term| relocation::attempts(self.view, term, self.relocation.next)).unwrap_or_default()
    }

    /// What to remember of the term's end, since its cause may have passed by the time the history is written.
    pub fn ending(&self) -> Option<Ending> {
        let term = self.term?;
        let (reason, at) = match term.stage {
            Stage::Claimed(_) | Stage::Leading(_) => return None,
            Stage::Ending(_, reason) => (reason, self.view.now.wall),
            Stage::Lapsing(reason, at) | Stage::Over(reason, at) => (reason, at),
            Stage::Unseen | Stage::Demoted(..) => return self.view.term_memory.first_ending().cloned(),
        };
        Some(Ending { reason, detail: term.detail(self.view, reason), at })
    }

    /// The next time of day at which the decision changes with no new facts.
    pub fn next_change(&self) -> Option<Timestamp> {
        let (view, running) = (self.view, self.term.filter(|term| !term.is_demoted()));
        let changes = [
            running.and_then(|term| turns::deadline(view, term.claim)),
            running.and_then(|term| probe::start(view, term.claim)),
            old_leaders::eviction_time(view, self.term),
            view.election.pause().end(),
            running.and_then(|term| stopping::may_finish_until(view, view.pod(&term.claim.pod_uid)?)),
            next_turn::next_change(view, self.term),
            release::trial_ends(view, self.term),
            self.releases.failure().map(|failure| turns::after(failure.to.0, release::BACKOFF)),
            hooks::failed_promotion(view, self.term).map(|(_, until)| until),
            rejoin_at(view, self.term),
            self.awaits_winner_until(),
            rejoin::probe_streak_until(view, self.term),
            working::overdue_at(view),
            working::trial_ends(view, self.term),
        ];
        changes.into_iter().flatten().filter(|at| *at > view.now.wall).min()
    }

    /// When the next of the waits ends that this replica times on its own clock.
    pub fn next_timeout(&self) -> Option<Instant> {
        let view = self.view;
        let choice = match self.relocation.next {
            Move::NotBefore(at) => Some(at),
            _ if self.choice == Choice::Open && view.facts.nodes.are_awaited => Some(successor::nodes_deadline(view)),
            _ => None,
        };
        let lapse = self.term.filter(Term::goes_on).and_then(|term| grants::lapses_at(view, term.claim));
        let seatless = self.term.and_then(|term| view.seats.seatless_until(view, term.serving(view)?));
        let is_being_told = self.term.is_some_and(|term| matches!(term.stage, Stage::Demoted(..)));
        let not_leader = listener::not_leader_deadline(view).filter(|_| is_being_told);
        let doubt = self.term.filter(Term::goes_on).and_then(|_| grants::in_doubt_until(view));
        [choice, lapse, seatless, not_leader, doubt, self.awaits_grant()]
            .into_iter()
            .flatten()
            .filter(|at| *at > view.now.instant)
            .min()
    }
}
