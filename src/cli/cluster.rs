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

use super::output::OutputOptions;
use crate::{
    api::LeaderElection,
    election::Election,
    kubernetes::{self, read_election},
};

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster options")]
pub struct ClusterOptions {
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

/// The arguments of a command that only reads.
#[derive(clap::Args)]
pub struct Query {
    #[command(flatten)]
    pub selection: ElectionFilter,

    #[command(flatten)]
    pub output: OutputOptions,
}

/// Which elections a command is about.
#[derive(clap::Args)]
pub struct ElectionFilter {
    /// The election [default: all in the namespace]
    #[arg(value_name = "ELECTION", value_parser = election_name)]
    pub name: Option<String>,

    /// Show the elections of all namespaces
    #[arg(short = 'A', long, conflicts_with = "name")]
    pub all_namespaces: bool,
}

impl ClusterOptions {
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
pub struct FetchedElection {
    pub election: Election,
    pub object: Value,
}

impl TryFrom<DynamicObject> for FetchedElection {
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
    pub async fn select(&self, selection: &ElectionFilter) -> anyhow::Result<Vec<FetchedElection>> {
        let api = self.elections(selection.all_namespaces);
        let objects = match &selection.name {
            Some(name) => ask(api.get(name)).await.map(|object| vec![object]),
            None => ask(api.list(&ListParams::default())).await.map(|list| list.items),
        };
        match (objects, &selection.name) {
            (Ok(objects), _) => objects.into_iter().map(FetchedElection::try_from).collect(),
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
    pub async fn one(&self, name: Option<&str>) -> anyhow::Result<FetchedElection> {
        let found = self.select(&ElectionFilter { name: name.map(str::to_owned), all_namespaces: false }).await?;
        match <[FetchedElection; 1]>::try_from(found) {
            Ok([only]) => Ok(only),
            Err(found) if found.is_empty() => bail!("there is no election in namespace {}", self.namespace()),
            Err(found) => bail!("namespace {} has several elections; name one of: {}", self.namespace(), names(&found)),
        }
    }

    /// Watches an election until `judge` returns a value. Returns `None` when the time is up.
    pub async fn follow<T>(
        &self,
        election: &Election,
        limit: Option<Duration>,
        mut judge: impl FnMut(FetchedElection) -> Option<T>,
    ) -> anyhow::Result<Option<T>> {
        let judge = |object: Option<DynamicObject>| match object.map(FetchedElection::try_from).transpose() {
            Ok(Some(found)) if found.election.uid == election.uid => judge(found).map(Ok),
            Ok(_) => Some(Err(anyhow!("the election {} was deleted", election.name))),
            Err(error) => Some(Err(error)),
        };
        follow(self.elections(false), &election.name, limit, judge).await?.transpose()
    }
}

/// Watches any object until `judge` returns a value. `judge` gets `None` when the object is gone.
pub async fn follow<K, T>(
    api: Api<K>,
    name: &str,
    limit: Option<Duration>,
    mut judge: impl FnMut(Option<K>) -> Option<T>,
) -> anyhow::Result<Option<T>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let mut versions = with_retries(watcher::watch_object(api, name)).boxed();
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

/// Retries a watch through an outage of the API server. A refusal ends it with an error.
pub fn with_retries<T>(events: impl Stream<Item = watcher::Result<T>>) -> impl Stream<Item = anyhow::Result<T>> {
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

pub fn names(found: &[FetchedElection]) -> String {
    found.iter().map(|found| found.election.name.as_str()).collect::<Vec<_>>().join(", ")
}

/// Parses the name of a Kubernetes object. It is checked because it goes into URLs, selectors and ZooKeeper
/// paths.
pub fn name(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let inner = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '.');
    let valid = (1..=253).contains(&text.len()) && text.chars().all(inner) && text.trim_matches(['-', '.']) == text;
    valid
        .then(|| text.to_owned())
        .ok_or("a Kubernetes name has only lower-case letters, digits, and '-' or '.' between them")
}

/// Parses an election's name, with or without the kind that `kubectl get -o name` puts before it.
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
