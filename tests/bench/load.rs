//! Requests at a fixed rate, each on a new connection. No request waits for the previous request, so a hung request
//! hides nothing.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use tokio::{
    sync::oneshot,
    task::{JoinHandle, JoinSet},
    time::{MissedTickBehavior, interval, sleep},
};

use crate::support::{PATIENCE, eventually, http_get};

const EVERY: Duration = Duration::from_millis(4);
const MOST_REQUESTS: usize = 200_000;

pub struct Load {
    log: Arc<Mutex<Vec<Request>>>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

#[derive(Clone)]
pub struct Request {
    pub sent: Instant,
    pub ended: Instant,
    /// The pod's name, or what went wrong.
    pub answer: Result<String, String>,
}

/// For each request, the seconds from the start of a handover until it ended, and how.
pub type Trace = Vec<(f64, Fate)>;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Fate {
    OldLeader,
    NewLeader,
    Refused,
}

impl Load {
    pub fn start(address: &str) -> Self {
        let (log, (stop, mut stopped)) = (Arc::<Mutex<Vec<Request>>>::default(), oneshot::channel());
        let (address, shared) = (address.to_owned(), log.clone());
        let task = tokio::spawn(async move {
            let (mut ticks, mut open) = (interval(EVERY), JoinSet::new());
            ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
            for _ in 0..MOST_REQUESTS {
                tokio::select! {
                    _ = ticks.tick() => {}
                    _ = &mut stopped => break,
                }
                let (address, log) = (address.clone(), shared.clone());
                open.spawn(async move {
                    let sent = Instant::now();
                    let answer = http_get(&address, "/").await;
                    log.lock().unwrap().push(Request { sent, ended: Instant::now(), answer });
                });
            }
            open.join_all().await;
        });
        Self { log, stop, task }
    }

    /// When the pod first answered.
    pub async fn first_answer(&self, pod: &str) -> Instant {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(request) = self.log.lock().unwrap().iter().find(|request| request.answer.as_deref() == Ok(pod))
            {
                return request.ended;
            }
            assert!(Instant::now() < deadline, "{pod} does not answer");
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// Waits until another pod answers. Gives when this pod's last answered request was sent, and when that answer came.
    pub async fn first_change(&self, pod: &str) -> (Instant, Instant) {
        eventually(&format!("another pod than {pod} answers"), async || {
            let log = self.log.lock().unwrap();
            let change =
                log.iter().position(|it| it.answer.as_ref().is_ok_and(|who| who != pod)).ok_or(String::new())?;
            let last = log[..change].iter().filter(|it| it.answer.is_ok()).map(|it| it.sent).max().unwrap();
            Ok((last, log[change].ended))
        })
        .await
    }

    /// Waits for the requests that are open, and gives all in the order in which they ended.
    pub async fn finish(self) -> Vec<Request> {
        self.stop.send(()).expect("the load has run out");
        self.task.await.unwrap();
        self.log.lock().unwrap().clone()
    }
}

pub fn failures(requests: &[Request]) -> usize {
    requests.iter().filter(|request| request.answer.is_err()).count()
}

pub fn trace(requests: &[Request], began: Instant, new_leader: &str) -> Trace {
    let point = |request: &Request| {
        let (after, before) = (request.ended.duration_since(began), began.duration_since(request.ended));
        let fate = match &request.answer {
            Ok(pod) if pod == new_leader => Fate::NewLeader,
            Ok(_) => Fate::OldLeader,
            Err(_) => Fate::Refused,
        };
        (after.as_secs_f64() - before.as_secs_f64(), fate)
    };
    requests.iter().map(point).collect()
}
