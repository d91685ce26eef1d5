//! What the witness has seen, and what is wrong with it: two leaders, a token that fails to rise, a Service that is
//! pointed at a pod before it leads or back at an earlier term, and a gap in the watch itself.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
};

use k8s_openapi::api::core::v1::{Pod, Service};
use kube::{Resource, ResourceExt, runtime::watcher::Event};
use serde::de::DeserializeOwned;

use super::super::Leader;

/// A test sets this beside a leader label that it forges, and the witness overlooks that pod.
pub const FORGED: &str = "test.zoocrat.io/forged";

/// Each object's version, by name. It is `None` until the first list is whole.
type Versions = Option<BTreeMap<String, Option<String>>>;

#[derive(Default)]
pub struct Observations {
    pub accepts_gaps: bool,
    pods: Versions,
    services: Versions,
    /// The objects of the lists that are under way, by kind.
    listing: BTreeMap<String, BTreeMap<String, Option<String>>>,
    /// The pods that now have the leader role, by election.
    leaders: BTreeMap<String, BTreeSet<String>>,
    /// Every term so far, by election.
    terms: BTreeMap<String, Vec<SeenTerm>>,
    /// Every time that the operator has pointed a Service at a pod.
    steerings: Vec<SeenSelector>,
    violations: Vec<String>,
}

struct SeenTerm {
    pod_uid: String,
    leader: Leader,
    /// The pod's version when it began to lead. It is zero, for unknown, if the witness first saw the term in a list.
    version: u64,
}

#[derive(Debug)]
struct SeenSelector {
    service: String,
    election: String,
    pod_uid: String,
    token: i64,
    version: u64,
}

pub trait Watched: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static {
    fn seen(record: &mut Observations) -> &mut Versions;
    fn judge(&self, record: &mut Observations);
    /// Forgets the named object, which is gone. `None` forgets all objects, since any of them may be gone.
    fn forget(_: &mut Observations, _: Option<&str>) {}
}

impl Observations {
    pub fn see<K: Watched>(&mut self, event: Event<K>) {
        let kind = K::plural(&()).into_owned();
        match event {
            Event::Init => {
                if K::seen(self).take().is_some() && !self.accepts_gaps {
                    self.violations.push(format!("the witness's watch of {kind} has skipped changes"));
                }
                self.listing.insert(kind, BTreeMap::new());
                K::forget(self, None);
            }
            Event::InitApply(object) => {
                self.listing.entry(kind).or_default().insert(object.name_any(), object.resource_version());
                object.judge(self);
            }
            Event::InitDone => *K::seen(self) = self.listing.remove(&kind),
            Event::Apply(object) => {
                K::seen(self).get_or_insert_default().insert(object.name_any(), object.resource_version());
                object.judge(self);
            }
            Event::Delete(object) => {
                K::seen(self).get_or_insert_default().remove(&object.name_any());
                K::forget(self, Some(&object.name_any()));
            }
        }
    }

    pub fn terms(&self, election: &str) -> Vec<Leader> {
        self.terms.get(election).into_iter().flatten().map(|term| term.leader.clone()).collect()
    }

    /// Pods and Services come on different watches, so they are compared only now. One store numbers both in order.
    pub fn violations(&self) -> Vec<String> {
        let has_led = |steering: &SeenSelector| {
            self.terms.get(&steering.election).into_iter().flatten().any(|term| {
                (&term.pod_uid, term.leader.token) == (&steering.pod_uid, steering.token)
                    && term.version < steering.version
            })
        };
        let unearned = self.steerings.iter().filter(|steering| !has_led(steering));
        let unearned =
            unearned.map(|steering| format!("a Service was pointed at a pod that had not led: {steering:?}"));
        self.violations.iter().cloned().chain(unearned).collect()
    }
}

fn version(object: &impl ResourceExt) -> u64 {
    object.resource_version().unwrap().parse().unwrap()
}

impl Watched for Pod {
    fn seen(record: &mut Observations) -> &mut Versions {
        &mut record.pods
    }

    fn forget(record: &mut Observations, gone: Option<&str>) {
        record.leaders.values_mut().for_each(|pods| pods.retain(|pod| gone.is_some_and(|gone| gone != pod)));
    }

    fn judge(&self, record: &mut Observations) {
        let name = self.name_any();
        Self::forget(record, Some(&name));
        for election in led_by(self) {
            let leaders = record.leaders.entry(election.to_owned()).or_default();
            leaders.insert(name.clone());
            if leaders.len() > 1 {
                record.violations.push(format!("{election} has two leaders: {leaders:?}"));
            }
            let token = self.annotations().get(&format!("term.zoocrat.io/{election}"));
            let Some(token) = token.and_then(|token| token.parse().ok()) else {
                record.violations.push(format!("{name} leads {election} without a token"));
                continue;
            };
            let version = if record.listing.contains_key("pods") { 0 } else { version(self) };
            let term = SeenTerm { pod_uid: self.uid().unwrap(), leader: Leader { pod: name.clone(), token }, version };
            let terms = record.terms.entry(election.to_owned()).or_default();
            match terms.last() {
                Some(last) if (&last.pod_uid, &last.leader) == (&term.pod_uid, &term.leader) => {}
                Some(last) if last.leader.token >= token => {
                    record.violations.push(format!("in {election}, {:?} follows {:?}", term.leader, last.leader))
                }
                _ => terms.push(term),
            }
        }
    }
}

fn led_by(pod: &Pod) -> impl Iterator<Item = &str> {
    let forged =
        pod.labels().contains_key(FORGED) && !pod.annotations().keys().any(|key| key.starts_with("term.zoocrat.io/"));
    let roles = pod.labels().iter().filter(move |(_, role)| *role == "leader" && !forged);
    roles.filter_map(|(key, _)| key.strip_prefix("role.zoocrat.io/"))
}

impl Watched for Service {
    fn seen(record: &mut Observations) -> &mut Versions {
        &mut record.services
    }

    fn judge(&self, record: &mut Observations) {
        let Some((election, pod_uid)) = selected_by_operator(self).filter(|(_, pod)| *pod != "none") else { return };
        let service = self.name_any();
        let Some(token) = self.annotations().get("zoocrat.io/term").and_then(|token| token.parse().ok()) else {
            return record.violations.push(format!("Service {service} selects {pod_uid} for no term"));
        };
        let mut earlier = record.steerings.iter().filter(|it| it.service == service && it.election == election);
        if let Some(later) = earlier.find(|it| it.token > token) {
            record.violations.push(format!("Service {service} went back to term {token} after {later:?}"));
        }
        let (election, pod_uid) = (election.to_owned(), pod_uid.to_owned());
        record.steerings.push(SeenSelector { service, election, pod_uid, token, version: version(self) });
    }
}

/// The election and the member, if the operator has written the selector. Tests write other selectors, to see them
/// repaired.
fn selected_by_operator(service: &Service) -> Option<(&str, &str)> {
    let ours = service.managed_fields().iter().find(|it| it.manager.as_deref() == Some("zoocrat"))?;
    ours.fields_v1.as_ref()?.0.pointer("/f:spec/f:selector")?;
    let mut entries = service.spec.as_ref()?.selector.as_ref()?.iter();
    entries.find_map(|(key, value)| Some((key.strip_prefix("member.zoocrat.io/")?, value.as_str())))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn leader(name: &str, token: &str, version: u64) -> Pod {
        let metadata = json!({
            "name": name, "uid": name, "resourceVersion": version.to_string(),
            "labels": {"role.zoocrat.io/web": "leader"}, "annotations": {"term.zoocrat.io/web": token},
        });
        from_value(json!({"metadata": metadata})).unwrap()
    }

    fn steered(pod: &str, token: &str, version: u64) -> Service {
        let metadata = json!({
            "name": "web", "resourceVersion": version.to_string(), "annotations": {"zoocrat.io/term": token},
            "managedFields": [{"manager": "zoocrat", "fieldsV1": {"f:spec": {"f:selector": {}}}}],
        });
        from_value(json!({"metadata": metadata, "spec": {"selector": {"member.zoocrat.io/web": pod}}})).unwrap()
    }

    #[test]
    fn the_witness_catches_two_leaders_and_a_token_that_does_not_rise() {
        let mut record = Observations::default();
        record.see(Event::Apply(leader("a", "5", 1)));
        record.see(Event::Apply(leader("b", "6", 2)));
        assert_eq!(record.violations(), [r#"web has two leaders: {"a", "b"}"#]);
        record.see(Event::Delete(leader("a", "5", 3)));
        record.see(Event::Delete(leader("b", "6", 4)));
        record.see(Event::Apply(leader("c", "6", 5)));
        assert!(record.violations()[1].contains("follows"), "{:?}", record.violations());
    }

    #[test]
    fn the_witness_catches_a_service_that_is_early_or_goes_back() {
        let mut record = Observations::default();
        record.see(Event::Apply(leader("a", "5", 1)));
        record.see(Event::Apply(steered("a", "5", 2)));
        record.see(Event::Delete(leader("a", "5", 3)));
        assert_eq!(record.violations(), [""; 0]);
        record.see(Event::Apply(steered("b", "6", 4)));
        record.see(Event::Apply(leader("b", "6", 5)));
        record.see(Event::Apply(steered("a", "5", 6)));
        let [back, early] = &record.violations()[..] else { panic!("{:?}", record.violations()) };
        assert!(back.contains("went back to term 5") && early.contains("had not led"), "{back}\n{early}");
    }

    #[test]
    fn the_witness_takes_a_second_list_for_a_gap() {
        let mut record = Observations::default();
        for event in [Event::<Pod>::Init, Event::InitDone, Event::Init] {
            assert_eq!(record.violations(), [""; 0]);
            record.see(event);
        }
        assert_eq!(record.violations(), ["the witness's watch of pods has skipped changes"]);
    }
}
