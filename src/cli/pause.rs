//! `zoocrat pause` and `zoocrat resume`

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use k8s_openapi::jiff::{Span, SpanRelativeTo, Timestamp};
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::{
    cluster::{ClusterOptions, FetchedElection, ask, duration, election_name},
    output::{self, OutputOptions},
    verify,
};
use crate::api::{Condition, Mode, Pause, keys};

#[derive(clap::Args)]
pub struct PauseArgs {
    /// Resume by itself after this long, such as 2h [default: never]
    #[arg(long = "for", value_name = "TIME", value_parser = length)]
    length: Option<Duration>,

    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Args)]
pub struct CommonArgs {
    /// The election [default: the only one in the namespace]
    #[arg(value_parser = election_name)]
    election: Option<String>,

    /// How long to wait for the operator; 0 only makes the request
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "1m")]
    timeout: Duration,

    #[command(flatten)]
    output: OutputOptions,
}

pub async fn pause(cluster_options: &ClusterOptions, args: PauseArgs) -> anyhow::Result<()> {
    let pause = match args.length {
        Some(length) => {
            let end = Timestamp::now().checked_add(length).context("--for is too long; leave it out")?;
            Pause::Until(Timestamp::from_second(end.as_second() + 1)?)
        }
        None => Pause::OpenEnded,
    };
    set(cluster_options, &args.common, pause).await
}

pub async fn resume(cluster_options: &ClusterOptions, args: CommonArgs) -> anyhow::Result<()> {
    set(cluster_options, &args, Pause::Off).await
}

async fn set(cluster_options: &ClusterOptions, args: &CommonArgs, pause: Pause) -> anyhow::Result<()> {
    let cluster = cluster_options.connect().await?;
    let FetchedElection { election, .. } = cluster.one(args.election.as_deref()).await?;
    let name = &election.name;
    ensure!(
        election.spec.mode != Mode::Observe || pause == Pause::Off,
        "{name} is only observed; its application decides who leads"
    );
    if pause == Pause::Off && election.spec.turns().is_some_and(|turns| turns.suspend) {
        verify::warn("the job stays suspended; to run it on its schedule, set turns.suspend: false");
    }
    let value = match pause {
        Pause::Off => None,
        Pause::OpenEnded => Some("true".to_owned()),
        Pause::Until(end) => Some(end.to_string()),
    };
    let patch = Patch::Merge(json!({"metadata": {"uid": election.uid, "annotations": {keys::PAUSED: value}}}));
    let asked: FetchedElection =
        ask(cluster.elections(false).patch(name, &PatchParams::default(), &patch)).await?.try_into()?;
    if args.timeout.is_zero() {
        return args.output.print(&asked.object, || format!("asked for {name} to be {pause}\n"));
    }

    let is_obeyed = |found: FetchedElection| {
        let status = &found.election.status;
        let condition = status.condition(Condition::PAUSED).filter(|paused| paused.holds());
        let seen = condition.map(|_| status.paused_until.as_ref().map_or(Pause::OpenEnded, |end| Pause::Until(end.0)));
        let ended = if election.pause().holds_at(Timestamp::now()) { "no longer paused" } else { "not paused" };
        let said = condition.map_or(ended, |paused| &paused.message).to_owned();
        (seen.unwrap_or_default() == pause).then_some((found.object, said))
    };
    let Some((object, said)) = cluster.follow(&election, Some(args.timeout), is_obeyed).await? else {
        bail!(
            "the operator has not acted within {:?}; the request stands, and `doctor` may tell why it waits",
            args.timeout
        );
    };
    args.output.print(&object, || format!("{name} is {}\n", output::clean(&said)))
}

/// Parses the length of a pause. The unit is required, because a bare number could mean seconds or hours.
fn length(text: &str) -> Result<Duration, &'static str> {
    let in_full = |span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok();
    let length = text.trim().parse().ok().and_then(in_full).filter(|length: &Duration| !length.is_zero());
    length.ok_or("write a time with its unit, and above zero, such as 90s, 30m, 2h or 1d")
}
