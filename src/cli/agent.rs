//! `zoocrat agent`

use super::{
    cluster::{ClusterOptions, name},
    log::Log,
};
use crate::{agent, http::listen::Listen, kubernetes::client};

#[derive(clap::Args)]
pub struct AgentArgs {
    /// Serve /healthz, /readyz, /metrics and /report at IP:PORT, or at :PORT on all addresses
    #[arg(long, env = "ZOOCRAT_LISTEN", value_name = "ADDR")]
    listen: Option<Listen>,

    /// Serve only the Services in this namespace; repeat it or use commas for several [default: all]
    #[arg(long, env = "ZOOCRAT_WATCH_NAMESPACE", value_name = "NS", value_delimiter = ',', value_parser = name)]
    watch_namespace: Vec<String>,

    /// The name of the agent's pod, by which the operator tells it from another program on the same port
    #[arg(long, env = "ZOOCRAT_POD", value_name = "NAME")]
    pod: Option<String>,

    #[command(flatten)]
    log: Log,
}

pub async fn run(cluster_options: &ClusterOptions, args: AgentArgs) -> anyhow::Result<()> {
    args.log.start();
    let config = cluster_options.config().await?;
    client::connect(config.clone())?;
    agent::run(client::for_watches(&config, &args.watch_namespace)?, args.listen, args.pod).await
}
