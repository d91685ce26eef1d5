//! The program's commands and flags, its settings and its metrics.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use clap::{Command, CommandFactory};
use serde_json::json;

use super::{Surface, resource::notice};
use crate::{
    agent,
    api::{Event, Token},
    apiserver::watch::WatchStatus,
    cli::Cli,
    election::{Call, Election, Memory, Outcome, Plan, ProbeCall, Question, Round, Step},
    fencing::authority::{HeldLease, Renewal},
    http::health::Monitored,
    kubernetes::{Key, WatchHealth},
    operator::{Metrics, settings::Settings},
    zookeeper::{Ensemble, Tokens},
};

fn flags(path: &str, command: &Command, surface: &mut Surface) {
    surface.push(format!("command {path}"));
    for arg in command.get_arguments() {
        let name = arg.get_long().map_or_else(|| arg.get_id().as_str().to_uppercase(), |long| format!("--{long}"));
        let choices = arg.get_possible_values().into_iter().filter(|_| arg.get_action().takes_values());
        let forms = (choices.map(|choice| format!(" = {}", choice.get_name())))
            .chain(arg.get_short().map(|short| format!(" as -{short}")))
            .chain(arg.get_env().map(|variable| format!(" as ${}", variable.display())));
        surface.extend([String::new()].into_iter().chain(forms).map(|form| format!("flag {path} {name}{form}")));
    }
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
        flags(&format!("{path} {}", inner.get_name()), inner, surface);
    }
}

/// The names of the settings come from the error for an unknown name, in which the parser lists the names it knows.
fn settings(surface: &mut Surface) {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (path, ensemble) in [
        ("", json!({"?": 1})),
        ("retry.", json!({"retry": {"?": 1}})),
        ("tls.", json!({"tls": {"?": 1}})),
        ("auth.", json!({"auth": {"?": 1}})),
        ("auth.scheme = ", json!({"auth": {"scheme": "?"}})),
        ("acl = ", json!({"acl": "?"})),
    ] {
        std::fs::write(&file, json!({"ensembles": {"default": ensemble}}).to_string()).unwrap();
        let error = format!("{:#}", Settings::load(file.path()).unwrap_err());
        let known = error.split_once("expected").unwrap().1.split('`').skip(1).step_by(2);
        surface.extend(known.map(|name| format!("setting ensembles.*.{path}{name}")));
    }
}

/// A page on which every metric has a series. The ensemble's task is never run, since nothing here waits.
fn metrics_page() -> String {
    let renewal = Renewal { sent: Instant::now(), valid_until: Instant::now() + Duration::from_secs(3600) };
    let (metrics, held_lease) = (Metrics::new(), HeldLease::new(renewal));
    let watch = WatchStatus { listed: true, ..WatchStatus::default() };
    let watch_health = WatchHealth([((None, "pods".to_owned()), watch)].into());
    metrics.begin_tenure(held_lease.authority(), tokio::sync::watch::channel(watch_health).1);
    let access = Settings::single("127.0.0.1").unwrap().ensembles["default"].access.clone();
    let tokens = Tokens::new("default", &access, Arc::default(), None);
    metrics.add_ensemble(
        "default",
        Ensemble::start("default", access, "test", held_lease.authority(), tokens, Default::default()),
    );

    let (mut meter, mut election) = (metrics.meter(&Key::new("shop", "web")), Election::default());
    meter.see(&Arc::new(election.clone()), false);
    let at = "2026-01-01T00:00:00Z";
    let status = json!({
        "turns": {"lastSuccess": at, "lastResult": "Failed"},
        "history": [{"term": 1, "pod": "a", "from": at, "to": at, "reason": "Retired"}],
        "conditions": [{"type": "Ready", "status": "True", "reason": "Running", "message": "", "lastTransitionTime": at}],
    });
    election.status = serde_json::from_value(status).unwrap();
    election.path_taken_by = Some("other/web".to_owned());
    meter.see(&Arc::new(election), false);
    let mut plan = Plan::default();
    plan.stands_back_for = Some("other/zoocrat".to_owned());
    meter.describe(&plan, &Memory::default());

    let handler = serde_json::from_value(json!({"tcpSocket": {"port": 80}})).unwrap();
    let (question, began) = (Question::Health(Round::Term(Token(1))), Instant::now());
    let probe = ProbeCall { pod: Arc::default(), question, handler, timeout: Duration::ZERO, began, repeat: None };
    let (pod, port, path, timeout, state, needs_reading) = Default::default();
    let call =
        Call { pod, port, path, timeout, state, needs_reading, asks_for_nonce: false, notice: notice(Event::IsLeader) };
    for step in [Step::Probe(probe), Step::Call(Box::new(call))] {
        meter.record(&step, &Outcome::Done, Duration::ZERO);
    }
    let agent = agent::AgentHealth::new(None);
    agent.count_cut(("shop".to_owned(), "web".to_owned()), 1);
    metrics.render().unwrap() + &agent.metrics().unwrap()
}

fn metrics(surface: &mut Surface) {
    let page = metrics_page();
    // The page declares a metric even if it has no series.
    surface.extend(page.lines().filter_map(|line| line.strip_prefix("# TYPE ")).map(|it| format!("metric type {it}")));
    for line in page.lines().filter(|line| !line.starts_with('#')) {
        let (series, _value) = line.rsplit_once(' ').unwrap();
        let (name, labels) = series.split_once('{').unwrap_or((series, ""));
        surface.push(format!("metric {name}"));
        for (label, value) in labels.trim_end_matches('}').split(',').filter_map(|label| label.split_once('=')) {
            let is_fixed = ["state", "target", "cause"].contains(&label);
            surface.push(format!(
                "metric {name} by {label}{}",
                if is_fixed { format!(" = {value}") } else { String::new() }
            ));
        }
    }
}

pub fn surface() -> Surface {
    let mut surface = Surface::new();
    flags("zoocrat", &Cli::command(), &mut surface);
    settings(&mut surface);
    metrics(&mut surface);
    surface
}
