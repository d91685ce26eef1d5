//! A deterministic simulator. It runs the real `Conductor`, cache stores and Lease rules on a virtual clock,
//! against small models of ZooKeeper and the API server, to force timings that real servers rarely show.
//!
//! A history is fixed by its seed. `SIM_SEEDS=7..8 cargo test sim::promises` replays one, and prints its transcript.

mod ambush;
mod api;
mod application;
mod bundled;
mod candidates;
mod checks;
mod choice_checks;
mod driver;
mod edits;
mod faults;
mod grants;
mod lease;
mod population;
mod probes;
mod reach;
mod replica;
mod restore;
mod sabotage;
mod sources;
mod steering;
mod steps;
mod tokens;
mod workers;
mod world;
mod zookeeper;

use std::{ops::Range, sync::Mutex};

use sha2::{Digest, Sha256};

use self::{
    sabotage::Sabotage,
    world::{Tally, World},
};

const FIXED_SEEDS: Range<u64> = 0..600;

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("SIM_SEEDS") else { return FIXED_SEEDS };
    let (from, to) = range.split_once("..").expect("SIM_SEEDS is written FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

/// Runs the history again, this time with its transcript.
fn tell(seed: u64, sabotage: Option<Sabotage>) -> String {
    let mut world = World::new(seed, sabotage, true);
    world.run();
    format!(
        "{}\nseed {seed}: {}",
        world.transcript.unwrap().join("\n"),
        world.violation.unwrap_or("no violation".into())
    )
}

#[test]
fn promises_hold_in_every_history() {
    let (seeds, total, failures) = (Mutex::new(seeds()), Mutex::new(Tally::new()), Mutex::new(Vec::new()));
    let work = || {
        let next_seed = || seeds.lock().unwrap().next().filter(|_| failures.lock().unwrap().len() < 10);
        while let Some(seed) = next_seed() {
            let mut world = World::new(seed, None, false);
            world.run();
            failures.lock().unwrap().extend(world.violation.map(|violation| (seed, violation)));
            let mut total = total.lock().unwrap();
            world.tally.into_iter().for_each(|(what, count)| *total.entry(what).or_default() += count);
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().unwrap().get()).for_each(|_| drop(scope.spawn(work)))
    });

    let (total, failures) = (total.into_inner().unwrap(), failures.into_inner().unwrap());
    if let Some((seed, _)) = failures.iter().min() {
        panic!("{}\n\nall that failed: {failures:#?}", tell(*seed, None));
    }
    println!("{total:#?}");
    if self::seeds().count() == 1 {
        return println!("{}", tell(self::seeds().start, None));
    }
    // Histories in which nothing hard happens would pass, too.
    for what in [
        "terms",
        "foreign terms",
        "observed terms",
        "terms that the probe has found",
        "adoptions",
        "steps for a provisional election",
        "replicas that gave way",
        "offsets raised",
        "leaders that kept their term on a new seat",
        "terms given up",
        "evictions",
        "returns",
        "cordoned nodes that were left",
        "successors held against their check",
        "statuses with a step-down that the check refused",
        "statuses that say why the leader stays",
        "changes to the followers",
        "old leaders that were told late",
        "late promotions that failed",
        "seat writes that the marker stopped",
        "writes that timed out and landed later",
        "writes that were refused",
        "events that a relist skipped",
        "sessions replaced while they lived",
        "commands started",
        "grants renewed without the Lease",
        "grants renewed by the marker alone",
        "grants renewed while a command stopped",
        "moments of waiting for a second quorum",
        "events that came twice",
        "events that a worker refused",
        "private ensembles replaced while they lived",
        "moments with a worker in another cluster",
        "restores of etcd",
        "leaders that the standby vouched for",
        "leaders replaced for a lost node",
        "retries",
        "turns that passed on unstarted",
        "probes that were repeated with no decision",
        "unhindered moments with a Service off the leader",
    ] {
        assert!(total.get(what).is_some_and(|count| *count > 0), "no history had any {what}");
    }
}

/// With `--nocapture` it prints a digest of every step in every history. A change that keeps the behaviour keeps the digest.
#[test]
#[ignore = "compares two builds by hand"]
fn digest() {
    let digest = seeds().fold(Sha256::new(), |digest, seed| {
        let mut world = World::new(seed, None, true);
        world.run();
        digest.chain_update(world.transcript.unwrap().join("\n")).chain_update(world.sent.finalize())
    });
    println!("seeds {:?}: {:x}", seeds(), digest.finalize());
}

#[test]
fn a_seed_always_gives_the_same_history() {
    assert_eq!(tell(1, None), tell(1, None));
    assert_ne!(tell(1, None), tell(2, None));
}

/// Searches for a history in which the sabotage breaks this promise, and stops at the first. For some safeguards only one
/// history in several hundred does, and every change to the rules gives each seed another history.
fn assert_caught(sabotage: Sabotage, promise: &str) {
    let seed = (0..3000).find(|seed| breaks(*seed, sabotage, promise));
    println!(
        "{}",
        tell(seed.unwrap_or_else(|| panic!("no history shows {sabotage:?} breaking {promise}")), Some(sabotage))
    );
}

fn breaks(seed: u64, sabotage: Sabotage, promise: &str) -> bool {
    let mut world = World::new(seed, Some(sabotage), false);
    if sabotage.shows_in(world.climate) {
        world.run();
    }
    world.violation.is_some_and(|violation| violation.starts_with(promise))
}

#[test]
fn without_any_of_the_main_rules_of_grants_two_commands_run_at_once() {
    Sabotage::OF_GRANTS.into_iter().for_each(|sabotage| assert_caught(sabotage, "Alone"));
}

#[test]
#[ignore = "needs thousands of histories; `make soak` runs it"]
fn the_other_rules_of_grants_are_needed_in_rare_histories() {
    for sabotage in Sabotage::RARELY_SHOWN {
        let promise = if sabotage == Sabotage::NoLapse { "Live" } else { "Alone" };
        let seed = (0..50_000).find(|seed| breaks(*seed, sabotage, promise));
        println!("{sabotage:?} breaks {promise} in seed {seed:?}");
        assert!(seed.is_some(), "no history shows {sabotage:?} breaking {promise}");
    }
}

#[test]
fn without_the_claim_there_are_two_leaders() {
    assert_caught(Sabotage::NoClaim, "One");
}

#[test]
fn without_the_marker_a_leaders_seat_is_deleted() {
    assert_caught(Sabotage::NoMarker, "Earned");
}

#[test]
fn without_the_always_changing_demotion_there_are_two_leaders() {
    assert_caught(Sabotage::LazyDemotion, "One");
}

#[test]
fn without_closing_a_service_stays_with_an_old_leader() {
    assert_caught(Sabotage::NoClosing, "Steered");
}

#[test]
fn without_the_deadline_a_replica_writes_after_its_lease() {
    assert_caught(Sabotage::NoDeadline, "Lease");
}

#[test]
fn without_the_leases_mark_a_token_falls() {
    assert_caught(Sabotage::NoMark, "Fenced");
}

#[test]
fn without_the_record_of_the_last_token_an_old_token_leads_after_a_restore() {
    assert_caught(Sabotage::NoLastToken, "Fenced: an old token");
}

#[test]
fn without_weighing_silence_a_link_that_flaps_deposes_a_healthy_leader() {
    assert_caught(Sabotage::NoWeighing, "Harmless");
}

#[test]
fn without_a_changing_claim_a_term_that_is_given_up_leaves_two_leaders() {
    assert_caught(Sabotage::LazyClaim, "One");
}

#[test]
fn without_the_check_an_unfit_member_is_chosen() {
    assert_caught(Sabotage::NoCheck, "Chosen");
}

#[test]
fn without_the_pause_a_term_ends_that_it_should_keep() {
    assert_caught(Sabotage::NoPause, "Paused");
}

#[test]
fn without_counting_its_misses_leadership_bounces() {
    assert_caught(Sabotage::NoMisses, "Rest");
}
