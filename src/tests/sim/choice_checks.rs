//! Whether the right member was chosen, at the right moment.
//!
//! Most of this is judged only in the climate Choices, where no fault keeps the operator from knowing better.

use std::time::Duration;

use super::{
    candidates::{Flaw, node_of},
    faults::Climate,
    world::{NAME, World},
};
use crate::{
    api::{
        Claim, EndReason, PastTerm, ProblemReason, Status,
        keys::{self, OwnService, PodKey},
    },
    election::{DeletionCost, Election, Pod, PodKeys},
};

/// An answer of the check is no older than this when its pod is claimed, in milliseconds.
const RECENT: u64 = 2600;
/// More than the longest pause between two tries of a move.
const BETWEEN_MOVES: u64 = 22_000;

impl World {
    /// When a status lands.
    pub fn check_choice(&mut self, election: &Election, new: &Status) {
        let old = &election.status;
        if let Some(past) = new.history.first().filter(|past| old.history.first() != Some(past)) {
            self.check_ending(election, past);
        }
        if new.leader.as_ref().is_some_and(|leader| leader.pod.is_some()) {
            let now = self.now().wall;
            self.ledger.served.entry(new.term.unwrap()).or_insert(now);
        }
        if new.problem(ProblemReason::CannotHandOver).is_some() {
            self.count("statuses that say why the leader stays");
        }
        if new.refused_request.as_ref().is_some_and(|refused| refused.message.contains("the check")) {
            self.count("statuses with a step-down that the check refused");
        }
        let claimed = new.claim.as_ref().and_then(|claim| self.api.pods.get(&claim.pod)).cloned();
        let has_check = election.spec.candidates().check.is_some();
        let Some(chosen) = claimed.filter(|_| self.climate == Climate::Choices && has_check && new.term != old.term)
        else {
            return;
        };
        let is_steady = |pod: &Pod| self.members.changed_at.get(&pod.uid).is_none_or(|at| at + RECENT < self.time);
        let was_in_reach = |pod: &Pod| self.members.unblocked_at.get(&pod.uid).is_none_or(|at| at + RECENT < self.time);
        let fails = |pod: &Pod| self.members.failing.contains(&pod.uid) || self.weather.hung.contains(&pod.uid);
        let has_led_lately = |pod: &Pod| {
            let mut failed = new.history.iter().enumerate().take_while(|(index, past)| {
                *index == 0 || matches!(past.reason, EndReason::ProbeFailed | EndReason::ListenerFailed)
            });
            failed.any(|(_, past)| past.pod == pod.name)
        };
        // Numbers that grow are read some milliseconds apart.
        let lag = |pod: &Pod| self.members.lags.get(&pod.name).map(|lag| lag / 1000);
        let is_better = |pod: &&Pod| {
            let is_sound = self.members.flaw.is_none() || pod.name != "web-0";
            let is_known = is_steady(pod) && was_in_reach(pod);
            lag(pod) < lag(&chosen) && is_sound && is_known && !fails(pod) && !has_led_lately(pod)
        };
        let ahead = self.zookeeper.nodes.iter().map_while(|node| node.occupant());
        let members = ahead.filter_map(|tag| self.api.pods.values().find(|pod| pod.tag == tag));
        let better = members.filter(|pod| is_eligible(election, pod)).find(is_better).map(|pod| pod.name.clone());
        let is_unfit = fails(&chosen) && is_steady(&chosen);

        self.count("successors held against their check");
        self.require(!is_unfit, || format!("Chosen: {} fails the check", chosen.name));
        let is_named = election.successor.as_ref() == Some(&chosen.name);
        self.require(is_named || better.is_none(), || {
            format!("Chosen: {better:?} has a higher number than {}", chosen.name)
        });
    }

    fn check_ending(&mut self, election: &Election, past: &PastTerm) {
        match past.reason {
            EndReason::Returned => self.count("returns"),
            EndReason::NodeLost => self.count("leaders replaced for a lost node"),
            EndReason::NodeCordoned => self.count("cordoned nodes that were left"),
            _ => {}
        }
        if self.climate != Climate::Choices {
            return;
        }
        self.require(past.reason != EndReason::SeatLost, || format!("Chosen: {past:?} lost its seat to the operator"));
        // The operator hears of a pause a moment after it begins.
        let margin = Duration::from_millis(100);
        let has_served = self.ledger.served.get(&past.term).is_some_and(|since| *since + margin < past.to.0);
        let is_paused = self.ledger.pauses.iter().any(|pause| (pause.start + margin..pause.end).contains(&past.to.0));
        let is_allowed = matches!(past.reason, EndReason::SteppedDown | EndReason::Retired | EndReason::PodDeleted);
        self.require(!is_paused || !has_served || is_allowed, || format!("Paused: {past:?} ended"));
        let is_a_sidecars = matches!(past.reason, EndReason::PodNotReady | EndReason::ContainerRestarted);
        self.require(!is_a_sidecars || election.spec.candidates().container.is_none(), || {
            format!("Sidecar: {past:?} ended")
        });
    }

    /// When a replica sends a write that nothing waits for.
    pub fn check_adjustment(&mut self, pod: &Pod, keys: &PodKeys) {
        if self.climate != Climate::Choices || pod.keys_of(NAME).get(PodKey::Follower) == keys.get(PodKey::Follower) {
            return;
        }
        self.count("changes to the followers");
        let service = self.api.services.get(&OwnService::Leader.name(NAME)).and_then(|service| service.target());
        let leader = self.api.pods.values().find(|pod| pod.keys_of(NAME).leads());
        let is_routed = leader.is_none_or(|leader| service == Some((NAME, &leader.uid.0)));
        self.require(is_routed, || format!("Followers: {} changed before the leader's Service had moved", pod.name));
    }

    /// Each of three returns can miss and end on a cordoned node, and leaving that has three tries of its own.
    pub fn await_the_last_move(&mut self) {
        // After the pause, the old leader's command may take its whole grace period to stop.
        let between = BETWEEN_MOVES + 1000 * self.workers.grace.unwrap_or_default();
        for _ in 0..3 * (1 + 3) {
            let Some(election) = self.api.election() else { return };
            let candidates = election.spec.candidates();
            let moves = candidates.return_after_seconds.is_some() || candidates.leave_cordoned_nodes;
            let is_young = |claim: &Claim| self.now().wall < claim.since.0 + Duration::from_millis(between);
            if !moves || !election.status.claim.as_ref().is_some_and(is_young) {
                return;
            }
            self.advance_to(self.time + between);
        }
    }

    /// Once the faults have stopped: the leader is one that the spec is content with, or the status says why not.
    pub fn rest(&self, election: &Election, leader: &Pod) -> Result<(), String> {
        let (candidates, status) = (election.spec.candidates(), &election.status);
        for pod in self.api.pods.values() {
            let keys = pod.keys_of(NAME);
            let follows = election.spec.wants(OwnService::Followers) && keys.get(PodKey::Role) == Some(keys::FOLLOWER);
            let cost = if keys.leads() { DeletionCost::Leaders } else { DeletionCost::Unset };
            if (keys.has(PodKey::Follower), pod.deletion_cost) != (follows, cost) {
                return Err(format!("{} has the wrong label for the followers' Service, or deletion cost", pod.name));
            }
        }
        let described = status.not_next.len() + usize::from(status.next.is_some());
        if !self.observes() && described != self.api.pods.len() - 1 {
            return Err("the status does not say of each member whether it is next".into());
        }

        let is_cordoned =
            |pod: &Pod| candidates.leave_cordoned_nodes && self.members.cordoned.contains(&node_of(&pod.name));
        let rank = |pod: &Pod| (pod.name != "web-0", node_of(&pod.name) != "node-1");
        let others = || self.api.pods.values().filter(|pod| pod.uid != leader.uid);
        let lag = |pod: &Pod| self.members.lags.get(&pod.name).copied();
        let is_better = |pod: &&Pod| {
            let is_preferred = candidates.return_after_seconds.is_some() && rank(pod) < rank(leader);
            !is_cordoned(pod) && lag(pod) == others().map(lag).min().flatten() && (is_cordoned(leader) || is_preferred)
        };
        // While numbers grow, a member that is a little behind, or is asked a moment earlier, looks fit and then loses.
        let can_miss = self.members.flaw.is_some() || self.members.grows;
        // So does one that the operator has failed to promote or to reach, each time that it was chosen.
        let is_failure = |past: &&PastTerm| {
            matches!(past.reason, EndReason::PromotionRefused | EndReason::ListenerFailed | EndReason::ProbeFailed)
        };
        let failures = |pod: &Pod| status.history.iter().filter(is_failure).filter(|past| past.pod == pod.name).count();
        let has_missed = can_miss || others().any(|pod| failures(pod) >= 3);
        let is_excused = status.problem(ProblemReason::CannotHandOver).is_some() && has_missed;
        match others().find(is_better).filter(|_| !is_excused) {
            Some(better) => Err(format!("{} leads, though {} is better", leader.name, better.name)),
            None => Ok(()),
        }
    }

    pub fn refuses_to_lead(&self, pod: &Pod) -> bool {
        pod.name == "web-0" && self.members.flaw == Some(Flaw::RefusesToLead)
    }
}

fn is_eligible(election: &Election, pod: &Pod) -> bool {
    election.finds_ready(pod) && !pod.terminating && election.selects(pod) && !pod.keys_of(NAME).has(PodKey::Retired)
}
