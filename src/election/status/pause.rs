//! What to say of a pause.

use crate::{
    api::{self, Condition, Pause, Reason, keys},
    election::{
        model::{ConditionValue, Problem},
        term::{State, cause_without_pause},
        view::View,
    },
    util::text::printable,
};

/// The condition Paused. An election that has never been paused has none.
pub fn judge(state: &State<'_>) -> Option<ConditionValue> {
    let (view, pause) = (state.view, state.view.election.pause());
    if !view.is_paused() {
        let resumed = (false, Reason::Resumed, Pause::Off.to_string());
        let is_known = view.election.paused.is_some() || view.election.status.condition(Condition::PAUSED).is_some();
        return invalid(view).map(|it| (false, it.reason, it.message)).or(is_known.then_some(resumed));
    }
    let held = state.term.and_then(|term| cause_without_pause(view, term.claim, term.serving(view)?));
    let effect = match held {
        Some(reason) => format!("the term ends when the pause does, for {reason}"),
        None => "a leader that fails is not replaced".to_owned(),
    };
    let reason = if pause == Pause::OpenEnded { Reason::Paused } else { Reason::PausedUntil };
    Some((true, reason, format!("{pause}; {effect}")))
}

pub fn invalid(view: &View<'_>) -> Option<Problem> {
    let text = view.election.paused.as_ref()?;
    let error = text.parse::<Pause>().err()?;
    let shown = printable(text, api::MAX_DETAIL);
    let message = format!("the election is not paused: {} is \"{shown}\", but {error}", keys::PAUSED);
    Some(Problem { reason: Reason::InvalidPause, message })
}
