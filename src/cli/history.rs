//! `zoocrat history`

use k8s_openapi::jiff::Timestamp;

use super::{
    cluster::{ClusterOptions, election_name},
    output::{OutputOptions, clean, heading, open_term, span, table},
    verify,
};
use crate::api::Status;

#[derive(clap::Args)]
pub struct HistoryArgs {
    /// The election [default: the only one in the namespace]
    #[arg(value_parser = election_name)]
    election: Option<String>,

    #[command(flatten)]
    output: OutputOptions,
}

pub async fn run(cluster_options: &ClusterOptions, args: HistoryArgs) -> anyhow::Result<()> {
    let cluster = cluster_options.connect().await?;
    let mut found = [cluster.one(args.election.as_deref()).await?];
    verify::fully(&cluster, &mut found).await;
    let [found] = found;
    let status = &found.election.status;
    let rows = rows(status);
    if rows.len() == 1 && args.output.format.is_none() {
        eprintln!("None of the pods of {} has led yet.", found.election.name);
        return Ok(());
    }
    args.output.print(&status.history, || table(rows))
}

/// Lists the terms oldest first, as in a log, with the running term last.
fn rows(status: &Status) -> Vec<Vec<String>> {
    let mut rows = vec![heading(&["TERM", "POD", "BEGAN", "ENDED", "LASTED", "ENDED BY", "DETAIL"])];
    for past in status.history.iter().rev() {
        let (from, to) = (past.from.0, past.to.0);
        rows.push(vec![
            past.term.to_string(),
            clean(&past.pod),
            format!("{from:.3}"),
            format!("{to:.3}"),
            span(to.duration_since(from)),
            past.reason.to_string(),
            clean(past.detail.as_deref().unwrap_or_default()),
        ]);
    }
    if let Some((term, claim, end)) = open_term(status) {
        let from = claim.since.0;
        let lasted = status.leader.as_ref().map(|_| span(Timestamp::now().duration_since(from))).unwrap_or_default();
        rows.push(vec![term.to_string(), clean(&claim.pod), format!("{from:.3}"), end.to_owned(), lasted]);
    }
    rows
}
