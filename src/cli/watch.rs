//! `zoocrat watch`

use std::{collections::BTreeMap, pin::pin, slice, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use kube::runtime::watcher::{self, Event};

use super::{
    cluster::{ClusterOptions, FetchedElection, Query, with_retries},
    operators::Operators,
    output::{self, BAD, OutputFormat, clean, paint, print},
    verify,
};
use crate::{api::Uid, election::Election, util::yaml};

const QUEUE_SHOWN: usize = 8;
/// A status that nobody keeps current brings no event, so it is compared with the pods and the Lease this often.
const RECHECK: Duration = Duration::from_secs(5);

pub async fn run(cluster_options: &ClusterOptions, query: Query) -> anyhow::Result<()> {
    let (cluster, selection) = (cluster_options.connect().await?, &query.selection);
    if cluster.select(selection).await?.is_empty() {
        output::progress("No elections yet; waiting for one.");
    }
    let field_selector = selection.name.as_ref().map(|name| format!("metadata.name={name}"));
    let config = watcher::Config { field_selector, ..watcher::Config::default() };
    let mut events = pin!(with_retries(watcher::watcher(cluster.elections(selection.all_namespaces), config)));
    let mut looks = pin!(stream::repeat(()).then(|()| async {
        tokio::time::sleep(RECHECK).await;
        Operators::find(&cluster).await
    }));
    let (mut stored, mut warned) = (BTreeMap::<Uid, FetchedElection>::new(), Vec::new());
    let mut printer = Printer { query: &query, shown: BTreeMap::new() };
    loop {
        tokio::select! {
            event = events.try_next() => match event? {
                Some(Event::InitApply(object) | Event::Apply(object)) => {
                    let mut found = FetchedElection::try_from(object)?;
                    stored.insert(found.election.uid.clone(), found.clone());
                    verify::against_pods(&cluster, slice::from_mut(&mut found)).await;
                    printer.show(&found, summary(&found.election))?;
                }
                Some(Event::Delete(object)) => {
                    let found = FetchedElection::try_from(object)?;
                    printer.show(&found, paint(BAD, "Deleted"))?;
                    printer.shown.remove(&found.election.uid);
                    stored.remove(&found.election.uid);
                }
                Some(Event::Init | Event::InitDone) => {}
                None => return Ok(()),
            },
            Some(operators) = looks.next() => {
                let mut all = Vec::from_iter(stored.values().cloned());
                let warnings = verify::staleness_warnings(&operators, &all);
                warnings.iter().filter(|warning| !warned.contains(*warning)).for_each(|warning| verify::warn(warning));
                warned = warnings;
                all.retain(|found| !operators.keep_current(&found.election));
                verify::against_pods(&cluster, &mut all).await;
                all.iter().try_for_each(|found| printer.show(found, summary(&found.election)))?;
            }
        }
    }
}

struct Printer<'a> {
    query: &'a Query,
    shown: BTreeMap<Uid, String>,
}

impl Printer<'_> {
    /// Prints a line about the election, unless its last line had the same summary.
    fn show(&mut self, FetchedElection { election, object }: &FetchedElection, summary: String) -> anyhow::Result<()> {
        if self.shown.insert(election.uid.clone(), summary.clone()).as_ref() == Some(&summary) {
            return Ok(());
        }
        let namespace =
            if self.query.selection.all_namespaces { format!("{}/", election.namespace) } else { String::new() };
        print(&match self.query.output.format {
            // Each object gets one line, for `jq` and `while read`.
            Some(OutputFormat::Json) => format!("{object}\n"),
            Some(OutputFormat::Yaml) => format!("---\n{}", yaml::to_string(object)?),
            None => format!("{:.3}  {namespace}{}  {summary}\n", Timestamp::now(), election.name),
        })
    }
}

fn summary(election: &Election) -> String {
    let status = &election.status;
    let (style, state) = output::state(status);
    let mut queue: Vec<String> =
        status.participants.iter().take(QUEUE_SHOWN).map(|it| output::contender(&it.id, it.pod.as_deref())).collect();
    let count = usize::try_from(status.participant_count.unwrap_or_default()).unwrap_or_default();
    queue.extend((count > queue.len()).then(|| format!("+{}", count - queue.len())));
    // A short turn can be over before the status has named its pod as the leader.
    let ended = status.history.first().map(|past| format!("  last={}:{}:{}", clean(&past.pod), past.term, past.reason));
    format!(
        "{}  leader={}  term={}  queue=[{}]{}  node={}",
        paint(style, &format!("{state:<16}")),
        output::leader(status),
        output::term(status),
        queue.join(" "),
        ended.unwrap_or_default(),
        output::node(status)
    )
}
