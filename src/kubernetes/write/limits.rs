//! Bounds the requests that are open at the API server, and shares them out among the elections.
//!
//! A step that has to wait is not queued, but left out of its plan. Its election waits for one permit, and
//! decides again when its turn comes. So what is sent is never stale, and waiting costs no memory for each step.

use std::{future::poll_fn, task::Poll};

use futures::{FutureExt, future::BoxFuture};
use litemap::LiteMap;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::election::{ApiStep, Lane, Step};

/// Half a pool, so that one election whose writes all hang leaves room for the others.
const MOST_FOR_ONE: usize = 8;

/// Each has its own bound, so that a handover to a follower never waits behind a thousand labels.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pool {
    Handover,
    Upkeep,
    Report,
}

impl Pool {
    /// A demotion needs no permit.
    fn of(election: &str, step: &ApiStep) -> Option<Self> {
        match step {
            ApiStep::Release { .. } | ApiStep::FindPod { .. } | ApiStep::Steer { member: None, .. } => None,
            ApiStep::Claim { .. } | ApiStep::GiveUp { .. } | ApiStep::Promote { .. } | ApiStep::Steer { .. } => {
                Some(Self::Handover)
            }
            ApiStep::Label { pod, .. } if pod.keys_of(election).leads() => None,
            ApiStep::Label { .. }
            | ApiStep::Adjust { .. }
            | ApiStep::CreateService { .. }
            | ApiStep::ReshapeService { .. }
            | ApiStep::DeleteService { .. }
            | ApiStep::Unsteer { .. }
            | ApiStep::Evict { .. }
            | ApiStep::AskForResets { .. }
            | ApiStep::Disown { .. } => Some(Self::Upkeep),
            ApiStep::Report { .. } => Some(Self::Report),
        }
    }
}

pub fn can_wait(election: &str, step: &ApiStep) -> bool {
    Pool::of(election, step).is_some()
}

pub struct Limits {
    handover: Semaphore,
    upkeep: Semaphore,
    report: Semaphore,
}

/// Wider pools get no more done. That of reports is narrow, so that they take little from a mass failover.
impl Default for Limits {
    fn default() -> Self {
        Self { handover: Semaphore::new(16), upkeep: Semaphore::new(16), report: Semaphore::new(4) }
    }
}

impl Limits {
    fn pool(&self, pool: Pool) -> &Semaphore {
        match pool {
            Pool::Handover => &self.handover,
            Pool::Upkeep => &self.upkeep,
            Pool::Report => &self.report,
        }
    }

    /// For a request that is no step of an election.
    pub(super) async fn permit(&self) -> Option<SemaphorePermit<'_>> {
        self.upkeep.acquire().await.ok()
    }

    pub fn permits<'a>(&'a self, election: &'a str) -> Permits<'a> {
        Permits { limits: self, election, in_use: LiteMap::new(), spare: LiteMap::new(), places: LiteMap::new() }
    }
}

/// One election's permits, and its places among those that wait for one.
pub struct Permits<'a> {
    limits: &'a Limits,
    election: &'a str,
    in_use: LiteMap<Lane, (Pool, SemaphorePermit<'a>)>,
    /// Good for the next plan only.
    spare: LiteMap<Pool, SemaphorePermit<'a>>,
    places: LiteMap<Pool, BoxFuture<'a, Option<SemaphorePermit<'a>>>>,
}

impl Permits<'_> {
    /// Leaves the steps that may start now, and waits for a permit for the others.
    pub fn admit(&mut self, steps: &mut Vec<Step>) {
        let (mut spare, mut places) = (std::mem::take(&mut self.spare), std::mem::take(&mut self.places));
        steps.retain(|step| {
            let Step::Api(request) = step else { return true };
            let Some(pool) = Pool::of(self.election, request) else { return true };
            if self.has_its_share(pool) {
                return false;
            }
            let semaphore = self.limits.pool(pool);
            let Some(permit) = spare.remove(&pool).or_else(|| semaphore.try_acquire().ok()) else {
                let place = || places.remove(&pool).unwrap_or_else(|| semaphore.acquire().map(Result::ok).boxed());
                self.places.entry(pool).or_insert_with(place);
                return false;
            };
            self.in_use.insert(step.lane(), (pool, permit));
            true
        });
    }

    /// Call when a step has ended. An election that gets on keeps its last permit for its next step. In a crowd,
    /// elections then finish one after another, and not all together at the end.
    pub fn hand_back(&mut self, lane: &Lane, succeeded: bool) {
        if let Some((pool, permit)) = self.in_use.remove(lane)
            && succeeded
            && self.in_use.values().all(|(other, _)| *other != pool)
        {
            self.spare.insert(pool, permit);
        }
    }

    fn has_its_share(&self, pool: Pool) -> bool {
        self.in_use.values().filter(|(used, _)| *used == pool).count() >= MOST_FOR_ONE
    }

    /// Whether the election has as much upkeep under way as it may.
    pub fn is_at_its_limit(&self) -> bool {
        self.has_its_share(Pool::Upkeep)
    }

    /// Whether the election has work other than a report, and all of it waits for other elections.
    pub fn is_crowded_out(&self) -> bool {
        self.in_use.is_empty() && self.places.keys().any(|pool| *pool != Pool::Report)
    }

    /// Waits until a step that was left out can be admitted. Safe to cancel.
    pub async fn turn(&mut self) {
        let (pool, permit) = poll_fn(|context| {
            let mut polled =
                self.places.iter_mut().map(|(pool, place)| place.poll_unpin(context).map(|it| (*pool, it)));
            polled.find(Poll::is_ready).unwrap_or(Poll::Pending)
        })
        .await;
        self.places.remove(&pool);
        self.spare.extend(permit.map(|permit| (pool, permit)));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        api::Uid,
        election::{Pod, PodKeys},
    };

    fn pod(number: usize) -> Arc<Pod> {
        Arc::new(Pod { uid: Uid(number.to_string()), ..Pod::default() })
    }

    fn admitted(permits: &mut Permits<'_>, pods: std::ops::Range<usize>) -> usize {
        let mut steps =
            pods.map(|number| Step::Api(ApiStep::Label { pod: pod(number), keys: PodKeys::default() })).collect();
        permits.admit(&mut steps);
        steps.len()
    }

    fn has_turn(permits: &mut Permits<'_>) -> bool {
        permits.turn().now_or_never().is_some()
    }

    fn end(permits: &mut Permits<'_>, number: usize, succeeded: bool) {
        permits.hand_back(&Lane::Pod(pod(number).uid.clone()), succeeded);
    }

    #[test]
    fn large_elections_delay_no_handover_and_give_way_to_a_small_one() {
        let limits = Limits::default();
        let [mut large, mut larger, mut small] = ["large", "larger", "small"].map(|name| limits.permits(name));
        assert_eq!((admitted(&mut large, 0..500), admitted(&mut larger, 0..900)), (8, 8));

        let (keys, not_after) = (PodKeys::default(), std::time::Instant::now());
        let mut steps = vec![
            Step::Api(ApiStep::Label { pod: pod(0), keys: keys.clone() }),
            Step::Api(ApiStep::Release { pod: pod(1), keys: keys.clone() }),
            Step::Api(ApiStep::Promote { pod: pod(2), keys, not_after }),
        ];
        small.admit(&mut steps);
        assert!(matches!(steps[..], [Step::Api(ApiStep::Release { .. }), Step::Api(ApiStep::Promote { .. })]));
        assert!(!has_turn(&mut small) && !small.is_at_its_limit() && large.is_at_its_limit());

        end(&mut large, 0, true);
        assert_eq!(admitted(&mut large, 8..500), 0);
        assert!(has_turn(&mut small));
        assert_eq!(admitted(&mut small, 3..5), 1);
    }

    #[test]
    fn an_election_keeps_its_last_permit_only_while_its_steps_succeed() {
        let limits = Limits::default();
        let _crowd = limits.upkeep.try_acquire_many(15).unwrap();
        let [mut first, mut second] = ["first", "second"].map(|name| limits.permits(name));
        assert_eq!((admitted(&mut first, 0..3), admitted(&mut second, 0..1)), (1, 0));
        assert!(!has_turn(&mut second) && second.is_crowded_out() && !first.is_crowded_out());

        end(&mut first, 0, true);
        assert_eq!(admitted(&mut first, 1..3), 1);
        assert!(!has_turn(&mut second));

        end(&mut first, 1, false);
        assert_eq!(admitted(&mut first, 2..3), 0);
        assert!(has_turn(&mut second));
    }

    #[test]
    fn waiting_to_report_is_no_cause_to_put_the_report_off() {
        let limits = Limits::default();
        let (_crowd, mut permits) = (limits.report.try_acquire_many(4).unwrap(), limits.permits("web"));
        let mut steps = vec![Step::Api(ApiStep::Report { election: Arc::default(), status: Default::default() })];
        permits.admit(&mut steps);
        assert!(steps.is_empty() && !permits.is_crowded_out());
    }
}
