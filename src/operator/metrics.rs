//! Prometheus metrics. No label has free text, and an election's series end with its task.

use std::{
    collections::BTreeMap,
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use litemap::LiteMap;
use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric, text},
    metrics::{
        MetricType,
        counter::Counter,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use tokio::sync::watch;

use crate::{
    api::{Condition, Leader, LeaderState, ReportedProblem, SessionState, Status, TurnResult},
    election::{
        ApiStep, Connection, Election, FaultKind, Lane, Memory, Outcome, Plan, ProbeCall, Question, SeatStep, Step,
    },
    fencing::authority::Authority,
    kubernetes::{Key, WatchHealth},
    zookeeper::Ensemble,
};

const TARGETS: [&str; 4] = ["pod", "service", "status", "seats"];
const CAUSES: [&str; 3] = ["conflict", "refused", "unavailable"];

type Labels = Vec<(&'static str, String)>;

#[derive(Clone)]
pub struct Metrics(Arc<Mutex<State>>);

struct State {
    authority: Option<Authority>,
    watch_health: Option<watch::Receiver<WatchHealth>>,
    ensembles: Vec<(String, Ensemble)>,
    elections: BTreeMap<Key, Series>,
    write_failures: BTreeMap<(&'static str, &'static str), u64>,
    handovers: Histogram,
}

#[derive(Default)]
struct Series {
    election: Arc<Election>,
    /// What the election's status would say, if it could be written.
    unstored: Option<Box<Status>>,
    is_finished: bool,
    stands_back_for: Option<String>,
    /// An election that is on the same path by accident.
    /// The counters, by the metric's name and its further labels.
    counts: LiteMap<(&'static str, Labels), Counter>,
}

impl Series {
    fn status(&self) -> &Status {
        self.unstored.as_deref().unwrap_or(&self.election.status)
    }
}

/// Records one election's metrics, and removes them when it is dropped.
pub struct Meter {
    metrics: Metrics,
    key: Key,
    handover_began: Option<Instant>,
}

impl Metrics {
    pub fn new() -> Self {
        let write_failures = TARGETS.iter().flat_map(|target| CAUSES.map(|cause| ((*target, cause), 0))).collect();
        let handovers = Histogram::new(exponential_buckets(0.005, 2.0, 14));
        Self(Arc::new(Mutex::new(State {
            authority: None,
            watch_health: None,
            ensembles: Vec::new(),
            elections: BTreeMap::new(),
            write_failures,
            handovers,
        })))
    }

    pub fn begin_tenure(&self, authority: Authority, watch_health: watch::Receiver<WatchHealth>) {
        let mut state = self.0.lock();
        (state.authority, state.watch_health, state.ensembles) = (Some(authority), Some(watch_health), Vec::new());
    }

    pub fn add_ensemble(&self, name: &str, ensemble: Ensemble) {
        self.0.lock().ensembles.push((name.to_owned(), ensemble));
    }

    pub fn meter(&self, key: &Key) -> Meter {
        Meter { metrics: self.clone(), key: key.clone(), handover_began: None }
    }

    /// In the OpenMetrics text format.
    pub fn render(&self) -> Result<String, fmt::Error> {
        let (mut registry, mut page) = (Registry::default(), String::new());
        registry.register_collector(Box::new(self.clone()));
        text::encode(&mut page, &registry).map(|()| page)
    }
}

impl Meter {
    pub fn see(&self, election: &Arc<Election>, is_finished: bool) {
        let elections = &mut self.metrics.0.lock().elections;
        match elections.get_mut(&self.key) {
            _ if election.deleted => drop(elections.remove(&self.key)),
            Some(series) => {
                // Counted from what is stored, so that a write whose reply was lost counts too, and once.
                let counted = series.election.status.history.first().map(|past| past.term);
                for past in election.status.history.iter().take_while(|past| Some(past.term) > counted) {
                    series.counts.entry(("terms_ended", vec![("reason", past.reason.to_string())])).or_default().inc();
                }
                (series.election, series.is_finished) = (election.clone(), is_finished);
            }
            None => drop(
                elections
                    .insert(self.key.clone(), Series { election: election.clone(), is_finished, ..Series::default() }),
            ),
        }
    }

    /// Adds what the stored status does not say.
    pub fn describe(&self, plan: &Plan, memory: &Memory) {
        if let Some(series) = self.metrics.0.lock().elections.get_mut(&self.key) {
            series.unstored = memory.unstored().map(|(status, _)| Box::new(status.clone()));
            series.stands_back_for.clone_from(&plan.stands_back_for);
        }
    }

    /// The counter for the passes of a repeated probe of the leader.
    pub fn passes_of(&self, step: &Step) -> Option<Counter> {
        let Step::Probe(ProbeCall { question: Question::Health(_), repeat: Some(repeat), .. }) = step else {
            return None;
        };
        let mut state = self.metrics.0.lock();
        let counts = &mut state.elections.get_mut(&self.key)?.counts;
        Some(counts.entry(("probes", vec![result_label(&repeat.outcome)])).or_default().clone())
    }

    pub fn record(&mut self, step: &Step, outcome: &Outcome, took: Duration) {
        let (mut state, began) = (self.metrics.0.lock(), Instant::now() - took);
        let result = result_label(outcome);
        let mut count = |name: &'static str, labels: Labels| {
            if let Some(series) = state.elections.get_mut(&self.key) {
                series.counts.entry((name, labels)).or_default().inc();
            }
        };
        match (step, outcome) {
            (_, Outcome::Cancelled) => {}
            (Step::Probe(ProbeCall { question: Question::Health(_), .. }), _) => count("probes", vec![result]),
            (Step::Call(call), _) => {
                count("listener_calls", vec![("event", call.notice.event.name().to_owned()), result])
            }
            (Step::Api(ApiStep::Demote { .. }) | Step::Api(ApiStep::FindPod { .. }), _) => {
                self.handover_began = self.handover_began.or(Some(began))
            }
            (Step::Api(ApiStep::Report { status, .. }), Outcome::Done) => {
                let elected = status.leader_state();
                if let Some(start) = self
                    .handover_began
                    .take_if(|_| !matches!(elected, Some(LeaderState::HandingOver | LeaderState::AwaitingGrant)))
                    && elected == Some(LeaderState::PodLeads)
                {
                    state.handovers.observe((began - start).as_secs_f64());
                }
            }
            _ => {}
        }
        let [pod, service, status, seats] = TARGETS;
        let target = match step.lane() {
            Lane::Pod(_) if !matches!(step, Step::Api(ApiStep::FindPod { .. })) => pod,
            Lane::Service(_) => service,
            Lane::Status => status,
            Lane::Seats if !matches!(step, Step::Seats(SeatStep::Confirm)) => seats,
            _ => return,
        };
        if let Outcome::Failed(fault) = outcome {
            let [conflict, refused, unavailable] = CAUSES;
            let cause = match fault.kind {
                FaultKind::Conflict => conflict,
                FaultKind::Refused => refused,
                FaultKind::Unavailable => unavailable,
            };
            *state.write_failures.entry((target, cause)).or_default() += 1;
        }
    }
}

fn result_label(outcome: &Outcome) -> (&'static str, String) {
    ("result", if outcome.fault().is_some() { "failure" } else { "success" }.to_owned())
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.metrics.0.lock().elections.remove(&self.key);
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Metrics")
    }
}

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let state = self.0.lock();
        let help = "The time from the start of a demotion until Services point at the next pod";
        state.handovers.encode(encoder.encode_descriptor(
            "zoocrat_handover_duration_seconds",
            help,
            None,
            MetricType::Histogram,
        )?)?;

        let mut family = |name: &str, kind: MetricType, help: &str, series: Vec<(Labels, u64)>| {
            let name = format!("zoocrat_{name}");
            let mut metric = encoder.encode_descriptor(&name, help, None, kind)?;
            series.iter().try_for_each(|(labels, value)| match kind {
                _ if labels.is_empty() => metric.encode_gauge(value),
                MetricType::Counter => metric.encode_family(labels)?.encode_counter::<Labels, _, u64>(value, None),
                _ => metric.encode_family(labels)?.encode_gauge(value),
            })
        };
        let (gauge, counter) = (MetricType::Gauge, MetricType::Counter);
        let active = state.authority.as_ref().is_some_and(Authority::is_held);
        family(
            "build_info",
            gauge,
            "The operator's version",
            vec![(vec![("version", env!("CARGO_PKG_VERSION").to_owned())], 1)],
        )?;
        family("lease_held", gauge, "Whether this replica is the active one", vec![(Vec::new(), active.into())])?;
        let failures = state
            .write_failures
            .iter()
            .map(|((target, cause), count)| (vec![("target", (*target).into()), ("cause", (*cause).into())], *count));
        family("write_failures", counter, "Writes that did not succeed", failures.collect())?;
        // What a replica without the Lease knows is out of date.
        if !active {
            return Ok(());
        }

        let sessions = state.ensembles.iter().flat_map(|(name, ensemble)| {
            let now = ensemble.connection();
            let states = [
                (SessionState::Connected, now.is_up()),
                (SessionState::Suspended, !now.is_up() && now != Connection::Lost),
                (SessionState::Lost, now == Connection::Lost),
            ];
            states.map(|(state, holds)| (vec![("ensemble", name.clone()), ("state", state.to_string())], holds.into()))
        });
        family("zookeeper_session_state", gauge, "The state of each ensemble's session", sessions.collect())?;

        let watch_health =
            state.watch_health.as_ref().map(|watch_health| watch_health.borrow().clone()).unwrap_or_default();
        let watches = watch_health.0.iter().map(|((scope, kind), watch)| {
            (vec![("scope", scope.as_deref().unwrap_or("*").to_owned()), ("kind", kind.clone())], watch.is_up().into())
        });
        family("watch_up", gauge, "Whether the operator sees changes to objects of a kind", watches.collect())?;

        let each = |values: &dyn Fn(&Series) -> Vec<(Labels, u64)>| {
            // What it knows of a namespace that it cannot watch is out of date.
            let labelled = state.elections.iter().filter(|(key, _)| watch_health.sees(&key.namespace)).flat_map(
                |(key, series)| {
                    let own = [("namespace", key.namespace.clone()), ("election", key.name.clone())];
                    values(series).into_iter().map(move |(more, value)| ([own.to_vec(), more].concat(), value))
                },
            );
            labelled.collect::<Vec<_>>()
        };
        let info = |it: &Series| {
            vec![(
                vec![("mode", format!("{:?}", it.election.spec.mode)), ("ensemble", word(&it.election.spec.ensemble))],
                1,
            )]
        };
        family("election_info", gauge, "An election's mode and ensemble", each(&info))?;
        family(
            "election_leader_present",
            gauge,
            "Whether somebody leads",
            each(&|it| vec![(Vec::new(), it.status().leader.is_some().into())]),
        )?;
        let leader = |it: &Series| match &it.status().leader {
            Some(Leader { pod: Some(pod), node, .. }) => {
                vec![(vec![("pod", word(pod)), ("node", word(node.as_deref().unwrap_or_default()))], 1)]
            }
            _ => Vec::new(),
        };
        family("election_leader_info", gauge, "The pod that leads, and its node", each(&leader))?;
        let problem = |it: &ReportedProblem| (vec![("reason", word(&it.reason))], 1);
        let problems = |it: &Series| it.status().problems.iter().map(problem).collect();
        family("election_problem", gauge, "An entry of the election's status.problems", each(&problems))?;
        let participants =
            |it: &Series| vec![(Vec::new(), it.status().participant_count.unwrap_or_default().unsigned_abs())];
        family("election_participants", gauge, "The length of the queue", each(&participants))?;
        let rival =
            |it: &Series| Vec::from_iter(it.election.path_taken_by.clone().map(|rival| (vec![("other", rival)], 1)));
        family(
            "election_path_collision",
            gauge,
            "An earlier election in another namespace has this one's path",
            each(&rival),
        )?;
        let finished = |it: &Series| vec![(Vec::new(), it.is_finished.into())];
        family("election_finished", gauge, "Every member has retired, and no leader is expected", each(&finished))?;
        let paused = |it: &Series| vec![(Vec::new(), it.status().holds(Condition::PAUSED).into())];
        family("election_paused", gauge, "Whether a leader that fails is left in place", each(&paused))?;
        let failed = |it: &Series| {
            let result = it.status().turns.as_ref().and_then(|turns| turns.last_result);
            Vec::from_iter(result.map(|result| (Vec::new(), (result == TurnResult::Failed).into())))
        };
        family("election_last_turn_failed", gauge, "Whether the last turn failed, after its retries", each(&failed))?;
        let success = |it: &Series| {
            let at = it.status().turns.as_ref().and_then(|turns| turns.last_success.as_ref());
            Vec::from_iter(at.map(|at| (Vec::new(), at.0.as_second().unsigned_abs())))
        };
        family("election_last_success_timestamp_seconds", gauge, "When a turn last succeeded", each(&success))?;
        let earlier =
            |it: &Series| Vec::from_iter(it.stands_back_for.as_ref().map(|other| (vec![("other", word(other))], 1)));
        family("election_standing_back", gauge, "An earlier installation runs this election", each(&earlier))?;
        let condition =
            |it: &Condition| (vec![("type", word(&it.kind)), ("reason", word(&it.reason))], it.holds().into());
        family(
            "election_condition",
            gauge,
            "Whether a condition is true",
            each(&|it| it.status().conditions.iter().map(condition).collect()),
        )?;
        for (name, help) in [
            ("terms_ended", "Terms that have ended"),
            ("probes", "Probes of pods"),
            ("listener_calls", "Listener events sent"),
        ] {
            let counts = |it: &Series| {
                it.counts
                    .iter()
                    .filter(|((of, _), _)| *of == name)
                    .map(|((_, labels), count)| (labels.clone(), count.get()))
                    .collect()
            };
            family(name, counter, help, each(&counts))?;
        }
        Ok(())
    }
}

/// The encoder escapes nothing, and these values are read back from objects that others can write.
fn word(text: &str) -> String {
    text.chars().filter(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '/')).collect()
}
