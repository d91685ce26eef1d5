//! Seeded random faults on the real cluster, and a checker for what was recorded. Run it with `make soak`.
//!
//! `SOAK_SEED` fixes the order and length of the faults, and `SOAK_SECONDS` how long they go on.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "this is how a test fails")]

mod faults;
mod history;
mod observed;
mod passing;
mod pressure;
#[path = "../cluster/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the cluster tests use the rest")]
mod support;
mod web;
mod workers;

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures::future::OptionFuture;
use tokio::time::{sleep, timeout};

use self::{
    faults::{InjectedFault, Testbed},
    history::{FaultRound, History},
    observed::Observed,
    pressure::Pressure,
    support::{fixtures::*, *},
    workers::CommandElections,
};

/// A fault has begun this long after it was ordered.
const INTO_THE_FAULT: Duration = Duration::from_millis(500);
/// A kept connection must be reset within this time after new connections reach the next leader.
const RESET_WITHIN: Duration = Duration::from_secs(10);

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

struct Soak<'a> {
    w: &'a World,
    history: &'a Mutex<History>,
    testbed: Testbed<'a>,
    workers: CommandElections<'a>,
    observed: Observed<'a>,
    oracle: Oracle<'a>,
}

impl Soak<'_> {
    /// Inflicts a fault, perhaps beside another, and waits until all is well and quiet again.
    async fn round(
        &mut self,
        fault: InjectedFault,
        beside: Option<Pressure>,
        server: usize,
        length: Duration,
    ) -> FaultRound {
        let (w, servers) = (self.w, self.testbed.quorum.connect_string());
        passing::create(w).await;
        self.observed.await_agreement().await;
        let before = web::settle(w, self.history).await;
        let (kept, takeovers) = (w.await_term_after("kept", 0).await, self.testbed.takeovers());
        let (runs, java) = (self.workers.await_running().await, self.java().await);
        let mut connection = KeptConnection::open(&w.redis_address("web-leader").await, &before.pod).await;

        let meanwhile = async {
            sleep(INTO_THE_FAULT).await;
            futures::join!(self.workers.strike(fault, &runs), self.observed.switch_over(), passing::delete(w))
        };
        let targets = self.testbed.targets(server + 1).await;
        let press = OptionFuture::from(beside.map(|pressure| pressure.apply(&targets, length)));
        let inflict = async { futures::join!(self.testbed.inflict(fault, &before, server, length), press).0 };
        futures::join!(self.oracle.during(inflict), meanwhile);

        let healed = Instant::now();
        let after = web::settle(w, self.history).await;
        if fault == InjectedFault::KillPod {
            self.observed.rejoin(&before.pod).await;
        }
        let connection_ended = if after.pod == before.pod {
            !timeout(RESET_WITHIN, connection.ask()).await.is_ok_and(|answer| answer.is_ok())
        } else {
            timeout(RESET_WITHIN, connection.end()).await.is_ok()
        };
        let later_runs = self.workers.await_running().await;
        let private_term_ended = w.await_term_after("kept", 0).await != kept;
        self.observed.await_agreement().await;
        let (recovery, later_java) = (healed.elapsed(), self.java().await);
        passing::await_no_trace(w, &servers).await;
        await_quiet(w).await;
        FaultRound {
            fault,
            beside,
            before,
            after,
            connection_ended,
            private_term_ended,
            commands_stopped: [0, 1].map(|index| runs[index] != later_runs[index]),
            java_was_unseated: later_java.0 != java.0 && later_java.1 == java.1,
            was_taken_over: self.testbed.takeovers() > takeovers,
            recovery,
        }
    }

    /// The Java contender's seat, and how often it has led.
    async fn java(&self) -> (Option<SeatNode>, usize) {
        let seats = self.w.znodes_on(&self.testbed.quorum.connect_string(), "/web").await.seats().await;
        (seats.into_iter().find(|seat| seat.id == "java"), self.history.lock().unwrap().java_terms.len())
    }
}

async fn await_quiet(w: &World) {
    eventually("nothing is written for three seconds", async || {
        let before = w.versions().await;
        w.outlast(Duration::from_secs(3)).await;
        want!(w.versions().await, before);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn promises_hold_through_random_faults() {
    let (seed, seconds) = (setting("SOAK_SEED", 1), setting("SOAK_SECONDS", 600));
    solo_scenario("soak", async |w| {
        let history = Arc::new(Mutex::new(History::default()));
        let testbed = Testbed::start(w).await;
        let servers = testbed.quorum.connect_string();
        let _agent = web::start(w, history.clone()).await;
        w.apply(&election("kept", json!({"ensemble": "private"}))).await;
        let (workers, observed) = (CommandElections::start(w).await, Observed::start(w, &servers).await);
        let oracle = w.oracle(w.prometheus_for(&testbed.operators()));
        let mut soak = Soak { w, history: &history, testbed, workers, observed, oracle };

        let mut java = w.java_on(&servers, "latch", "/web", "java").await;
        let contend = async {
            loop {
                java.send("join").await;
                java.await_leading_within(Duration::from_secs(seconds + 600)).await;
                let labelled = w.list("pods", "role.zoocrat.io/web=leader").await;
                let labelled = labelled.iter().map(|pod| text(&pod["metadata"]["name"])).collect();
                history.lock().unwrap().java_terms.push(labelled);
                java.send("leave").await;
                java.await_following().await;
            }
        };
        let inflict = async {
            soak.workers.await_running().await;
            soak.oracle.await_quiet().await;
            let (mut rng, began, mut deck) = (fastrand::Rng::with_seed(seed), Instant::now(), Vec::new());
            while began.elapsed().as_secs() < seconds {
                if deck.is_empty() {
                    deck = InjectedFault::ALL.to_vec();
                    rng.shuffle(&mut deck);
                }
                let (length, server) = (Duration::from_millis(rng.u64(1000..20_000)), rng.usize(0..3));
                let fault = deck.pop().unwrap();
                let beside = rng.choice(Pressure::ALL).filter(|pressure| fault.can_overlap(*pressure) && rng.bool());
                let round = soak.round(fault, beside, server, length).await;
                println!("{:>4} s  {length:.1?} of {round:.1?}", began.elapsed().as_secs());
                history.lock().unwrap().rounds.push(round);
            }
        };
        tokio::select! {
            () = contend => {}
            () = inflict => {}
        }

        let terms = w.witness.terms("web").await;
        let history = history.lock().unwrap();
        println!("seed {seed}: {}", history.summary(&terms));
        println!("{} runs of commands, of which none overlapped", soak.workers.runs());
        assert_eq!(history.judge(&terms), [""; 0]);
    })
    .await;
}

/// Takes half as long as the other test. The first third of that time has no grants.
#[tokio::test]
async fn exclusive_holds_through_random_faults() {
    let (mut rng, seconds) = (fastrand::Rng::with_seed(setting("SOAK_SEED", 1)), setting("SOAK_SECONDS", 600));
    let all = [&GateFault::WITHOUT_GRANTS[..], &GateFault::WITH_GRANTS].concat();
    for (name, grant, faults, seconds) in
        [("gates", None, &GateFault::WITHOUT_GRANTS[..], seconds / 6), ("gates-grants", Some(10), &all, seconds / 3)]
    {
        solo_scenario(name, async |w| {
            let (mut redis, began, mut deck) = (GatedRedis::start(w, grant).await, Instant::now(), Vec::new());
            while began.elapsed().as_secs() < seconds {
                if deck.is_empty() {
                    deck = faults.to_vec();
                    rng.shuffle(&mut deck);
                }
                let fault = deck.pop().unwrap();
                println!("{:>4} s  {fault:?} strikes {:?}", began.elapsed().as_secs(), redis.leader);
                redis.strike(fault).await;
            }
            redis.assert_exclusive();
        })
        .await;
    }
}
