//! `zoocrat run-now`

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::{
    cluster::{Cluster, ClusterOptions, FetchedElection, ask, duration, election_name},
    operators::Operators,
    output::{self, OutputOptions, clean},
};
use crate::{
    api::{Condition, EndedTurn, LeaderState, Mode, PastTerm, ProblemReason, RequestedTurn, Token, keys},
    election::Election,
};

#[derive(clap::Args)]
pub struct RunNowArgs {
    /// The election [default: the only one in the namespace]
    #[arg(value_parser = election_name)]
    election: Option<String>,

    /// How long to wait for the result; 0 only makes the request [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,

    #[command(flatten)]
    output: OutputOptions,
}

pub async fn run(cluster_options: &ClusterOptions, args: RunNowArgs) -> anyhow::Result<()> {
    let cluster = cluster_options.connect().await?;
    let election = cluster.one(args.election.as_deref()).await?.election;
    let name = &election.name;
    ensure!(election.spec.mode == Mode::Selector, "{name} has no turns; only an election in mode Selector has");
    if let Some(why) = Operators::find(&cluster).await.why_stale(&election) {
        bail!("no turn of {name} can start: {why}");
    }
    // A request that still waits gets its turn, and this one shares it.
    let waiting = election.run_now.clone().filter(|id| served(&election).is_none_or(|served| served.id != *id));
    let id = waiting.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let asked = annotate(&cluster, &election, Some(&id)).await?;
    if args.timeout == Some(Duration::ZERO) {
        return args.output.print(&asked.object, || format!("asked for a turn of {name}\n"));
    }

    let after = if election.status.leader.is_some() { ", after the one that is running" } else { "" };
    output::progress(&format!("Asked for a turn of {name}{after}; waiting."));
    let mut latest_try = None;
    let judge = |found: FetchedElection| outcome(&found.election, &id, &mut latest_try).map(|it| (it, found.object));
    let followed = cluster.follow(&election, args.timeout, judge).await?;
    let (outcome, object) =
        followed.context("the turn did not end in time; the request stands, and `status` shows it")?;
    let past = match outcome {
        Ok(past) => past,
        Err(why) => {
            // The turn must not start unexpectedly, long after this command has failed.
            annotate(&cluster, &election, None).await?;
            bail!("no turn of {name} can start: {why}");
        }
    };
    let (pod, logs) = (clean(&past.pod), output::log_command(&election.namespace, &past));
    let timed_out = past.reason.policy().turn == EndedTurn::TimedOut;
    let has_no_result = election.spec.listener.is_none() && timed_out;
    let detail = past.detail.or_else(|| timed_out.then(|| "it reached turns.maxSeconds".to_owned()));
    let detail = detail.map(|detail| format!(" ({detail})")).unwrap_or_default();
    let was_retried = election.spec.turns().is_some_and(|turns| turns.retries > Some(0));
    let retries = if was_retried { ", and no retry is left" } else { "" };
    ensure!(
        past.reason.policy().turn == EndedTurn::Succeeded || has_no_result,
        "the turn in pod {pod} ended with {}{detail}{retries}; see {logs}",
        past.reason
    );
    let (length, result) = (past.to.0.duration_since(past.from.0), if has_no_result { "ended" } else { "succeeded" });
    args.output
        .print(&object, || format!("the turn in pod {pod} {result} after {}; see {logs}\n", output::span(length)))
}

fn served(election: &Election) -> Option<&RequestedTurn> {
    election.status.turns.as_ref()?.requested.as_ref()
}

/// The last try of the turn for this request, or why the turn cannot start. `None` while neither is known.
fn outcome(election: &Election, id: &str, latest_try: &mut Option<Token>) -> Option<Result<PastTerm, String>> {
    let (status, own) = (&election.status, served(election).filter(|served| served.id == id));
    *latest_try = own.map(|served| served.term).or(*latest_try);
    let past = status.history.iter().find(|past| Some(past.term) == *latest_try);
    // Once the turn has finished, a later request may take its place in the status.
    if let Some(past) = past.filter(|_| own.is_none_or(|served| served.finished)) {
        return Some(Ok(past.clone()));
    }
    let has_started = latest_try.is_some() && past.is_none_or(|past| !past.not_started);
    let is_stuck =
        status.problem(ProblemReason::NoWorkingLeader).or(status.problem(ProblemReason::NoMemberForNextTurn));
    let halts = status.problems.first().filter(|_| status.holds(Condition::STALLED) && !status.holds(Condition::READY));
    match is_stuck.or(halts) {
        _ if has_started || status.leader_state() == Some(LeaderState::AwaitingGrant) => None,
        Some(problem) => Some(Err(problem.in_full())),
        None if election.run_now.as_deref() != Some(id) => Some(Err("somebody has changed the request".to_owned())),
        None => None,
    }
}

async fn annotate(cluster: &Cluster, election: &Election, id: Option<&str>) -> anyhow::Result<FetchedElection> {
    let patch = Patch::Merge(json!({"metadata": {"uid": election.uid, "annotations": {keys::RUN_NOW: id}}}));
    ask(cluster.elections(false).patch(&election.name, &PatchParams::default(), &patch)).await?.try_into()
}
