//! 4,000 elections beside 1,000, by what the machine's pace does not move: memory, writes and instructions.

use crate::{fleet, gauges, mirror::Mirror, phantoms::Phantoms, samples::Samples, support::*, takeover};

/// Measures a cold start, and then the takeover after the replica is killed.
pub async fn measure(w: &World, count: usize, samples: &mut Samples) {
    let (phantoms, name) = (Phantoms::start(w).await, format!("size-{count}"));
    let elections = phantoms.elections(w, count, fleet::MEMBERS).await;
    let operator = fleet::cold_start(w, &elections, &name, samples).await;
    fleet::await_endpoints(w, &elections).await;

    let before = fleet::terms(w).await;
    let successor = takeover::replace(w, operator, "KILL", &elections, &name, samples).await;
    samples.add_count(&format!("{name}/moved"), fleet::moved_since(w, &before).await);
    samples.add(&format!("{name}/successor"), gauges::peak_memory(&successor));
}

/// A cold start under Valgrind, which counts the program's own instructions and not the kernel's.
pub async fn count_instructions(w: &World, count: usize, samples: &mut Samples) {
    run("valgrind", &["--version"]).await;
    let phantoms = Phantoms::start(w).await;
    let elections = phantoms.elections(w, count, fleet::MEMBERS).await;
    let counts = w.folder.join("instructions");
    let into = format!("--cachegrind-out-file={}", counts.display());
    let valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--fair-sched=yes", &into];
    let (leaders, mut operator) = (Mirror::leaders(w).await, gauges::start_operator_under(w, &valgrind));
    leaders.await_all(&fleet::names(&elections, ""), |_, _| true).await;
    operator.end("TERM").await;

    let counts = std::fs::read_to_string(counts).unwrap();
    let total = counts.lines().find_map(|line| line.strip_prefix("summary:")).unwrap();
    samples.add(&format!("size-{count}/instructions"), total.trim().parse().unwrap());
}
