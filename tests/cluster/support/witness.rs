//! Watches every change to a namespace's pods for two leaders, and for a token that fails to rise.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    runtime::watcher::{self, Event},
};
use tokio::task::JoinSet;

use super::{Leader, eventually, want};

/// A test sets this beside a leader label that it forges, and the witness overlooks that pod.
pub const FORGED: &str = "test.zoocrat.io/forged";

pub struct Witness {
    api: Api<Pod>,
    record: Arc<Mutex<Record>>,
    _task: JoinSet<()>,
}

#[derive(Default)]
struct Record {
    listed: bool,
    /// By pod: its version, and the elections that it leads.
    pods: BTreeMap<String, (Option<String>, Vec<String>)>,
    /// By election.
    leaders: BTreeMap<String, BTreeSet<String>>,
    /// By election: every term so far, with its pod's UID.
    terms: BTreeMap<String, Vec<(String, Leader)>>,
    violations: Vec<String>,
}

impl Witness {
    pub async fn start(api: Api<Pod>) -> Self {
        let record = Arc::new(Mutex::new(Record::default()));
        let (mut task, mut events, shared) =
            (JoinSet::new(), watcher::watcher(api.clone(), Default::default()).boxed(), record.clone());
        task.spawn(async move {
            while let Some(event) = events.next().await {
                match event {
                    Ok(event) => shared.lock().unwrap().see(event),
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        });
        let witness = Self { api, record, _task: task };
        witness.catch_up().await;
        witness
    }

    /// Waits until the witness has seen all that happened before the call.
    async fn catch_up(&self) {
        eventually("the witness has caught up", async || {
            let pods = self.api.list(&Default::default()).await.map_err(|error| error.to_string())?;
            let live: BTreeMap<_, _> = pods.iter().map(|pod| (pod.name_any(), pod.resource_version())).collect();
            let record = self.record.lock().unwrap();
            let seen: BTreeMap<_, _> =
                record.pods.iter().map(|(name, (version, _))| (name.clone(), version.clone())).collect();
            want!((record.listed, seen), (true, live));
            Ok(())
        })
        .await;
    }

    /// Every term of the election so far, oldest first.
    pub async fn terms(&self, election: &str) -> Vec<Leader> {
        self.catch_up().await;
        self.record
            .lock()
            .unwrap()
            .terms
            .get(election)
            .into_iter()
            .flatten()
            .map(|(_, leader)| leader.clone())
            .collect()
    }

    pub async fn violations(&self) -> Vec<String> {
        self.catch_up().await;
        self.record.lock().unwrap().violations.clone()
    }
}

impl Record {
    fn see(&mut self, event: Event<Pod>) {
        match event {
            Event::Init => (self.pods, self.leaders) = Default::default(),
            Event::InitDone => self.listed = true,
            Event::Delete(pod) => self.forget(&pod.name_any()),
            Event::InitApply(pod) | Event::Apply(pod) => {
                self.forget(&pod.name_any());
                self.pods.insert(pod.name_any(), (pod.resource_version(), led_by(&pod).map(str::to_owned).collect()));
                for election in led_by(&pod) {
                    self.judge(election, &pod);
                }
            }
        }
    }

    fn forget(&mut self, pod: &str) {
        for election in self.pods.remove(pod).unwrap_or_default().1 {
            self.leaders.entry(election).or_default().remove(pod);
        }
    }

    fn judge(&mut self, election: &str, pod: &Pod) {
        let leaders = self.leaders.entry(election.to_owned()).or_default();
        leaders.insert(pod.name_any());
        if leaders.len() > 1 {
            self.violations.push(format!("{election} has two leaders: {leaders:?}"));
        }
        let Some(token) =
            pod.annotations().get(&format!("term.zoocrat.io/{election}")).and_then(|token| token.parse().ok())
        else {
            return self.violations.push(format!("{} leads {election} without a token", pod.name_any()));
        };
        let term = (pod.uid().unwrap(), Leader { pod: pod.name_any(), token });
        let terms = self.terms.entry(election.to_owned()).or_default();
        match terms.last() {
            Some(last) if *last == term => {}
            Some((_, last)) if last.token >= token => {
                self.violations.push(format!("in {election}, {:?} follows {last:?}", term.1))
            }
            _ => terms.push(term),
        }
    }
}

fn led_by(pod: &Pod) -> impl Iterator<Item = &str> {
    let forged =
        pod.labels().contains_key(FORGED) && !pod.annotations().keys().any(|key| key.starts_with("term.zoocrat.io/"));
    let roles = pod.labels().iter().filter(move |(_, role)| *role == "leader" && !forged);
    roles.filter_map(|(key, _)| key.strip_prefix("role.zoocrat.io/"))
}

#[test]
fn the_witness_catches_two_leaders_and_a_token_that_does_not_rise() {
    let leader = |name: &str, token: &str| {
        let metadata = super::json!({
            "name": name, "uid": name, "labels": {"role.zoocrat.io/web": "leader"}, "annotations": {"term.zoocrat.io/web": token},
        });
        Pod { metadata: serde_json::from_value(metadata).unwrap(), ..Pod::default() }
    };
    let mut record = Record::default();
    record.see(Event::Apply(leader("a", "5")));
    record.see(Event::Apply(leader("b", "6")));
    assert_eq!(record.violations, [r#"web has two leaders: {"a", "b"}"#]);
    record.see(Event::Delete(leader("a", "5")));
    record.see(Event::Delete(leader("b", "6")));
    record.see(Event::Apply(leader("c", "6")));
    assert!(record.violations[1].contains("follows"), "{:?}", record.violations);
}
