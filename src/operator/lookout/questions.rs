//! The active replica's questions to a standby about silent leaders. They go through the API server, since the pod network
//! may be what is broken.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::sleep};

use crate::{
    api::{Answers, Question},
    election::{Doubt, Opinion},
    kubernetes::{Key, lease::AnswerBoard},
};

/// How long a standby gets to read a question and to write its answer, beside the time that the probe may take.
const PATIENCE: Duration = Duration::from_millis(750);
const PING_TIME: Duration = Duration::from_millis(750);
const READ_EVERY: Duration = Duration::from_millis(100);
/// A leader that stays in doubt is asked about again, and ever less often.
const ASK_AGAIN: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(10)];
/// The most questions in one bulletin, which keeps the Lease within its size limit. The others wait.
const MOST_POSTED: usize = 256;

pub struct Questions {
    table: Mutex<Table>,
    /// Notified when a question waits for the next renewal of the Lease.
    pub unposted: Notify,
    is_open: Notify,
}

struct Table {
    doubts: BTreeMap<Key, Entry>,
    next_id: u32,
    /// Until then, nobody is asked.
    alone_until: Instant,
    vouched: Option<Vouched>,
}

/// A standby has reached a leader that this replica does not reach.
#[derive(Clone)]
pub struct Vouched {
    pub standby: String,
    pub leaders_node: Option<IpAddr>,
    pub at: Instant,
}

struct Entry {
    doubt: Doubt,
    waker: Arc<Notify>,
    began: Instant,
    stage: Stage,
    opinion: Option<Opinion>,
}

#[derive(Clone, Copy)]
enum Stage {
    Unposted(u32),
    Posted(u32, Instant),
    AskAgainAt(Instant),
}

impl Questions {
    pub(super) fn new() -> Self {
        // The answers to an earlier process's questions may still be stored.
        let next_id = uuid::Uuid::new_v4().as_fields().0;
        let table = Table { doubts: BTreeMap::new(), next_id, alone_until: Instant::now(), vouched: None };
        Self { table: Mutex::new(table), unposted: Notify::new(), is_open: Notify::new() }
    }

    /// Returns whether the doubt is new.
    pub(super) fn set(&self, election: &Key, doubt: Option<Doubt>, waker: &Arc<Notify>) -> bool {
        let (mut table, now) = (self.table.lock(), Instant::now());
        let Some(doubt) = doubt else {
            table.doubts.remove(election);
            return false;
        };
        if table.doubts.get(election).is_some_and(|old| old.doubt.leader.uid == doubt.leader.uid) {
            return false;
        }
        let mut entry = Entry { doubt, waker: waker.clone(), began: now, stage: Stage::AskAgainAt(now), opinion: None };
        if now < table.alone_until {
            entry.settle(Opinion::Missing, now);
        }
        table.doubts.insert(election.clone(), entry);
        self.unposted.notify_one();
        true
    }

    pub(super) fn opinion(&self, election: &Key) -> Option<Opinion> {
        self.table.lock().doubts.get(election)?.opinion
    }

    /// Call when the other replica has let the Lease expire. That replica is not waited for a second time.
    pub fn expect_no_answers(&self) {
        self.table.lock().alone_until = Instant::now() + PATIENCE + PING_TIME;
    }

    /// The questions for the next bulletin.
    pub fn open(&self) -> Vec<Question> {
        let (Table { doubts, next_id, .. }, now) = (&mut *self.table.lock(), Instant::now());
        let ask = |(key, entry): (&Key, &mut Entry)| {
            if matches!(entry.stage, Stage::AskAgainAt(at) if at <= now) {
                (entry.stage, *next_id) = (Stage::Unposted(*next_id), next_id.wrapping_add(1));
            }
            let (Stage::Unposted(id) | Stage::Posted(id, _)) = entry.stage else { return None };
            let (namespace, election, pod) = (key.namespace.clone(), key.name.clone(), entry.doubt.leader.name.clone());
            Some(Question { id, namespace, election, pod })
        };
        doubts.iter_mut().filter_map(ask).take(MOST_POSTED).collect()
    }

    /// Call once the Lease has these questions.
    pub fn posted(&self, questions: &[Question]) {
        let mut table = self.table.lock();
        for question in questions {
            if let Some(entry) = table.doubts.get_mut(&Key::new(&question.namespace, &question.election))
                && matches!(entry.stage, Stage::Unposted(id) if id == question.id)
            {
                entry.stage = Stage::Posted(question.id, Instant::now());
                self.is_open.notify_one();
            }
        }
    }

    /// Reads the answers while some question is open. The future never completes.
    pub async fn collect(&self, board: &AnswerBoard) {
        loop {
            if !self.table.lock().doubts.values().any(|entry| matches!(entry.stage, Stage::Posted(..))) {
                self.is_open.notified().await;
            }
            sleep(READ_EVERY).await;
            let began = Instant::now();
            if let Ok(answers) = board.read().await {
                self.take_in(&answers, began);
            }
        }
    }

    /// Only a read that began after the standby's time was up shows that no answer is coming.
    fn take_in(&self, answers: &Answers, began: Instant) {
        let (Table { doubts, vouched, .. }, now) = (&mut *self.table.lock(), Instant::now());
        for entry in doubts.values_mut() {
            let Stage::Posted(id, at) = entry.stage else { continue };
            let opinion = match answers.reaches.get(&id) {
                Some(Some(true)) => Opinion::Reaches,
                Some(Some(false)) => Opinion::DoesNotReach,
                None if began < at + PATIENCE + entry.doubt.probe_timeout.unwrap_or(PING_TIME) => continue,
                Some(None) | None => Opinion::Missing,
            };
            if opinion == Opinion::Reaches {
                *vouched = Some(Vouched {
                    standby: answers.replica.clone(),
                    leaders_node: entry.doubt.leader.host_ip,
                    at: now,
                });
            }
            entry.settle(opinion, now);
        }
    }

    /// The latest time that a standby has vouched for a leader, since the last call.
    pub fn take_vouched(&self) -> Option<Vouched> {
        self.table.lock().vouched.take()
    }
}

impl Entry {
    fn settle(&mut self, opinion: Opinion, now: Instant) {
        let [soonest, latest] = ASK_AGAIN;
        self.stage = Stage::AskAgainAt(now + (now.duration_since(self.began) / 4).clamp(soonest, latest));
        self.opinion = Some(opinion);
        self.waker.notify_one();
    }
}
