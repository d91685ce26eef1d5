//! What the probe's results mean for the term. The probe notices a lost node or a hung process long before Kubernetes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::jiff::Timestamp;

use super::{turns, weighing};
use crate::{
    api::{
        Claim, EndedPod,
        keys::{OwnService, PodKey},
    },
    election::{
        model::{Pod, ProbeRecord, ProbeVerdict, Topic},
        view::{Handicap, Passes, View},
    },
};

/// The most members that are probed beside a failing leader. With more, an overload would multiply itself.
pub const WITNESSES: usize = 3;
/// The most members that are considered for that.
const MOST_CANDIDATES: usize = 32;
/// How long a new leader may refuse a probe that only a leader passes.
const TIME_TO_START: Duration = Duration::from_secs(60);

/// The pod's latest probe in this round. A result from before an edit of the probe does not count.
pub fn record<'a>(view: &View<'a>, pod: &Pod) -> Option<&'a ProbeRecord> {
    let probe = view.election.spec.probe.as_ref()?;
    view.memory.members.probes.in_round(view.round, &pod.uid).filter(|record| record.handler == probe.handler)
}

pub fn passes(view: &View<'_>, pod: &Pod) -> bool {
    record(view, pod).is_some_and(|record| record.passing_since().is_some())
}

/// `None` if the election has no probe.
pub fn who_passes(view: &View<'_>) -> Option<Passes> {
    view.election.spec.probe.as_ref().map(|probe| view.seats.who_passes(probe))
}

pub fn is_leader_only(view: &View<'_>) -> bool {
    who_passes(view).is_some_and(|passes| passes != Passes::EveryMember)
}

/// When the claimed pod is first probed.
pub fn start(view: &View<'_>, claim: &Claim) -> Option<Timestamp> {
    let delay = view.election.spec.probe.as_ref()?.initial_delay();
    (!delay.is_zero() && who_passes(view) != Some(Passes::Winner)).then(|| turns::after(claim.since.0, delay))
}

/// Whether the leader's latest probe has failed.
pub fn is_suspect(view: &View<'_>, leader: &Pod) -> bool {
    record(view, leader).is_some_and(|record| record.failures() > 0)
}

/// Whether it is no use to wait for a demoted pod's `notLeader`. With `leaderOnly`, a pod fails the probe by obeying
/// `notLeader`.
pub fn seems_dead(view: &View<'_>, pod: &Pod) -> bool {
    (has_failed(view, pod) && (!is_leader_only(view) || is_silent(view, pod))) || view.node_lost_since(pod).is_some()
}

pub fn is_silent(view: &View<'_>, pod: &Pod) -> bool {
    record(view, pod).is_some_and(|record| record.outcome.is_silence())
}

/// Whether the pod was deposed for failing the probe, and must pass it before it serves as a follower. With `leaderOnly`
/// it cannot, and any answer will do.
pub fn is_on_probation(view: &View<'_>, pod: &Pod) -> bool {
    let (election, keys) = (view.election, pod.keys_of(&view.election.name));
    let own_term = || view.record.past_terms().iter().find(|past| Some(past.term) == keys.token(PodKey::Ended));
    let has_recovered = view
        .memory
        .members
        .probes
        .latest(Topic::Probe, &pod.uid)
        .is_some_and(|answer| answer.fault().is_none() || (is_leader_only(view) && !answer.is_silence()));
    election.spec.wants(OwnService::Followers)
        && election.spec.probe.is_some()
        && !keys.has(PodKey::Follower)
        && own_term().is_some_and(|past| past.reason.policy().pod == EndedPod::Unresponsive)
        && !has_recovered
}

/// Whether the pod has failed the probe often enough.
pub fn has_failed(view: &View<'_>, pod: &Pod) -> bool {
    record(view, pod).zip(threshold(view)).is_some_and(|(record, threshold)| record.failures() >= threshold)
}

fn threshold(view: &View<'_>) -> Option<u32> {
    view.election.spec.probe.as_ref().map(|probe| probe.failure_threshold.unsigned_abs())
}

/// The members that could take over from the leader, in queue order.
pub fn candidates<'a>(view: &View<'a>, leader: &Pod) -> impl Iterator<Item = &'a Arc<Pod>> {
    let seated = view.places().iter().filter_map(|place| place.pod);
    // Members that fail the check would give way to a foreign contender. With none, nobody would lead.
    let minds_check = view.election.spec.candidates().check.is_some() && !view.foreign_contender_waits();
    let fails_check = move |pod: &Pod| minds_check && view.memory.members.probes.is_failing(Topic::Check, &pod.uid);
    seated.filter(move |pod| pod.uid != leader.uid && view.is_eligible(pod) && !fails_check(pod)).take(MOST_CANDIDATES)
}

/// The best few of the candidates. One that fails gives way to one that has not failed.
pub fn witnesses<'a>(view: &View<'a>, leader: &Pod) -> Vec<&'a Arc<Pod>> {
    let mut pods = Vec::from_iter(candidates(view, leader));
    pods.sort_by_cached_key(|pod| {
        let fails = view.memory.members.probes.is_failing(Topic::Probe, &pod.uid);
        (fails, Handicap::of(view, pod).is_some(), pod.node == leader.node)
    });
    pods.truncate(WITNESSES);
    pods
}

/// Whether to put off the probe that could depose the leader. It does that only if it begins after a member has passed,
/// and the members' first results are about to come.
pub fn awaits_members(view: &View<'_>, leader: &Pod) -> bool {
    let failures = record(view, leader).map_or(0, |record| record.failures());
    failures > 0
        && !is_leader_only(view)
        && threshold(view).is_some_and(|threshold| failures.saturating_add(1) >= threshold)
        && !witnesses(view, leader).iter().any(|pod| passes(view, pod))
        && (view.is_reading() || witnesses(view, leader).iter().any(|pod| record(view, pod).is_none()))
}

pub fn judge(view: &View<'_>, leader: &Pod) -> ProbeVerdict {
    let Some(failing) = record(view, leader).filter(|_| has_failed(view, leader)) else { return ProbeVerdict::Fine };
    if is_starting(view, leader) {
        return ProbeVerdict::Doubtful;
    }
    let verdict = view.seats.judge_failure(view, leader, failing);
    match evidence_since(view, failing) {
        Some(since) => weighing::weigh(view, leader, since, verdict),
        None => verdict,
    }
}

/// Whether a new leader refuses a probe that only a leader passes, and still has time to start.
pub fn is_starting(view: &View<'_>, leader: &Pod) -> bool {
    let has_time = view.record.claim().is_some_and(|claim| view.now.wall < turns::after(claim.since.0, TIME_TO_START));
    let refuses = |record: &ProbeRecord| !record.has_passed() && !record.is_silence();
    who_passes(view) == Some(Passes::ToldLeader) && has_time && record(view, leader).is_some_and(refuses)
}

/// When the pod's failures began, if silence is among those that count.
pub fn silent_since(view: &View<'_>, record: &ProbeRecord) -> Option<Instant> {
    record.silent_since(threshold(view)?)
}

/// When the first of the failures that count began, if silence is among them.
pub fn evidence_since(view: &View<'_>, record: &ProbeRecord) -> Option<Instant> {
    let (probe, failing_since) = (view.election.spec.probe.as_ref()?, silent_since(view, record)?);
    let earlier_probes = probe.time_to_fail() - probe.period().max(probe.timeout());
    Some(record.began.checked_sub(earlier_probes).map_or(failing_since, |since| since.max(failing_since)))
}

/// Compares the leader's failure with the members' results. `members` says for each whether it has been probed, and
/// since when it has done well.
pub fn compare(leader: &ProbeRecord, members: impl Iterator<Item = Option<Option<Instant>>>) -> ProbeVerdict {
    let mut verdict = ProbeVerdict::NobodyPasses;
    for member in members {
        // The leader must have failed *after* the member did well. When the operator's own network comes back, the
        // member may just be the first to be heard from.
        match member {
            Some(Some(since)) if since <= leader.began => return ProbeVerdict::Depose,
            Some(None) => {}
            Some(Some(_)) | None => verdict = ProbeVerdict::Doubtful,
        }
    }
    verdict
}
