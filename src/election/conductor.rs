//! Runs one election from decision to decision, with no I/O. The operator's driver and the simulator both call it.

use std::sync::Arc;

use super::{
    decide::{decide, hold, renew},
    dissolve::dissolve,
    model::{Election, Facts, Memory, Now, Outcome, Plan, Pod, Probes, Service, Step},
};

/// What the caller's caches hold for one election's name.
pub trait Sources {
    /// The election that has the name now. It may be provisional, or a new one that has replaced the conductor's.
    fn election(&self) -> Option<Arc<Election>>;
    /// Whether the namespace's pods and Services have all been listed.
    fn has_listed(&self) -> bool;
    fn facts(&self, election: &Arc<Election>) -> Facts;
    /// Like [`Sources::facts`], but with no need for Services, nodes or any pod but the claimed one.
    fn facts_for_renewal(&self, election: &Arc<Election>) -> Facts;
    /// The pods that have the name's keys, and the Services that concern it.
    fn traces(&self) -> (Vec<Arc<Pod>>, Vec<Arc<Service>>);
}

/// The caller starts each step of each plan that it gets, and reports how each ended to [`Conductor::record`].
pub struct Conductor {
    subject: Subject,
    memory: Memory,
}

enum Subject {
    /// The election as it was last seen.
    Election(Arc<Election>),
    /// What an election of this name has left behind.
    Traces(String),
}

/// Whether an election's steps can start, beside those of the other elections.
#[derive(Clone, Copy, PartialEq)]
pub enum Admission {
    GetsOn,
    /// All work that the status would describe waits for other elections.
    CrowdedOut,
}

impl Conductor {
    /// Runs the election until it is deleted and its leader has been demoted. `probes` are those of the standby.
    pub fn run(election: Arc<Election>, probes: Probes) -> Self {
        Self { subject: Subject::Election(election), memory: Memory::with_probes(probes) }
    }

    /// Cleans up after an election that no longer exists.
    pub fn clean_up(name: &str) -> Self {
        Self { subject: Subject::Traces(name.to_owned()), memory: Memory::default() }
    }

    /// The election as it was last seen. If it is still provisional when the conductor has finished, the list lacked it.
    /// Another election may then long have had its name, and with that its labels and Services.
    pub fn election(&self) -> Option<&Arc<Election>> {
        match &self.subject {
            Subject::Election(election) => Some(election),
            Subject::Traces(_) => None,
        }
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// Call while the Lease is held, whenever the facts change or a plan says so. `None` means that the work is finished.
    ///
    /// `admit` removes the steps that cannot start yet. The caller must decide again once they can.
    pub fn decide(
        &mut self,
        sources: &impl Sources,
        now: Now,
        admit: impl FnOnce(&mut Plan) -> Admission,
    ) -> Option<Plan> {
        let mut plan = self.plan(sources, now);
        if plan.finished && self.memory.is_at_rest() {
            return None;
        }
        let admission = admit(&mut plan);
        self.memory.begin(&plan, now);
        if admission == Admission::CrowdedOut {
            self.memory.put_off_report(&mut plan);
        }
        Some(plan)
    }

    /// Keeps the leader's grant going. Call after each decision and when this plan says so, also while the Lease has lapsed.
    pub fn renew(&mut self, sources: &impl Sources, has_lease: bool, now: Now) -> Plan {
        let Subject::Election(election) = &mut self.subject else { return Plan::default() };
        follow(election, sources);
        if election.is_provisional() || election.record().claim().is_none_or(|claim| claim.grant.is_none()) {
            return Plan::default();
        }
        let plan = renew(&sources.facts_for_renewal(election), &self.memory, has_lease, now);
        self.memory.start(&plan.steps, now);
        plan
    }

    /// Call once for every step, after the caches have taken in what it changed or found. Returns whether a decision is
    /// due. If not, [`Conductor::renew`] is enough, which costs far less.
    pub fn record(&mut self, step: &Step, outcome: &Outcome, now: Now) -> bool {
        let was_prolonged = self.memory.was_prolonged();
        self.memory.record(step, outcome, now);
        !step.is_routine_renewal(outcome) || self.memory.was_prolonged() != was_prolonged
    }

    fn plan(&mut self, sources: &impl Sources, now: Now) -> Plan {
        match &mut self.subject {
            Subject::Election(election) => {
                let is_known = follow(election, sources);
                if !is_known && election.is_provisional() {
                    return Plan { finished: true, ..Plan::default() };
                }
                // The list may have ended since the election was read.
                let rules = if sources.has_listed() && !election.is_provisional() { decide } else { hold };
                rules(&sources.facts(election), &self.memory, now)
            }
            Subject::Traces(name) => {
                let (pods, services) = sources.traces();
                let plan = dissolve(name, &pods, &services, &self.memory, now);
                // An election that has taken the name repairs the rest itself, and must not wait for a write that is refused.
                let is_superseded = plan.steps.is_empty() && sources.election().is_some_and(|it| !it.deleted);
                Plan { finished: plan.settled || is_superseded, ..plan }
            }
        }
    }
}

/// Brings the election up to date, and returns whether the caches still have it. Once it is deleted it stays so.
fn follow(election: &mut Arc<Election>, sources: &impl Sources) -> bool {
    let current = sources.election().filter(|current| current.uid == election.uid && !election.deleted);
    match &current {
        Some(current) => election.clone_from(current),
        None if election.is_provisional() => {}
        None => Arc::make_mut(election).deleted = true,
    }
    current.is_some()
}
