//! Spreads out a burst of demotions, such as the loss of an ensemble brings.
//!
//! Each open request has a connection of its own. A thousand requests at once would spend the API server's time on
//! handshakes, run into their deadlines, and starve the Lease. But with a plain bound, demotions that hang would keep
//! other demotions from being sent. So a request holds its permit only for a moment.

use std::{collections::BTreeMap, pin::pin, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};

const PERMITS: usize = 32;
const SHORTEST_HOLD: Duration = Duration::from_millis(500);
/// When all answers are slow, more requests would only make them slower. So a request may hold its permit this many
/// times as long as the latest successful request took, up to `LONGEST_HOLD`. An urgent demotion races a foreign
/// contender, and always gives its permit back after `SHORTEST_HOLD`.
const HOLD_FACTOR: u32 = 3;
const LONGEST_HOLD: Duration = Duration::from_secs(2);

/// Each pool has permits of its own. So the loss of one ensemble delays no demotion for another ensemble, and the first
/// leader to be demoted does not keep its traffic until the last leader is demoted.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum DemotionPool {
    Pods { ensemble: String },
    Services { ensemble: String },
}

#[derive(Default)]
pub struct Demotions(Mutex<BTreeMap<DemotionPool, Arc<PoolQueue>>>);

struct PoolQueue {
    permits: Semaphore,
    hold: Mutex<Duration>,
    /// Demotions that are not urgent wait for a permit one at a time, so an urgent demotion has at most one of them
    /// ahead.
    turnstile: tokio::sync::Mutex<()>,
}

impl Demotions {
    pub async fn spread<T, E>(
        &self,
        pool: DemotionPool,
        is_urgent: bool,
        request: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let queue = {
            let mut all = self.0.lock();
            all.retain(|_, queue| Arc::strong_count(queue) > 1);
            all.entry(pool).or_default().clone()
        };
        let turn = if is_urgent { None } else { Some(queue.turnstile.lock().await) };
        let (permit, mut request) = (queue.permits.acquire().await, pin!(request));
        drop(turn);
        let sent = Instant::now();
        let reply = loop {
            let due = sent + if is_urgent { SHORTEST_HOLD } else { *queue.hold.lock() };
            if due <= Instant::now() {
                drop(permit);
                break request.await;
            }
            if let Ok(reply) = timeout_at(due.min(Instant::now() + SHORTEST_HOLD), &mut request).await {
                break reply;
            }
        };
        reply.inspect(|_| *queue.hold.lock() = (sent.elapsed() * HOLD_FACTOR).clamp(SHORTEST_HOLD, LONGEST_HOLD))
    }
}

impl Default for PoolQueue {
    fn default() -> Self {
        Self {
            permits: Semaphore::new(PERMITS),
            hold: Mutex::new(SHORTEST_HOLD),
            turnstile: tokio::sync::Mutex::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use futures::{FutureExt, future::join_all, poll};

    use tokio::time::{sleep, timeout};

    use super::*;

    const DONE: Result<(), ()> = Ok(());

    #[tokio::test]
    async fn urgent_ones_pass_a_crowd_that_came_first() {
        let (demotions, sent) = (Demotions::default(), Mutex::new(Vec::new()));
        let send = async |is_urgent: bool| {
            sent.lock().push(is_urgent);
            tokio::task::yield_now().await;
            DONE
        };
        let pool = || DemotionPool::Pods { ensemble: "lost".to_owned() };
        let (mut crowd, urgency) = (Vec::new(), (0..1000).map(|number| number >= 900));
        for is_urgent in urgency {
            crowd.push(demotions.spread(pool(), is_urgent, send(is_urgent)).boxed());
            assert!(poll!(tokio::task::unconstrained(crowd.last_mut().unwrap())).is_pending());
        }
        join_all(crowd).await;
        assert!(sent.lock().iter().rposition(|is_urgent| *is_urgent).unwrap() < 100 + 2 * PERMITS);
    }

    #[tokio::test]
    async fn a_crowd_that_hangs_delays_its_own_for_a_moment_and_no_other_at_all() {
        let (demotions, pods) = (Demotions::default(), |name: &str| DemotionPool::Pods { ensemble: name.to_owned() });
        let mut crowd = Vec::from_iter(
            (0..PERMITS).map(|_| demotions.spread(pods("lost"), false, pending::<Result<(), ()>>()).boxed()),
        );
        for request in &mut crowd {
            assert!(poll!(request).is_pending());
        }
        let mut next = pin!(demotions.spread(pods("lost"), false, ready(DONE)));
        assert!(poll!(&mut next).is_pending());
        for other in [pods("well"), DemotionPool::Services { ensemble: "lost".to_owned() }] {
            assert!(poll!(pin!(demotions.spread(other, false, ready(DONE)))).is_ready());
        }
        tokio::select! {
            _ = join_all(crowd) => unreachable!(),
            sent = timeout(SHORTEST_HOLD * 100, next) => sent.unwrap().unwrap(),
        }
    }

    #[tokio::test]
    async fn a_server_that_is_slow_for_all_is_not_sent_more_at_once() {
        let (demotions, open, open_at_start) = (Demotions::default(), Mutex::new(0), Mutex::new(Vec::new()));
        let send = async || {
            *open.lock() += 1;
            open_at_start.lock().push(*open.lock());
            sleep(SHORTEST_HOLD * 3 / 2).await;
            *open.lock() -= 1;
            DONE
        };
        let pool = || DemotionPool::Pods { ensemble: "lost".to_owned() };
        join_all((0..4 * PERMITS).map(|_| demotions.spread(pool(), false, send()))).await;
        // The first requests give their permits back before any answer has come.
        assert!(open_at_start.lock()[2 * PERMITS..].iter().all(|open| *open <= PERMITS), "{open_at_start:?}");
    }
}
