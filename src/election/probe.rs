//! The operator's own check of the leader, which notices a lost node or a hung process long before Kubernetes does.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Pod, Step,
    scene::Scene,
    term::{Stage, Term},
};
use crate::api::{Probe, Token, Uid};

/// The most members that are probed as successors: the first in the queue.
const CANDIDATES: usize = 32;

/// The results so far, in one term.
#[derive(Clone, Debug, Default)]
pub struct Probes {
    term: Option<Token>,
    pods: BTreeMap<Uid, Record>,
}

#[derive(Clone, Copy, Debug)]
struct Record {
    /// When the latest probe that has ended began.
    began: Instant,
    /// In a row, up to the latest.
    failures: u32,
    /// When the first of an unbroken run of passes ended.
    passing_since: Option<Instant>,
}

pub enum Verdict<'a> {
    Fine,
    /// The leader fails, and it is too early to say more.
    Doubtful,
    Depose(&'a Arc<Pod>),
    /// No member passes either, so the fault may well be the operator's own.
    NobodyPasses,
}

impl Probes {
    /// Keeps only the results that a plan still cares about, so that an old pass never vouches for a member.
    pub fn retain(&mut self, term: Option<Token>, pods: &[Uid]) {
        let same_term = std::mem::replace(&mut self.term, term) == term;
        self.pods.retain(|pod, _| same_term && pods.contains(pod));
    }

    pub fn is_failing(&self, pod: &Uid) -> bool {
        self.pods.get(pod).is_some_and(|record| record.failures > 0)
    }

    pub fn record(&mut self, term: Token, pod: &Uid, began: Instant, passed: bool, now: Instant) {
        if self.term == Some(term) {
            let old = self.pods.get(pod);
            let failures = if passed { 0 } else { old.map_or(0, |old| old.failures).saturating_add(1) };
            let passing_since = passed.then(|| old.and_then(|old| old.passing_since).unwrap_or(now));
            self.pods.insert(pod.clone(), Record { began, failures, passing_since });
        }
    }
}

fn record(scene: &Scene<'_>, pod: &Pod) -> Option<Record> {
    let probes = &scene.memory.probes;
    probes.pods.get(&pod.uid).copied().filter(|_| probes.term == scene.election.status.term)
}

/// Whether the pod has failed the probe often enough.
pub fn has_failed(scene: &Scene<'_>, pod: &Pod) -> bool {
    let threshold = scene.election.spec.probe.as_ref().map(|probe| probe.failure_threshold.unsigned_abs());
    record(scene, pod).zip(threshold).is_some_and(|(record, threshold)| record.failures >= threshold)
}

fn candidates<'a>(scene: &Scene<'a>, leader: &Pod) -> impl Iterator<Item = &'a Arc<Pod>> {
    let seated = scene.places().iter().filter_map(|place| place.pod);
    seated.filter(move |pod| pod.uid != leader.uid && scene.is_eligible(pod)).take(CANDIDATES)
}

pub fn judge<'a>(scene: &Scene<'a>, leader: &Pod) -> Verdict<'a> {
    let Some(failing) = record(scene, leader).filter(|_| has_failed(scene, leader)) else { return Verdict::Fine };
    if scene.queue.is_none() || !scene.connection().is_up() {
        return Verdict::Doubtful;
    }
    for candidate in candidates(scene, leader) {
        // The leader must have failed *after* the member passed. When the operator's own network comes back, the
        // member may just be the first to be heard from.
        match record(scene, candidate).map(|record| record.passing_since) {
            Some(Some(since)) if since <= failing.began => return Verdict::Depose(candidate),
            Some(None) => {}
            Some(Some(_)) | None => return Verdict::Doubtful,
        }
    }
    Verdict::NobodyPasses
}

/// The pods to probe: the leader, and from its first failure on its possible successors, so that one is known by its last.
pub fn targets<'a>(scene: &Scene<'a>, term: Option<Term<'a>>) -> Vec<&'a Arc<Pod>> {
    match term.filter(|_| scene.election.spec.probe.is_some()).map(|term| term.stage) {
        Some(Stage::Claimed(leader) | Stage::Leading(leader) | Stage::Ending(leader, _)) => {
            let suspect = record(scene, leader).is_some_and(|record| record.failures > 0);
            [leader].into_iter().chain(candidates(scene, leader).filter(|_| suspect)).collect()
        }
        // The handover stops waiting for `notLeader` if the pod turns out to be dead.
        Some(Stage::Released(leader, _)) => vec![leader],
        _ => Vec::new(),
    }
}

/// The pod's next probe, and when it is due.
pub fn next(scene: &Scene<'_>, pod: &Arc<Pod>) -> Option<(Instant, Step)> {
    let probe: &Probe = scene.election.spec.probe.as_ref()?;
    let period = Duration::from_millis(probe.period_milliseconds.unsigned_abs().into());
    let step = Step::Probe {
        pod: pod.clone(),
        probe: probe.clone(),
        term: scene.election.status.term?,
        began: scene.now.instant,
    };
    Some((record(scene, pod).map_or(scene.now.instant, |record| record.began + period), step))
}
