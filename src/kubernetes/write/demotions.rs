//! Spreads out a crowd of demotions, such as the loss of an ensemble brings.
//!
//! Each open request has a connection of its own. A thousand at once would spend the API server's time on handshakes,
//! run into their deadlines, and starve the Lease. But a plain bound would let demotions that hang keep others from
//! being sent, so a place is only lent for a moment.

use std::{collections::BTreeMap, pin::pin, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};

const PLACES: usize = 32;
const LENT_FOR: Duration = Duration::from_millis(500);
/// When all answers are slow, more requests would only make them slower. So a place is lent for as long as this many of
/// the latest success would take, up to a limit. Urgent ones race a foreign contender, and do not wait for that.
const PATIENCE: u32 = 3;
const LENT_FOR_AT_MOST: Duration = Duration::from_secs(2);

/// Each has places of its own. So the loss of one ensemble delays no other, and the first leader to be released does
/// not keep its traffic until the last is.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Pods { ensemble: String },
    Services { ensemble: String },
}

#[derive(Default)]
pub struct Demotions(Mutex<BTreeMap<Target, Arc<Queue>>>);

struct Queue {
    places: Semaphore,
    lent_for: Mutex<Duration>,
    /// Those that are not urgent wait for a place one at a time, so an urgent one has at most one of them ahead.
    turnstile: tokio::sync::Mutex<()>,
}

impl Demotions {
    pub async fn spread<T, E>(
        &self,
        target: Target,
        is_urgent: bool,
        request: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let queue = {
            let mut all = self.0.lock();
            all.retain(|_, queue| Arc::strong_count(queue) > 1);
            all.entry(target).or_default().clone()
        };
        let turn = if is_urgent { None } else { Some(queue.turnstile.lock().await) };
        let (place, mut request) = (queue.places.acquire().await, pin!(request));
        drop(turn);
        let sent = Instant::now();
        let reply = loop {
            let due = sent + if is_urgent { LENT_FOR } else { *queue.lent_for.lock() };
            if due <= Instant::now() {
                drop(place);
                break request.await;
            }
            if let Ok(reply) = timeout_at(due.min(Instant::now() + LENT_FOR), &mut request).await {
                break reply;
            }
        };
        reply.inspect(|_| *queue.lent_for.lock() = (sent.elapsed() * PATIENCE).clamp(LENT_FOR, LENT_FOR_AT_MOST))
    }
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            places: Semaphore::new(PLACES),
            lent_for: Mutex::new(LENT_FOR),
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
        let target = || Target::Pods { ensemble: "lost".to_owned() };
        let (mut crowd, urgency) = (Vec::new(), (0..1000).map(|number| number >= 900));
        for is_urgent in urgency {
            crowd.push(demotions.spread(target(), is_urgent, send(is_urgent)).boxed());
            assert!(poll!(tokio::task::unconstrained(crowd.last_mut().unwrap())).is_pending());
        }
        join_all(crowd).await;
        assert!(sent.lock().iter().rposition(|is_urgent| *is_urgent).unwrap() < 100 + 2 * PLACES);
    }

    #[tokio::test]
    async fn a_crowd_that_hangs_delays_its_own_for_a_moment_and_no_other_at_all() {
        let (demotions, pods) = (Demotions::default(), |name: &str| Target::Pods { ensemble: name.to_owned() });
        let mut crowd = Vec::from_iter(
            (0..PLACES).map(|_| demotions.spread(pods("lost"), false, pending::<Result<(), ()>>()).boxed()),
        );
        for request in &mut crowd {
            assert!(poll!(request).is_pending());
        }
        let mut next = pin!(demotions.spread(pods("lost"), false, ready(DONE)));
        assert!(poll!(&mut next).is_pending());
        for other in [pods("well"), Target::Services { ensemble: "lost".to_owned() }] {
            assert!(poll!(pin!(demotions.spread(other, false, ready(DONE)))).is_ready());
        }
        tokio::select! {
            _ = join_all(crowd) => unreachable!(),
            sent = timeout(LENT_FOR * 100, next) => sent.unwrap().unwrap(),
        }
    }

    #[tokio::test]
    async fn a_server_that_is_slow_for_all_is_not_sent_more_at_once() {
        let (demotions, open, open_at_start) = (Demotions::default(), Mutex::new(0), Mutex::new(Vec::new()));
        let send = async || {
            *open.lock() += 1;
            open_at_start.lock().push(*open.lock());
            sleep(LENT_FOR * 3 / 2).await;
            *open.lock() -= 1;
            DONE
        };
        let target = || Target::Pods { ensemble: "lost".to_owned() };
        join_all((0..4 * PLACES).map(|_| demotions.spread(target(), false, send()))).await;
        // The first are lent their places before any answer has come.
        assert!(open_at_start.lock()[2 * PLACES..].iter().all(|open| *open <= PLACES), "{open_at_start:?}");
    }
}
