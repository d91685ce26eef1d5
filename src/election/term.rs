//! Where the claimed term stands.

use std::sync::Arc;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};

use super::{Pod, health, request::Request, scene::Scene};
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
    /// No write can make the pod leader of this term any more.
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
    let over = |presumed: EndReason| match scene.memory.ending.filter(|ending| ending.token == token) {
        Some(ending) => Stage::Over(ending.reason, ending.at),
        None => Stage::Over(presumed, scene.now.wall),
    };
    if scene.memory.gone.as_ref() == Some(&claim.pod_uid) {
        return over(EndReason::PodDeleted);
    }
    let Some(pod) = scene.pod(&claim.pod_uid) else { return Stage::Unseen };
    let marks = scene.marks(pod);

    // Trouble with the seat comes last: a pod keeps its place after that, and must not if anything else applies.
    let reason = health::pod_trouble(scene.election, claim, pod)
        .or(matches!(request, Request::Granted(_)).then_some(EndReason::SteppedDown));
    if marks.token(PodKey::Ended) >= Some(token) {
        return over(reason.unwrap_or(EndReason::Unknown));
    }
    match reason.or_else(|| health::seat_trouble(scene, claim)) {
        Some(reason) => Stage::Ending(pod, reason),
        None if marks.leads() && marks.token(PodKey::Term) == Some(token) && scene.is_member_labelled(pod) => {
            Stage::Leading(pod)
        }
        None => Stage::Claimed(pod),
    }
}
