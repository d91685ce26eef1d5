//! When to search conntrack, and for which backend. This module does no I/O.
//!
//! One search is not enough: until kube-proxy has caught up, it makes new flows to a backend that has left the slices.
//! So each search is repeated, and the interval doubles each time.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    time::{Duration, Instant},
};

const FIRST_REPEAT: Duration = Duration::from_millis(250);
/// A search for one backend ends at this age. The search for all backends is repeated at this interval for ever.
const LAST_REPEAT: Duration = Duration::from_secs(60);
/// Every search walks the whole table. With more backends than this, one search for all backends is quicker.
const MOST_SINGLE: usize = 4;
/// After a search, the next one that is not urgent waits this many times as long as the search took.
const REST: u32 = 10;

/// Only a Service that has not changed for this long gets an urgent search, so one that churns delays no other.
const CALM: Duration = Duration::from_secs(2);

/// The backend to look for, or `None` for all backends.
pub type SearchTarget = Option<IpAddr>;

#[derive(Clone, Copy)]
struct Search {
    asked: Instant,
    due: Instant,
    is_urgent: bool,
}

#[derive(Default)]
pub struct Searches {
    scheduled: BTreeMap<SearchTarget, Search>,
    /// When each Service last changed, by its ClusterIP.
    changed_at: BTreeMap<IpAddr, Instant>,
    rested_at: Option<Instant>,
}

impl Searches {
    pub fn start(&mut self, target: SearchTarget, now: Instant) {
        let is_urgent = self.scheduled.get(&target).is_some_and(|search| search.is_urgent);
        self.scheduled.insert(target, Search { asked: now, due: now, is_urgent });
    }

    /// Starts the searches for the backends that have left a Service.
    pub fn start_for(&mut self, service: IpAddr, gone: impl Iterator<Item = IpAddr>, now: Instant) {
        self.changed_at.retain(|_, at| now < *at + CALM);
        let is_calm = !self.changed_at.contains_key(&service);
        for backend in gone {
            self.changed_at.insert(service, now);
            self.start(Some(backend), now);
            self.scheduled.entry(Some(backend)).and_modify(|search| search.is_urgent |= is_calm);
        }
    }

    pub fn clear(&mut self) {
        self.scheduled.clear();
    }

    pub fn next(&self) -> Option<Instant> {
        self.scheduled.keys().map(|target| self.due_at(target)).min()
    }

    fn due_at(&self, target: &SearchTarget) -> Instant {
        let Search { due, is_urgent, .. } = self.scheduled[target];
        self.rested_at.filter(|_| !is_urgent).map_or(due, |rested| rested.max(due))
    }

    /// Returns the searches to make now, and schedules their repeats.
    pub fn take(&mut self, now: Instant) -> Vec<SearchTarget> {
        let due: Vec<SearchTarget> =
            self.scheduled.keys().copied().filter(|target| self.due_at(target) <= now).collect();
        for target in &due {
            let asked = self.scheduled[target].asked;
            let age = now - asked;
            if target.is_some() && age >= LAST_REPEAT {
                self.scheduled.remove(target);
            } else {
                self.scheduled.insert(
                    *target,
                    Search { asked, due: now + age.clamp(FIRST_REPEAT, LAST_REPEAT), is_urgent: false },
                );
            }
        }
        if due.len() > MOST_SINGLE || due.contains(&None) { vec![None] } else { due }
    }

    pub fn searched(&mut self, took: Duration, now: Instant) {
        self.rested_at = Some(now + took * REST);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn backend(number: u8) -> SearchTarget {
        Some([10, 244, 1, number].into())
    }

    fn seconds_of_searches(target: SearchTarget) -> Vec<f64> {
        let (mut searches, start) = (Searches::default(), Instant::now());
        searches.start(target, start);
        let next = || searches.next().inspect(|at| assert_eq!(searches.take(*at), [target]));
        std::iter::from_fn(next).take(12).map(|at| (at - start).as_secs_f64()).collect()
    }

    #[test]
    fn a_search_for_one_backend_is_repeated_for_a_minute_and_that_for_all_for_good() {
        let doubling = [0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0];
        assert_eq!(seconds_of_searches(backend(1)), doubling);
        assert_eq!(seconds_of_searches(None), [&doubling[..], &[124.0, 184.0]].concat());
    }

    #[test]
    fn a_slow_search_is_followed_by_a_rest_that_only_a_service_that_churns_waits_for() {
        let (mut searches, now) = (Searches::default(), Instant::now());
        let change = |searches: &mut Searches, service: u8, gone: u8| {
            searches.start_for([10, 96, 0, service].into(), backend(gone).into_iter(), now)
        };
        change(&mut searches, 1, 1);
        assert_eq!(searches.take(now), [backend(1)]);
        searches.searched(Duration::from_millis(300), now);
        searches.start(None, now);
        change(&mut searches, 1, 2);
        assert_eq!(searches.next(), Some(now + Duration::from_secs(3)));
        change(&mut searches, 2, 3);
        assert_eq!(searches.take(now), [backend(3)]);
        (4..=8).for_each(|number| change(&mut searches, number, number));
        assert_eq!(searches.take(now), [None]);
    }
}
