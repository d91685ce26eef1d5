//! What commands print. Data goes to standard output, and has colour only on a terminal.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use tabwriter::TabWriter;

use crate::{
    api::{Claim, Condition, LeaderState, NotNext, PastTerm, ReportedProblem, Status, Token},
    election::Election,
    util::{text::printable, yaml},
};

pub const BOLD: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const NONE: &str = "<none>";
/// The widest that an id makes a table's column. `-o yaml` shows more of the id.
const ID_WIDTH: usize = 48;

#[derive(clap::Args)]
pub struct OutputOptions {
    /// Print JSON or YAML in place of text
    #[arg(short = 'o', long = "output", value_name = "FORMAT")]
    pub format: Option<OutputFormat>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum OutputFormat {
    Json,
    Yaml,
}

impl OutputOptions {
    /// Prints `data` in the chosen format, or else `text`.
    pub fn print(&self, data: &impl Serialize, text: impl FnOnce() -> String) -> anyhow::Result<()> {
        print(&match self.format {
            Some(OutputFormat::Json) => serde_json::to_string_pretty(data)? + "\n",
            Some(OutputFormat::Yaml) => yaml::to_string(data)?,
            None => text(),
        })
    }
}

pub fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = anstream::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    Ok(stdout.flush()?)
}

/// Says what the command is waiting for, if a person is looking.
pub fn progress(text: &str) {
    if io::IsTerminal::is_terminal(&io::stderr()) {
        eprintln!("{text}");
    }
}

/// Makes text safe to print. All text that comes from the cluster must pass through this function.
pub fn clean(text: &str) -> String {
    printable(text, 4096)
}

pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", clean(text))
}

/// Lines up the cells, which must have passed through [`clean`].
pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut writer = TabWriter::new(Vec::new()).minwidth(0).padding(3).ansi(true);
    // Writing to memory does not fail.
    let _ = rows.into_iter().try_for_each(|row| writeln!(writer, "{}", row.join("\t")));
    let text = String::from_utf8(writer.into_inner().unwrap_or_default()).unwrap_or_default();
    text.lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

pub fn heading(cells: &[&str]) -> Vec<String> {
    cells.iter().map(|cell| paint(BOLD, cell)).collect()
}

/// Formats a duration as kubectl formats an age, but with tenths of a second below ten seconds.
pub fn span(duration: SignedDuration) -> String {
    let (millis, seconds) = (duration.as_millis().max(0), duration.as_secs());
    match seconds {
        ..10 => format!("{}.{}s", millis / 1000, millis % 1000 / 100),
        10..120 => format!("{seconds}s"),
        120..7200 => format!("{}m", seconds / 60),
        7200..172_800 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}

pub fn age(since: Timestamp) -> String {
    span(Timestamp::now().duration_since(since))
}

/// A pod's name, or a foreign contender's id in quotes, since an id can be empty or pose as a pod's name.
pub fn contender(id: &str, pod: Option<&str>) -> String {
    pod.map_or_else(|| format!("\"{}\" (foreign)", short_id(id)), clean)
}

pub fn short_id(id: &str) -> String {
    printable(id, ID_WIDTH)
}

/// The command that prints the log of this term, and of the pod's later terms.
pub fn log_command(namespace: &str, past: &PastTerm) -> String {
    format!("kubectl logs {} -n {namespace} --since-time={:.0}", clean(&past.pod), past.from.0)
}

pub fn leader(status: &Status) -> String {
    status.leader.as_ref().map_or_else(|| NONE.to_owned(), |leader| contender(&leader.id, leader.pod.as_deref()))
}

/// The token, while one of the election's pods leads.
pub fn term(status: &Status) -> String {
    let term = status.term.filter(|_| status.leader.as_ref().is_some_and(|leader| leader.pod.is_some()));
    term.map_or_else(|| NONE.to_owned(), |term| term.to_string())
}

/// One sentence on who leads, or on why nobody does.
pub fn leadership(election: &Election) -> String {
    let (name, status) = (&election.name, &election.status);
    match (status.condition(Condition::LEADER_ELECTED), &status.leader) {
        (Some(_), Some(_)) if has_working_leader(status) => who_leads(election),
        (Some(elected), Some(_)) if elected.holds() => format!("{}, but is not known to work", who_leads(election)),
        (Some(elected), Some(_)) if lists(status, elected) => {
            format!("{}, but {}", who_leads(election), clean(&elected.message))
        }
        (Some(elected), _) => format!("nobody leads {name}: {}", clean(&elected.message)),
        (None, _) => format!("no operator has seen {name}"),
    }
}

/// One sentence that names the leader. The election must have a leader.
fn who_leads(election: &Election) -> String {
    let (name, status) = (&election.name, &election.status);
    match status.leader.as_ref().and_then(|leader| leader.pod.as_ref()) {
        Some(_) => format!("{} leads {name} (term {})", leader(status), term(status)),
        None => format!("{} leads {name}", leader(status)),
    }
}

/// The latest term, if the history lacks it, and what to say in place of its end.
pub fn open_term(status: &Status) -> Option<(Token, &Claim, &'static str)> {
    let (term, claim) = status.term.zip(status.claim.as_ref())?;
    if status.leader_state() == Some(LeaderState::Stale) {
        return Some((term, claim, "<over, not recorded>"));
    }
    status.leader.as_ref()?.pod.as_ref().map(|_| (term, claim, "<leading>"))
}

/// Whether somebody leads, and no failure casts doubt on that leader.
pub fn has_working_leader(status: &Status) -> bool {
    status.holds(Condition::LEADER_ELECTED) && status.no_working_leader_since.is_none()
}

/// Whether the condition's reason is one of the problems.
pub fn lists(status: &Status, condition: &Condition) -> bool {
    status.problems.iter().any(|problem| problem.reason == condition.reason)
}

/// Whether clients suffer from the problem, or a person must act on it.
pub fn is_harmful(status: &Status, problem: &ReportedProblem) -> bool {
    let is_named_by = |kind: &str| status.condition(kind).is_some_and(|it| it.reason == problem.reason);
    !problem.is_mild() || is_named_by(Condition::STALLED) || is_named_by(Condition::LEADER_ELECTED)
}

pub fn style_of(status: &Status, problem: &ReportedProblem) -> Style {
    if is_harmful(status, problem) { BAD } else { DOUBTFUL }
}

pub fn node(status: &Status) -> String {
    status.leader.as_ref().and_then(|leader| leader.node.as_deref()).map_or_else(|| NONE.to_owned(), clean)
}

pub fn next(status: &Status) -> String {
    let Some(next) = &status.next else { return NONE.to_owned() };
    let doubt = next.detail.as_ref().map(|got| format!(", though it fails the probe: {}", clean(got)));
    contender(&next.id, next.pod.as_deref()) + &doubt.unwrap_or_default()
}

pub fn why_not_next(member: &NotNext) -> String {
    let detail = member.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
    clean(&format!("{}{detail}", member.reason))
}

/// The one word that says most about an election.
pub fn state(status: &Status) -> (Style, &str) {
    let conditions =
        [Condition::READY, Condition::CONNECTED, Condition::LEADER_ELECTED].map(|kind| status.condition(kind));
    let [Some(ready), Some(connected), Some(elected)] = conditions else {
        return (BAD, conditions[0].map_or("NoOperator", |ready| &ready.reason));
    };
    match (status.leader_state(), status.problems.first()) {
        (Some(LeaderState::Stale), _) => (BAD, &elected.reason),
        _ if !ready.holds() => (BAD, &ready.reason),
        (_, Some(worst)) => (style_of(status, worst), &worst.reason),
        _ if !connected.holds() => (DOUBTFUL, &connected.reason),
        (Some(LeaderState::PodLeads), None) if status.holds(Condition::PAUSED) => (DOUBTFUL, &ready.reason),
        (Some(LeaderState::PodLeads | LeaderState::ForeignLeader | LeaderState::BetweenTurns), None) => {
            (GOOD, &elected.reason)
        }
        _ => (DOUBTFUL, &elected.reason),
    }
}
