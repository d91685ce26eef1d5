//! Finds the nodes on which no agent works. Agents write nothing to Kubernetes, so the operator asks them.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use kube::Client;
use tokio::{sync::watch, time::sleep};

use crate::{
    api::{AgentReport, MAX_DETAIL, ProblemReason},
    calls::ask_agent,
    election::{Agents, Effect, Problem},
    kubernetes::agents::{AgentPod, Census, census},
    util::text::printable,
};

const LOOK_EVERY: Duration = Duration::from_secs(10);
/// In a large cluster, the pause between two looks grows by this much for each node.
const FOR_EACH_NODE: Duration = Duration::from_millis(50);
/// A new node, a rollout, and a lost node that Kubernetes has yet to notice each leave a gap for less than this time.
/// That is no cause to rewrite every status.
const PATIENCE: Duration = Duration::from_secs(60);
const ASKED_AT_ONCE: usize = 32;
const NODES_NAMED: usize = 3;
const OTHERWISE: &str = "Otherwise put a gate in front of the server, or set staleConnections to Evict, or to Keep if open connections may stay.";

/// Why no agent works on a node. The first of these that any node has decides the remedy.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    CannotWork(String),
    PodsRefused,
    NoPod,
    NotRunning,
    Blind(String),
    Unanswered(u16),
}

/// Follows the agents of the named DaemonSet, until the future is dropped.
pub async fn follow(client: Client, name: String, may_read_nodes: bool, agents: watch::Sender<Agents>) {
    let describe = format!("kubectl describe daemonset {name} -n {}", client.default_namespace());
    let (began, mut since) = (Instant::now(), BTreeMap::<String, Instant>::new());
    loop {
        let (found, pause) = match census(&client, &name, may_read_nodes).await {
            Ok(census) => {
                let (total, gaps) = (census.by_node.len(), gaps(census).await);
                since =
                    gaps.keys().map(|it| (it.clone(), since.get(it).copied().unwrap_or_else(Instant::now))).collect();
                let (lasting, young): (BTreeMap<_, _>, BTreeMap<_, _>) = gaps.into_iter().partition(|(node, gap)| {
                    matches!(gap, Gap::CannotWork(_) | Gap::PodsRefused) || since[node].elapsed() >= PATIENCE
                });
                // A gap that is young for this replica may be one that the last replica has reported.
                let all_is_well =
                    if young.is_empty() || began.elapsed() >= PATIENCE || *agents.borrow() != Agents::Unknown {
                        Agents::Ready
                    } else {
                        Agents::Unknown
                    };
                let found = problem(&lasting, total, &describe).map_or(all_is_well, Agents::Missing);
                (Some(found), FOR_EACH_NODE * total.try_into().unwrap_or(u32::MAX))
            }
            Err(error) if matches!(error.code(), Some(403 | 404)) => {
                let message =
                    format!("the agents cannot be found, so open connections may stay with an old leader: {error}");
                let remedy =
                    "Run helm upgrade or apply the manifests again, to restore the DaemonSet and the operator's roles.";
                (
                    Some(Agents::Missing(Problem::new(ProblemReason::NoAgent, Effect::Stalls, message, remedy))),
                    Duration::ZERO,
                )
            }
            Err(_) => (None, Duration::ZERO),
        };
        if let Some(found) = found {
            agents.send_if_modified(|known| std::mem::replace(known, found.clone()) != found);
        }
        sleep(LOOK_EVERY.max(pause)).await;
    }
}

async fn gaps(Census { is_refused, by_node }: Census) -> BTreeMap<String, Gap> {
    if is_refused && by_node.is_empty() {
        return [(String::new(), Gap::PodsRefused)].into();
    }
    let asked = stream::iter(by_node).map(|(node, pod)| async move { Some((node, gap(pod, is_refused).await?)) });
    asked.buffer_unordered(ASKED_AT_ONCE).filter_map(std::future::ready).collect().await
}

async fn gap(pod: AgentPod, is_refused: bool) -> Option<Gap> {
    let (name, address) = match pod {
        AgentPod::Absent => return Some(if is_refused { Gap::PodsRefused } else { Gap::NoPod }),
        AgentPod::NotRunning => return Some(Gap::NotRunning),
        AgentPod::OnLostNode => return None,
        AgentPod::Running { name, address } => (name, address?),
    };
    match ask_agent(address).await {
        Ok(AgentReport { pod, obstacle, blindness }) if pod.as_ref() == Some(&name) => {
            let shown = |text: String| printable(&text, MAX_DETAIL);
            obstacle.map(shown).map(Gap::CannotWork).or(blindness.map(shown).map(Gap::Blind))
        }
        _ => Some(Gap::Unanswered(address.port())),
    }
}

fn problem(gaps: &BTreeMap<String, Gap>, total: usize, describe: &str) -> Option<Problem> {
    let mut nodes_by_gap = BTreeMap::<&Gap, Vec<&str>>::new();
    gaps.iter().for_each(|(node, gap)| nodes_by_gap.entry(gap).or_default().push(node));
    let causes = Vec::from_iter(nodes_by_gap.iter().map(|(gap, nodes)| gap.describe(&place(nodes, total))));
    let has_agent = |gap: &Gap| matches!(gap, Gap::Unanswered(_));
    let may = if gaps.values().all(has_agent) { "may " } else { "" };
    let message = format!("open connections {may}stay with an old leader: {}", causes.join("; "));
    let remedy = nodes_by_gap.keys().next()?.remedy(describe);
    let effect = if gaps.len() >= total && !gaps.values().any(has_agent) { Effect::Stalls } else { Effect::Degrades };
    Some(Problem::new(ProblemReason::NoAgent, effect, message, remedy))
}

/// Names no number, which would change every status whenever the cluster grows.
fn place(nodes: &[&str], total: usize) -> String {
    match nodes {
        _ if nodes.len() >= total => "every node".to_owned(),
        [node] => format!("node {node}"),
        _ if nodes.len() > NODES_NAMED => format!("the nodes {} and others", nodes[..NODES_NAMED].join(", ")),
        _ => format!("the nodes {}", nodes.join(", ")),
    }
}

impl Gap {
    fn describe(&self, place: &str) -> String {
        match self {
            Self::CannotWork(why) => format!("on {place} the agent cannot work, because {why}"),
            Self::PodsRefused => "the agents' pods are not created".to_owned(),
            Self::NoPod => format!("on {place} there is no agent"),
            Self::NotRunning => format!("on {place} the agent does not run"),
            Self::Blind(why) => format!("on {place} the agent is {why}"),
            Self::Unanswered(port) => format!("on {place} the agent does not answer on port {port}"),
        }
    }

    fn remedy(&self, describe: &str) -> String {
        match self {
            Self::CannotWork(_) => format!("Mend that on the node if you can. {OTHERWISE}"),
            Self::PodsRefused => {
                format!("Give the agents' namespace the Pod Security level privileged, and look at {describe}. {OTHERWISE}")
            }
            Self::NoPod => format!("Compare the node's labels with the node selector in {describe}. {OTHERWISE}"),
            Self::NotRunning | Self::Blind(_) => format!("Look at {describe}, and at its pod on that node."),
            Self::Unanswered(_) => "If another program or installation has that port, choose another, in the chart value \
                                    agent.port or in ZOOCRAT_LISTEN of the DaemonSet. If a firewall closes it, let the operator's pods in."
                .to_owned(),
        }
    }
}
