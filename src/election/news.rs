//! What a change of status is worth telling people, as Events and log lines.

use super::conditions::NOBODY_PASSES;
use crate::api::{Condition, Leader, Status, Token};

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
    let unreachable = changed(Condition::LEADER_ELECTED)
        .filter(|elected| [NOBODY_PASSES, "UnmatchedLeader", "AmbiguousLeader"].contains(&elected.reason.as_str()));
    for condition in unwell.into_iter().chain(unreachable) {
        tell(true, &condition.reason, condition.message.clone());
    }
    news
}

/// A change of leader, for the log.
#[derive(Debug, PartialEq)]
pub struct Succession<'a> {
    /// A pod's name or a foreign id. `None` is nobody.
    pub leader: Option<&'a str>,
    pub term: Option<Token>,
    pub previous: Option<&'a str>,
    pub reason: String,
}

/// A pod's term counts from its claim, since a short one is over before the status names it as the leader.
pub fn succession<'a>(old: &'a Status, new: &'a Status) -> Option<Succession<'a>> {
    let foreign = |status: &'a Status| {
        status.leader.as_ref().filter(|leader| leader.pod.is_none()).map(|leader| leader.id.as_str())
    };
    let claimed = new.claim.as_ref().filter(|_| new.term != old.term).map(|claim| claim.pod.as_str());
    let ended = new.history.first().filter(|past| old.history.first() != Some(past));
    let (previous, reason) = match (ended, foreign(old)) {
        (Some(past), _) => (Some(past.pod.as_str()), format!("{:?}", past.reason)),
        _ if claimed.is_none() && foreign(old) == foreign(new) => return None,
        (None, Some(id)) if new.holds(Condition::CONNECTED) => (Some(id), "ForeignLeaderLeft".to_owned()),
        (None, Some(id)) => (Some(id), "Disconnected".to_owned()),
        (None, None) => (None, "Vacant".to_owned()),
    };
    Some(Succession { leader: claimed.or(foreign(new)), term: claimed.and(new.term), previous, reason })
}
