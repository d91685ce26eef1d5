//! The election's conditions.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

use super::{candidates, connections, leader_elected, pause, problems, progress::Progress, turns};
use crate::{
    api::{self, Condition, Reason, Status, Truth},
    election::{
        model::{ConditionValue, Connection, Problem, blocked},
        term::State,
        view::View,
    },
    util::text::printable,
};

pub fn update(state: &State<'_>, progress: &Progress<'_>, status: &mut Status) {
    let (view, problem) = (state.view, problems::first(state, progress));
    let verdicts = [
        (Condition::READY, ready(state, status, progress, problem.as_ref())),
        (Condition::LEADER_ELECTED, leader_elected::judge(state, status.leader.as_ref(), progress)),
        (Condition::CONNECTED, connected(view)),
        (
            Condition::STALLED,
            problem.map_or((false, Reason::NotStalled, String::new()), |it| (true, it.reason, it.message)),
        ),
    ];
    for (kind, verdict) in verdicts.into_iter().chain(pause::judge(state).map(|paused| (Condition::PAUSED, paused))) {
        set_condition(view, status, kind, verdict);
    }
}

pub fn announce_handover(view: &View<'_>, pod: &str, status: &mut Status) {
    set_condition(view, status, Condition::LEADER_ELECTED, leader_elected::handing_over(pod));
}

pub fn announce_freeze(view: &View<'_>, status: &mut Status) {
    let why = view.election.invalid.as_deref().unwrap_or_default();
    let message = format!(
        "the leader, labels and Services stay as they are, and no leader is replaced, until the spec is mended or the \
         operator upgraded: {why}"
    );
    set_condition(view, status, Condition::READY, (false, Reason::InvalidSpec, message.clone()));
    set_condition(view, status, Condition::STALLED, (true, Reason::InvalidSpec, message));
    if status.leader.is_none() {
        set_condition(view, status, Condition::LEADER_ELECTED, blocked());
    }
}

fn ready(state: &State<'_>, status: &Status, progress: &Progress<'_>, stalled: Option<&Problem>) -> ConditionValue {
    let (view, election) = (state.view, state.view.election);
    let was_ready =
        election.status.holds(Condition::READY) && election.status.observed_generation == election.generation;
    if let Some(problem) = stalled {
        (false, problem.reason, problem.message.clone())
    } else if let Some(failure) = progress.failures(view).next() {
        (false, Reason::WriteFailed, failure.message)
    } else if view.is_cut_off() || (view.queue.is_none() && !was_ready) {
        (false, Reason::Disconnected, connected(view).2)
    } else if progress.wanted.is_empty() || was_ready {
        running(state, status)
    } else {
        (false, Reason::Progressing, "seats, labels and Services are being written".to_owned())
    }
}

fn running(state: &State<'_>, status: &Status) -> ConditionValue {
    let view = state.view;
    if let Some((rival, more)) = view.facts.rivals.split_first() {
        let others = if more.is_empty() {
            format!("election {rival}")
        } else {
            format!("election {rival} and {} more", more.len())
        };
        let cure = view.seats.remedy_for_shared_path();
        let message = format!(
            "the path is also that of {others}, so only one of their pods leads; {cure}, or if that is meant, set \
             sharedPath: true on each"
        );
        return (true, Reason::SharedPath, message);
    }
    if let Some(gap) = connections::gap(view).or_else(|| turns::failure(view, status)) {
        return (true, gap.reason, gap.message);
    }
    if let Some(paused @ (true, ..)) = pause::judge(state) {
        return paused;
    }
    if let Some(doubt) = candidates::doubt(state) {
        return (true, doubt.reason, doubt.message);
    }
    if let Some(granted) = view.facts.zookeeper.short_timeout {
        let message = format!(
            "ZooKeeper granted a session of {granted:?}, too short for a standby to adopt the seats of a killed replica; \
             raise sessionTimeoutSeconds, or the server's maxSessionTimeout"
        );
        return (true, Reason::ShortSession, message);
    }
    let remark = view.places().iter().find(|place| place.recipe.is_none()).map(|stray| {
        format!("; the child \"{}\" of the path is not a seat, and Curator lists it as a participant", stray.seat.name)
    });
    (true, Reason::Running, format!("Kubernetes reflects ZooKeeper{}", remark.unwrap_or_default()))
}

fn connected(view: &View<'_>) -> ConditionValue {
    let (ensemble, connection) = (&view.election.spec.ensemble, view.connection());
    let message = match connection {
        Connection::Connected | Connection::Reconnected => "the session is alive".to_owned(),
        Connection::Connecting | Connection::Suspended => {
            format!("the connection to ensemble {ensemble} dropped; the session has not expired yet")
        }
        Connection::Lost => format!("there is no session with ensemble {ensemble}"),
    };
    (connection.is_up(), connection.reason(), message)
}

fn set_condition(view: &View<'_>, status: &mut Status, kind: &str, (holds, reason, message): ConditionValue) {
    let truth = if holds { Truth::True } else { Truth::False };
    let unchanged =
        status.condition(kind).filter(|old| old.status == truth).map(|old| old.last_transition_time.clone());
    let condition = Condition {
        kind: kind.to_owned(),
        status: truth,
        reason: reason.to_string(),
        message: printable(&message, api::MAX_MESSAGE),
        // Kubernetes keeps these in whole seconds.
        last_transition_time: unchanged
            .unwrap_or(Time(Timestamp::from_second(view.now.wall.as_second()).unwrap_or_default())),
        observed_generation: view.election.generation,
    };
    match status.conditions.iter_mut().find(|old| old.kind == kind) {
        Some(old) => *old = condition,
        None => status.conditions.push(condition),
    }
}
