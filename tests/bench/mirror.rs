//! Watches one kind, and notes the moment at which one thing about each object changes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures::StreamExt;
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::watcher::{self, Event},
};
use tokio::{sync::oneshot, task::JoinSet, time::sleep};

use crate::support::{Value, World, condition, json, text};

/// Kubernetes' own controllers take minutes over each thousand Services.
const PATIENCE: Duration = Duration::from_secs(1800);

pub struct Mirror {
    values: Arc<Mutex<BTreeMap<String, (String, Instant)>>>,
    _task: JoinSet<()>,
}

fn name(object: &Value) -> String {
    text(&object["metadata"]["name"])
}

impl Mirror {
    /// Follows each election's leading pod, once the status says that all is written.
    pub async fn leaders(w: &World) -> Self {
        Self::start(w, ["zoocrat.io", "v1alpha1", "LeaderElection"], |election| {
            let done = condition(election, "Ready")["status"] == "True"
                && condition(election, "LeaderElected")["reason"] == "PodLeads";
            (name(election), if done { text(&election["status"]["leader"]["pod"]) } else { String::new() })
        })
        .await
    }

    /// Follows each pod's role in the election `web`.
    pub async fn roles(w: &World) -> Self {
        Self::start(w, ["", "v1", "Pod"], |pod| (name(pod), text(&pod["metadata"]["labels"]["role.zoocrat.io/web"])))
            .await
    }

    /// Follows the UID that each Service selects.
    pub async fn selectors(w: &World) -> Self {
        Self::start(w, ["", "v1", "Service"], |service| {
            let selector = service["spec"]["selector"].as_object();
            (name(service), selector.into_iter().flat_map(|labels| labels.values()).map(text).collect())
        })
        .await
    }

    /// Follows the UID of the endpoint in each Service's EndpointSlice.
    pub async fn slices(w: &World) -> Self {
        Self::start(w, ["discovery.k8s.io", "v1", "EndpointSlice"], |slice| {
            let service = text(&slice["metadata"]["labels"]["kubernetes.io/service-name"]);
            (service, text(&slice["endpoints"][0]["targetRef"]["uid"]))
        })
        .await
    }

    /// Follows the UID of the endpoint in each Service's Endpoints object, which has a controller of its own.
    pub async fn endpoints(w: &World) -> Self {
        Self::start(w, ["", "v1", "Endpoints"], |endpoints| {
            (name(endpoints), text(&endpoints["subsets"][0]["addresses"][0]["targetRef"]["uid"]))
        })
        .await
    }

    /// Follows each Lease's holder.
    pub async fn holders(w: &World) -> Self {
        Self::start(w, ["coordination.k8s.io", "v1", "Lease"], |lease| {
            (name(lease), text(&lease["spec"]["holderIdentity"]))
        })
        .await
    }

    async fn start(w: &World, [group, version, kind]: [&str; 3], project: fn(&Value) -> (String, String)) -> Self {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        let api = Api::<DynamicObject>::namespaced_with(w.client.clone(), &w.namespace, &resource);
        let values = Arc::<Mutex<BTreeMap<String, (String, Instant)>>>::default();
        let (mut task, shared, (listed, ready)) = (JoinSet::new(), values.clone(), oneshot::channel());
        task.spawn(async move {
            let (mut events, mut listed) = (watcher::watcher(api, Default::default()).boxed(), Some(listed));
            while let Some(event) = events.next().await {
                match event {
                    Ok(Event::InitApply(object) | Event::Apply(object)) => {
                        let (at, (key, value)) = (Instant::now(), project(&json!(object)));
                        let mut values = shared.lock().unwrap();
                        if values.get(&key).is_none_or(|(old, _)| *old != value) {
                            values.insert(key, (value, at));
                        }
                    }
                    Ok(Event::InitDone) => drop(listed.take().map(|listed| listed.send(()))),
                    Ok(Event::Init | Event::Delete(_)) => {}
                    Err(_) => sleep(Duration::from_millis(100)).await,
                }
            }
        });
        tokio::time::timeout(PATIENCE, ready).await.unwrap().unwrap();
        Self { values, _task: task }
    }

    pub fn get(&self, key: &str) -> String {
        self.values.lock().unwrap().get(key).map(|(value, _)| value.clone()).unwrap_or_default()
    }

    /// Returns how many keys have changed their value since the given moment.
    pub fn changed_since(&self, then: Instant) -> usize {
        self.values.lock().unwrap().values().filter(|(_, at)| *at > then).count()
    }

    /// The moment at which the first of these keys got its present value.
    pub fn earliest(&self, keys: &[String]) -> Instant {
        let values = self.values.lock().unwrap();
        keys.iter().map(|key| values[key].1).min().unwrap()
    }

    /// Waits until each key has a value that is not empty and `fits`, and returns the moment at which the last key got
    /// its value.
    pub async fn await_all(&self, keys: &[impl AsRef<str>], fits: impl Fn(&str, &str) -> bool) -> Instant {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let moments: Result<Vec<Instant>, &str> = {
                let values = self.values.lock().unwrap();
                let moment = |key| values.get(key).filter(|(value, _)| !value.is_empty() && fits(key, value));
                keys.iter().map(AsRef::as_ref).map(|key| moment(key).map(|(_, at)| *at).ok_or(key)).collect()
            };
            match moments {
                Ok(moments) => return moments.into_iter().max().unwrap(),
                Err(key) => assert!(Instant::now() < deadline, "gave up on {key}, which is {:?}", self.get(key)),
            }
            sleep(Duration::from_millis(50)).await;
        }
    }

    pub async fn await_value(&self, key: &str, value: &str) -> Instant {
        self.await_all(&[key], |_, seen| seen == value).await
    }
}
