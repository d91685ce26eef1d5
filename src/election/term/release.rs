//! The trial of a new release under `zoocrat exec`. A standby runs no command, so its readiness says nothing about its
//! release. A pod of a new template therefore stays unready until one such pod has run the command for a while.
//!
//! The result is stored in the pods' conditions and in the history, so it needs no memory.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::jiff::Timestamp;

use super::{probe, rejoin::ended_terms, stage::Term, turns::after};
use crate::{
    api::{Cause, EndedTurn, Flapping, Mode, PastTerm},
    election::{
        model::{Pod, ReadinessGate, Revision},
        view::View,
    },
};

/// A command passes by running for ten seconds. The next renewal of its grant shows whether it has.
const TRIAL: Duration = Duration::from_millis(12_500);
/// How long after a failed trial the next begins. A Deployment reports its failure after ten minutes, by default.
pub const BACKOFF: Duration = Duration::from_secs(15 * 60);

/// The variants go from the best claim on the next term to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Release {
    /// The template's trial should start, or is under way.
    Due,
    #[default]
    Accepted,
    /// A newer template is tried in its place.
    Superseded,
    Failed,
}

/// The templates of the members whose readiness gates are not open, each with the term of its failed trial.
#[derive(Default)]
pub struct Releases(BTreeMap<Revision, (Release, Option<PastTerm>)>);

impl Releases {
    pub fn of<'a>(view: &View<'a>, term: Option<Term<'a>>) -> Self {
        let mut releases = BTreeMap::new();
        for pod in view.members().filter(|pod| !is_open(pod) && !pod.terminating) {
            if let Some(revision) = pod.revision.filter(|_| view.election.spec.mode == Mode::Latch) {
                releases.entry(revision).or_insert_with(|| judge(view, term, revision));
            }
        }
        Self(releases)
    }

    pub fn of_pod(&self, pod: &Pod) -> Release {
        pod.revision.and_then(|revision| self.0.get(&revision)).map(|(release, _)| *release).unwrap_or_default()
    }

    /// The term in which a template that still has pods has failed its trial.
    pub fn failure(&self) -> Option<&PastTerm> {
        self.0.values().find_map(|(_, failure)| failure.as_ref())
    }
}

fn is_open(pod: &Pod) -> bool {
    pod.exec.as_ref().is_none_or(|exec| exec.readiness_gate == ReadinessGate::Open)
}

fn judge<'a>(view: &View<'a>, term: Option<Term<'a>>, revision: Revision) -> (Release, Option<PastTerm>) {
    let pods = || view.members().filter(|pod| pod.revision == Some(revision));
    let is_own = |past: &PastTerm| pods().any(|pod| pod.name == past.pod && pod.created <= past.from.0);
    let leader = term.and_then(|term| term.serving(view)).filter(|leader| leader.revision == Some(revision));
    let has_lasted = trial_ends(view, term).is_some_and(|end| end <= view.now.wall);
    let has_passed = leader.is_some_and(|leader| has_lasted && is_working(view, leader))
        || ended_terms(view, term).any(|past| is_own(&past) && past.reason.policy().turn == EndedTurn::Succeeded);
    if has_passed || pods().any(|pod| is_open(pod)) {
        return (Release::Accepted, None);
    }
    let since_step_down = ended_terms(view, term).take_while(|past| past.reason.policy().cause != Cause::StepDown);
    let is_failure = |past: &PastTerm| {
        let policy = past.reason.policy();
        policy.alert == Flapping::Counts
            && policy.cause != Cause::ZooKeeper
            && after(past.to.0, BACKOFF) > view.now.wall
    };
    if let Some(failure) = { since_step_down }.find(|past| is_own(past) && is_failure(past)) {
        return (Release::Failed, Some(failure.into_owned()));
    }
    let is_predecessor = |other: &Pod| {
        other.revision.is_some_and(|it| it.workload == revision.workload) && is_open(other) && view.is_eligible(other)
    };
    let release = match view.members().any(|other| is_predecessor(other)) {
        // A foreign contender may lead at any time, and is never overtaken.
        true if view.is_paused() || view.has_foreign_seats() => Release::Accepted,
        true if is_superseded(view, revision) => Release::Superseded,
        true => Release::Due,
        false => Release::Accepted,
    };
    (release, None)
}

/// Whether the workload has a newer pod of another template that awaits its trial. A newer pod of an accepted template
/// says nothing, since it may only replace one that was evicted.
fn is_superseded(view: &View<'_>, revision: Revision) -> bool {
    let of = |revision: Revision| view.members().filter(move |pod| pod.revision == Some(revision));
    let created = of(revision).map(|pod| pod.created).max();
    let newer = view.members().filter(|pod| !pod.terminating && !is_open(pod) && Some(pod.created) > created);
    newer.filter_map(|pod| pod.revision).any(|it| it.workload == revision.workload && !of(it).any(|pod| is_open(pod)))
}

/// Whether the leader's command has passed the probe or, while it is not probed, has outlasted a renewal of its grant.
pub fn is_working(view: &View<'_>, leader: &Pod) -> bool {
    let first_probe = view.record.claim().and_then(|claim| probe::start(view, claim));
    match view.election.spec.probe.is_some() && first_probe.is_none_or(|at| at <= view.now.wall) {
        true => probe::record(view, leader).is_some_and(|record| record.has_passed()),
        false => view.term_memory.grantee.as_ref().is_some_and(|grantee| grantee.was_prolonged),
    }
}

/// When the leader will have run for long enough, if it is on trial.
pub fn trial_ends(view: &View<'_>, term: Option<Term<'_>>) -> Option<Timestamp> {
    let term = term.filter(|term| term.serving(view).is_some_and(|leader| !is_open(leader)))?;
    Some(after(term.claim.since.0, TRIAL))
}
