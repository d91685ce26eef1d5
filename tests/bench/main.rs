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
const PARTS: [(&str, &[&str], usize); 17] = [
    ("step-down", &["step-down", OLDEST], 1),
    ("lease", &["lease"], 1),
    ("failover", &["failover"], 1),
    ("defaults", &["default-cuts", "default-drains", "default-kept", "default-idle"], 1),
    ("loss", &["default-loss"], 1),
    ("starved", &["default-starved"], 1),
    ("kept", &["kept"], 1),
    ("gates", &["gate-step-downs", "gate-deletions", "gate-traffic"], 1),
    ("choosing", &["choices", "drains", "nodes"], 1),
    ("commands", &["commands", "commands-unplugged", "grants"], 1),
    ("observe", &["patroni"], 1),
    ("fleet", &["fleet", "fleet-floor"], 3),
    ("features", &["features"], 1),
    // A trial's name is part of each seat's path. With a longer name, 20,000 seats pass the limit of one session.
    ("large", &["size-1000", "size-4000", "count-1000", "count-4000"], 1),
    ("private", &["private"], 3),
    ("growth", &["smallest", "hundred", "hundred-floor", "members-50", "members-500"], 3),
    ("unrelated", &["unrelated"], 3),
];

/// Begins the name of each trial that runs the default chart on three nodes.
const DEFAULT: &str = "default-";

/// The trial that runs on the oldest Kubernetes, whose kube-proxy allows a burst of changes.
const OLDEST: &str = "step-down-1.30";
const OLDEST_KUBERNETES: &str = "1.30.3";

#[tokio::main]
async fn trial(name: &str) -> Samples {
    let mut samples = Samples::default();
    scenario(&name.replace('.', "-"), async |w| match name {
        _ if name.starts_with(DEFAULT) => defaults::measure(w, &name[DEFAULT.len()..], &mut samples).await,
        "step-down" => step_down::measure(w, &mut samples).await,
        OLDEST => step_down::measure_on_oldest(w, &mut samples).await,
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
        "count-1000" => large::count_instructions(w, 1000, &mut samples).await,
        "count-4000" => large::count_instructions(w, 4000, &mut samples).await,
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

/// Returns `None` if the trial fails. The trial has then printed why.
fn trial_in_a_new_lab(name: &str) -> Option<Samples> {
    let lab = |args: &[&str]| {
        let mut lab = Command::new("tests/lab/lab");
        lab.env("LAB_NODES", if name.starts_with(DEFAULT) { "3" } else { "2" });
        lab.envs((name == OLDEST).then_some(("LAB_KUBERNETES", OLDEST_KUBERNETES)));
        let output = lab.args(args).stderr(Stdio::inherit()).output().unwrap();
        if !output.status.success() {
            eprintln!("{}bench: {name} failed", String::from_utf8_lossy(&output.stdout));
        }
        output.status.success().then_some(output.stdout)
    };
    let began = Instant::now();
    eprintln!("bench: {name}");
    lab(&["tools"])?;
    let samples = lab(&["with", std::env::current_exe().unwrap().to_str().unwrap(), "--trial", name])?;
    eprintln!("bench: {name} took {:.0?}", began.elapsed());
    Some(serde_json::from_slice(&samples).unwrap())
}

/// Runs a part's trials. Returns `None` as soon as a trial fails.
fn measure(trials: &[&str], runs: usize) -> Option<Samples> {
    let mut samples = Samples::default();
    for name in trials.repeat(runs) {
        samples.merge(trial_in_a_new_lab(name)?);
    }
    Some(samples)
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
    let file = |part: &str| folder.join(format!("{part}.json"));
    let chosen =
        Vec::from_iter(PARTS.iter().filter(|(name, ..)| args.is_empty() || args.iter().any(|arg| arg == name)));
    // An earlier run's samples must not pass for those of a part that fails or is interrupted.
    for stale in chosen.iter().map(|(part, ..)| file(part)).filter(|file| file.exists()) {
        fs::remove_file(stale).unwrap();
    }
    let mut failed = Vec::new();
    for (part, trials, runs) in chosen {
        match measure(trials, *runs) {
            Some(samples) => fs::write(file(part), json!(samples).to_string()).unwrap(),
            None => failed.push(*part),
        }
    }

    let mut samples = Samples::default();
    for stored in names.map(file).iter().filter(|file| file.exists()) {
        samples.merge(serde_json::from_slice(&fs::read(stored).unwrap()).unwrap());
    }
    let table = table::render(&samples);
    fs::write(folder.join("table.md"), &table).unwrap();
    if !samples.traces.is_empty() {
        fs::write(folder.join("handover.svg"), plot::render(&samples.traces)).unwrap();
    }
    println!("{table}");
    eprintln!("bench: the results are in {}", folder.display());
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("bench: these parts failed, and are not in the table: {}", failed.join(" "));
    ExitCode::FAILURE
}
