//! The clock, the agenda, and the course of one history. Times are in milliseconds.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use fastrand::Rng;
use k8s_openapi::jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::{
    api::Api,
    candidates::Members,
    checks::Ledger,
    faults::{Climate, Weather},
    replica::Replica,
    sabotage::Sabotage,
    workers::Workers,
    zookeeper::Ensemble,
};
use crate::{api::Mode, election::Now};

pub const NAME: &str = "web";
pub const SESSION: u64 = 15_000;
pub const FAULTS_FROM: u64 = 2_000;
pub const FAULTS_UNTIL: u64 = 62_000;
/// Late writes, abandoned sessions and the longest back-off all fit in here.
const RECOVERY: u64 = 55_000;
const QUIET: u64 = 20_000;

pub type Tally = BTreeMap<&'static str, u64>;
type Action = Box<dyn FnOnce(&mut World)>;

pub struct World {
    pub time: u64,
    epoch: Instant,
    agenda: BTreeMap<(u64, u64), Action>,
    scheduled: u64,
    pub rng: Rng,
    pub sabotage: Option<Sabotage>,
    pub climate: Climate,
    pub mode: Mode,
    pub private: bool,
    /// The ensemble is the three private bundled servers.
    pub is_bundled: bool,
    /// Changes whenever the pod of a server is replaced.
    pub server_pods: u64,
    /// Each replica that starts draws anew whether it takes the ensemble for private, and whether it uses either proof.
    /// A replica that does not use either proof has the rules of 0.2.0.
    pub has_mixed_settings: bool,
    /// In mode Observe, only the probe shows who leads.
    pub has_nameless_seats: bool,
    pub workers: Workers,
    pub weather: Weather,
    pub members: Members,
    pub api: Api,
    pub zookeeper: Ensemble,
    pub replicas: [Replica; 2],
    pub ledger: Ledger,
    pub tally: Tally,
    pub transcript: Option<Vec<String>>,
    /// Every step with its time and its body, which the transcript shortens. It is kept only with a transcript.
    pub sent: Sha256,
    pub violation: Option<String>,
}

/// Adds a line to the transcript, if one is kept.
macro_rules! note {
    ($world:expr, $($text:tt)*) => {
        if $world.transcript.is_some() {
            let line = format!("{:>8.3}  {}", $world.time as f64 / 1000.0, format!($($text)*));
            $world.transcript.get_or_insert_default().push(line);
        }
    };
}
pub(super) use note;

impl World {
    pub fn new(seed: u64, sabotage: Option<Sabotage>, keep_transcript: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            time: 0,
            epoch: Instant::now(),
            agenda: BTreeMap::new(),
            scheduled: 0,
            climate: Climate::pick(&mut rng),
            mode: Mode::Latch,
            private: false,
            is_bundled: false,
            server_pods: 0,
            has_mixed_settings: false,
            has_nameless_seats: false,
            workers: Workers::default(),
            rng,
            sabotage,
            weather: Weather::default(),
            members: Members::default(),
            api: Api::default(),
            zookeeper: Ensemble::default(),
            replicas: Default::default(),
            ledger: Ledger::default(),
            tally: Tally::from([("histories", 1)]),
            transcript: keep_transcript.then(Vec::new),
            sent: Sha256::new(),
            violation: None,
        }
    }

    pub fn run(&mut self) {
        self.populate();
        (0..2).for_each(|replica| self.boot(replica));
        self.advance_to(FAULTS_FROM);
        self.begin_faults();
        self.advance_to(FAULTS_UNTIL);
        if self.violation.is_some() {
            return;
        }
        self.end_faults();
        // A term that ends late may be waited for, and then the seat after it.
        let settled = FAULTS_UNTIL + RECOVERY + 2100 * u64::from(self.workers.longest);
        self.advance_to(settled);
        self.await_the_last_move();
        let (writes, terms) = (self.ledger.writes, self.ledger.terms.len());
        let disagreement = self.agreement().err();
        self.advance_to(self.time + QUIET);
        self.require(self.ledger.terms.len() == terms, || "Rest: the leader changed though nothing else did".into());
        self.require(disagreement.is_none(), || format!("Live: {}", disagreement.unwrap_or_default()));
        self.require(self.ledger.writes == writes, || "Quiet: the operator wrote though nothing changed".into());
        self.check_still();
    }

    pub fn advance_to(&mut self, end: u64) {
        let mut events = 0;
        while self.violation.is_none()
            && let Some(next) = self.agenda.first_entry().filter(|next| next.key().0 <= end)
        {
            self.time = next.key().0;
            next.remove()(self);
            self.check_safety();
            self.check_selectors();
            events += 1;
            self.require(events < 200_000, || "Live: the operator spins".into());
        }
        self.time = end;
    }

    /// Actions that are due together run in the order in which they were scheduled.
    pub fn after(&mut self, delay: u64, action: impl FnOnce(&mut Self) + 'static) {
        self.scheduled += 1;
        self.agenda.insert((self.time + delay, self.scheduled), Box::new(action));
    }

    pub fn instant(&self, time: u64) -> Instant {
        self.epoch + Duration::from_millis(time)
    }

    /// Rounded up, so that what is due then is due.
    pub fn time_of(&self, instant: Instant) -> u64 {
        (instant - self.epoch).as_micros().div_ceil(1000) as u64
    }

    pub fn now(&self) -> Now {
        Now {
            instant: self.instant(self.time),
            wall: Timestamp::from_millisecond(1_800_000_000_000 + self.time as i64).unwrap(),
        }
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(0..100) < percent
    }

    pub fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    pub fn require(&mut self, holds: bool, violation: impl FnOnce() -> String) {
        if !holds && self.violation.is_none() {
            self.violation = Some(violation());
        }
    }
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}
