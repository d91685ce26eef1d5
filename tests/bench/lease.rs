//! The baseline Lease: client-go's election at its defaults, as two kube-schedulers run it.

use std::time::{Duration, Instant};

use tokio::{process::Command, time::sleep};

use crate::{mirror::Mirror, samples::Samples, support::*};

/// The pairs of schedulers mostly sleep, so they do not disturb each other.
const PAIRS: usize = 5;

/// Measures from the signal until the Lease names the standby.
pub async fn measure(w: &World, samples: &mut Samples) {
    let holders = Mirror::holders(w).await;
    let pair = async |index| {
        let (lease, mut times) = (format!("scheduler-{index}"), Vec::new());
        let mut active = scheduler(w, &lease, 0).await;
        holders.await_all(&[&lease], |_, _| true).await;
        for (round, signal) in [["TERM"; 8].as_slice(), &["KILL"; 2]].concat().into_iter().enumerate() {
            let (holder, standby) = (holders.get(&lease), scheduler(w, &lease, round + 1).await);
            // The standby asks every 2 to 4.4 seconds, and the signal may come at any point in that interval.
            sleep(Duration::from_millis(fastrand::u64(2000..6400))).await;
            let began = Instant::now();
            active.end(signal).await;
            times.push((signal, holders.await_all(&[&lease], |_, new| new != holder).await - began));
            active = standby;
        }
        times
    };
    for (signal, time) in futures::future::join_all((0..PAIRS).map(pair)).await.concat() {
        samples.add_time(&format!("lease/{signal}"), time);
    }
}

/// Starts a scheduler, and returns once the scheduler contends. Its profile has a name that no pod asks for.
async fn scheduler(w: &World, lease: &str, number: usize) -> Daemon {
    let settings = json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": lab_folder().join("kubeconfig")},
        "leaderElection": {"resourceNamespace": w.namespace, "resourceName": lease},
        "profiles": [{"schedulerName": "unused"}],
    });
    let file = w.folder.join(format!("{lease}.json"));
    std::fs::write(&file, settings.to_string()).unwrap();
    let mut command = Command::new("kube-scheduler");
    let daemon = Daemon::start(&format!("{lease}-{number}"), command.args(["--secure-port=0", "--config"]).arg(file));
    eventually("the scheduler contends", async || {
        let log = daemon.log();
        if log.to_lowercase().contains("attempting to acquire leader lease") { Ok(()) } else { Err(log) }
    })
    .await;
    daemon
}
