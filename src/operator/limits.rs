//! Bounds the requests that are open at the API server, at ZooKeeper and at pods, and shares them out among the elections.
//!
//! A step that has to wait is not queued, but left out of its plan. Its election waits for one permit, and
//! decides again when its turn comes. So what is sent is never stale, and waiting costs no memory for each step.

use std::{future::poll_fn, task::Poll, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use litemap::LiteMap;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, timeout_at},
};

use crate::{
    api::Event,
    election::{Admission, Lane, Plan, ProbeCall, Question, SeatStep, Step, WriteClass},
    util::Shrink,
};

/// Half a pool, so that one election whose writes all hang leaves room for the others.
const MOST_FOR_ONE: usize = 8;
/// Anybody's pods may hang, and anybody's path may be slow to read. So a permit for calls or seats goes back after this
/// long at most.
const LENT_FOR: Duration = Duration::from_millis(200);

/// Each has its own bound, so that a handover to a follower never waits behind a thousand labels.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pool {
    Handover,
    Upkeep,
    Report,
    /// Questions to the members, when a handover is in sight.
    Choice,
    /// Questions to the members between handovers.
    Forecast,
    /// `stateChanged`.
    Broadcast,
    /// New seats. At a cold start, every election asks for them at the same moment.
    Joining,
}

impl Pool {
    /// Demotions need no permit. Nor do the calls to a leader, or the probes on which its term depends.
    fn of(election: &str, step: &Step, is_handing_over: bool) -> Option<Self> {
        match step {
            Step::Api(write) => match write.class(election) {
                WriteClass::Demotion => None,
                WriteClass::Handover => Some(Self::Handover),
                WriteClass::Upkeep => Some(Self::Upkeep),
                WriteClass::Report => Some(Self::Report),
            },
            Step::Probe(ProbeCall { question: Question::Fitness(_), repeat: None, .. }) => {
                Some(if is_handing_over { Self::Choice } else { Self::Forecast })
            }
            Step::Call(call) if call.notice.event == Event::StateChanged => Some(Self::Broadcast),
            Step::Seats(SeatStep::Reseat(reseat)) if reseat.only_joins() && !reseat.overdraws => Some(Self::Joining),
            _ => None,
        }
    }
}

#[cfg(test)]
pub fn can_wait(election: &str, step: &Step) -> bool {
    Pool::of(election, step, false).is_some()
}

pub struct Limits {
    handover: Semaphore,
    upkeep: Semaphore,
    report: Semaphore,
    choice: Semaphore,
    forecast: Semaphore,
    broadcast: Semaphore,
    joining: Semaphore,
}

/// Wider pools get no more done. That of reports is narrow, so that they take little from a mass failover.
impl Default for Limits {
    fn default() -> Self {
        let [handover, upkeep, report, choice, forecast, broadcast, joining] =
            [16, 16, 4, 32, 32, 32, 64].map(Semaphore::new);
        Self { handover, upkeep, report, choice, forecast, broadcast, joining }
    }
}

impl Limits {
    fn pool(&self, pool: Pool) -> &Semaphore {
        match pool {
            Pool::Handover => &self.handover,
            Pool::Upkeep => &self.upkeep,
            Pool::Report => &self.report,
            Pool::Choice => &self.choice,
            Pool::Forecast => &self.forecast,
            Pool::Broadcast => &self.broadcast,
            Pool::Joining => &self.joining,
        }
    }

    /// Waits for a permit for a request that is no step of an election.
    pub async fn permit(&self) -> Option<SemaphorePermit<'_>> {
        self.upkeep.acquire().await.ok()
    }

    pub fn permits<'a>(&'a self, election: &'a str) -> Permits<'a> {
        let (in_use, loans, spare, places) = Default::default();
        Permits { limits: self, election, in_use, loans, spare, places }
    }
}

/// One election's permits, and its places among those that wait for one.
pub struct Permits<'a> {
    limits: &'a Limits,
    election: &'a str,
    /// The permit of each write that is in flight.
    in_use: LiteMap<Lane, (Pool, SemaphorePermit<'a>)>,
    loans: LiteMap<Pool, Loan<'a>>,
    /// Permits that are good for the next plan only.
    spare: LiteMap<Pool, SemaphorePermit<'a>>,
    places: LiteMap<Pool, BoxFuture<'a, Option<SemaphorePermit<'a>>>>,
}

/// One permit for all of an election's calls of a kind, so that their timeouts overlap.
struct Loan<'a> {
    lanes: Vec<Lane>,
    until: Instant,
    _permit: SemaphorePermit<'a>,
}

impl Permits<'_> {
    /// Leaves the steps that may start now, and waits for a permit for the others.
    pub fn admit(&mut self, plan: &mut Plan) -> Admission {
        let (mut spare, mut places) = (std::mem::take(&mut self.spare), std::mem::take(&mut self.places));
        let is_handing_over = plan.is_handing_over();
        plan.steps.retain(|step| {
            let Some(pool) = Pool::of(self.election, step, is_handing_over) else { return true };
            if let Some(loan) = self.loans.get_mut(&pool) {
                loan.lanes.push(step.lane());
                return true;
            }
            if self.has_its_share(pool) {
                return false;
            }
            let semaphore = self.limits.pool(pool);
            let Some(permit) = spare.remove(&pool).or_else(|| semaphore.try_acquire().ok()) else {
                let place = || places.remove(&pool).unwrap_or_else(|| semaphore.acquire().map(Result::ok).boxed());
                self.places.entry(pool).or_insert_with(place);
                return false;
            };
            if matches!(step, Step::Api(_)) {
                self.in_use.insert(step.lane(), (pool, permit));
            } else {
                self.loans
                    .insert(pool, Loan { lanes: vec![step.lane()], until: Instant::now() + LENT_FOR, _permit: permit });
            }
            true
        });
        self.in_use.shrink_to_fit();
        self.loans.shrink_to_fit();
        if self.is_crowded_out() { Admission::CrowdedOut } else { Admission::GetsOn }
    }

    /// Call when a step has ended. After a successful write the election keeps its last permit for its next write. In a
    /// crowd, elections then finish one after another, and not all together at the end.
    pub fn hand_back(&mut self, lane: &Lane, succeeded: bool) {
        self.loans.iter_mut().for_each(|(_, loan)| loan.lanes.retain(|open| open != lane));
        self.loans.retain(|_, loan| !loan.lanes.is_empty());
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

    /// Whether the election has work that its status would describe, and all of it waits for other elections.
    fn is_crowded_out(&self) -> bool {
        let is_work = |pool: &Pool| matches!(pool, Pool::Handover | Pool::Upkeep | Pool::Choice | Pool::Joining);
        self.in_use.is_empty() && self.places.keys().any(is_work)
    }

    /// Waits until a step that was left out can be admitted, and meanwhile returns the loans that run out. Safe to cancel.
    pub async fn turn(&mut self) {
        while let Some(until) = self.loans.values().map(|loan| loan.until).min() {
            match timeout_at(until, self.next_permit()).await {
                Ok(()) => return,
                Err(_) => self.loans.retain(|_, loan| loan.until > until),
            }
        }
        self.next_permit().await;
    }

    async fn next_permit(&mut self) {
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
        api::{Handler, Uid},
        election::{ApiStep, Pod, PodKeys, Promote, Reseat, Topic},
    };

    fn pod(number: usize) -> Arc<Pod> {
        Arc::new(Pod { uid: Uid(number.to_string().into()), ..Pod::default() })
    }

    fn admitted(permits: &mut Permits<'_>, pods: std::ops::Range<usize>) -> usize {
        let label = |number| Step::Api(ApiStep::Label { pod: pod(number), keys: PodKeys::default() });
        admit(permits, pods.map(label).collect()).len()
    }

    fn admit(permits: &mut Permits<'_>, steps: Vec<Step>) -> Vec<Step> {
        let mut plan = Plan::default();
        plan.steps = steps;
        permits.admit(&mut plan);
        plan.steps
    }

    fn checks(count: usize) -> Vec<Step> {
        let (question, timeout, began) =
            (Question::Fitness(Topic::Check), Duration::from_secs(60), std::time::Instant::now());
        let handler: Arc<Handler> = serde_json::from_str(r#"{"tcpSocket": {"port": 80}}"#).unwrap();
        let ask = |number| {
            Step::Probe(ProbeCall {
                pod: pod(number),
                question,
                handler: handler.clone(),
                timeout,
                began,
                repeat: None,
            })
        };
        (0..count).map(ask).collect()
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
        let steps = vec![
            Step::Api(ApiStep::Label { pod: pod(0), keys: keys.clone() }),
            Step::Api(ApiStep::Demote { pod: pod(1), keys: keys.clone() }),
            Step::Api(ApiStep::Promote(Promote::for_test(pod(2), keys, not_after))),
        ];
        let steps = admit(&mut small, steps);
        assert!(matches!(steps[..], [Step::Api(ApiStep::Demote { .. }), Step::Api(ApiStep::Promote(_))]));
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
    fn new_seats_wait_for_a_permit_and_no_other_change_of_seats_does() {
        let limits = Limits::default();
        let (crowd, mut permits) = (limits.joining.try_acquire_many(64).unwrap(), limits.permits("web"));
        let mut admits = |reseat| !admit(&mut permits, vec![Step::Seats(SeatStep::Reseat(reseat))]).is_empty();
        assert!(admits(Reseat { leave: vec!["old".into()], ..Reseat::default() }));
        assert!(admits(Reseat { new_head: Some("next".into()), ..Reseat::default() }));
        assert!(admits(Reseat { overdraws: true, ..Reseat::default() }));
        assert!(!admits(Reseat::default()));
        drop(crowd);
        assert!(admits(Reseat::default()));
    }

    #[test]
    fn waiting_to_report_is_no_cause_to_put_the_report_off() {
        let limits = Limits::default();
        let (_crowd, mut permits) = (limits.report.try_acquire_many(4).unwrap(), limits.permits("web"));
        let steps = vec![Step::Api(ApiStep::Report { election: Arc::default(), status: Default::default() })];
        assert!(admit(&mut permits, steps).is_empty() && !permits.is_crowded_out());
    }

    #[tokio::test]
    async fn an_election_asks_all_its_members_on_one_permit_and_returns_it_with_the_last_answer() {
        let limits = Limits::default();
        let _crowd = limits.forecast.try_acquire_many(31).unwrap();
        let [mut first, mut second] = ["first", "second"].map(|name| limits.permits(name));
        assert_eq!((admit(&mut first, checks(32)).len(), admit(&mut second, checks(2)).len()), (32, 0));
        for check in checks(32) {
            assert!(!has_turn(&mut second) && !second.is_crowded_out());
            first.hand_back(&check.lane(), true);
        }
        assert!(has_turn(&mut second));
        assert_eq!(admit(&mut second, checks(2)).len(), 2);
    }

    #[tokio::test]
    async fn members_that_hang_hold_up_another_election_only_for_a_moment() {
        let limits = Limits::default();
        let _crowd = limits.forecast.try_acquire_many(31).unwrap();
        let [mut hung, mut other] = ["hung", "other"].map(|name| limits.permits(name));
        assert_eq!((admit(&mut hung, checks(4)).len(), admit(&mut other, checks(4)).len()), (4, 0));
        tokio::select! {
            () = hung.turn() => unreachable!(),
            turn = tokio::time::timeout(LENT_FOR * 100, other.turn()) => turn.unwrap(),
        }
        assert_eq!(admit(&mut other, checks(4)).len(), 4);
    }
}
