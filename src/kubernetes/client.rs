//! Finds the cluster as kubectl does, and tells the user what to do where the client library cannot do as kubectl does.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{anyhow, bail};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};

use super::cache::{Scope, scopes};

/// The API server allows 100 streams on an HTTP/2 connection, and hyper queues the rest for ever. A scope has four watches.
const SCOPES_PER_CONNECTION: usize = 16;
/// How often a silent connection is pinged. The server has the same time again to answer a ping.
const PING: Duration = Duration::from_secs(2);

/// Loads the configuration from `file`, or else from `$KUBECONFIG`, `~/.kube/config` or the pod's service account.
pub async fn config(file: Option<&Path>, context: Option<String>) -> anyhow::Result<Config> {
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    let load = async {
        let kubeconfig = file.map_or_else(read_kubeconfigs, Kubeconfig::read_from)?;
        Config::from_custom_kubeconfig(kubeconfig, &options).await
    };
    load.await.or_else(|error| {
        let in_cluster = Config::incluster().ok().filter(|_| file.is_none() && options.context.is_none());
        // A kubeconfig error repeats its causes in its own text, so the causes are not chained.
        in_cluster.ok_or_else(|| anyhow!("cannot find the cluster: {error}"))
    })
}

/// Reads and merges the files in `$KUBECONFIG`. Like kubectl, it passes over the files that do not exist.
fn read_kubeconfigs() -> Result<Kubeconfig, KubeconfigError> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let files: Vec<PathBuf> = std::env::split_paths(&listed).filter(|file| file.exists()).collect();
    if files.is_empty() {
        return Kubeconfig::read();
    }
    files.iter().try_fold(Kubeconfig::default(), |merged, file| merged.merge(Kubeconfig::read_from(file)?))
}

pub fn connect(config: Config) -> anyhow::Result<Client> {
    match Client::try_from(config) {
        Ok(client) => Ok(client),
        // The cause is boxed and cannot be downcast, so only its text identifies it.
        Err(error) if error.to_string().contains("UnsupportedCertVersion") => bail!(
            "the kubeconfig's client certificate is X.509 version 1, which zoocrat's TLS library refuses; have it \
             issued again with an extension, as `openssl x509 -req -extfile <(echo extendedKeyUsage=clientAuth)` \
             does, or through a CertificateSigningRequest"
        ),
        Err(error) => bail!("cannot set up the Kubernetes client: {error}"),
    }
}

/// The client for the watches of each scope.
pub type WatchClients = BTreeMap<Scope, Client>;

/// Makes the clients for the watches of these namespaces, or of all namespaces if there are none. Call [`connect`] first.
pub fn for_watches(config: &Config, namespaces: &[String]) -> anyhow::Result<WatchClients> {
    let mut clients = WatchClients::new();
    for group in Vec::from_iter(scopes(namespaces)).chunks(SCOPES_PER_CONNECTION) {
        let client = watchful(config.clone())?;
        clients.extend(group.iter().map(|scope| (scope.clone(), client.clone())));
    }
    Ok(clients)
}

/// Makes a client that notices a dead connection, which to a watch looks just like a quiet connection.
///
/// The client sends HTTP/2 pings, which also pass through a load balancer. If the server has only HTTP/1.1, the client
/// relies on TCP keep-alive. Through a proxy, a dead watch is noticed only when the watch is due to end.
fn watchful(config: Config) -> anyhow::Result<Client> {
    if config.proxy_url.is_some() {
        return connect(config);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_connect_timeout(Some(PING));
    tcp.set_keepalive(Some(PING));
    tcp.set_keepalive_interval(Some(PING / 2));
    tcp.set_keepalive_retries(Some(2));
    let mut tls = HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let http: legacy::Client<_, Body> = legacy::Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .http2_keep_alive_interval(PING)
        .http2_keep_alive_timeout(PING)
        .http2_keep_alive_while_idle(true)
        .build(tls.enable_all_versions().wrap_connector(tcp));
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace))
}
