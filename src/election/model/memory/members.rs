//! What a replica remembers of single pods.

use std::{collections::BTreeMap, time::Instant};

use litemap::LiteMap;

use crate::{
    api::{Event, Token, Uid, Version},
    election::model::{
        call::{Call, SentState},
        learned::Learned,
        outcome::{Fault, Outcome},
        probes::Probes,
        step::{ApiStep, Step},
    },
    util::Shrink,
};

const KILLED: &str = "the command had to be killed with SIGKILL";

#[derive(Clone, Debug, Default)]
pub struct MemberMemory {
    /// The pods that had a role when they were listed.
    pub listed: Option<BTreeMap<Uid, Version>>,
    /// The claimed pod, once the API server has said that it is gone.
    pub gone: Option<Uid>,
    /// For each pod, the latest term whose `notLeader` it has accepted.
    pub heard_not_leader: LiteMap<Uid, Token>,
    /// The latest term whose pod has reported trouble with stopping, and what the history should say of that.
    pub stop_trouble: Option<(Token, String)>,
    pub sent_states: LiteMap<Uid, SentState>,
    /// How the latest `stateChanged` failed, for each pod that was eligible when it was sent.
    pub failed_states: LiteMap<Uid, Fault>,
    pub probes: Probes,
    /// Since when a handover has been in sight or under way. An earlier probe says nothing about that handover.
    pub handover_since: Option<Instant>,
    /// Since when the old leader has been out of the way. Until then, a check's number could still change.
    pub vacant_since: Option<Instant>,
    /// Since when each member that the leader should return to has been fit to lead.
    pub fit_since: LiteMap<Uid, Instant>,
}

impl MemberMemory {
    pub(super) fn learn(&mut self, learned: &Learned, now: Instant) {
        for pod in &learned.departed {
            self.sent_states.remove(pod);
            self.failed_states.remove(pod);
            self.heard_not_leader.remove(pod);
        }
        let Learned { probed, choosing, .. } = learned;
        self.probes.retain(
            |round, pod| probed.as_ref().is_none_or(|(current, pods)| *current == Some(round) && pods.contains(pod)),
            |pod| choosing.members.contains(pod),
        );
        self.handover_since = choosing.is_handing_over.then(|| self.handover_since.unwrap_or(now));
        self.vacant_since = choosing.is_vacant.then(|| self.vacant_since.unwrap_or(now));
        let since = |pod: &Uid| (pod.clone(), self.fit_since.get(pod).copied().unwrap_or(now));
        self.fit_since = choosing.fit.iter().map(since).collect();
    }

    pub(super) fn record(&mut self, step: &Step, outcome: &Outcome, now: Instant) {
        match (step, outcome) {
            (Step::Call(call), Outcome::Cancelled) if call.state.is_some() => self.doubt(&call.pod.uid),
            (_, Outcome::Cancelled) => {}
            (Step::Probe(call), _) => self.probes.record(call, outcome, now),
            (Step::Call(call), _) => self.record_call(call, outcome),
            (Step::ListPods, Outcome::Listed(pods)) => self.listed = Some(pods.iter().cloned().collect()),
            (Step::Api(ApiStep::FindPod { uid, .. }), Outcome::Gone) => self.gone = Some(uid.clone()),
            (Step::Api(ApiStep::Demote { pod, .. }), Outcome::Gone) => self.gone = Some(pod.uid.clone()),
            _ => {}
        }
    }

    fn doubt(&mut self, pod: &Uid) {
        self.sent_states.get_mut(pod).into_iter().for_each(|state| state.in_doubt = true);
    }

    /// Only the first report of a term is kept, so that repeated calls do not rewrite the history.
    fn note_trouble(&mut self, call: &Call, trouble: Option<&str>) {
        let is_new = |term: &Token| self.stop_trouble.as_ref().is_none_or(|(noted, _)| noted != term);
        if let Some((term, trouble)) = call.notice.term.filter(is_new).zip(trouble) {
            self.stop_trouble = Some((term, trouble.to_owned()));
        }
    }

    fn record_call(&mut self, call: &Call, outcome: &Outcome) {
        let pod = &call.pod.uid;
        match (call.notice.event, outcome.fault()) {
            (Event::NotLeader, None) => {
                self.note_trouble(call, (*outcome == Outcome::Killed).then_some(KILLED));
                self.heard_not_leader.extend(call.notice.term.map(|term| (pod.clone(), term)));
            }
            (Event::NotLeader, Some(fault)) if call.pod.reports_failed_hook(fault) => {
                self.note_trouble(call, fault.body.as_deref())
            }
            (Event::StateChanged, Some(fault)) => {
                self.failed_states.remove(pod);
                let counts = call.state.as_ref().is_some_and(|state| state.is_eligible);
                self.failed_states.extend(counts.then(|| (pod.clone(), fault.clone())));
                self.doubt(pod);
            }
            (Event::StateChanged, None) => {
                self.failed_states.remove(pod);
                self.sent_states.extend(call.state.clone().map(|state| (pod.clone(), state)));
                self.sent_states.shrink_to_fit();
            }
            _ => {}
        }
    }
}
