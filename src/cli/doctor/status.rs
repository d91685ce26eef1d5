//! What `doctor` makes of an election's status.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    inspection::{Inspection, Severity},
    operator::remedy_for_write,
};
use crate::{
    api::{Condition, EndReason, Reason, answer, keys::PodKey},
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

    pub fn check_readiness(&mut self) {
        let status = &self.election.status;
        if let Some(ready) = status.condition(Condition::READY).filter(|ready| !ready.is_for(Reason::Running)) {
            let severity =
                if ready.holds() && !output::is_harmful(ready) { Severity::Warning } else { Severity::Problem };
            if ready.is_for(Reason::UnmatchedLeader) {
                self.note_with_advice(&ready.message);
            } else {
                self.note(severity, format!("{}: {}", ready.reason, ready.message), remedy_for_unready(ready));
            }
        }
        // Ready reports a suspended session only once the session may have expired.
        let suspended = status.condition(Condition::CONNECTED).filter(|it| it.is_for(Reason::Suspended));
        if let Some(connected) = suspended.filter(|_| status.holds(Condition::READY)) {
            self.note(Severity::Warning, &connected.message, "Nobody is promoted until it is back.");
        }
    }

    pub fn check_leader(&mut self) {
        let (status, leadership) = (&self.election.status, output::leadership(self.election));
        let said = status.condition(Condition::LEADER_ELECTED).map_or("", |elected| &elected.message);
        match status.reason(Condition::LEADER_ELECTED) {
            Some(Reason::PodLeads) if said.ends_with(answer::REDIRECT) => self.note(
                Severity::Warning,
                said,
                "It shows only that the server answers. Probe the path that it redirects to.",
            ),
            Some(Reason::NoEligibleMember) if self.is_finished() => {}
            Some(Reason::PodLeads | Reason::BetweenTurns) => self.note(Severity::Ok, leadership, ""),
            Some(Reason::ServiceConflict | Reason::WriteFailed)
                if status.reason(Condition::READY) == status.reason(Condition::LEADER_ELECTED) =>
            {
                self.note(Severity::Ok, output::who_leads(self.election), "")
            }
            Some(Reason::ForeignLeader) => {
                self.note(
                    Severity::Warning,
                    leadership,
                    "It is not one of this election's pods, so Services reach nobody until it hands over.",
                );
            }
            Some(Reason::NobodyPassesProbe | Reason::LeaderNotReady)
                if self.observes() && said.contains(" probe: ") =>
            {
                self.note(Severity::Problem, said, remedy_for_observed_probe(said))
            }
            Some(Reason::NobodyPassesProbe) => self.note(Severity::Problem, said, remedy_for_probe(said)),
            Some(Reason::LeaderUnwell) => self.note(
                Severity::Problem,
                said,
                "Mend the pod, or have it replaced: kubectl zoocrat resume, or kubectl zoocrat step-down",
            ),
            Some(Reason::NobodyPassesCheck) => self.note(
                Severity::Problem,
                leadership,
                "Mend one, or remove candidates.check to let any of them lead.",
            ),
            Some(Reason::UnmatchedLeader) if status.reason(Condition::READY) == Some(Reason::UnmatchedLeader) => {}
            Some(Reason::UnmatchedLeader | Reason::AmbiguousLeader | Reason::NoContenders) => {
                self.note_with_advice(said)
            }
            Some(Reason::AwaitingGrant) => self.note(
                if self.steered.is_empty() { Severity::Warning } else { Severity::Problem },
                leadership,
                "That ends by itself. A smaller listener.grantSeconds makes such waits shorter.",
            ),
            Some(Reason::HandingOver | Reason::StaleSeat) => self.note(Severity::Warning, leadership, ""),
            _ => self.note(Severity::Problem, leadership, ""),
        }
        if let Some(past) = status
            .history
            .first()
            .filter(|past| matches!(past.reason, EndReason::ListenerFailed | EndReason::TurnFailed))
        {
            let led = status.holds(Condition::LEADER_ELECTED) || past.reason == EndReason::TurnFailed;
            self.note(
                if led { Severity::Warning } else { Severity::Problem },
                format!("the listener of pod {} failed in the last term", past.pod),
                past.detail.as_deref().unwrap_or("The operator's log says how."),
            );
        }
        if let Some(past) = status.history.first().filter(|past| past.reason == EndReason::GrantLost) {
            let what = format!("pod {} lost its grant in the last term", past.pod);
            self.note(Severity::Warning, what, past.detail.as_deref().unwrap_or_default());
        }
        self.check_successors();
        if let Some(refused) = &status.refused_request {
            let remedy = "That request stays refused, whatever has changed since. A new one is judged afresh.";
            self.note(Severity::Warning, format!("a step-down was refused: {}", refused.message), remedy);
        }
    }

    /// Notes a problem whose message ends with the operator's advice. That advice becomes the remedy.
    fn note_with_advice(&mut self, message: &str) {
        let (finding, advice) = message.rsplit_once("; ").unwrap_or((message, ""));
        let (first, rest) = advice.split_at_checked(1).unwrap_or(("", advice));
        self.note(Severity::Problem, finding, &(first.to_uppercase() + rest));
    }

    pub fn check_schedule(&mut self) {
        if self.election.spec.turns().is_some_and(|turns| turns.schedule.is_some() && !turns.auto_requeue) {
            let remedy = "For a job that goes on, set turns.autoRequeue: true.";
            self.note(Severity::Warning, "each pod retires after one turn, and then the schedule stops", remedy);
        }
    }

    fn check_successors(&mut self) {
        for pod in self.members.clone() {
            let (what, got) = match self.election.status.objection_to(&pod.name_any()) {
                Some((Reason::FailsCheck, Some(got))) => ("check", got),
                Some((Reason::FailsProbe, Some(got))) => ("probe", got),
                _ => continue,
            };
            self.note(Severity::Warning, format!("pod {} fails the {what}: {got}", pod.name_any()), "");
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
                    "Give each a path of its own, or if that is meant, set sharedPath: true on each.",
                );
            }
        }
    }
}

fn remedy_for_unready(ready: &Condition) -> &'static str {
    match ready.known_reason() {
        Some(Reason::Disconnected) => {
            "Bring ZooKeeper back, or mend its address. The operator's log names the servers, and what its last try got."
        }
        Some(Reason::UnknownEnsemble) => {
            "Add it to the chart's ensembles. If the name is wrong, create the election again: spec.ensemble cannot change."
        }
        Some(Reason::ForbiddenEnsemble) => {
            "Add the namespace there in the chart's values, or create the election again on another ensemble."
        }
        Some(Reason::WriteFailed) => remedy_for_write(&ready.message),
        Some(Reason::CannotEvict) if ready.message.contains("disruption budget") => {
            "It is tried again until the PodDisruptionBudget allows it. Mend the other pods, or delete this one."
        }
        Some(Reason::CannotEvict) if ready.holds() => remedy_for_write(&ready.message),
        Some(Reason::InvalidPattern) => {
            "Mend it. Until then the leader keeps its traffic, but the next one is not found."
        }
        Some(Reason::AccessDenied) => {
            "Mend the ACL in ZooKeeper, or give the ensemble credentials with the chart's auth. To observe, reading is enough."
        }
        Some(Reason::LastTurnFailed) => {
            "That pod's log may say why. turns.retries sets how many more tries follow at once."
        }
        Some(Reason::Paused | Reason::PausedUntil) => "When the work is done: kubectl zoocrat resume",
        _ => "",
    }
}

/// In mode Observe an error status is how an application says that it does not lead.
fn remedy_for_observed_probe(message: &str) -> &'static str {
    if message.contains(" probe: 5") || message.contains(" probe: 405") {
        "The application says that it does not serve as the leader. If that lasts, look at its log."
    } else if message.contains(" probe: 4") && !message.contains(" probe: 400") {
        "Either it does not serve as the leader, or the probe's path is wrong or needs a login."
    } else {
        remedy_for_probe(message)
    }
}

/// Chooses a remedy by what the probe got. The message has that result before any words of the pod's own.
fn remedy_for_probe(message: &str) -> &'static str {
    let got = message.split_once(": ").map_or(message, |(_, got)| got);
    if got.starts_with(answer::SILENCE) {
        "Either they all hang, or the operator cannot reach them: look for a NetworkPolicy."
    } else if got.starts_with(answer::NO_CONNECTION) {
        "Check that the pods listen on that port, and not only on 127.0.0.1."
    } else if got.starts_with(answer::NOT_HTTP) || (got.starts_with("400 ") && got.contains("HTTPS")) {
        "That port speaks TLS, or no HTTP at all. Set scheme: HTTPS, or use grpc or tcpSocket."
    } else if got.starts_with(answer::NOT_TLS) {
        "That port speaks no TLS, or none that is version 1.2 or later. Remove scheme: HTTPS, or use tcpSocket."
    } else if got.starts_with(answer::NOT_GRPC) {
        "That port speaks no gRPC, or only with TLS. Use httpGet or tcpSocket."
    } else if got.starts_with('4') {
        "The pods answer, but not at that path. Give one that needs no login. Without leaderOnly, followers must pass it too."
    } else if got.starts_with('5') {
        "The pods answer that they are unwell. Look at their logs. If only a leader passes, set probe.leaderOnly."
    } else {
        "Compare the probe with the pods' ports."
    }
}
