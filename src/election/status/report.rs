//! The election's status, apart from its conditions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::{conditions, next, progress::Progress, turns};
use crate::{
    api::{self, Claim, EndedPod, InstallationRef, Leader, Participant, PastTerm, Status, Token},
    election::{
        model::Work,
        term::{Request, Stage, State, Term, grants, old_leaders},
        view::{Place, View},
    },
    util::text::printable,
};

/// The status as it should be, unless this is no time to say. `wanted` are the steps that are still to be done.
pub fn current<'a>(state: &State<'a>, wanted: &'a [Work]) -> Option<Status> {
    let State { view, term, ref request, .. } = *state;
    let election = view.election;
    // Saying that the queue is not known would make every restart of the operator look like an outage.
    if election.deleted || view.is_reading() {
        return None;
    }
    let mut status = election.status.clone();
    status.observed_generation = election.generation;
    status.path = view.facts.zookeeper.path.as_ref().map(ToString::to_string);
    status.leader = leader(view, term);
    // A new leader must be reported at once. Anything else that depends on nodes would only be taken back.
    if view.facts.nodes.are_awaited && status.leader == election.status.leader {
        return None;
    }
    status.refused_request = match request {
        // The successor can drop out after the leader has obeyed. That is no refusal.
        Request::Refused(refused) if !obeyed(term, refused) => Some(refused.clone()),
        _ => None,
    };
    if let Some((claim, term)) = status.claim.as_mut().zip(term.filter(Term::goes_on)) {
        term.seat(view).clone_into(&mut claim.seat);
        recount_restarts(view, claim);
        claim.grant.iter_mut().for_each(|record| grants::widen(view, record));
    }
    close_history(view, &mut status, term);
    describe_queue(view, &mut status);
    next::describe(state, &mut status);

    conditions::update(state, &Progress { wanted }, &mut status);
    Some(signed(view, status))
}

/// Counts the restarts anew after an edit of `candidates.container`, so that the edit applies to the running term and
/// does not end it.
fn recount_restarts(view: &View<'_>, claim: &mut Claim) {
    let container = &view.election.spec.candidates().container;
    if let Some(pod) = view.pod(&claim.pod_uid).filter(|_| claim.container != *container) {
        (claim.restarts, claim.container) = (pod.restarts_of(container.as_deref()), container.clone());
    }
}

/// Names this installation in the status. That also answers a later installation that has asked whether it is there.
fn signed(view: &View<'_>, status: Status) -> Status {
    Status { operator: Some(InstallationRef::clone(&view.facts.operator)), ..status }
}

/// The status as it is, but for saying that the spec cannot be read, and naming no pod that is gone.
pub fn frozen(view: &View<'_>) -> Status {
    let mut status = Status { observed_generation: view.election.generation, ..view.election.status.clone() };
    if status.claim.as_ref().is_some_and(|claim| view.pod(&claim.pod_uid).is_none()) {
        status.leader.take_if(|leader| leader.pod.is_some());
    }
    conditions::announce_freeze(view, &mut status);
    signed(view, status)
}

/// The status that begins a term. It names no leader, so that nobody pairs the old leader with the new token.
pub fn with_claim(view: &View<'_>, previous: Option<Term<'_>>, token: Token, claim: Claim) -> Status {
    let mut status = view.election.status.clone();
    close_history(view, &mut status, previous);
    turns::note_request(view, previous, token, &mut status);
    conditions::announce_handover(view, &claim.pod, &mut status);
    status.term = Some(token);
    status.claim = Some(claim);
    status.leader = None;
    describe_queue(view, &mut status);
    signed(view, status)
}

/// The stored status, with the claim of its term written anew.
pub fn with_same_term(view: &View<'_>, claim: Claim) -> Status {
    Status { claim: Some(claim), ..view.election.status.clone() }
}

/// The stored status, with its term ended.
pub fn with_past_term(view: &View<'_>, past: PastTerm) -> Status {
    let mut status = view.election.status.clone();
    add_to_history(&mut status, past);
    status
}

/// The stored status, naming this installation or a question to it.
pub fn with_installation(view: &View<'_>, installation: InstallationRef) -> Status {
    Status { operator: Some(installation), ..view.election.status.clone() }
}

fn obeyed(term: Option<Term<'_>>, refused: &api::RefusedRequest) -> bool {
    term.is_some_and(|term| {
        matches!(term.stage, Stage::Over(reason, _) if reason.policy().cause.is_voluntary())
            && refused.step_down.parse().ok() == Some(term.token)
    })
}

fn close_history(view: &View<'_>, status: &mut Status, term: Option<Term<'_>>) {
    status.turns = turns::describe(view, term);
    status.old_leaders = old_leaders::list(view, term);
    if let Some(past) = term.and_then(|term| term.past(view)).filter(|past| status.history.first() != Some(past)) {
        add_to_history(status, past);
    }
    // The pod may answer only after its term has entered the history.
    if let Some((token, trouble)) = &view.memory.members.stop_trouble
        && let Some(past) = status.history.iter_mut().find(|past| past.term == *token)
        && let trouble = printable(trouble, api::MAX_DETAIL / 2)
        && !past.detail.as_ref().is_some_and(|detail| detail.starts_with(&trouble))
        && past.reason.policy().pod != EndedPod::NeverLed
    {
        let rest = past.detail.take().map(|detail| format!("; {detail}")).unwrap_or_default();
        past.detail = Some(printable(&format!("{trouble}{rest}"), api::MAX_DETAIL));
    }
}

fn add_to_history(status: &mut Status, past: PastTerm) {
    status.history.insert(0, past);
    status.history.truncate(api::MAX_HISTORY);
}

fn leader<'a>(view: &View<'a>, term: Option<Term<'a>>) -> Option<Leader> {
    let reported = view.election.status.leader.as_ref();
    if let Some(term) = term.filter(|term| !term.is_demoted()) {
        let since = term.claim.since.clone();
        let serving = term.serving(view).map(|pod| Leader {
            id: view.shown_id(pod),
            pod: Some(pod.name.clone()),
            node: pod.node.as_deref().map(str::to_owned),
            since,
        });
        // A pod that led has its label until it is demoted or gone.
        return serving.or_else(|| reported.filter(|_| !matches!(term.stage, Stage::Unseen)).cloned());
    }
    let foreign = reported.filter(|leader| leader.pod.is_none() && !view.is_cut_off());
    let Some(queue) = &view.queue else { return foreign.cloned() };
    let id = queue.first().filter(|_| view.seats.is_led_from_outside(view))?.shown_id();
    let since =
        foreign.filter(|leader| leader.id == id).map_or(MicroTime(view.now.wall), |leader| leader.since.clone());
    Some(Leader { id, pod: None, node: None, since })
}

fn describe_queue(view: &View<'_>, status: &mut Status) {
    status.when_disconnected = view.election.spec.when_disconnected.is_none().then(|| view.when_disconnected());
    status.participants = participants(view, status.leader.as_ref().map(|leader| leader.pod.as_deref()));
    if let Some(queue) = &view.queue {
        status.participant_count = i64::try_from(queue.len()).ok();
    }
}

/// `leader` is the leader's pod, which a foreign leader lacks.
pub fn participants(view: &View<'_>, leader: Option<Option<&str>>) -> Vec<Participant> {
    let participant = |place: &Place<'_>| Participant {
        id: place.shown_id(),
        pod: place.pod.map(|pod| pod.name.clone()),
        is_leader: false,
    };
    // Without a queue the list stays as it was: it is the order in which members rejoin if their seats have expired.
    let mut participants: Vec<Participant> = match &view.queue {
        Some(queue) => queue.iter().take(api::MAX_PARTICIPANTS).map(participant).collect(),
        None => view.election.status.participants.clone(),
    };
    if let Some(first) = participants.first_mut() {
        first.is_leader = leader == Some(first.pod.as_deref());
    }
    participants
}
