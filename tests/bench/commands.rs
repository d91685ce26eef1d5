//! How fast one command under `zoocrat exec` follows another.

use std::{
    fs,
    time::{Duration, Instant},
};

use tokio::time::sleep;

use crate::{gauges, samples::Samples, support::*};

/// The command writes one line when it starts, and another line as its last act.
const SCRIPT: &str = "note() { echo $POD $ZOOCRAT_TERM >>/shared; }; trap 'note; exit' TERM; note; sleep 100000 & wait";

/// Returns when the journal last grew before a later run began, and when that later run began.
async fn await_next_run(journal: &Journal, token: i64) -> (Instant, Instant, Leader) {
    let (mut length, mut grew) = (journal.length(), Instant::now());
    for _ in 0..60_000 {
        sleep(Duration::from_millis(1)).await;
        if std::mem::replace(&mut length, journal.length()) != length {
            match journal.runs().pop().filter(|run| run.token > token) {
                Some(run) => return (grew, Instant::now(), run),
                None => grew = Instant::now(),
            }
        }
    }
    panic!("no run follows term {token}");
}

pub async fn handovers(w: &World, samples: &mut Samples) {
    let _operator = gauges::start_operator(w);
    let journal = w.workers(&["node-a"; 3], SCRIPT, grants(10)).await;
    let mut run = journal.await_run_after(0).await;
    for round in 0..60 {
        w.await_field("leaderelections/web", "/status/participantCount", json!(3)).await;
        w.await_lease_renewal().await;
        let (is_deleted, pod) = (round % 2 == 1, format!("pods/{}", run.pod));
        let end = async { if is_deleted { w.delete(&pod).await } else { w.step_down("web", run.token, None).await } };
        let ((ended, began, next), ()) = futures::join!(await_next_run(&journal, run.token), end);
        samples.add_time(if is_deleted { "exec/deleted" } else { "exec/step-down" }, began - ended);
        if is_deleted {
            w.await_gone(&pod).await;
            w.apply(&journal.worker(&run.pod, "node-a", SCRIPT)).await;
        }
        run = next;
    }
    w.outlast(Duration::from_secs(30)).await;
    samples.add("exec/memory", private_memory_of_the_leader());
}

/// Measures the memory of `exec` and its guard together.
fn private_memory_of_the_leader() -> f64 {
    let field = |pid: &str, name: &str| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()).unwrap().to_owned()
    };
    let mut pids = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let is_guard =
        |pid: &String| fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|it| it.starts_with(b"zoocrat\0guard"));
    let guard = pids.find(is_guard).unwrap();
    [field(&guard, "PPid:"), guard].iter().map(|pid| field(pid, "RssAnon:").parse::<f64>().unwrap() * 1024.0).sum()
}

/// Times count from the command that cuts the node off. The ensemble is private, like the chart's bundled ensemble.
pub async fn unplugged(w: &World, with_replica: bool, samples: &mut Samples) {
    let settings = json!({"ensembles": {"default": ensemble(json!({"private": true}))}});
    let first = w.place_operator(settings.clone(), &[], Placement { on_node_b: with_replica, ..Placement::default() });
    let journal = w.workers(&["node-b", "node-a"], SCRIPT, grants(10)).await;
    let mut far = journal.await_run_after(0).await;
    for round in 0..5 {
        let mut standby = w.operator_with(settings.clone()).await;
        w.outlast(Duration::from_secs(3)).await;
        // The cuts are spread over the time between two renewals.
        sleep(Duration::from_millis(round * 400)).await;
        let cut = Instant::now();
        run("lab", &["cut"]).await;
        let (_, began, near) = await_next_run(&journal, far.token).await;
        samples.add_time(if with_replica { "exec/replica" } else { "exec/unplugged" }, began - cut);
        run("lab", &["heal"]).await;
        standby.end("TERM").await;
        w.await_active(&first).await;
        w.await_queue("web", &["web-1", "web-0"]).await;
        // A pod comes last until it has heard that its term has ended.
        w.await_field("leaderelections/web", "/status/oldLeaders", Value::Null).await;
        w.step_down("web", journal.runs().pop().unwrap().token, Some("web-0")).await;
        far = journal.await_run_after(near.token).await;
        assert_eq!(far.pod, "web-0");
    }
}
