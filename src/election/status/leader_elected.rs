//! The condition LeaderElected: whether somebody leads, and if not, why.

use super::{problems, progress::Progress};
use crate::{
    api::{Condition, Leader, Reason, answer},
    election::{
        model::{ConditionValue, Outcome, Pod, ProbeVerdict, blocked},
        term::{Choice, State, next_turn, probe, rejoin_at},
        view::{Passes, View},
    },
};

/// The condition holds only if somebody leads, and no Service can reach anything else.
pub fn judge(state: &State<'_>, leader: Option<&Leader>, progress: &Progress<'_>) -> ConditionValue {
    let verdict @ (somebody_leads, ..) = who_leads(state, leader, progress);
    if !somebody_leads {
        return verdict;
    }
    if let Some(conflict) = problems::conflict(state.view) {
        return (false, conflict.reason, conflict.message);
    }
    progress.routing_failure(state.view).map_or(verdict, |message| (false, Reason::WriteFailed, message))
}

fn who_leads(state: &State<'_>, leader: Option<&Leader>, progress: &Progress<'_>) -> ConditionValue {
    let view = state.view;
    if let Some(Leader { pod: Some(name), .. }) = leader {
        return match state.term.and_then(|term| term.serving(view)).filter(|_| progress.has_routed(view)) {
            Some(pod) => kept_by_pause(state, pod).unwrap_or_else(|| our_leader(view, pod)),
            None => (false, Reason::HandingOver, format!("labels and Services do not agree on pod {name}")),
        };
    }
    let unread = || view.seats.without_leader(view, rejoin_at(view, state.term));
    problems::path_trouble(view).is_none().then(unread).flatten().unwrap_or_else(|| match leader {
        Some(Leader { id, .. }) => {
            (true, Reason::ForeignLeader, format!("\"{id}\" leads, and is not one of this election's pods"))
        }
        None => nobody(state),
    })
}

pub fn handing_over(pod: &str) -> ConditionValue {
    (false, Reason::HandingOver, format!("pod {pod} is next"))
}

/// Reports a leader that clients get nothing from, and that only a pause keeps.
fn kept_by_pause(state: &State<'_>, pod: &Pod) -> Option<ConditionValue> {
    let (view, claim) = (state.view, state.term?.claim);
    let has_forgotten = view.election.spec.listener.is_some() && pod.has_restarted_since(claim);
    let fault = probe::record(view, pod).and_then(|record| record.outcome.fault());
    let ailment = match fault.filter(|_| probe::has_failed(view, pod)) {
        _ if !view.is_paused() => return None,
        _ if has_forgotten => "has restarted since its listener was told that it leads".to_owned(),
        _ if !view.election.finds_ready(pod) => "is not ready".to_owned(),
        Some(fault) => format!("fails the probe ({})", fault.message),
        None => return None,
    };
    Some((false, Reason::LeaderUnwell, format!("pod {} {ailment}, and stays because the election is paused", pod.name)))
}

/// The handover to this pod is done, as far as it can be.
fn our_leader(view: &View<'_>, pod: &Pod) -> ConditionValue {
    let said = view.election.status.condition(Condition::LEADER_ELECTED);
    let said_since = |start: &str| said.map(|said| said.message.clone()).filter(|said| said.starts_with(start));
    let (leads, verdict) = (format!("pod {} leads", pod.name), probe::judge(view, pod));
    if view.seats.seatless_until(view, pod).is_some() {
        return (true, Reason::PodLeads, format!("{leads}, as it passes the probe and the path has no seat"));
    }
    // Once said it stays while the leader fails, whatever else is in doubt for a moment.
    let nobody_passes = verdict == ProbeVerdict::NobodyPasses
        || (verdict == ProbeVerdict::Doubtful && said.is_some_and(|said| said.is_for(Reason::NobodyPassesProbe)));
    match probe::record(view, pod).map(|record| &record.outcome) {
        Some(Outcome::Failed(fault)) if nobody_passes => {
            let lacking = match (probe::who_passes(view), view.election.spec.candidates().check.is_some()) {
                (Some(Passes::Winner), _) => "answers",
                (Some(Passes::EveryMember) | None, false) => "passes it",
                (Some(Passes::EveryMember) | None, true) => "passes it and the check",
                (Some(Passes::ToldLeader), false) => "is seated",
                (Some(Passes::ToldLeader), true) => "passes the check",
            };
            let start =
                format!("pod {} fails the probe, but is not deposed, because no other member {lacking}", pod.name);
            // The pod's own words may change with every probe, and would each time be a write.
            let message = said_since(&format!("{start}: {}", fault.message));
            (true, Reason::NobodyPassesProbe, message.unwrap_or_else(|| format!("{start}: {fault}")))
        }
        Some(Outcome::Remark(got)) => {
            (true, Reason::PodLeads, format!("{leads}; its probe gets {got}, {}", answer::REDIRECT))
        }
        Some(Outcome::Done) => (true, Reason::PodLeads, leads),
        // A new replica has no result yet, and takes back no remark for that.
        _ => {
            let remarked = said_since(&format!("{leads};")).filter(|_| view.election.spec.probe.is_some());
            (true, Reason::PodLeads, remarked.unwrap_or(leads))
        }
    }
}

fn nobody(state: &State<'_>) -> ConditionValue {
    let (view, because) = (state.view, |reason: Reason, message: &str| (false, reason, message.to_owned()));
    if view.queue.is_none() {
        return because(Reason::Disconnected, "nobody is promoted without ZooKeeper");
    }
    let seated = view.places().iter().filter_map(|place| place.pod).find(|pod| view.is_eligible(pod));
    let Some(next) = seated.or_else(|| view.facts.pods.iter().find(|pod| view.is_eligible(pod))) else {
        return if view.facts.pods.iter().any(|pod| view.election.selects(pod)) {
            because(Reason::NoEligibleMember, "every selected pod is unready, terminating or retired")
        } else {
            because(Reason::NoMembers, "podSelector matches no pod")
        };
    };
    if problems::path_trouble(view).is_some() || (seated.is_none() && problems::full_session(state).is_some()) {
        blocked()
    } else if let Some(term) = state.term.filter(|term| !term.is_over()) {
        match state.awaits_grant() {
            Some(_) => (false, Reason::AwaitingGrant, awaited_grant(&format!("pod {}", term.claim.pod))),
            None => because(Reason::HandingOver, "a handover is under way"),
        }
    } else if next_turn::obstacle(view).is_some() {
        blocked()
    } else if state.choice == Choice::Nobody {
        because(Reason::NobodyPassesCheck, "every eligible member fails candidates.check; status.notNext says how")
    } else if matches!(state.choice, Choice::Open) && !next_turn::must_wait(view, state.term) {
        because(Reason::HandingOver, "the next leader is being chosen")
    } else if let Some(at) = next_turn::waits_until(view, state.term) {
        because(Reason::BetweenTurns, &format!("pod {} takes the next turn at {at:.0}", next.name))
    } else if state.awaits_grant().is_some() {
        (false, Reason::AwaitingGrant, awaited_grant("an earlier leader"))
    } else if let Some(at) = rejoin_at(view, state.term).filter(|_| seated.is_none()) {
        because(Reason::BackingOff, &format!("the last terms failed or ended at once; pods join again at {at:.0}"))
    } else {
        handing_over(&next.name)
    }
}

fn awaited_grant(holder: &str) -> String {
    format!("{holder} may still be at work, so the next term waits until its grant has run out")
}
