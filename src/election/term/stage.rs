//! Where the claimed term stands.

use std::sync::Arc;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};

use super::{ending, grants, listener, request::Request, turns};
use crate::{
    api::{Cause, Claim, EndReason, EndedPod, PastTerm, Token, keys::PodKey},
    election::{
        model::{ApiStep, Lane, Pod, Step},
        view::{Bar, Ineligibility, View},
    },
};

/// The term that the status names: running, ending, or the last that has ended.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    pub token: Token,
    pub claim: &'a Claim,
    pub stage: Stage<'a>,
}

#[derive(Clone, Copy)]
pub enum Stage<'a> {
    /// The cache lacks the pod. It may be gone, or the cache may lag.
    Unseen,
    /// Nothing speaks against the term, but the pod lacks some of a leader's keys.
    Claimed(&'a Arc<Pod>),
    Leading(&'a Arc<Pod>),
    /// The pod must be demoted.
    Ending(&'a Arc<Pod>, EndReason),
    /// No write can make the pod leader of this term any more, but the pod has yet to be told.
    Demoted(&'a Arc<Pod>, EndReason),
    /// The pod is demoted or gone and cannot be told, and its grant has yet to run out.
    Lapsing(EndReason, Timestamp),
    /// Another term may begin.
    Over(EndReason, Timestamp),
}

impl<'a> Term<'a> {
    pub fn of(view: &View<'a>, request: &Request<'_>) -> Option<Self> {
        let (token, claim) = view.record.term()?;
        Some(Self { token, claim, stage: stage(view, request, token, claim) })
    }

    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Over(..))
    }

    pub fn is_demoted(&self) -> bool {
        matches!(self.stage, Stage::Demoted(..) | Stage::Lapsing(..) | Stage::Over(..))
    }

    pub fn end_reason(self) -> Option<EndReason> {
        match self.stage {
            Stage::Ending(_, reason) | Stage::Demoted(_, reason) => Some(reason),
            Stage::Lapsing(reason, _) | Stage::Over(reason, _) => Some(reason),
            Stage::Unseen | Stage::Claimed(_) | Stage::Leading(_) => None,
        }
    }

    /// Whether a foreign contender has led since, so that how it ended no longer bears on who is next.
    pub fn is_superseded(&self, view: &View<'_>) -> bool {
        view.record.foreign_contender_leads() || view.term_memory.is_superseded
    }

    /// Whether the term was ended because its pod failed the probe.
    pub fn was_deposed(self) -> bool {
        self.end_reason().is_some_and(|reason| reason.policy().pod == EndedPod::Unresponsive)
    }

    /// The leader, once it has its label and has been told: from then on Services may point at it.
    pub fn serving(&self, view: &View<'_>) -> Option<&'a Arc<Pod>> {
        match self.stage {
            Stage::Leading(pod) if listener::has_accepted(view) => Some(pod),
            _ => None,
        }
    }

    /// The name of the term's seat.
    pub fn seat(&self, view: &View<'a>) -> &'a str {
        if self.is_over() { &self.claim.seat } else { view.seat_of_running_term(self.claim) }
    }

    /// Whether nothing speaks against the term.
    pub fn goes_on(&self) -> bool {
        matches!(self.stage, Stage::Claimed(_) | Stage::Leading(_))
    }

    /// The term's entry in the history, once it is over.
    pub fn past(&self, view: &View<'_>) -> Option<PastTerm> {
        let Stage::Over(reason, at) = self.stage else { return None };
        if let Some(stored) = view.record.end_of_term() {
            return Some(stored.clone());
        }
        Some(self.entry(view, reason, self.detail(view, reason), at))
    }

    pub fn entry(&self, view: &View<'_>, reason: EndReason, detail: Option<String>, at: Timestamp) -> PastTerm {
        let (pod, from) = (self.claim.pod.clone(), self.claim.since.clone());
        PastTerm {
            term: self.token,
            pod,
            to: MicroTime(at.max(from.0)),
            from,
            reason,
            detail,
            not_started: turns::is_unstarted(view),
        }
    }

    /// Whether the term was a turn that has ended before its work started.
    pub fn never_started(&self, view: &View<'_>) -> bool {
        let remembered = || self.end_reason().is_some() && turns::is_unstarted(view);
        view.record.end_of_term().map_or_else(remembered, |past| past.not_started)
    }

    /// The detail for the history, as it was when this reason first ended the term.
    pub fn detail(&self, view: &View<'_>, reason: EndReason) -> Option<String> {
        match view.term_memory.first_ending().filter(|ending| ending.reason == reason) {
            Some(ending) => ending.detail.clone(),
            None => ending::detail(view, self.token, self.claim, view.pod(&self.claim.pod_uid)?, reason),
        }
    }
}

fn stage<'a>(view: &View<'a>, request: &Request<'_>, token: Token, claim: &'a Claim) -> Stage<'a> {
    if let Some(past) = view.record.end_of_term() {
        return Stage::Over(past.reason, past.to.0);
    }
    let remembered = view.term_memory.first_ending();
    let at = remembered.map_or(view.now.wall, |ending| ending.at);
    let may_act = || grants::may_act_until(view, claim).is_some();
    if view.memory.members.gone.as_ref() == Some(&claim.pod_uid) {
        let reason = remembered.map_or(EndReason::PodDeleted, |ending| ending.reason);
        return match &view.term_memory.gated_pod {
            _ if may_act() => Stage::Lapsing(reason, at),
            Some(pod) if claim.grant.is_none() && listener::owes_not_leader(view, pod, token, reason) => {
                Stage::Demoted(pod, reason)
            }
            _ => Stage::Over(reason, at),
        };
    }
    let Some(pod) = view.pod(&claim.pod_uid) else { return Stage::Unseen };
    let keys = view.keys_of(pod);

    let reason = ending::cause_at_pod(view, request, claim, pod);
    if keys.token(PodKey::Ended) >= Some(token) {
        // The demotion itself retires a pod that leads once, so being retired does not say why the term ended.
        let presumed = reason.filter(|reason| *reason != EndReason::Retired || !turns::leads_once(view));
        let reason = remembered.map(|ending| ending.reason).or(presumed).unwrap_or(EndReason::Unknown);
        return match claim.grant {
            Some(_) if may_act() && listener::can_be_called(view, pod) => Stage::Demoted(pod, reason),
            Some(_) if may_act() => Stage::Lapsing(reason, at),
            None if listener::owes_not_leader(view, pod, token, reason) => Stage::Demoted(pod, reason),
            _ => Stage::Over(reason, at),
        };
    }
    // A demotion that is on its way ends the term even if its cause passes.
    let in_flight = view.memory.lanes.step_in(&Lane::Pod(pod.uid.clone()));
    let first = remembered.map(|ending| ending.reason);
    let demoting = first.filter(|_| matches!(in_flight, Some(Step::Api(ApiStep::Demote { .. }))));
    // The first reason stays when another comes, unless the first was ZooKeeper's and would keep the pod its place. An
    // observed pod that has lost its seat fails the probe for that very reason.
    let first_own = first.filter(|first| first.policy().cause != Cause::ZooKeeper || !view.seats.chooses_leader());
    let reason = reason.or(demoting).map(|latest| first_own.unwrap_or(latest));
    match reason
        .or_else(|| ending::seat_cause(view, token, claim, pod).filter(|it| !ending::is_held_back(view, pod, *it)))
    {
        // The pod has led on since it was deleted, and whatever ends its term follows from the deletion.
        Some(_)
            if pod.terminating
                && view.seats.bar(Ineligibility::Terminating) != Bar::Everything
                && !view.election.deleted =>
        {
            Stage::Ending(pod, EndReason::PodDeleted)
        }
        Some(reason) => Stage::Ending(pod, reason),
        None if keys.leads() && keys.has_term(token) && view.is_member_labelled(pod) => Stage::Leading(pod),
        None => Stage::Claimed(pod),
    }
}
