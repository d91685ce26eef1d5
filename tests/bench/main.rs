//! Measures the release build beside its baselines. Run it with `make bench`; `docs/benchmark.md` has the method.
//!
//! Each trial is this program again, in a lab of its own, so that none inherits the load of another.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "this is how a measurement fails")]

mod choosing;
mod commands;
mod defaults;
mod failover;
mod features;
mod fleet;
mod floor;
mod gates;
mod gauges;
mod growth;
mod kept;
mod large;
mod lease;
mod load;
mod mirror;
mod nodes;
mod patroni;
mod phantoms;
mod plot;
mod private;
mod probes;
mod samples;
mod server;
mod step_down;
#[path = "../cluster/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the cluster tests use the rest")]
mod support;
mod table;
mod takeover;

use std::{
    fs,
    path::Path,
    process::{Command, ExitCode, Stdio},
    time::Instant,
};

use self::{samples::Samples, support::*};

/// The parts, their trials, and how often the trials run in turn. A trial that runs once takes many samples itself.
const PARTS: [(&str, &[&str], usize); 16] = [
    ("step-down", &["step-down"], 1),
    ("failover", &["lease", "failover"], 1),
    ("defaults", &["lease", "default-cuts", "default-drains", "default-kept", "default-idle"], 1),
    ("loss", &["default-loss"], 1),
    ("starved", &["default-starved"], 1),
    ("kept", &["kept"], 1),
    ("gates", &["gate-step-downs", "gate-deletions", "gate-traffic"], 1),
    ("choosing", &["choices", "drains", "nodes"], 1),
    ("commands", &["lease", "commands", "commands-unplugged", "grants"], 1),
    ("observe", &["patroni"], 1),
    ("fleet", &["fleet", "fleet-floor"], 3),
    ("features", &["features"], 1),
    ("large", &["size-1000", "size-4000", "instructions-1000", "instructions-4000"], 1),
    ("private", &["private"], 3),
    ("growth", &["smallest", "hundred", "hundred-floor", "members-50", "members-500"], 3),
    ("unrelated", &["unrelated"], 3),
];

/// Begins the name of each trial that runs the default chart on three nodes.
const DEFAULT: &str = "default-";

#[tokio::main]
async fn trial(name: &str) -> Samples {
    let mut samples = Samples::default();
    scenario(name, async |w| match name {
        _ if name.starts_with(DEFAULT) => defaults::measure(w, &name[DEFAULT.len()..], &mut samples).await,
        "step-down" => step_down::measure(w, &mut samples).await,
        "failover" => failover::measure(w, &mut samples).await,
        "kept" => kept::measure(w, &mut samples).await,
        "gate-step-downs" => gates::step_downs(w, &mut samples).await,
        "gate-deletions" => gates::deletions(w, &mut samples).await,
        "gate-traffic" => gates::traffic(w, &mut samples).await,
        "choices" => choosing::step_downs(w, &mut samples).await,
        "drains" => choosing::drains(w, &mut samples).await,
        "nodes" => nodes::measure(w, &mut samples).await,
        "lease" => lease::measure(w, &mut samples).await,
        "commands" => commands::handovers(w, &mut samples).await,
        "commands-unplugged" => {
            w.beside("leader", async |w| commands::unplugged(w, false, &mut samples).await).await;
            w.beside("replica", async |w| commands::unplugged(w, true, &mut samples).await).await;
        }
        "grants" => features::idle_grants(w, &mut samples).await,
        "features" => features::all_together(w, &mut samples).await,
        "size-1000" => large::measure(w, 1000, &mut samples).await,
        "size-4000" => large::measure(w, 4000, &mut samples).await,
        "instructions-1000" => large::count_instructions(w, 1000, &mut samples).await,
        "instructions-4000" => large::count_instructions(w, 4000, &mut samples).await,
        "patroni" => patroni::measure(w, &mut samples).await,
        "fleet" => fleet::measure(w, &mut samples).await,
        "fleet-floor" => fleet::measure_floor(w, &mut samples).await,
        "private" => private::measure(w, &mut samples).await,
        "smallest" => growth::cold_start(w, name, 1, 1, &mut samples).await,
        "hundred" => growth::hundred(w, name, 0, &mut samples).await,
        "hundred-floor" => growth::hundred_floor(w, &mut samples).await,
        "members-50" => growth::cold_start(w, name, 1, 50, &mut samples).await,
        "members-500" => growth::cold_start(w, name, 1, 500, &mut samples).await,
        "unrelated" => growth::hundred(w, name, 10_000, &mut samples).await,
        _ => panic!("there is no trial named {name:?}"),
    })
    .await;
    samples
}

fn trial_in_a_new_lab(name: &str) -> Samples {
    let began = Instant::now();
    eprintln!("bench: {name}");
    let mut lab = Command::new("tests/lab/lab");
    lab.env("LAB_NODES", if name.starts_with(DEFAULT) { "3" } else { "2" });
    lab.arg("with").arg(std::env::current_exe().unwrap()).args(["--trial", name]);
    let output = lab.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{name} failed:\n{}", String::from_utf8_lossy(&output.stdout));
    eprintln!("bench: {name} took {:.0?}", began.elapsed());
    serde_json::from_slice(&output.stdout).unwrap()
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, name] = &args[..]
        && flag == "--trial"
    {
        println!("{}", json!(trial(name)));
        return ExitCode::SUCCESS;
    }
    let names = PARTS.map(|(name, ..)| name);
    if let Some(unknown) = args.iter().find(|arg| !names.contains(&arg.as_str())) {
        eprintln!("bench: there is no part named {unknown:?}; there are: {}", names.join(", "));
        return ExitCode::FAILURE;
    }

    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("bench");
    fs::create_dir_all(&folder).unwrap();
    let mut samples = Samples::default();
    let chosen = PARTS.iter().filter(|(name, ..)| args.is_empty() || args.iter().any(|arg| arg == name));
    for name in chosen.flat_map(|(_, trials, runs)| trials.repeat(*runs)) {
        // Several parts have this baseline.
        if name == "lease" && samples.get("lease/TERM").is_some() {
            continue;
        }
        samples.merge(trial_in_a_new_lab(name));
        fs::write(folder.join("samples.json"), json!(samples).to_string()).unwrap();
    }
    let table = table::render(&samples);
    fs::write(folder.join("table.md"), &table).unwrap();
    if !samples.traces.is_empty() {
        fs::write(folder.join("handover.svg"), plot::render(&samples.traces)).unwrap();
    }
    println!("{table}");
    eprintln!("bench: the results are in {}", folder.display());
    ExitCode::SUCCESS
}
