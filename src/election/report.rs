//! The election's status, apart from its conditions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::{
    Connection,
    conditions::{self, Progress},
    notify,
    observe::Mismatch,
    request::Request,
    scene::{Place, Scene},
    term::{Stage, Term},
};
use crate::api::{self, Claim, Leader, Participant, Status, Token};

/// The status as it should be, unless this is no time to say.
pub fn status<'a>(
    scene: &Scene<'a>,
    term: Option<Term<'a>>,
    request: &Request<'_>,
    progress: &Progress<'_>,
) -> Option<Status> {
    let election = scene.election;
    // The queue is about to be read. Saying so would make every restart of the operator look like an outage.
    let reading = scene.queue.is_none() && !scene.is_cut_off() && scene.connection() != Connection::Suspended;
    if election.deleted || reading {
        return None;
    }
    let mut status = election.status.clone();
    status.observed_generation = election.generation;
    status.path = scene.facts.zookeeper.path.as_ref().map(ToString::to_string);
    status.leader = leader(scene, term);
    status.refused_request = match request {
        // The successor can drop out after the leader has obeyed. That is no refusal.
        Request::Refused(refused) if !obeyed(term, refused) => Some(refused.clone()),
        _ => None,
    };
    close_history(&mut status, term);
    list_participants(scene, &mut status);

    conditions::update(scene, term, progress, &mut status);
    Some(status)
}

/// The status that begins a term. It names no leader, so that nobody pairs the old leader with the new token.
pub fn with_claim(scene: &Scene<'_>, previous: Option<Term<'_>>, token: Token, claim: Claim) -> Status {
    let mut status = scene.election.status.clone();
    close_history(&mut status, previous);
    conditions::announce_handover(scene, &claim.pod, &mut status);
    status.term = Some(token);
    status.claim = Some(claim);
    status.leader = None;
    list_participants(scene, &mut status);
    status
}

fn obeyed(term: Option<Term<'_>>, refused: &api::RefusedRequest) -> bool {
    term.is_some_and(|term| {
        matches!(term.stage, Stage::Over(api::EndReason::SteppedDown, _))
            && refused.step_down.parse().ok() == Some(term.token)
    })
}

fn close_history(status: &mut Status, term: Option<Term<'_>>) {
    if let Some(past) = term.and_then(|term| term.past()).filter(|past| status.history.first() != Some(past)) {
        status.history.insert(0, past);
        status.history.truncate(api::MAX_HISTORY);
    }
}

fn leader<'a>(scene: &Scene<'a>, term: Option<Term<'a>>) -> Option<Leader> {
    let reported = scene.election.status.leader.as_ref();
    match term {
        Some(Term { stage: Stage::Leading(pod), token, claim }) if notify::is_welcomed(scene, token, claim) => {
            return Some(Leader { id: scene.shown_id(pod), pod: Some(pod.name.clone()), since: claim.since.clone() });
        }
        // A pod that led has its label until it is released.
        Some(term) if !term.is_released() => return reported.cloned(),
        _ => {}
    }
    let foreign = reported.filter(|leader| leader.pod.is_none() && !scene.is_cut_off());
    let Some(queue) = &scene.queue else { return foreign.cloned() };
    let id = queue
        .first()
        .filter(|head| {
            !head.ours && head.seat.recipe().is_some() && matches!(head.mismatch, None | Some(Mismatch::NoMember))
        })?
        .seat
        .id();
    let since =
        foreign.filter(|leader| leader.id == id).map_or(MicroTime(scene.now.wall), |leader| leader.since.clone());
    Some(Leader { id, pod: None, since })
}

fn list_participants(scene: &Scene<'_>, status: &mut Status) {
    status.participants = participants(scene, status.leader.as_ref().map(|leader| leader.pod.as_deref()));
    if let Some(queue) = &scene.queue {
        status.participant_count = i64::try_from(queue.len()).ok();
    }
}

/// `leader` is the leader's pod, which a foreign leader lacks.
pub fn participants(scene: &Scene<'_>, leader: Option<Option<&str>>) -> Vec<Participant> {
    let participant = |place: &Place<'_>| Participant {
        id: place.seat.id(),
        pod: place.pod.map(|pod| pod.name.clone()),
        is_leader: false,
    };
    // Without a queue the list stays as it was: it is the order in which members rejoin if their seats have expired.
    let mut participants: Vec<Participant> = match &scene.queue {
        Some(queue) => queue.iter().take(api::MAX_PARTICIPANTS).map(participant).collect(),
        None => scene.election.status.participants.clone(),
    };
    if let Some(first) = participants.first_mut() {
        first.is_leader = leader == Some(first.pod.as_deref());
    }
    participants
}
