//! Opens the ports that `exec` and `sidecar` have in common.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use futures::{FutureExt, future::BoxFuture};
use tokio::{sync::mpsc, task::JoinHandle, time::timeout};
use tokio_util::task::TaskTracker;
use tracing::info;

use super::{
    gate::Gates,
    guard,
    message::Message,
    server::{EventServer, Responder},
    verifier::Verifier,
};
use crate::{
    api::GatePorts,
    http::{
        listen::Listen,
        server::{self, ServerRequest, ServerResponse, Visitor},
    },
};

/// How long the last responses get to be sent before the process exits.
const FLUSH: Duration = Duration::from_millis(200);

pub struct MemberOptions {
    pub uid: String,
    pub key_file: PathBuf,
    pub port: u16,
    pub gates: Vec<GatePorts>,
}

/// Answers a request that is no event.
pub type Pages = Arc<dyn Fn(&ServerRequest, &Visitor) -> Option<BoxFuture<'static, ServerResponse>> + Send + Sync>;

pub struct Events {
    pub inbox: mpsc::Receiver<(Message, Responder)>,
    server: JoinHandle<()>,
    connections: TaskTracker,
}

/// Only a sidecar has `pages`.
pub(super) async fn open(options: MemberOptions, pages: Option<Pages>) -> anyhow::Result<(Events, Gates)> {
    let MemberOptions { uid, key_file, port, gates } = options;
    let verifier = Verifier::new(key_file)?;
    let listener = Listen::Everywhere(port).bind().await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}; give another with --port"))?;
    let ports = (pages.is_some() || !gates.is_empty()).then(|| Vec::from_iter(gates.iter().map(|gate| gate.listen)));
    std::sync::LazyLock::force(&guard::OPEN_FILES);
    let gates = Gates::open(&gates).await?;
    info!(port = listener.local_addr()?.port(), "standing by");

    let ((sender, inbox), connections) = (mpsc::channel(1), TaskTracker::new());
    let events = Arc::new(EventServer { uid, verifier, gates: ports, inbox: sender });
    let respond = move |request: ServerRequest, visitor: Visitor| {
        let (events, page) = (events.clone(), pages.as_ref().and_then(|pages| pages(&request, &visitor)));
        page.unwrap_or_else(|| async move { events.respond(request, visitor).await.into() }.boxed())
    };
    let server = tokio::spawn(server::serve(listener, connections.clone(), respond));
    Ok((Events { inbox, server, connections }, gates))
}

impl Events {
    pub async fn close(self) {
        self.server.abort();
        self.connections.close();
        let _ = timeout(FLUSH, self.connections.wait()).await;
    }
}
