//! `zoocrat await`

use std::{
    slice,
    time::{Duration, Instant},
};

use super::{
    cluster::{ClusterOptions, FetchedElection, duration, election_name, pod_name},
    output::{self, OutputOptions},
    verify,
};

/// A stale status need not change when its leader is well again, so the command reads the pod again this often.
const RECHECK: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct AwaitArgs {
    /// The election [default: the only one in the namespace]
    #[arg(value_parser = election_name)]
    election: Option<String>,

    /// Wait until this pod leads
    #[arg(long, value_parser = pod_name)]
    pod: Option<String>,

    /// Give up after this long, such as 30s; 0 checks once [default: never]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,

    #[command(flatten)]
    output: OutputOptions,
}

pub async fn run(cluster_options: &ClusterOptions, args: AwaitArgs) -> anyhow::Result<bool> {
    let cluster = cluster_options.connect().await?;
    let mut latest = cluster.one(args.election.as_deref()).await?;
    verify::fully(&cluster, slice::from_mut(&mut latest)).await;
    let (first, began) = (latest.election.clone(), Instant::now());
    let outcome = |found: &FetchedElection| {
        let status = &found.election.status;
        let leads = args.pod.is_none() || status.leader.as_ref().is_some_and(|leader| leader.pod == args.pod);
        if output::has_working_leader(status) && leads {
            return Some(output::leadership(&found.election));
        }
        let past = status.led_after(first.status.history.first().map(|past| past.term), args.pod.as_deref())?;
        Some(format!(
            "{} led {} (term {}), which has ended: {}",
            output::clean(&past.pod),
            first.name,
            past.term,
            past.reason
        ))
    };
    let left = || args.timeout.map(|limit| limit.saturating_sub(began.elapsed()));
    if outcome(&latest).is_none() && left() != Some(Duration::ZERO) {
        output::progress(&format!("Waiting; {}.", output::leadership(&first)));
    }
    while outcome(&latest).is_none() && left() != Some(Duration::ZERO) {
        let judge = |found: FetchedElection| {
            latest = found;
            outcome(&latest)
        };
        cluster.follow(&first, left(), judge).await?;
        verify::against_pods(&cluster, slice::from_mut(&mut latest)).await;
        if outcome(&latest).is_none() {
            tokio::time::sleep(left().map_or(RECHECK, |left| left.min(RECHECK))).await;
        }
    }
    let Some(outcome) = outcome(&latest) else {
        let wanted = match args.pod {
            Some(pod) if verify::named_leader(&latest.election) != Some(&pod) => format!("{pod} does not lead"),
            _ => "no working leader yet".to_owned(),
        };
        eprintln!("{wanted}: {}", output::leadership(&latest.election));
        return Ok(false);
    };
    args.output.print(&latest.object, || outcome + "\n")?;
    Ok(true)
}
