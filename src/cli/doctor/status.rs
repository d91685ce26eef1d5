//! What `doctor` makes of an election's status.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::inspection::{Inspection, Severity};
use crate::{
    api::{Condition, LeaderState, Objection, ProblemReason, SessionState, Token, keys::PodKey},
    cli::{cluster::FetchedElection, output, verify},
    election::Election,
};

impl Inspection<'_> {
    /// Describes a way in which the pods or the Services differ from what the status says.
    pub fn contradiction(&self) -> Option<String> {
        let (election, name) = (self.election, verify::named_leader(self.election)?);
        let leader = self.pods.iter().find(|pod| pod.name_any() == *name);
        verify::contradiction(election, leader).or_else(|| {
            let expected = [(PodKey::Member.of(&election.name), leader?.uid()?)].into();
            let selector = |service: &&&Service| service.spec.as_ref().and_then(|spec| spec.selector.clone());
            let astray = self.steered.iter().find(|service| selector(service).as_ref() != Some(&expected))?;
            election.status.holds(Condition::LEADER_ELECTED).then(|| {
                format!("the status is stale: it names pod {name}, which Service {} does not select", astray.name_any())
            })
        })
    }

    /// Passes on what the operator has found, with its remedies.
    pub fn check_problems(&mut self) {
        let status = &self.election.status;
        for problem in &status.problems {
            let severity = if output::is_harmful(status, problem) { Severity::Problem } else { Severity::Warning };
            self.note(severity, format!("{}: {}", problem.reason, problem.message), &problem.remedy);
        }
        // While there is no first leader, Ready only repeats what LeaderElected says.
        let is_listed = |kind: &str| status.condition(kind).is_some_and(|it| output::lists(status, it));
        let is_said = is_listed(Condition::READY) || is_listed(Condition::LEADER_ELECTED);
        if let Some(ready) = status.condition(Condition::READY).filter(|it| !it.holds() && !is_said) {
            self.note(Severity::Problem, format!("{}: {}", ready.reason, ready.message), "");
        }
        if let Some(paused) = status.condition(Condition::PAUSED).filter(|paused| paused.holds()) {
            let remedy = "When the work is done: kubectl zoocrat resume";
            self.note(Severity::Warning, format!("{}: {}", paused.reason, paused.message), remedy);
        }
        if let Some(connected) = status.condition(Condition::CONNECTED).filter(|it| it.is_for(SessionState::Suspended))
        {
            self.note(Severity::Warning, &connected.message, "Nobody is promoted until ZooKeeper is back.");
        }
    }

    /// Says who leads, or why nobody does if that is not among the problems yet.
    pub fn check_leader(&mut self) {
        let (status, leadership) = (&self.election.status, output::leadership(self.election));
        let is_said = status.problem(ProblemReason::NoWorkingLeader).is_some()
            || status.condition(Condition::READY).is_some_and(|it| !it.holds() && !output::lists(status, it));
        match status.leader_state() {
            Some(LeaderState::PodLeads) => {
                let node = status.leader.as_ref().and_then(|leader| leader.node.as_ref());
                let place = node.map(|node| format!(" on node {node}")).unwrap_or_default();
                self.note(Severity::Ok, leadership + &place, "");
            }
            Some(LeaderState::BetweenTurns) => self.note(Severity::Ok, leadership, ""),
            Some(LeaderState::ForeignLeader) => {
                let remedy = "The leader is not one of this election's pods, so Services reach nobody until that leader hands over.";
                self.note(Severity::Warning, leadership, remedy);
            }
            None | Some(LeaderState::Blocked) => {}
            Some(_) if is_said || self.is_finished() => {}
            Some(LeaderState::AwaitingGrant) if self.steered.is_empty() => self.note(Severity::Warning, leadership, ""),
            Some(LeaderState::HandingOver | LeaderState::StaleSeat) => self.note(Severity::Warning, leadership, ""),
            Some(_) => self.note(Severity::Problem, leadership, ""),
        }
        let is_past = |term: &str| term.parse().is_ok_and(|term: Token| Some(term) < status.term);
        if let Some(refused) = status.refused_request.as_ref().filter(|refused| !is_past(&refused.step_down)) {
            let remedy = "That step-down stays refused, even if its cause has gone. Ask for a new step-down.";
            self.note(Severity::Warning, format!("a step-down was refused: {}", refused.message), remedy);
        }
    }

    pub fn check_schedule(&mut self) {
        if self.election.spec.turns().is_some_and(|turns| turns.are_paced() && !turns.requeue()) {
            let remedy = "For a job that goes on, set turns.autoRequeue: true.";
            self.note(Severity::Warning, "each pod retires after one turn, and then the job stops", remedy);
        }
    }

    pub fn check_successors(&mut self) {
        for pod in self.members.clone() {
            let what = match self.election.status.objection_to(&pod.name_any()) {
                Some((Objection::FailsCheck, Some(got))) => format!("fails the check: {got}"),
                Some((Objection::FailsProbe, Some(got))) => format!("fails the probe: {got}"),
                Some((Objection::CannotServe, Some(why))) => format!("cannot serve: {why}"),
                _ => continue,
            };
            self.note(Severity::Warning, format!("pod {} {what}", pod.name_any()), "");
        }
    }

    /// Warns of other elections in this namespace that have the same path. The operator reports only the collisions
    /// with other namespaces, which an election's owner cannot see.
    pub fn check_path(&mut self, neighbours: &[FetchedElection]) {
        let own = self.election;
        let place = |it: &'_ Election| it.status.path.clone().map(|path| (it.spec.ensemble.clone(), path));
        for FetchedElection { election: other, .. } in neighbours {
            let is_meant = own.spec.shared_path && other.spec.shared_path;
            if other.name != own.name && place(own).is_some() && place(own) == place(other) && !is_meant {
                self.note(
                    Severity::Warning,
                    format!("the path is also that of election {}, so their pods are one queue", other.name),
                    "Give each election a path of its own. If they are meant to share a queue, set sharedPath: true on each.",
                );
            }
        }
    }
}
