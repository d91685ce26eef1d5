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
/// After a search for all backends, the next such search waits this many times as long as the search took.
const REST: u32 = 10;

/// The backend to look for, or `None` for all backends.
pub type SearchTarget = Option<IpAddr>;

#[derive(Default)]
pub struct Searches {
    /// For each search, when it was asked for and when it is next due.
    scheduled: BTreeMap<SearchTarget, (Instant, Instant)>,
    rested_at: Option<Instant>,
}

impl Searches {
    pub fn start(&mut self, target: SearchTarget, now: Instant) {
        self.scheduled.insert(target, (now, now));
    }

    pub fn clear(&mut self) {
        self.scheduled.clear();
    }

    pub fn next(&self) -> Option<Instant> {
        self.scheduled.keys().map(|target| self.due_at(target)).min()
    }

    fn due_at(&self, target: &SearchTarget) -> Instant {
        let (_, due) = self.scheduled[target];
        self.rested_at.filter(|_| target.is_none()).map_or(due, |rested| rested.max(due))
    }

    /// Returns the searches to make now, and schedules their repeats.
    pub fn take(&mut self, now: Instant) -> Vec<SearchTarget> {
        let due: Vec<SearchTarget> =
            self.scheduled.keys().copied().filter(|target| self.due_at(target) <= now).collect();
        for target in &due {
            let (since, _) = self.scheduled[target];
            let age = now - since;
            if target.is_some() && age >= LAST_REPEAT {
                self.scheduled.remove(target);
            } else {
                self.scheduled.insert(*target, (since, now + age.clamp(FIRST_REPEAT, LAST_REPEAT)));
            }
        }
        if due.len() > MOST_SINGLE || due.contains(&None) { vec![None] } else { due }
    }

    pub fn searched_all(&mut self, took: Duration, now: Instant) {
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
    fn a_slow_search_for_all_is_followed_by_a_rest_that_no_handover_waits_for() {
        let (mut searches, now) = (Searches::default(), Instant::now());
        searches.searched_all(Duration::from_millis(300), now);
        searches.start(None, now);
        assert_eq!(searches.next(), Some(now + Duration::from_secs(3)));
        searches.start(backend(1), now);
        assert_eq!(searches.take(now), [backend(1)]);
        (1..=5).for_each(|number| searches.start(backend(number), now));
        assert_eq!(searches.take(now), [None]);
    }
}
