//! What the status says of a Selector's turns.

use super::wording::whole_seconds;
use crate::{
    api::{EndedTurn, ProblemReason, RequestedTurn, Status, Token, TurnResult, TurnsStatus},
    election::{
        model::{Effect, Problem},
        term::{Stage, Term, next_turn},
        view::View,
    },
};

/// `None` if there is nothing to say.
pub fn describe(view: &View<'_>, term: Option<Term<'_>>) -> Option<TurnsStatus> {
    let spec = view.election.spec.turns()?;
    let mut turns = view.election.status.turns.clone().unwrap_or_default();
    if let Some(last @ Term { stage: Stage::Over(reason, at), token, .. }) = term
        && next_turn::retry(view, term).is_none()
        && !last.never_started(view)
    {
        turns.requested.iter_mut().for_each(|requested| requested.finished |= requested.term == token);
        turns.last_result = next_turn::result(view, reason);
        if turns.last_result == Some(TurnResult::Succeeded) {
            turns.last_success = Some(whole_seconds(at));
        }
    }
    turns.next_start = next_turn::due(view, term).map(whole_seconds);
    turns.schedule = spec.schedule_text();
    turns.schedule_since = next_turn::schedule_since(view).map(whole_seconds);
    (turns != TurnsStatus::default()).then_some(turns)
}

/// Records that the term with this token is a turn that was asked for, if it is.
pub fn note_request(view: &View<'_>, previous: Option<Term<'_>>, token: Token, status: &mut Status) {
    let continued = next_turn::continued_request(view, previous).map(|requested| &requested.id);
    let new = next_turn::new_request(view).filter(|_| next_turn::retry(view, previous).is_none());
    if let Some(id) = new.or(continued) {
        let requested = RequestedTurn { id: id.clone(), term: token, finished: false };
        status.turns.get_or_insert_default().requested = Some(requested);
    }
}

/// `status` is the status as it should be.
pub fn problems(view: &View<'_>, status: &Status) -> impl Iterator<Item = Problem> + use<> {
    [invalid_schedule(view), failure(view, status)].into_iter().flatten()
}

fn invalid_schedule(view: &View<'_>) -> Option<Problem> {
    let message = format!("no turn starts, because {}", next_turn::obstacle(view)?);
    Some(Problem::new(ProblemReason::InvalidSchedule, Effect::Halts, message, "Mend turns.schedule or turns.timeZone."))
}

/// Reports a failed turn until a turn ends in another way.
fn failure(view: &View<'_>, status: &Status) -> Option<Problem> {
    status.turns.as_ref().filter(|turns| turns.last_result == Some(TurnResult::Failed))?;
    let past = status
        .history
        .iter()
        .filter(|past| !past.not_started)
        .find(|past| next_turn::result(view, past.reason) == Some(TurnResult::Failed))?;
    let detail = past.detail.as_ref().map(|detail| format!("; {detail}")).unwrap_or_default();
    let message = format!("the turn of pod {} did not finish its work: {}{detail}", past.pod, past.reason);
    let timed_out = past.reason.policy().turn == EndedTurn::TimedOut;
    let cause = if timed_out { "The turn took longer than turns.maxSeconds." } else { "That pod's log may say why." };
    let remedy =
        format!("{cause} This turn is not tried again. To have failed turns retried more often, raise turns.retries.");
    Some(Problem::new(ProblemReason::LastTurnFailed, Effect::Degrades, message, remedy))
}
