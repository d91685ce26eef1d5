//! The only code that changes who leads.
//!
//! A pod is promoted by a write that is conditional on a version read *before* the claim was stored, and a claim is
//! replaced only after a write that changed its pod. So of a late promotion and the release that follows it, either
//! the promotion fails or the release undoes it, and two pods never have the leader role together.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::{
    Lane, Marks, Pod, Step,
    lineup::Lineup,
    marks,
    queue::Seat,
    report,
    scene::Scene,
    term::{Stage, Term},
    turn,
};
use crate::api::{
    Claim, Token,
    keys::{self, PodKey},
};

/// The step that ends the claimed term, if it must end.
pub fn demote(scene: &Scene<'_>, term: Term<'_>) -> Option<Step> {
    match term.stage {
        Stage::Unseen => Some(Step::FindPod { name: term.claim.pod.clone(), uid: term.claim.pod_uid.clone() }),
        Stage::Ending(pod, _) => Some(release(scene, pod, term.token)),
        _ => None,
    }
}

fn release(scene: &Scene<'_>, pod: &Arc<Pod>, token: Token) -> Step {
    let mut marks = pod.marks(&scene.election.name).clone();
    // In the same write, so that no crash can give the pod a second turn. One that never began does not count.
    if turn::leads_once(scene) && marks.token(PodKey::Term) == Some(token) && !marks.has(PodKey::Retired) {
        marks.set(PodKey::Retired, Some(format!("after turn {token}")));
    }
    marks.set(PodKey::Role, (scene.is_eligible(pod) && !marks.has(PodKey::Retired)).then_some(keys::FOLLOWER));
    marks.set(PodKey::Term, None::<Token>);
    marks.set(PodKey::Ended, Some(token));
    Step::Release { pod: pod.clone(), marks }
}

/// The next step towards making the first in the queue the leader.
pub fn promote<'a>(scene: &Scene<'a>, term: Option<Term<'a>>, lineup: &Lineup<'a>) -> Option<Step> {
    let (seat, pod) = lineup.head().filter(|(seat, _)| seat.held || scene.observes())?;
    if !scene.connection().is_up() || is_being_deleted(scene, &seat.name) || !marks::is_clear(scene, term) {
        return None;
    }
    match term {
        Some(Term { stage: Stage::Claimed(pod), token, .. }) => Some(label(scene, pod, token)),
        Some(term) if !term.is_over() => None,
        _ if turn::next_start(scene).is_some() => None,
        _ => claim(scene, term, seat, pod),
    }
}

fn is_being_deleted(scene: &Scene<'_>, seat: &str) -> bool {
    matches!(scene.memory.in_flight.get(&Lane::Seats).map(Box::as_ref), Some(Step::Reseat(change)) if change.leave.iter().any(|name| name == seat))
}

fn claim<'a>(scene: &Scene<'a>, previous: Option<Term<'a>>, seat: &Seat, pod: &'a Arc<Pod>) -> Option<Step> {
    // The member label comes first, so that moving a Service to the pod is the only write that endpoints wait for.
    if !scene.is_member_labelled(pod) || !scene.marks(pod).has(PodKey::Role) {
        return None;
    }
    let zxid = match &scene.memory.ticket {
        _ if scene.observes() => &seat.czxid,
        Some((proved, zxid)) if *proved == seat.name => zxid,
        _ => return Some(Step::TakeToken { seat: seat.name.clone() }),
    };
    // The zxid orders terms across clusters. The last token keeps them rising after ZooKeeper has lost its data.
    let token = scene.election.status.term.map_or(Token(*zxid), |last| last.next().max(Token(*zxid)));
    if scene.marks(pod).token(PodKey::Ended) >= Some(token) {
        // This was not written for a term of ours, and would end the new one at once.
        let mut marks = scene.marks(pod).clone();
        marks.set(PodKey::Ended, None::<Token>);
        return Some(Step::Mark { pod: pod.clone(), marks });
    }
    let claim = Claim {
        pod: pod.name.clone(),
        pod_uid: pod.uid.clone(),
        seat: seat.name.clone(),
        restarts: pod.restarts,
        since: MicroTime(scene.now.wall),
    };
    let status = report::with_claim(scene, previous, token, claim);
    Some(Step::Claim { election: scene.election.clone(), status, pod: pod.clone() })
}

fn label(scene: &Scene<'_>, pod: &Arc<Pod>, token: Token) -> Step {
    let mut marks: Marks = pod.marks(&scene.election.name).clone();
    marks.set(PodKey::Role, Some(keys::LEADER));
    marks.set(PodKey::Member, Some(&pod.uid));
    marks.set(PodKey::Term, Some(token));
    let promote = Step::Promote { pod: pod.clone(), marks, not_after: scene.facts.zookeeper.safe_until };

    let in_flight = scene.memory.in_flight.contains_key(&promote.lane());
    let backing_off = scene.memory.retry_at(&promote).is_some_and(|at| at > scene.now.instant);
    if scene.memory.permit == Some((token, pod.version)) || in_flight || backing_off {
        // In the last two cases the step is only wanted, not started: without a permit it never gets that far.
        return promote;
    }
    // Storing the same claim again changes nothing, but proves that it still stood after the pod had this version.
    Step::Claim { election: scene.election.clone(), status: scene.election.status.clone(), pod: pod.clone() }
}
