//! The election's status.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{MicroTime, Time},
    jiff::Timestamp,
};

use super::{
    Connection, FaultKind, Lane, Problem, Step, health, notify,
    request::Request,
    routing,
    scene::{Place, Scene},
    term::{Stage, Term},
    turn,
};
use crate::api::{self, Claim, Condition, Leader, Participant, Status, Token, Truth, text::printable};

/// How far the operator has come with what it wants.
pub struct Progress<'a> {
    pub wanted: &'a [Step],
    /// Every steered Service points at our leader.
    pub routed: bool,
}

/// Whether a condition holds, its reason and its message.
type Verdict = (bool, &'static str, String);

pub const HANDING_OVER: &str = "HandingOver";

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

    let stalled = problem(scene, progress);
    let verdicts = [
        (Condition::READY, ready(scene, progress, stalled.as_ref())),
        (Condition::LEADER_ELECTED, elected(scene, term, status.leader.as_ref(), progress)),
        (Condition::CONNECTED, connected(scene)),
        (Condition::STALLED, stalled.map_or((false, "NotStalled", String::new()), |it| (true, it.reason, it.message))),
    ];
    for (kind, verdict) in verdicts {
        set_condition(scene, &mut status, kind, verdict);
    }
    Some(status)
}

/// The status that begins a term. It names no leader, so that nobody pairs the old leader with the new token.
pub fn with_claim(scene: &Scene<'_>, previous: Option<Term<'_>>, token: Token, claim: Claim) -> Status {
    let mut status = scene.election.status.clone();
    close_history(&mut status, previous);
    set_condition(scene, &mut status, Condition::LEADER_ELECTED, handing_over(&claim.pod));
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
    let id = queue.first().filter(|head| !head.ours && head.seat.recipe().is_some())?.seat.id();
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

fn problem(scene: &Scene<'_>, progress: &Progress<'_>) -> Option<Problem> {
    let invalid = || scene.election.invalid.clone().map(|message| Problem { reason: "InvalidSpec", message });
    let refused_seat = || {
        let (purpose, fault) =
            faults(scene, progress, Some(&Lane::Seats)).find(|(_, fault)| fault.kind == FaultKind::Refused)?;
        Some(Problem { reason: "AccessDenied", message: format!("cannot {purpose}: {}", fault.message) })
    };
    invalid()
        .or_else(|| scene.facts.zookeeper.problem.clone())
        .or_else(refused_seat)
        .or_else(|| health::path_trouble(scene))
        .or_else(|| routing::conflict(scene))
}

fn faults<'a>(
    scene: &Scene<'a>,
    progress: &Progress<'_>,
    lane: Option<&Lane>,
) -> impl Iterator<Item = (String, &'a super::Fault)> {
    let memory = scene.memory;
    progress.wanted.iter().filter(move |step| lane.is_none_or(|lane| step.lane() == *lane)).filter_map(move |step| {
        // A promotion that failed is tried again through a claim.
        let purpose = match step {
            Step::Claim { pod, .. } if memory.fault(&step.purpose()).is_none() => Step::promotion_of(pod),
            _ => step.purpose(),
        };
        memory.fault(&purpose).map(|fault| (purpose, fault))
    })
}

fn ready(scene: &Scene<'_>, progress: &Progress<'_>, stalled: Option<&Problem>) -> Verdict {
    let election = scene.election;
    let was_ready =
        election.status.holds(Condition::READY) && election.status.observed_generation == election.generation;
    if let Some(problem) = stalled {
        (false, problem.reason, problem.message.clone())
    } else if let Some((purpose, fault)) = faults(scene, progress, None).next() {
        (false, "WriteFailed", format!("cannot {purpose}: {}", fault.message))
    } else if scene.is_cut_off() || (scene.queue.is_none() && !was_ready) {
        (false, "Disconnected", connected(scene).2)
    } else if progress.wanted.is_empty() || was_ready {
        let stray = scene.places().iter().find(|place| place.seat.recipe().is_none());
        let remark = stray.map(|stray| {
            format!(
                "; the child \"{}\" of the path is not a seat, and Curator lists it as a participant",
                stray.seat.name
            )
        });
        (true, "Running", format!("Kubernetes reflects ZooKeeper{}", remark.unwrap_or_default()))
    } else {
        (false, "Progressing", "seats, labels and Services are being written".to_owned())
    }
}

fn elected(scene: &Scene<'_>, term: Option<Term<'_>>, leader: Option<&Leader>, progress: &Progress<'_>) -> Verdict {
    match leader {
        Some(Leader { pod: Some(pod), .. }) if progress.routed => (true, "PodLeads", format!("pod {pod} leads")),
        Some(Leader { pod: Some(pod), .. }) => {
            (false, HANDING_OVER, format!("labels and Services do not agree on pod {pod}"))
        }
        Some(Leader { id, .. }) => {
            (true, "ForeignLeader", format!("\"{id}\" leads, and is not one of this election's pods"))
        }
        None if scene.queue.is_none() => (false, "Disconnected", "nobody is promoted without ZooKeeper".to_owned()),
        None => {
            let eligible = |pod: &&std::sync::Arc<super::Pod>| scene.is_eligible(pod);
            let seated = scene.places().iter().filter_map(|place| place.pod).find(eligible);
            match seated.or_else(|| scene.facts.pods.iter().find(eligible)) {
                Some(_) if health::path_trouble(scene).is_some() => {
                    (false, "Blocked", "see the condition Stalled".to_owned())
                }
                Some(next) => match (turn::next_start(scene), turn::rejoin_at(scene, term)) {
                    _ if term.is_some_and(|term| !term.is_over()) => {
                        (false, HANDING_OVER, "a handover is under way".to_owned())
                    }
                    (Some(at), _) => {
                        (false, "BetweenTurns", format!("pod {} takes the next turn at {at:.0}", next.name))
                    }
                    (_, Some(at)) if seated.is_none() => (
                        false,
                        "BackingOff",
                        format!("the last terms failed or ended at once; pods join again at {at:.0}"),
                    ),
                    _ => handing_over(&next.name),
                },
                None if scene.facts.pods.iter().any(|pod| scene.election.selects(pod)) => {
                    (false, "NoEligibleMember", "every selected pod is unready, terminating or retired".to_owned())
                }
                None => (false, "NoMembers", "podSelector matches no pod".to_owned()),
            }
        }
    }
}

fn handing_over(pod: &str) -> Verdict {
    (false, HANDING_OVER, format!("pod {pod} is next"))
}

/// Curator's name for the state.
pub fn connection_reason(connection: Connection) -> &'static str {
    match connection {
        Connection::Connected => "Connected",
        Connection::Reconnected => "Reconnected",
        Connection::Connecting | Connection::Suspended => "Suspended",
        Connection::Lost => "Lost",
    }
}

fn connected(scene: &Scene<'_>) -> Verdict {
    let (ensemble, connection) = (&scene.election.spec.ensemble, scene.connection());
    let message = match connection {
        Connection::Connected | Connection::Reconnected => format!("the session with ensemble {ensemble} is alive"),
        Connection::Connecting | Connection::Suspended => {
            format!("the connection to ensemble {ensemble} dropped; the session has not expired yet")
        }
        Connection::Lost => format!("there is no session with ensemble {ensemble}"),
    };
    (connection.is_up(), connection_reason(connection), message)
}

fn set_condition(scene: &Scene<'_>, status: &mut Status, kind: &str, (holds, reason, message): Verdict) {
    let truth = if holds { Truth::True } else { Truth::False };
    let unchanged =
        status.condition(kind).filter(|old| old.status == truth).map(|old| old.last_transition_time.clone());
    let condition = Condition {
        kind: kind.to_owned(),
        status: truth,
        reason: reason.to_owned(),
        message: printable(&message, api::MAX_MESSAGE),
        // Kubernetes keeps these in whole seconds.
        last_transition_time: unchanged
            .unwrap_or(Time(Timestamp::from_second(scene.now.wall.as_second()).unwrap_or_default())),
        observed_generation: scene.election.generation,
    };
    match status.conditions.iter_mut().find(|old| old.kind == kind) {
        Some(old) => *old = condition,
        None => status.conditions.push(condition),
    }
}
