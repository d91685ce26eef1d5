//! Where the claimed term stands.

use std::sync::Arc;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};

use super::{
    Lane, Pod, Step, health,
    memory::Ending,
    notify,
    probe::{self, Verdict},
    request::Request,
    scene::Scene,
    turn,
};
use crate::api::{Claim, EndReason, PastTerm, Token, keys::PodKey};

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
    /// The pod must be released.
    Ending(&'a Arc<Pod>, EndReason),
    /// No write can make the pod leader of this term any more, but it has yet to be told.
    Released(&'a Arc<Pod>, EndReason),
    /// Another term may begin.
    Over(EndReason, Timestamp),
}

impl<'a> Term<'a> {
    pub fn of(scene: &Scene<'a>, request: &Request<'_>) -> Option<Self> {
        let status = &scene.election.status;
        let (token, claim) = status.term.zip(status.claim.as_ref())?;
        Some(Self { token, claim, stage: stage(scene, request, token, claim) })
    }

    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Over(..))
    }

    pub fn is_released(&self) -> bool {
        matches!(self.stage, Stage::Released(..) | Stage::Over(..))
    }

    /// What to remember, since the cause may have passed by the time the history is written.
    pub fn ending(&self, scene: &Scene<'_>) -> Option<Ending> {
        let (token, remembered) = (self.token, scene.memory.ending.clone().filter(|ending| ending.token == self.token));
        match self.stage {
            Stage::Ending(pod, reason) => {
                let successor = match probe::judge(scene, pod) {
                    Verdict::Depose(successor) => Some(successor.uid.clone()),
                    _ => remembered.filter(|ending| ending.reason == reason).and_then(|ending| ending.successor),
                };
                Some(Ending { token, reason, at: scene.now.wall, successor })
            }
            Stage::Over(reason, at) => remembered.or(Some(Ending { token, reason, at, successor: None })),
            Stage::Unseen | Stage::Released(..) => remembered,
            Stage::Claimed(_) | Stage::Leading(_) => None,
        }
    }

    /// The term's entry in the history, once it is over.
    pub fn past(&self) -> Option<PastTerm> {
        let Stage::Over(reason, at) = self.stage else { return None };
        let from = self.claim.since.clone();
        Some(PastTerm { term: self.token, pod: self.claim.pod.clone(), to: MicroTime(at.max(from.0)), from, reason })
    }
}

fn stage<'a>(scene: &Scene<'a>, request: &Request<'_>, token: Token, claim: &Claim) -> Stage<'a> {
    if let Some(past) = scene.election.status.history.first().filter(|past| past.term == token) {
        return Stage::Over(past.reason, past.to.0);
    }
    let remembered = scene.memory.ending.as_ref().filter(|ending| ending.token == token);
    let at = remembered.map_or(scene.now.wall, |ending| ending.at);
    if scene.memory.gone.as_ref() == Some(&claim.pod_uid) {
        return Stage::Over(remembered.map_or(EndReason::PodDeleted, |ending| ending.reason), at);
    }
    let Some(pod) = scene.pod(&claim.pod_uid) else { return Stage::Unseen };
    let marks = scene.marks(pod);

    // Trouble with the seat comes last: a pod keeps its place after that, and must not if anything else applies.
    let reason = health::pod_trouble(scene.election, claim, pod)
        .or(matches!(request, Request::Granted(_)).then_some(EndReason::SteppedDown))
        .or_else(|| matches!(probe::judge(scene, pod), Verdict::Depose(_)).then_some(EndReason::ProbeFailed))
        .or_else(|| notify::verdict(scene, token))
        .or_else(|| turn::deadline(scene, claim).filter(|at| *at <= scene.now.wall).map(|_| EndReason::TimeUp));
    if marks.token(PodKey::Ended) >= Some(token) {
        // The release itself retires a pod that leads once, so that says nothing about why.
        let presumed = reason.filter(|reason| *reason != EndReason::Retired || !turn::leads_once(scene));
        let reason = remembered.map(|ending| ending.reason).or(presumed).unwrap_or(EndReason::Unknown);
        // Once the term is over it stays so, though the probe's results are forgotten.
        let awaited =
            reason != EndReason::ProbeFailed && !probe::has_failed(scene, pod) && scene.memory.over != Some(token);
        return if awaited && notify::owes_farewell(scene, pod, token, reason) {
            Stage::Released(pod, reason)
        } else {
            Stage::Over(reason, at)
        };
    }
    // A release that is on its way ends the term even if its cause passes, and that cause decides who leads next.
    let in_flight = scene.memory.in_flight.get(&Lane::Pod(pod.uid.clone())).map(Box::as_ref);
    let releasing = remembered.filter(|_| matches!(in_flight, Some(Step::Release { .. })));
    match reason.or(releasing.map(|ending| ending.reason)).or_else(|| health::seat_trouble(scene, claim)) {
        Some(reason) => Stage::Ending(pod, reason),
        None if marks.leads() && marks.token(PodKey::Term) == Some(token) && scene.is_member_labelled(pod) => {
            Stage::Leading(pod)
        }
        None => Stage::Claimed(pod),
    }
}
