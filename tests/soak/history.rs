//! What a soak records, and the checker. The scenario's witness judges One, and that tokens rise. Each round waits for
//! what Live, Quiet and Removable promise.

use std::time::Duration;

use crate::{faults::InjectedFault, pressure::Pressure, support::Leader};

#[derive(Default)]
pub struct History {
    pub rounds: Vec<FaultRound>,
    pub writes: Vec<Write>,
    /// For each time that Java led, the pods that had the leader role just then.
    pub java_terms: Vec<Vec<String>>,
}

#[derive(Debug)]
pub struct FaultRound {
    pub fault: InjectedFault,
    /// A second fault at the same time.
    pub beside: Option<Pressure>,
    pub before: Leader,
    pub after: Leader,
    /// Whether the connection that was opened through the Service before the fault has ended.
    pub connection_ended: bool,
    /// The election on the private ensemble has another term.
    pub private_term_ended: bool,
    /// Whether the command on the shared ensemble was stopped, and whether the command on the private ensemble was.
    pub commands_stopped: [bool; 2],
    /// Java has another seat than before, though it has not led.
    pub java_was_unseated: bool,
    /// A standby took the Lease, and was not given it.
    pub was_taken_over: bool,
    /// The time from the healing until everything agreed.
    pub recovery: Duration,
}

impl FaultRound {
    fn has(&self, kind: fn(InjectedFault) -> bool) -> bool {
        kind(self.fault) || self.beside.map(InjectedFault::Press).is_some_and(kind)
    }
}

pub struct Write {
    pub term: Leader,
    pub accepted: bool,
}

impl History {
    /// Returns the broken promises. `terms` are the terms that the witness saw.
    pub fn judge(&self, terms: &[Leader]) -> Vec<String> {
        let beside_java = self.java_terms.iter().filter(|pods| !pods.is_empty());
        // Two faults that are harmless alone may end a term together, as when they cost ZooKeeper its quorum.
        let single = || self.rounds.iter().filter(|round| round.beside.is_none());
        let moved = single().filter(|round| round.fault.moves_no_leader() && round.before != round.after);
        let unearned = self.writes.iter().filter(|write| !terms.contains(&write.term));
        let locked_out = self.writes.iter().filter(|write| !write.accepted && terms.last() == Some(&write.term));
        let mut violations: Vec<String> =
            beside_java.map(|pods| format!("Earned: Java led while {pods:?} had the label")).collect();
        violations.extend(moved.map(|round| format!("Still: {round:?}")));
        violations
            .extend(unearned.map(|write| format!("Fenced: a write used {:?}, which was never a term", write.term)));
        violations
            .extend(locked_out.map(|write| format!("Fenced: the store refused the latest term, {:?}", write.term)));
        let harmed = self.rounds.iter().filter(|it| it.private_term_ended && !it.has(InjectedFault::hits_the_members));
        violations.extend(harmed.map(|round| format!("Harmless: {round:?}")));
        let stopped = single().filter(|it| it.commands_stopped != [false; 2] && it.fault.stops_no_command());
        violations.extend(stopped.map(|round| format!("Still: a command was stopped in {round:?}")));
        let usurped =
            self.rounds.iter().filter(|round| round.was_taken_over && !round.has(InjectedFault::hits_a_replica));
        violations.extend(usurped.map(|round| format!("Lease: a false takeover in {round:?}")));
        let stale = self.rounds.iter().filter(|round| round.before.pod != round.after.pod && !round.connection_ended);
        violations.extend(stale.map(|round| format!("Followed: a connection stayed with the old leader in {round:?}")));
        let cut = self
            .rounds
            .iter()
            .filter(|it| it.before == it.after && it.connection_ended && !it.has(InjectedFault::hits_the_members));
        violations.extend(cut.map(|round| format!("Harmless: a connection to the leader was ended in {round:?}")));
        let unfair = self
            .rounds
            .iter()
            .filter(|round| round.java_was_unseated && !round.has(InjectedFault::hits_a_shared_server));
        violations.extend(unfair.map(|round| format!("Fair: Java lost its seat in {round:?}")));
        violations.extend(self.java_terms.is_empty().then(|| "Fair: Java never led".to_owned()));
        violations
    }

    pub fn summary(&self, terms: &[Leader]) -> String {
        let refused = self.writes.iter().filter(|write| !write.accepted).count();
        let slowest = self.rounds.iter().map(|round| round.recovery).max().unwrap_or_default();
        format!(
            "{} rounds, {} of them with two faults, {} terms of pods, {} of Java, {} writes of which {refused} were refused as stale, slowest recovery {slowest:.1?}",
            self.rounds.len(),
            self.rounds.iter().filter(|round| round.beside.is_some()).count(),
            terms.len(),
            self.java_terms.len(),
            self.writes.len(),
        )
    }
}

#[test]
fn the_checker_finds_each_kind_of_violation() {
    let term = |pod: &str, token| Leader { pod: pod.to_owned(), token };
    let moved = FaultRound {
        fault: InjectedFault::StrandWatches,
        beside: None,
        before: term("a", 1),
        after: term("b", 2),
        connection_ended: false,
        private_term_ended: true,
        commands_stopped: [true, false],
        java_was_unseated: true,
        was_taken_over: true,
        recovery: Duration::ZERO,
    };
    let cut = FaultRound {
        fault: InjectedFault::StopReplica,
        before: term("b", 2),
        after: term("b", 2),
        connection_ended: true,
        private_term_ended: false,
        commands_stopped: [false; 2],
        java_was_unseated: false,
        ..moved
    };
    let history = History {
        rounds: vec![moved, cut],
        writes: vec![Write { term: term("a", 2), accepted: true }, Write { term: term("b", 2), accepted: false }],
        java_terms: vec![vec!["a".to_owned()]],
    };
    let violations = history.judge(&[term("a", 1), term("b", 2)]);
    assert_eq!(
        violations.iter().map(|text| text.split(':').next().unwrap()).collect::<Vec<_>>(),
        ["Earned", "Still", "Fenced", "Fenced", "Harmless", "Still", "Lease", "Followed", "Harmless", "Fair"]
    );
}
