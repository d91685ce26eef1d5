//! `zoocrat await`

use std::time::Duration;

use super::{
    cluster::{Found, Target, duration, election_name, pod_name},
    output::{self, Output},
};
use crate::api::Condition;

#[derive(clap::Args)]
pub struct Args {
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
    output: Output,
}

pub async fn run(target: &Target, args: Args) -> anyhow::Result<bool> {
    let cluster = target.connect().await?;
    let is_met = |found: &Found| {
        let status = &found.election.status;
        status.holds(Condition::LEADER_ELECTED)
            && (args.pod.is_none() || status.leader.as_ref().is_some_and(|leader| leader.pod == args.pod))
    };
    let mut latest = cluster.one(args.election.as_deref()).await?;
    if !is_met(&latest) && args.timeout != Some(Duration::ZERO) {
        output::progress(&format!("Waiting; {}.", output::standing(&latest.election)));
        let first = latest.election.clone();
        let judge = |found: Found| {
            latest = found;
            is_met(&latest).then_some(())
        };
        cluster.follow(&first, args.timeout, judge).await?;
    }
    let standing = output::standing(&latest.election);
    if is_met(&latest) {
        args.output.print(&latest.object, || standing + "\n")?;
    } else {
        eprintln!("{standing}");
    }
    Ok(is_met(&latest))
}
