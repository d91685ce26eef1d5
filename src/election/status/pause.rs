//! What to say of a pause.

use crate::{
    api::{self, Condition, Pause, PauseState, ProblemReason, keys},
    election::{
        model::{Effect, Problem},
        term::{State, cause_without_pause},
        view::View,
    },
    util::text::printable,
};

/// The reason and the message of the condition Paused. An election that has never been paused has no such condition.
pub fn judge(state: &State<'_>) -> Option<(PauseState, String)> {
    let (view, pause) = (state.view, state.view.election.pause());
    if !view.is_paused() {
        let is_known = view.election.paused.is_some() || view.election.status.condition(Condition::PAUSED).is_some();
        return is_known.then(|| (PauseState::Resumed, Pause::Off.to_string()));
    }
    let held = state.term.and_then(|term| cause_without_pause(view, term.claim, term.serving(view)?));
    let effect = match held {
        Some(reason) => format!("when the pause ends, the term ends with {reason}"),
        None => "a leader that fails is not replaced".to_owned(),
    };
    let reason = if pause == Pause::OpenEnded { PauseState::Paused } else { PauseState::PausedUntil };
    Some((reason, format!("{pause}; {effect}")))
}

pub fn invalid(view: &View<'_>) -> Option<Problem> {
    let text = view.election.paused.as_ref()?;
    let error = text.parse::<Pause>().err()?;
    let shown = printable(text, api::MAX_DETAIL);
    let message = format!("the election is not paused: {} is \"{shown}\", but {error}", keys::PAUSED);
    let remedy = "Run kubectl zoocrat pause, or kubectl zoocrat resume.";
    Some(Problem::new(ProblemReason::InvalidPause, Effect::Stalls, message, remedy))
}
