//! What a change of status is worth telling people, as Events and log lines.

use crate::api::{Condition, EndReason, EventReason, Leader, PauseState, Status, Token, Vacancy};

#[derive(Debug, PartialEq)]
pub struct Announcement {
    pub warning: bool,
    pub reason: String,
    pub note: String,
}

/// The Events for a change of status. They are derived from stored statuses, so a restart repeats none.
pub fn announcements(old: &Status, new: &Status) -> Vec<Announcement> {
    let mut all = Vec::new();
    let mut tell =
        |warning: bool, reason: &str, note: String| all.push(Announcement { warning, reason: reason.to_owned(), note });

    if let Some(past) = new.history.first().filter(|past| old.history.first() != Some(past)) {
        let detail = past.detail.as_ref().map(|detail| format!("; {detail}")).unwrap_or_default();
        let note = format!("pod {} no longer leads (term {}): {}{detail}", past.pod, past.term, past.reason);
        tell(false, EventReason::TermEnded.into(), note);
    }
    let is_new = |leader: &&Leader| old.leader.as_ref().is_none_or(|old| old.since != leader.since);
    match (new.leader.as_ref().filter(is_new), new.term) {
        (Some(Leader { pod: Some(pod), .. }), Some(term)) => {
            tell(false, EventReason::LeaderElected.into(), format!("pod {pod} leads (term {term})"))
        }
        (Some(Leader { id, .. }), _) => {
            tell(false, EventReason::LeaderElected.into(), format!("the foreign contender \"{id}\" leads"))
        }
        (None, _) => {}
    }
    if let Some(refused) = new.refused_request.as_ref().filter(|_| new.refused_request != old.refused_request) {
        tell(true, EventReason::StepDownRefused.into(), refused.message.clone());
    }
    let pause = |status: &Status| status.reason::<PauseState>(Condition::PAUSED);
    if let Some(paused) = new.condition(Condition::PAUSED).filter(|_| pause(new).is_some() && pause(new) != pause(old))
    {
        tell(false, &paused.reason, paused.message.clone());
    }
    for problem in new.problems.iter().filter(|problem| old.problems.iter().all(|old| old.reason != problem.reason)) {
        tell(true, &problem.reason, problem.in_full());
    }
    all
}

/// A change of leader, for the log.
#[derive(Debug, PartialEq)]
pub struct Succession<'a> {
    /// A pod's name or a foreign id. `None` is nobody.
    pub leader: Option<&'a str>,
    pub term: Option<Token>,
    pub previous: Option<&'a str>,
    pub reason: String,
    pub detail: Option<&'a str>,
}

/// A pod's term counts from its claim, since a short one is over before the status names it as the leader.
pub fn succession<'a>(old: &'a Status, new: &'a Status) -> Option<Succession<'a>> {
    let foreign = |status: &'a Status| {
        status.leader.as_ref().filter(|leader| leader.pod.is_none()).map(|leader| leader.id.as_str())
    };
    let claimed = new.claim.as_ref().filter(|_| new.term != old.term).map(|claim| claim.pod.as_str());
    let ended = new.history.first().filter(|past| old.history.first() != Some(past));
    let (previous, reason) = match (ended, foreign(old)) {
        (Some(past), _) => (Some(past.pod.as_str()), past.reason.to_string()),
        _ if claimed.is_none() && foreign(old) == foreign(new) => return None,
        (None, Some(id)) if new.holds(Condition::CONNECTED) => (Some(id), Vacancy::ForeignLeaderLeft.to_string()),
        (None, Some(id)) => (Some(id), EndReason::Disconnected.to_string()),
        (None, None) => (None, Vacancy::Vacant.to_string()),
    };
    let detail = ended.and_then(|past| past.detail.as_deref());
    Some(Succession { leader: claimed.or(foreign(new)), term: claimed.and(new.term), previous, reason, detail })
}
