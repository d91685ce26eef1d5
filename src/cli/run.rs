//! `zoocrat run`

use std::path::PathBuf;

use clap::ArgGroup;

use super::{
    cluster::{ClusterOptions, name},
    log::Log,
};
use crate::{
    http::listen::Listen,
    operator::{self, Options, settings::Settings},
};

#[derive(clap::Args)]
#[command(group = ArgGroup::new("ensembles").required(true))]
pub struct RunArgs {
    /// The servers of the one ensemble, with default settings
    #[arg(
        long,
        env = "ZOOCRAT_ZOOKEEPER",
        hide_env_values = true,
        value_name = "HOST:PORT[,...]",
        group = "ensembles"
    )]
    // The connect string is parsed later, since clap would quote a value that has a password in it.
    zookeeper: Option<String>,

    /// A settings file that describes the ensembles
    #[arg(long, env = "ZOOCRAT_CONFIG", value_name = "FILE", group = "ensembles")]
    config: Option<PathBuf>,

    /// Serve /healthz, /readyz and /metrics at IP:PORT, or at :PORT on all addresses
    #[arg(long, env = "ZOOCRAT_LISTEN", value_name = "ADDR")]
    listen: Option<Listen>,

    /// Run only the elections in this namespace; repeat it or use commas for several [default: all]
    #[arg(long, env = "ZOOCRAT_WATCH_NAMESPACE", value_name = "NS", value_delimiter = ',', value_parser = name)]
    watch_namespace: Vec<String>,

    /// The Lease, in the operator's own namespace, by which the replicas choose the active replica. Their keys are in the Secret NAME-keys
    #[arg(long, env = "ZOOCRAT_LEASE", value_name = "NAME", default_value = "zoocrat", value_parser = name)]
    lease: String,

    /// The node that this replica runs on. If that node is lost, a standby then replaces the leaders there sooner
    #[arg(long, env = "ZOOCRAT_NODE", value_name = "NAME", value_parser = name)]
    node: Option<String>,

    /// The DaemonSet, in the operator's own namespace, that runs the agent. Without the agent, open connections stay with an old leader
    #[arg(long, env = "ZOOCRAT_AGENT", value_name = "NAME", value_parser = name)]
    agent: Option<String>,

    /// Say that the operator has the right to evict pods. staleConnections: Evict needs it
    #[arg(long, env = "ZOOCRAT_EVICT")]
    evict: bool,

    /// Say that the operator has the right to watch nodes. nodeSelector and leaveCordonedNodes in candidates need it
    #[arg(long, env = "ZOOCRAT_READ_NODES")]
    read_nodes: bool,

    #[command(flatten)]
    log: Log,

    /// Check the settings and the files that they name, print the settings in effect, and exit
    #[arg(long, env = "ZOOCRAT_CHECK")]
    check: bool,
}

pub async fn run(cluster_options: &ClusterOptions, args: RunArgs) -> anyhow::Result<()> {
    let settings = match args.zookeeper {
        Some(connect_string) => Settings::single(&connect_string)?,
        None => Settings::load(&args.config.unwrap_or_default())?,
    };
    if args.check {
        for (name, ensemble) in &settings.ensembles {
            ensemble
                .access
                .credentials()
                .and_then(|credentials| credentials.check())
                .map_err(|why| anyhow::anyhow!("ensembles.{name}: {why}"))?;
        }
        return super::output::print(&settings.to_string());
    }
    args.log.start();
    let RunArgs { listen, watch_namespace: namespaces, lease, node, agent, evict: may_evict, read_nodes, .. } = args;
    let options = Options { settings, listen, namespaces, lease, node, agent, may_evict, may_read_nodes: read_nodes };
    operator::run(cluster_options.config().await?, options).await
}
