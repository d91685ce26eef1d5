//! `zoocrat status`

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use serde_json::json;

use super::{
    cluster::{Cluster, ClusterOptions, FetchedElection, Query, ask},
    output::{self, BAD, BOLD, DOUBTFUL, GOOD, NONE, age, clean, heading, paint, span, table},
    verify,
};
use crate::{
    api::{Condition, LeaderState, Mode, Status},
    election::Election,
};

const TIMELINE_WIDTH: i128 = 20;

pub async fn run(cluster_options: &ClusterOptions, Query { selection, output }: Query) -> anyhow::Result<()> {
    let cluster = cluster_options.connect().await?;
    let mut found = cluster.select(&selection).await?;
    verify::fully(&cluster, &mut found).await;
    if let (Some(_), [only]) = (&selection.name, found.as_slice()) {
        let log = last_log(&cluster, &only.election).await;
        return output.print(&only.object, || details(&only.election, log));
    }
    if found.is_empty() && output.format.is_none() {
        let place = if selection.all_namespaces {
            "any namespace".to_owned()
        } else {
            format!("namespace {}", cluster.namespace())
        };
        eprintln!("No elections in {place}.");
        return Ok(());
    }
    let items: Vec<_> = found.iter().map(|found| &found.object).collect();
    output.print(&json!({"apiVersion": "v1", "kind": "List", "items": items}), || {
        overview(&found, selection.all_namespaces)
    })
}

fn overview(found: &[FetchedElection], with_namespace: bool) -> String {
    let row = |FetchedElection { election, .. }: &FetchedElection| {
        let status = &election.status;
        let (style, state) = output::state(status);
        vec![
            election.namespace.clone(),
            election.name.clone(),
            format!("{:?}", election.spec.mode),
            output::leader(status),
            output::term(status),
            status.leader.as_ref().map_or_else(|| NONE.to_owned(), |leader| age(leader.since.0)),
            status.participant_count.unwrap_or_default().to_string(),
            paint(style, state),
            output::node(status),
        ]
    };
    let rows = [heading(&["NAMESPACE", "NAME", "MODE", "LEADER", "TERM", "FOR", "PARTICIPANTS", "STATE", "NODE"])]
        .into_iter()
        .chain(found.iter().map(row));
    table(rows.map(|mut row| row.split_off(usize::from(!with_namespace))))
}

/// Where the log of a job's last run is.
async fn last_log(cluster: &Cluster, election: &Election) -> Option<String> {
    election.spec.turns()?;
    let past = election.status.history.iter().find(|past| !past.not_started)?;
    let (name, began) = (clean(&past.pod), past.from.0);
    let is_the_same = |pod: &Pod| pod.metadata.creation_timestamp.as_ref().is_some_and(|created| created.0 <= began);
    // A user who may not read pods is still told the name.
    Some(match ask(cluster.api::<Pod>(&election.namespace).get_opt(&past.pod)).await {
        Ok(pod) if !pod.as_ref().is_some_and(is_the_same) => format!("gone with pod {name}"),
        _ => output::log_command(&election.namespace, past),
    })
}

fn details(election: &Election, last_log: Option<String>) -> String {
    let (spec, status) = (&election.spec, &election.status);
    let since = status.leader.as_ref().map(|leader| format!(", for {}", age(leader.since.0))).unwrap_or_default();
    let facts = [
        ("Election:", format!("{}/{}", election.namespace, election.name)),
        ("Mode:", format!("{:?}", spec.mode)),
        (
            "Path:",
            format!("{} on ensemble {}", clean(status.path.as_ref().unwrap_or(&spec.path)), clean(&spec.ensemble)),
        ),
        ("Leader:", output::leader(status) + &since),
        ("Node:", output::node(status)),
        ("Term:", output::term(status)),
    ];
    let next = (spec.mode != Mode::Observe).then(|| ("Next:", output::next(status)));
    let paused = status.condition(Condition::PAUSED).filter(|paused| paused.holds()).map(|paused| {
        (
            "Paused:",
            paint(DOUBTFUL, &format!("since {} ago; it is {}", age(paused.last_transition_time.0), paused.message)),
        )
    });
    let schedule = spec.turns().and_then(|turns| {
        let interval = turns.interval_seconds.map(|seconds| format!("every {seconds} s"));
        let pace = turns.schedule_text().as_deref().map(clean).or(interval);
        let parts = Vec::from_iter(pace.into_iter().chain(turns.suspend.then(|| paint(DOUBTFUL, "suspended"))));
        (!parts.is_empty()).then(|| ("Schedule:", parts.join(", ")))
    });
    let turns = status.turns.iter().flat_map(|turns| {
        [
            turns.next_start.as_ref().map(|at| ("Next turn:", due(at.0))),
            turns.last_result.map(|result| ("Last turn:", result.to_string())),
            turns.last_success.as_ref().map(|at| ("Last success:", format!("{} ago", age(at.0)))),
        ]
    });
    let mut text = table(
        facts
            .into_iter()
            .chain(next)
            .chain(schedule)
            .chain(turns.flatten())
            .chain(last_log.map(|log| ("Last log:", log)))
            .chain(paused)
            .map(|(label, value)| vec![paint(BOLD, label), value]),
    );
    let not_next = (!status.not_next.is_empty()).then(|| ("Not next:", not_next(status)));
    let rest = [("Conditions:", conditions(status)), ("Terms:", timeline(status, Timestamp::now()))];
    let problems = (!status.problems.is_empty()).then(|| ("Problems:", problems(status)));
    for (title, rows) in problems.into_iter().chain([("Queue:", queue(election))]).chain(not_next).chain(rest) {
        let body = if rows.len() > 1 { table(rows) } else { format!("{NONE}\n") };
        text += &format!("\n{}\n", paint(BOLD, title));
        text.extend(body.lines().flat_map(|line| ["  ", line, "\n"]));
    }
    text
}

fn due(at: Timestamp) -> String {
    if at < Timestamp::now() { paint(DOUBTFUL, &format!("{at:.0}, due {} ago", age(at))) } else { format!("{at:.0}") }
}

fn queue(Election { spec, status, .. }: &Election) -> Vec<Vec<String>> {
    // An observed application's seat may belong to a member without naming that member.
    let no_pod = if spec.mode == Mode::Observe { "<unknown>" } else { "<foreign>" };
    let mut rows = vec![heading(&["#", "ID", "POD", "ROLE"])];
    for (index, participant) in status.participants.iter().enumerate() {
        rows.push(vec![
            (index + 1).to_string(),
            if participant.id.is_empty() { "\"\"".to_owned() } else { output::short_id(&participant.id) },
            participant.pod.as_deref().map_or_else(|| no_pod.to_owned(), clean),
            if participant.is_leader { paint(GOOD, "leader") } else { "waiting".to_owned() },
        ]);
    }
    let unlisted = usize::try_from(status.participant_count.unwrap_or_default())
        .unwrap_or_default()
        .saturating_sub(status.participants.len());
    rows.extend((unlisted > 0).then(|| vec![format!("and {unlisted} more")]));
    rows
}

fn problems(status: &Status) -> Vec<Vec<String>> {
    let rows = status.problems.iter().flat_map(|problem| {
        let reason = paint(output::style_of(status, problem), &problem.reason);
        [
            vec![reason, age(problem.since.0), clean(&problem.message)],
            vec![String::new(), String::new(), clean(&problem.remedy)],
        ]
    });
    [heading(&["REASON", "FOR", "MESSAGE AND REMEDY"])].into_iter().chain(rows).collect()
}

fn not_next(status: &Status) -> Vec<Vec<String>> {
    let rows = status.not_next.iter().map(|member| vec![clean(&member.pod), output::why_not_next(member)]);
    [heading(&["POD", "REASON"])].into_iter().chain(rows).collect()
}

fn conditions(status: &Status) -> Vec<Vec<String>> {
    let row = |condition: &Condition| {
        let style = match (condition.kind.as_str(), condition.holds()) {
            (Condition::STALLED, true) | (Condition::READY, false) => BAD,
            (Condition::PAUSED | Condition::DEGRADED, true) => DOUBTFUL,
            (Condition::STALLED | Condition::PAUSED | Condition::DEGRADED, false) | (_, true) => GOOD,
            (_, false) if condition.is_for(LeaderState::BetweenTurns) => GOOD,
            (_, false) => DOUBTFUL,
        };
        let truth = paint(style, &format!("{:?}", condition.status));
        let message = if output::lists(status, condition) { "see Problems" } else { &condition.message };
        vec![clean(&condition.kind), truth, clean(&condition.reason), clean(message)]
    };
    [heading(&["TYPE", "STATUS", "REASON", "MESSAGE"])].into_iter().chain(status.conditions.iter().map(row)).collect()
}

/// The terms, oldest first, each with a bar on a time axis that ends now.
fn timeline(status: &Status, now: Timestamp) -> Vec<Vec<String>> {
    let past =
        status.history.iter().rev().map(|past| (past.term, &past.pod, past.from.0, past.to.0, past.reason.to_string()));
    let running =
        output::open_term(status).map(|(term, claim, end)| (term, &claim.pod, claim.since.0, now, end.to_owned()));
    let terms: Vec<_> = past.chain(running).collect();
    let start = terms.first().map_or(now, |(_, _, from, ..)| *from);
    let column = |at: Timestamp| {
        let column =
            at.duration_since(start).as_millis() * TIMELINE_WIDTH / now.duration_since(start).as_millis().max(1);
        usize::try_from(column.clamp(0, TIMELINE_WIDTH)).unwrap_or_default()
    };
    let mut rows = vec![heading(&["TERM", "POD", "BEGAN", "LASTED", "ENDED BY", "TIMELINE"])];
    for (term, pod, from, to, reason) in terms {
        let bar = " ".repeat(column(from)) + &"█".repeat(column(to).saturating_sub(column(from)).max(1));
        let began = format!("{} ago", span(now.duration_since(from)));
        rows.push(vec![term.to_string(), clean(pod), began, span(to.duration_since(from)), reason, bar]);
    }
    rows
}
