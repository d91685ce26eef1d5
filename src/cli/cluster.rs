//! How commands find the cluster, and read elections from it.

use std::{fmt::Debug, path::PathBuf, time::Duration};

use anyhow::{anyhow, bail};
use futures::{Stream, StreamExt};
use k8s_openapi::{NamespaceResourceScope, jiff::SignedDuration};
use kube::{
    Api, Client, Config, Resource,
    api::{ApiResource, DynamicObject, ListParams},
    runtime::{WatchStreamExt, watcher},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::output::Output;
use crate::{
    api::LeaderElection,
    election::Election,
    kubernetes::{self, read_election},
};

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster options")]
pub struct Target {
    /// The namespace; for `run`, that of the Lease [default: the context's]
    #[arg(short, long, global = true, env = "ZOOCRAT_NAMESPACE", hide_env = true, value_parser = name)]
    namespace: Option<String>,

    /// The kubeconfig context [default: the current one]
    #[arg(long, global = true, env = "ZOOCRAT_CONTEXT", hide_env = true, value_name = "NAME")]
    context: Option<String>,

    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, global = true, env = "ZOOCRAT_KUBECONFIG", hide_env = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

/// The arguments of a command that only looks.
#[derive(clap::Args)]
pub struct Query {
    #[command(flatten)]
    pub selection: Selection,

    #[command(flatten)]
    pub output: Output,
}

/// Which elections a command is about.
#[derive(clap::Args)]
pub struct Selection {
    /// The election [default: all in the namespace]
    #[arg(value_name = "ELECTION", value_parser = election_name)]
    pub name: Option<String>,

    /// Take the elections of all namespaces
    #[arg(short = 'A', long, conflicts_with = "name")]
    pub all_namespaces: bool,
}

impl Target {
    pub async fn config(&self) -> anyhow::Result<Config> {
        let mut config = kubernetes::client::config(self.kubeconfig.as_deref(), self.context.clone()).await?;
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Ok(config)
    }

    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        Ok(Cluster { client: kubernetes::client::connect(self.config().await?)? })
    }
}

pub struct Cluster {
    pub client: Client,
}

/// An election, and the object as the API server gave it, for `-o json`.
#[derive(Clone)]
pub struct Found {
    pub election: Election,
    pub object: Value,
}

impl TryFrom<DynamicObject> for Found {
    type Error = anyhow::Error;

    fn try_from(mut object: DynamicObject) -> anyhow::Result<Self> {
        object.metadata.managed_fields = None;
        let object = json!(object);
        Ok(Self { election: read_election(&object)?, object })
    }
}

/// Makes a request, with a time limit.
pub async fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, kubernetes::ApiError> {
    kubernetes::within(TIMEOUT, request).await
}

impl Cluster {
    pub fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    pub fn elections(&self, all_namespaces: bool) -> Api<DynamicObject> {
        if all_namespaces {
            Api::all_with(self.client.clone(), &ApiResource::erase::<LeaderElection>(&()))
        } else {
            self.elections_in(self.namespace())
        }
    }

    pub fn elections_in(&self, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), namespace, &ApiResource::erase::<LeaderElection>(&()))
    }

    /// Fails if a name is given and there is no such election.
    pub async fn select(&self, selection: &Selection) -> anyhow::Result<Vec<Found>> {
        let api = self.elections(selection.all_namespaces);
        let objects = match &selection.name {
            Some(name) => ask(api.get(name)).await.map(|object| vec![object]),
            None => ask(api.list(&ListParams::default())).await.map(|list| list.items),
        };
        match (objects, &selection.name) {
            (Ok(objects), _) => objects.into_iter().map(Found::try_from).collect(),
            (Err(error), Some(name))
                if error.code() == Some(404) && error.to_string().contains(&format!("{name:?}")) =>
            {
                bail!("there is no election {name} in namespace {}", self.namespace())
            }
            (Err(error), _) if error.code() == Some(404) => {
                bail!("the cluster does not know LeaderElections; install zoocrat first")
            }
            (Err(error), _) => Err(error.into()),
        }
    }

    /// The named election, or else the only one in the namespace.
    pub async fn one(&self, name: Option<&str>) -> anyhow::Result<Found> {
        let found = self.select(&Selection { name: name.map(str::to_owned), all_namespaces: false }).await?;
        match <[Found; 1]>::try_from(found) {
            Ok([only]) => Ok(only),
            Err(found) if found.is_empty() => bail!("there is no election in namespace {}", self.namespace()),
            Err(found) => bail!("namespace {} has several elections; name one of: {}", self.namespace(), names(&found)),
        }
    }

    /// Follows an election until `judge` has a verdict, or gives `None` when the time is up.
    pub async fn follow<T>(
        &self,
        election: &Election,
        limit: Option<Duration>,
        mut judge: impl FnMut(Found) -> Option<T>,
    ) -> anyhow::Result<Option<T>> {
        let judge = |object: Option<DynamicObject>| match object.map(Found::try_from).transpose() {
            Ok(Some(found)) if found.election.uid == election.uid => judge(found).map(Ok),
            Ok(_) => Some(Err(anyhow!("the election {} was deleted", election.name))),
            Err(error) => Some(Err(error)),
        };
        follow(self.elections(false), &election.name, limit, judge).await?.transpose()
    }
}

/// Follows any object, which `judge` sees as `None` when it is gone.
pub async fn follow<K, T>(
    api: Api<K>,
    name: &str,
    limit: Option<Duration>,
    mut judge: impl FnMut(Option<K>) -> Option<T>,
) -> anyhow::Result<Option<T>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let mut versions = patiently(watcher::watch_object(api, name)).boxed();
    let verdict = async {
        while let Some(version) = versions.next().await {
            if let Some(verdict) = judge(version?) {
                return Ok(Some(verdict));
            }
        }
        Ok(None)
    };
    tokio::time::timeout(limit.unwrap_or(Duration::MAX), verdict).await.unwrap_or(Ok(None))
}

/// Rides out an outage of the API server, but not a refusal.
pub fn patiently<T>(events: impl Stream<Item = watcher::Result<T>>) -> impl Stream<Item = anyhow::Result<T>> {
    events.default_backoff().filter_map(|event| {
        std::future::ready(match event {
            Ok(event) => Some(Ok(event)),
            Err(
                watcher::Error::InitialListFailed(kube::Error::Api(status))
                | watcher::Error::WatchStartFailed(kube::Error::Api(status))
                | watcher::Error::WatchError(status),
            ) if matches!(status.code, 401 | 403 | 404) => Some(Err(anyhow!("{}", status.message))),
            Err(_) => None,
        })
    })
}

pub fn names(found: &[Found]) -> String {
    found.iter().map(|found| found.election.name.as_str()).collect::<Vec<_>>().join(", ")
}

/// These names go into URLs, selectors and ZooKeeper paths.
pub fn name(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let inner = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '.');
    let valid = (1..=253).contains(&text.len()) && text.chars().all(inner) && text.trim_matches(['-', '.']) == text;
    valid
        .then(|| text.to_owned())
        .ok_or("a Kubernetes name has only lower-case letters, digits, and '-' or '.' between them")
}

/// Also as `kubectl get -o name` prints it.
pub fn election_name(text: &str) -> Result<String, &'static str> {
    let kinds = ["le/", "leaderelection/", "leaderelections/", "leaderelection.zoocrat.io/"];
    name(kinds.iter().find_map(|kind| text.strip_prefix(kind)).unwrap_or(text))
}

pub fn pod_name(text: &str) -> Result<String, &'static str> {
    name(["po/", "pod/", "pods/"].iter().find_map(|kind| text.strip_prefix(kind)).unwrap_or(text))
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed =
        text.parse().map(Duration::from_secs).ok().or_else(|| text.parse::<SignedDuration>().ok()?.try_into().ok());
    parsed.ok_or("write a time such as 30s, 1m30s or 500ms")
}
