//! Puts the rules together, in the order that a handover needs.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Facts, Marks, Memory, Now, Pod, Service, Step, handover,
    lineup::{self, Lineup},
    marks,
    report::{self, Progress},
    request,
    routing::{self, Route},
    scene::Scene,
    term::{Stage, Term},
};
use crate::api::EndReason;

/// How long a report waits for other work. It would delay a claim, and describe a state that is about to pass.
const REPORT_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct Plan {
    /// Start all of these now.
    pub steps: Vec<Step>,
    /// Decide again then, or as soon as the facts change or a step ends.
    pub wake_at: Option<Instant>,
    /// No step is wanted, apart from a report.
    pub settled: bool,
}

pub fn decide(facts: &Facts, memory: &Memory, now: Now) -> Plan {
    let scene = &Scene::new(facts, memory, now);
    let request = request::judge(scene);
    let term = Term::of(scene, &request);
    // A deleted election's seats are removed once all the rest is done, so that it never waits for ZooKeeper.
    let lineup = Lineup::of(scene, term, &request).filter(|_| !facts.election.deleted);
    let lineup = lineup.as_ref();

    // Where two steps want the same lane, the earlier gets it.
    let mut wanted: Vec<Step> = term.and_then(|term| handover::demote(scene, term)).into_iter().collect();
    let mut can_seat = true;
    if let Some(lineup) = lineup {
        let closed = || routing::steer(scene, term, Route::Close(None)).is_empty();
        let may_vacate = marks::is_clear(scene, term) && (!lineup.hands_over_to_others() || closed());
        let reseat = lineup.reseat(scene, may_vacate).filter(|_| scene.connection().is_up());
        can_seat = !reseat.as_ref().is_some_and(|step| scene.is_failing(step));
        wanted.extend(lineup::adopt(scene).filter(|_| scene.connection().is_up()));
        wanted.extend(handover::promote(scene, term, lineup));
        wanted.extend(reseat);
    }
    let tidying = marks::tidy(scene, term, lineup, can_seat);
    let in_the_way = |step: &&Step| match step {
        Step::Mark { pod, .. } => {
            scene.marks(pod).leads() || lineup.and_then(Lineup::next_member).is_some_and(|next| next.uid == pod.uid)
        }
        _ => true,
    };
    let stuck = wanted.iter().chain(tidying.iter().filter(in_the_way)).any(|step| scene.is_failing(step));
    let route = route(scene, term, lineup, stuck);
    let steering = routing::steer(scene, term, route);
    let routed = matches!(route, Route::To(_)) && steering.is_empty();
    wanted.extend(steering);
    wanted.extend(routing::provide(scene));
    wanted.extend(tidying);

    let mut plan = Plan { settled: wanted.is_empty(), ..Plan::default() };
    let report_at = memory.busy_since.unwrap_or(now.instant) + REPORT_PATIENCE;
    if plan.settled || report_at <= now.instant {
        let report = report::report(scene, term, &request, &Progress { wanted: &wanted, routed });
        wanted.extend(report);
    } else {
        plan.wake(report_at);
    }
    plan.schedule(wanted, memory, now);
    plan
}

/// Removes every trace of an election that no longer exists from pods and Services.
pub fn dissolve(election: &str, pods: &[Arc<Pod>], services: &[Arc<Service>], memory: &Memory, now: Now) -> Plan {
    let marked = pods.iter().filter(|pod| pod.marks.contains_key(election));
    let unmark = marked.map(|pod| Step::Mark { pod: pod.clone(), marks: Marks::default() });
    let wanted: Vec<Step> = routing::close_orphans(election, services).chain(unmark).collect();
    let mut plan = Plan { settled: wanted.is_empty(), ..Plan::default() };
    plan.schedule(wanted, memory, now);
    plan
}

/// Whether [`dissolve`] has cause to run. A pod that is only retired may be waiting for an election yet to be made.
pub fn has_left_traces(election: &str, pods: &[Arc<Pod>], services: &[Arc<Service>]) -> bool {
    pods.iter().any(|pod| pod.marks(election).by_operator())
        || routing::close_orphans(election, services).next().is_some()
}

fn route<'a>(scene: &Scene<'a>, term: Option<Term<'a>>, lineup: Option<&Lineup<'a>>, stuck: bool) -> Route<'a> {
    match term.map(|term| term.stage) {
        Some(Stage::Leading(pod)) => Route::To(&pod.uid),
        Some(Stage::Claimed(pod)) if stuck => Route::Close(Some(&pod.uid)),
        // A leader that cannot be released keeps its traffic only as long as it keeps its seat.
        Some(Stage::Ending(_, EndReason::SeatLost)) if stuck => Route::Close(None),
        Some(Stage::Ending(..) | Stage::Unseen) if stuck && scene.is_cut_off() => Route::Close(None),
        Some(Stage::Unseen | Stage::Claimed(_) | Stage::Ending(..)) => Route::Hold,
        Some(Stage::Over(..)) | None => {
            let ours_next = lineup.is_none_or(|lineup| lineup.next_member().is_some());
            if ours_next && !stuck && !scene.is_cut_off() && !scene.election.deleted {
                Route::Hold
            } else {
                Route::Close(None)
            }
        }
    }
}

impl Plan {
    fn wake(&mut self, at: Instant) {
        self.wake_at = Some(self.wake_at.map_or(at, |earlier| earlier.min(at)));
    }

    /// Starts each wanted step whose lane is free and whose back-off has passed.
    fn schedule(&mut self, wanted: Vec<Step>, memory: &Memory, now: Now) {
        let mut taken = BTreeSet::new();
        for step in wanted {
            let lane = step.lane();
            match memory.retry_at(&step) {
                Some(at) if at > now.instant => self.wake(at),
                _ if !memory.in_flight.contains_key(&lane) && taken.insert(lane) => self.steps.push(step),
                _ => {}
            }
        }
    }
}
