//! The role that the operator wants, and the role that the hooks last reached. Times are in milliseconds on the pod's clock.

use crate::{
    api::{Event, NoticeLeader, Reading, Token},
    member::{
        gate::Route,
        holder::{self, GrantHolder, Held, Order},
        message::Message,
        standing::{Age, Standing},
    },
};

#[derive(Clone, Debug, PartialEq)]
pub enum Hook {
    Promote(Token),
    Demote,
    Follow(Option<Token>, NoticeLeader),
}

impl Hook {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Promote(_) => "promote",
            Self::Demote => "demote",
            Self::Follow(..) => "follow",
        }
    }
}

/// What must be so before an event is answered with success.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    Nothing,
    Promoted(Token),
    Demoted,
    /// No hook is due.
    Settled,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Grant(#[from] holder::Refusal),
    #[error("zoocrat sidecar takes no turns; use mode Latch, or zoocrat exec")]
    Turn,
    #[error("the promotion is for an earlier process, or its term has ended")]
    Outdated,
    #[error("this pod has heard of the later term {0}; if tokens have started over, delete the pod")]
    EarlierTerm(Token),
    #[error("the sidecar has not been promoted since it started")]
    NotPromoted,
}

pub struct Roles {
    pub standing: Standing,
    holder: GrantHolder,
    /// The term in which the operator wants this pod to lead.
    leads: Option<Token>,
    /// The latest term in which this pod may no longer lead.
    ended: Option<Token>,
    /// The pod is known not to lead. A sidecar that has restarted runs no hook until it knows that, or is promoted.
    is_follower: bool,
    /// The last hook that has succeeded. `None` while the server may be in any role.
    reached: Option<Hook>,
    /// The server has restarted since the running hook began, so that hook's success counts for nothing.
    is_spoilt: bool,
    restarts: i64,
}

impl Roles {
    /// `process` is a random word that tells this process from earlier ones in the pod.
    pub fn new(process: String) -> Self {
        Self {
            standing: Standing::default(),
            holder: GrantHolder::new(process, None),
            leads: None,
            ended: None,
            is_follower: false,
            reached: None,
            is_spoilt: false,
            restarts: 0,
        }
    }

    pub fn reading(&self, now: u64) -> Reading {
        self.holder.reading(now)
    }

    pub fn leads(&self) -> bool {
        self.leads.is_some()
    }

    /// When the pod must stop leading, unless its grant is renewed.
    pub fn lapses_at(&self) -> Option<u64> {
        self.holder.held().map(Held::stop_at)
    }

    /// Ends the pod's term if its grant is running out, and says whether it has. Call this method before [`hear`](Self::hear).
    pub fn lapse(&mut self, now: u64) -> bool {
        let is_due = self.holder.lapse(now);
        if is_due {
            self.resign();
        }
        is_due
    }

    /// Stops leading. This changes the nonce, so that no promotion which was sent earlier is accepted.
    pub fn resign(&mut self) {
        self.holder.end();
        (self.ended, self.is_follower) = (self.ended.max(self.leads.take()), true);
    }

    pub fn hear(&mut self, message: &Message, now: u64) -> Result<Goal, Refusal> {
        let election = self.standing.election.clone();
        let age = self.standing.hear(message);
        let is_new_election = self.standing.election != election;
        if self.leads() && (is_new_election || self.leads < self.standing.term) {
            self.resign();
        }
        self.ended.take_if(|_| is_new_election);
        if !self.leads() && (is_new_election || message.member.restarts > self.restarts) {
            (self.reached, self.is_spoilt) = (None, true);
        }
        self.restarts = self.restarts.max(message.member.restarts);

        match (message.event, age) {
            (Event::TakeLeadership, _) => Err(Refusal::Turn),
            (Event::NotLeader, Age::Current) => {
                self.ended = self.ended.max(message.term);
                self.resign();
                Ok(if message.member.gates_only { Goal::Nothing } else { Goal::Demoted })
            }
            // A late `notLeader` must not cost the pod its next term.
            (Event::NotLeader, _) if self.leads() => Err(holder::Refusal::OtherTerm.into()),
            (Event::NotLeader, _) => {
                self.is_follower = true;
                Ok(Goal::Demoted)
            }
            (Event::StateChanged, Age::Overtaken) => Ok(Goal::Nothing),
            (_, Age::Overtaken) => Err(Refusal::Outdated),
            (_, Age::Before(later)) => Err(Refusal::EarlierTerm(later)),
            (Event::StateChanged, Age::Current) => self.hear_state(message),
            (Event::StillLeader, Age::Current) => Ok(self.holder.hear(message, now).map(|_| Goal::Nothing)?),
            (Event::IsLeader, Age::Current) => self.hear_promotion(message, now),
        }
    }

    fn hear_state(&mut self, message: &Message) -> Result<Goal, Refusal> {
        let is_named = message.leader.is_some() && self.standing.leader.is_none();
        match &message.leader {
            _ if self.leads() => Ok(Goal::Nothing),
            Some(_) if is_named => Err(Refusal::NotPromoted),
            leader => {
                self.is_follower = true;
                // With no leader the answer waits for no hook, so that nothing holds up the news of the next leader.
                Ok(if leader.is_some() { Goal::Settled } else { Goal::Nothing })
            }
        }
    }

    fn hear_promotion(&mut self, message: &Message, now: u64) -> Result<Goal, Refusal> {
        let term = message.term.filter(|term| self.ended < Some(*term)).ok_or(Refusal::Outdated)?;
        let is_fresh = match message.grant {
            Some(_) => matches!(self.holder.hear(message, now)?, Order::Start(_) | Order::Prolong(_)),
            None => message.member.nonce == Some(self.reading(now).nonce),
        };
        is_fresh.then_some(()).ok_or(Refusal::Outdated)?;
        (self.leads, self.is_follower) = (Some(term), false);
        Ok(Goal::Promoted(term))
    }

    /// The next hook to run. A server that may lead is demoted before it follows.
    pub fn due(&self) -> Option<Hook> {
        let wanted = match self.leads {
            Some(term) => Hook::Promote(term),
            None if !self.is_follower => return None,
            None if !self.is_demoted() => Hook::Demote,
            None => Hook::Follow(self.standing.term, self.standing.leader.clone()?),
        };
        Some(wanted).filter(|wanted| self.reached.as_ref() != Some(wanted))
    }

    fn is_demoted(&self) -> bool {
        matches!(self.reached, Some(Hook::Demote | Hook::Follow(..)))
    }

    pub fn begin(&mut self, hook: &Hook) {
        self.reached = matches!(hook, Hook::Follow(..)).then_some(Hook::Demote);
        self.is_spoilt = false;
    }

    pub fn finish(&mut self, hook: &Hook, has_succeeded: bool) {
        if has_succeeded && !self.is_spoilt {
            self.reached = Some(hook.clone());
        } else if !has_succeeded && self.leads.is_some_and(|term| *hook == Hook::Promote(term)) {
            self.resign();
        }
    }

    /// The answer to an event with this goal. `None` while a hook has yet to decide it.
    pub fn answer(&self, goal: Goal) -> Option<Result<(), Refusal>> {
        match goal {
            Goal::Nothing => Some(Ok(())),
            Goal::Promoted(term) if self.leads != Some(term) => Some(Err(Refusal::Outdated)),
            Goal::Demoted if self.leads() => Some(Err(holder::Refusal::OtherTerm.into())),
            Goal::Demoted => self.is_demoted().then_some(Ok(())),
            Goal::Promoted(_) | Goal::Settled => self.due().is_none().then_some(Ok(())),
        }
    }

    /// Whether the server has the role that the operator wants. In a handover, a demoted server has yet to follow.
    pub fn has_its_role(&self) -> bool {
        let awaits_leader = self.reached == Some(Hook::Demote) && self.standing.is_handing_over;
        self.reached.is_some() && self.due().is_none() && !awaits_leader
    }

    pub fn route(&self) -> Route {
        self.standing.route(self.leads.is_some_and(|term| self.reached == Some(Hook::Promote(term))))
    }
}
