//! `zoocrat watch`

use std::{collections::BTreeMap, pin::pin, slice, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use kube::runtime::watcher::{self, Event};

use super::{
    cluster::{Found, Query, Target, patiently},
    operators::Operators,
    output::{self, BAD, Format, clean, paint, print},
    verify,
};
use crate::{api::Uid, election::Election, util::yaml};

const QUEUE_SHOWN: usize = 8;
/// A status that nobody keeps current brings no event, so it is held against the pods and the Lease this often.
const RECHECK: Duration = Duration::from_secs(5);

pub async fn run(target: &Target, query: Query) -> anyhow::Result<()> {
    let (cluster, selection) = (target.connect().await?, &query.selection);
    if cluster.select(selection).await?.is_empty() {
        output::progress("No elections yet; waiting for one.");
    }
    let field_selector = selection.name.as_ref().map(|name| format!("metadata.name={name}"));
    let config = watcher::Config { field_selector, ..watcher::Config::default() };
    let mut events = pin!(patiently(watcher::watcher(cluster.elections(selection.all_namespaces), config)));
    let mut looks = pin!(stream::repeat(()).then(|()| async {
        tokio::time::sleep(RECHECK).await;
        Operators::find(&cluster).await
    }));
    let (mut stored, mut warned) = (BTreeMap::<Uid, Found>::new(), Vec::new());
    let mut printer = Printer { query: &query, shown: BTreeMap::new() };
    loop {
        tokio::select! {
            event = events.try_next() => match event? {
                Some(Event::InitApply(object) | Event::Apply(object)) => {
                    let mut found = Found::try_from(object)?;
                    stored.insert(found.election.uid.clone(), found.clone());
                    verify::against_pods(&cluster, slice::from_mut(&mut found)).await;
                    printer.show(&found, summary(&found.election))?;
                }
                Some(Event::Delete(object)) => {
                    let found = Found::try_from(object)?;
                    printer.show(&found, paint(BAD, "Deleted"))?;
                    printer.shown.remove(&found.election.uid);
                    stored.remove(&found.election.uid);
                }
                Some(Event::Init | Event::InitDone) => {}
                None => return Ok(()),
            },
            Some(operators) = looks.next() => {
                let mut all = Vec::from_iter(stored.values().cloned());
                let warnings = verify::neglected(&operators, &all);
                warnings.iter().filter(|warning| !warned.contains(*warning)).for_each(|warning| verify::warn(warning));
                warned = warnings;
                all.retain(|found| !operators.are_tending(&found.election));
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
    /// Unless the election's last line said the same.
    fn show(&mut self, Found { election, object }: &Found, summary: String) -> anyhow::Result<()> {
        if self.shown.insert(election.uid.clone(), summary.clone()).as_ref() == Some(&summary) {
            return Ok(());
        }
        let namespace =
            if self.query.selection.all_namespaces { format!("{}/", election.namespace) } else { String::new() };
        print(&match self.query.output.format {
            // One object to a line, for `jq` and `while read`.
            Some(Format::Json) => format!("{object}\n"),
            Some(Format::Yaml) => format!("---\n{}", yaml::to_string(object)?),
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
        "{}  leader={}  term={}  queue=[{}]{}",
        paint(style, &format!("{state:<16}")),
        output::leader(status),
        output::term(status),
        queue.join(" "),
        ended.unwrap_or_default()
    )
}
