//! What a change of status is worth telling people, as Events and log lines.

use super::conditions::NOBODY_PASSES;
use crate::api::{Condition, Leader, Status};

#[derive(Debug, PartialEq)]
pub struct News {
    pub warning: bool,
    pub reason: String,
    pub note: String,
}

/// Deriving news from stored statuses means that a restart repeats none of it.
pub fn news(old: &Status, new: &Status) -> Vec<News> {
    let mut news = Vec::new();
    let mut tell =
        |warning: bool, reason: &str, note: String| news.push(News { warning, reason: reason.to_owned(), note });

    if let Some(past) = new.history.first().filter(|past| old.history.first() != Some(past)) {
        tell(false, "TermEnded", format!("pod {} no longer leads (term {}): {:?}", past.pod, past.term, past.reason));
    }
    let is_new = |leader: &&Leader| old.leader.as_ref().is_none_or(|old| old.since != leader.since);
    match (new.leader.as_ref().filter(is_new), new.term) {
        (Some(Leader { pod: Some(pod), .. }), Some(term)) => {
            tell(false, "LeaderElected", format!("pod {pod} leads (term {term})"))
        }
        (Some(Leader { id, .. }), _) => tell(false, "LeaderElected", format!("the foreign contender \"{id}\" leads")),
        (None, _) => {}
    }
    if let Some(refused) = new.refused_request.as_ref().filter(|_| new.refused_request != old.refused_request) {
        tell(true, "StepDownRefused", refused.message.clone());
    }
    let changed =
        |kind: &str| new.condition(kind).filter(|new| old.condition(kind).is_none_or(|old| old.reason != new.reason));
    let unwell = changed(Condition::READY).filter(|ready| !["Running", "Progressing"].contains(&ready.reason.as_str()));
    let unreachable = changed(Condition::LEADER_ELECTED).filter(|elected| elected.reason == NOBODY_PASSES);
    for condition in unwell.into_iter().chain(unreachable) {
        tell(true, &condition.reason, condition.message.clone());
    }
    news
}
