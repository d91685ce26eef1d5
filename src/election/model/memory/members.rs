//! What a replica remembers of single pods.

use std::{collections::BTreeMap, time::Instant};

use litemap::LiteMap;

use crate::{
    api::{Event, Token, Uid, Version},
    election::model::{
        answers::Answers,
        call::{Call, ProbeCall, Question, SentState, Topic},
        learned::Learned,
        outcome::Outcome,
        probes::Probes,
        step::{ApiStep, Step},
    },
    util::Shrink,
};

#[derive(Clone, Debug, Default)]
pub struct MemberMemory {
    /// The pods that had a role when they were listed.
    pub listed: Option<BTreeMap<Uid, Version>>,
    /// The claimed pod, once the API server has said that it is gone.
    pub gone: Option<Uid>,
    /// For each pod, the latest term whose `notLeader` it has answered.
    pub heard_not_leader: LiteMap<Uid, Token>,
    pub sent_states: LiteMap<Uid, SentState>,
    pub probes: Probes,
    pub answers: Answers,
}

impl MemberMemory {
    pub(super) fn learn(&mut self, learned: &Learned, now: Instant) {
        for pod in &learned.departed {
            self.sent_states.remove(pod);
            self.heard_not_leader.remove(pod);
        }
        if let Some((round, probed)) = &learned.probed {
            self.probes.retain(*round, probed);
        }
        self.answers.begin(&learned.choosing, now);
    }

    pub(super) fn record(&mut self, step: &Step, outcome: &Outcome, now: Instant) {
        match (step, outcome) {
            (_, Outcome::Cancelled) => {}
            (Step::Probe(ProbeCall { pod, round, began, .. }), _) => {
                self.answers.record(Topic::Probe, &pod.uid, *began, outcome.clone(), now);
                self.probes.record(*round, &pod.uid, *began, outcome.clone(), now);
            }
            (Step::Ask(Question { pod, topic, began, .. }), _) => {
                self.answers.record(*topic, &pod.uid, *began, outcome.clone(), now);
            }
            (Step::Call(call), _) => self.record_call(call, outcome),
            (Step::ListPods, Outcome::Listed(pods)) => self.listed = Some(pods.iter().cloned().collect()),
            (Step::Api(ApiStep::FindPod { uid, .. }), Outcome::Gone) => self.gone = Some(uid.clone()),
            (Step::Api(ApiStep::Demote { pod, .. }), Outcome::Gone) => self.gone = Some(pod.uid.clone()),
            _ => {}
        }
    }

    fn record_call(&mut self, call: &Call, outcome: &Outcome) {
        let pod = &call.pod.uid;
        match (call.notice.event, outcome.fault()) {
            (Event::NotLeader, fault) if fault.is_none_or(|fault| call.is_heard_despite(fault)) => {
                self.heard_not_leader.extend(call.notice.term.map(|term| (pod.clone(), term)));
            }
            (Event::StateChanged, Some(_)) => {
                self.sent_states.get_mut(pod).into_iter().for_each(|state| state.in_doubt = true);
            }
            (Event::StateChanged, None) => {
                self.sent_states.extend(call.state.clone().map(|state| (pod.clone(), state)));
                self.sent_states.shrink_to_fit();
            }
            _ => {}
        }
    }
}
