//! An ensemble, as elections and metrics see it.

use std::{
    collections::BTreeMap,
    pin::pin,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, watch},
    time::timeout,
};
use tokio_util::task::TaskTracker;
use tracing::{Instrument, info_span};

use super::{
    access::Access, keeper::Keeper, opener::Opener, paths::PathsInUse, session::Session, state::EnsembleState, timing,
    tokens::Tokens,
};
use crate::{
    election::{Connection, seat::Tag},
    fencing::authority::Authority,
};

/// How many elections adopt their seats at once. This many keep a distant server busy.
const ADOPTIONS_AT_ONCE: usize = 256;
const ADOPTION_HANGS_AFTER: Duration = Duration::from_secs(1);

/// How many znodes that others have written are read at once. Each can have 1 MiB.
const FOREIGN_READS_AT_ONCE: usize = 16;
/// How many children, other than their own seats, the elections of one Kubernetes namespace may keep in memory together.
pub(super) const MAX_FOREIGN_CHILDREN: usize = 50_000;

/// A handle on the task that keeps the session.
#[derive(Clone)]
pub struct Ensemble {
    pub(super) state: watch::Receiver<EnsembleState>,
    pub(super) paths: watch::Sender<PathsInUse>,
    pub(super) authority: Authority,
    pub(super) tokens: Arc<Tokens>,
    pub(super) private: bool,
    adoptions: TaskTracker,
    turns: Arc<Semaphore>,
    pub(super) foreign_reads: Arc<Semaphore>,
    allowances: Arc<Mutex<BTreeMap<Tag, Weak<Semaphore>>>>,
}

impl Ensemble {
    /// Starts the task that keeps the session. The task outlives the authority, to keep the seats alive until the next
    /// writer has taken over.
    pub fn start(
        name: &str,
        access: Access,
        installation: &str,
        authority: Authority,
        tokens: Tokens,
        adoptions: TaskTracker,
    ) -> Self {
        // The previous writer proved its session at most a Lease's duration ago, so its seats are safe a little longer.
        let safe_until = Instant::now() + timing::grace(access.session_timeout);
        let (state, handle) = watch::channel(EnsembleState {
            connection: Connection::Connecting,
            safe_until,
            inherited_until: None,
            proved: Instant::now(),
            session: None,
            short_timeout: None,
            problem: None,
        });
        // Two ensembles may well be the same servers, with different prefixes. They must not delete each other's marker.
        let marker_folder = access.marker_path.child(&format!("{installation}_{name}"));
        let (tokens, paths) = (Arc::new(tokens), watch::Sender::default());
        let (private, watched) = (access.private, paths.subscribe());
        let opener =
            Opener { access, marker_folder, tokens: tokens.clone(), authority: authority.clone(), paths: watched };
        tokio::spawn(Keeper { opener, state }.run().instrument(info_span!(parent: None, "zookeeper", ensemble = name)));
        Self {
            state: handle,
            paths,
            authority,
            tokens,
            private,
            adoptions,
            turns: Semaphore::new(ADOPTIONS_AT_ONCE).into(),
            foreign_reads: Semaphore::new(FOREIGN_READS_AT_ONCE).into(),
            allowances: Arc::default(),
        }
    }

    pub fn connection(&self) -> Connection {
        self.state.borrow().connection
    }

    pub fn is_private(&self) -> bool {
        self.private
    }

    /// Returns when the marker was made, once it has stood for so long that every earlier writer on these servers has
    /// given up its session. Until then a server that comes back empty could bring an earlier marker back.
    pub fn settled_marker(&self) -> Option<Instant> {
        let state = self.state.borrow();
        let session = state.session.as_ref()?;
        session.fenced_at().filter(|made| state.proved >= session.safe_until(*made))
    }

    /// Returns how long ZooKeeper's answer to a round trip has been overdue.
    pub fn silence(&self) -> Duration {
        let state = self.state.borrow();
        state.proved.elapsed().saturating_sub(state.session.as_ref().map_or(Duration::ZERO, |it| it.proof_interval()))
    }

    /// Runs `work` as an adoption, for which long lists of objects wait. Only a bounded number of adoptions run at
    /// once, so that each is short. An adoption that hangs stops counting after a moment, so that one server cannot
    /// keep the lists from the elections of other ensembles.
    pub(super) async fn for_adoption<T>(&self, work: impl Future<Output = T>) -> T {
        let (_turn, mut work) = (self.turns.acquire().await, pin!(work));
        let in_time = timeout(ADOPTION_HANGS_AFTER, self.adoptions.track_future(&mut work)).await;
        match in_time {
            Ok(result) => result,
            Err(_) => work.await,
        }
    }

    /// Returns the namespace's permits for foreign children.
    pub(super) fn allowance(&self, namespace: Tag) -> Arc<Semaphore> {
        let mut all = self.allowances.lock();
        all.get(&namespace).and_then(Weak::upgrade).unwrap_or_else(|| {
            let new = Arc::new(Semaphore::new(MAX_FOREIGN_CHILDREN));
            all.retain(|_, old| old.strong_count() > 0);
            all.insert(namespace, Arc::downgrade(&new));
            new
        })
    }
}

/// Returns whether this replica could have a session. Nothing is written, so a standby may call this function.
pub async fn is_reachable(access: &Access) -> bool {
    let Ok(credentials) = access.credentials() else { return false };
    match Session::connect(access, credentials).await {
        Ok(session) => session.prove().await.is_ok(),
        Err(_) => false,
    }
}
