//! `zoocrat close` and `zoocrat requeue`

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::json;

use super::{
    cluster::{
        Cluster, ClusterOptions, ElectionFilter, FetchedElection, ask, duration, election_name, follow, names, pod_name,
    },
    output::print,
    verify::is_ready,
};
use crate::{
    api::{Mode, keys::PodKey},
    election::Election,
};

#[derive(clap::Args)]
pub struct RetireArgs {
    /// The pod
    #[arg(value_parser = pod_name)]
    pod: String,

    /// The election [default: the only one that selects the pod]
    #[arg(short, long, value_parser = election_name)]
    election: Option<String>,

    /// How long to wait for the operator; 0 only makes the request
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "1m")]
    timeout: Duration,
}

pub async fn close(cluster_options: &ClusterOptions, args: RetireArgs) -> anyhow::Result<()> {
    let cluster = cluster_options.connect().await?;
    let (pod, Election { name: election, .. }) = find(&cluster, &args).await?;
    if !pod.annotations().contains_key(&PodKey::Retired.of(&election)) {
        annotate(&cluster, &pod, &election, Some("closed by hand")).await?;
    }
    let role = PodKey::Role.of(&election);
    confirm(&cluster, &args, |pod| !pod.labels().contains_key(&role)).await?;
    print(&format!("{} is out of {election} until it is requeued\n", args.pod))
}

pub async fn requeue(cluster_options: &ClusterOptions, args: RetireArgs) -> anyhow::Result<()> {
    let cluster = cluster_options.connect().await?;
    let (pod, found) = find(&cluster, &args).await?;
    let election = found.name.clone();
    if !pod.annotations().contains_key(&PodKey::Retired.of(&election)) {
        return print(&format!("{} is not retired from {election}\n", args.pod));
    }
    annotate(&cluster, &pod, &election, None).await?;
    if !is_ready(&found, &pod) {
        return print(&format!("{} joins {election} when it is ready\n", args.pod));
    }
    // A short turn can be over before the watch first sees the pod.
    let (role, ended) = (PodKey::Role.of(&election), PodKey::Ended.of(&election));
    let has_joined =
        |now: &Pod| now.labels().contains_key(&role) || now.annotations().get(&ended) != pod.annotations().get(&ended);
    let exists = confirm(&cluster, &args, has_joined).await?;
    ensure!(exists, "pod {} was deleted before it could join {election}", args.pod);
    print(&format!("{} is requeued in {election}\n", args.pod))
}

/// Finds the pod, and the election that the user means.
async fn find(cluster: &Cluster, args: &RetireArgs) -> anyhow::Result<(Pod, Election)> {
    let Some(pod) = ask(cluster.api::<Pod>(cluster.namespace()).get_opt(&args.pod)).await? else {
        bail!("there is no pod {} in namespace {}", args.pod, cluster.namespace());
    };
    let mut found = cluster.select(&ElectionFilter { name: args.election.clone(), all_namespaces: false }).await?;
    found.retain(|found| found.election.spec.pod_selector.matches(&pod.labels().into()));
    match (found.as_slice(), &args.election) {
        ([FetchedElection { election, .. }], _) if election.spec.mode == Mode::Observe => {
            bail!("{} is only observed; its application decides who leads", election.name)
        }
        ([FetchedElection { election, .. }], _) => Ok((pod, election.clone())),
        ([], Some(election)) => bail!("the election {election} does not select pod {}", args.pod),
        ([], None) => bail!("no election selects pod {}", args.pod),
        _ => bail!("pod {} is in several elections; give --election with one of: {}", args.pod, names(&found)),
    }
}

async fn annotate(cluster: &Cluster, pod: &Pod, election: &str, value: Option<&str>) -> anyhow::Result<()> {
    // The UID keeps the write off a new pod of the same name.
    let patch =
        Patch::Merge(json!({"metadata": {"uid": pod.uid(), "annotations": {PodKey::Retired.of(election): value}}}));
    ask(cluster.api::<Pod>(cluster.namespace()).patch(&pod.name_any(), &PatchParams::default(), &patch)).await?;
    Ok(())
}

/// Waits until the pod is `done` or gone. Returns whether the pod still exists.
async fn confirm(cluster: &Cluster, args: &RetireArgs, done: impl Fn(&Pod) -> bool) -> anyhow::Result<bool> {
    if args.timeout.is_zero() {
        return Ok(true);
    }
    let judge = |pod: Option<Pod>| pod.map_or(Some(false), |pod| done(&pod).then_some(true));
    follow(cluster.api(cluster.namespace()), &args.pod, Some(args.timeout), judge).await?.with_context(|| {
        format!(
            "the operator has not acted within {:?}; the request stands, and `doctor` may tell why it waits",
            args.timeout
        )
    })
}
