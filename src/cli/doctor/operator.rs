//! What `doctor` looks for in the operators that watch an election's namespace.

use super::inspection::{Inspection, Severity};
use crate::cli::operators::{Presence, RunningOperator};

impl Inspection<'_> {
    /// Returns whether the status can be believed. A status that no operator keeps current may be out of date.
    pub fn check_operator(&mut self, presence: &Presence<'_>) -> bool {
        let is_current = match presence {
            Presence::Absent => {
                self.note(
                    Severity::Problem,
                    "no operator is running for this namespace, so labels, Services and status do not change",
                    "Look at its pods: kubectl get pods -A -l app.kubernetes.io/name=zoocrat,app.kubernetes.io/component=operator",
                );
                return false;
            }
            Presence::Hidden => {
                self.note(
                    Severity::Warning,
                    "cannot tell whether the operator is running: you may not list Leases",
                    "",
                );
                true
            }
            Presence::Running(operators) => self.check_running(operators),
        };
        let is_seen = self.election.status.observed_generation == self.election.generation;
        if is_current && !is_seen {
            let remedy = "If that lasts, look at the operator's log.";
            self.note(Severity::Problem, "no operator has reported on this spec", remedy);
        }
        is_current && is_seen
    }

    fn check_running(&mut self, operators: &[&RunningOperator]) -> bool {
        let in_charge = self.election.status.operator.as_ref();
        let running = operators.iter().find(|it| in_charge.is_some_and(|named| named.lease == it.lease));
        let Some(operator) = running.or(operators.first()) else { return false };
        if operators.len() > 1 {
            let leases: Vec<&str> = operators.iter().map(|it| it.lease.as_str()).collect();
            let runs = running.map(|it| format!("; {} runs this election", it.lease)).unwrap_or_default();
            self.note(
                Severity::Problem,
                format!("several operators watch this namespace: {}{runs}", leases.join(", ")),
                "Remove all but one, or give them different namespaces.",
            );
        }
        if let Some((trouble, remedy)) = operator.trouble_with(self.election) {
            let message = format!("the operator {} does not keep this election current: {trouble}", operator.lease);
            self.note(Severity::Problem, message, remedy);
            return false;
        }
        if operators.len() == 1 {
            self.note(Severity::Ok, format!("the operator {} is running", operator.lease), "");
        }
        if let Some(warning) = operator.bulletin.warnings.get(&self.election.spec.ensemble) {
            self.note(Severity::Warning, &warning.message, &warning.remedy);
        }
        true
    }
}
