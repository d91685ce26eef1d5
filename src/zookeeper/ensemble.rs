//! Keeps one session with an ensemble, and replaces it when it can no longer be shown to be alive.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::{
    sync::watch,
    time::{sleep, sleep_until, timeout},
};
use tracing::{Instrument, debug, info, info_span, warn};
use zookeeper_client::{Error, SessionState};

use super::{Access, fault, session::Session, timing};
use crate::{
    authority::{self, Authority},
    election::{Connection, FaultKind, Problem},
};

/// A handle on the task that keeps the session.
#[derive(Clone)]
pub struct Ensemble(pub(super) watch::Receiver<State>);

#[derive(Clone)]
pub(super) struct State {
    pub connection: Connection,
    /// It moves on without waking anyone. Running out changes `connection`, which does.
    pub safe_until: Instant,
    pub session: Option<Arc<Session>>,
    pub short_timeout: Option<Duration>,
    pub problem: Option<Problem>,
}

struct Keeper {
    access: Access,
    marker_folder: String,
    authority: Authority,
    state: watch::Sender<State>,
}

/// Why a session was given up.
#[derive(Debug, PartialEq)]
enum End {
    /// Its marker is gone.
    Fenced,
    Expired,
    /// No round trip succeeded in time. The server may yet know it.
    Unproved,
}

impl Ensemble {
    /// The task outlives the authority: it keeps the seats alive until the next writer has taken over.
    pub fn start(name: &str, access: Access, installation: &str, authority: Authority) -> Self {
        // The writer before proved its session at most a Lease's duration ago, so its seats are safe a little longer.
        let safe_until = Instant::now() + timing::grace(access.session_timeout);
        let (state, handle) = watch::channel(State {
            connection: Connection::Connecting,
            safe_until,
            session: None,
            short_timeout: None,
            problem: None,
        });
        let keeper = Keeper { marker_folder: access.marker_path.child(installation), access, authority, state };
        tokio::spawn(keeper.run().instrument(info_span!(parent: None, "zookeeper", ensemble = name)));
        Self(handle)
    }
}

impl Keeper {
    async fn run(self) {
        let mut greeting = Connection::Connected;
        let mut previous: Option<Arc<Session>> = None;
        loop {
            let opened = tokio::select! {
                opened = self.open() => opened,
                () = self.announce_loss() => None,
            };
            // An unproved session was left running until now: if it came back, it kept its seats for this one to adopt.
            drop(previous.take());
            let Some((session, sent)) = opened else { return };
            info!(timeout = ?session.client.session_timeout(), "connected");
            let session = Arc::new(session);
            let safe_until = session.safe_until(sent);
            self.state.send_replace(State {
                connection: greeting,
                safe_until,
                session: Some(session.clone()),
                short_timeout: Some(session.client.session_timeout())
                    .filter(|granted| *granted < authority::SHORTEST_SESSION),
                problem: None,
            });
            greeting = Connection::Reconnected;

            let end = self.keep_alive(&session).await;
            match end {
                End::Fenced if !self.authority.is_held() => info!("another replica has taken over the seats"),
                End::Fenced => warn!("this replica's marker was deleted; opening a new session"),
                End::Expired => warn!("the session has expired"),
                End::Unproved => warn!("ZooKeeper has not answered for so long that the session may expire"),
            }
            self.state.send_modify(|state| {
                state.session = None;
                state.connection = if end == End::Fenced { Connection::Suspended } else { Connection::Lost };
            });
            session.abandon();
            previous = (end == End::Unproved).then_some(session);
        }
    }

    /// Never returns.
    async fn announce_loss(&self) {
        let safe_until = self.state.borrow().safe_until;
        sleep_until(safe_until.into()).await;
        self.announce(Connection::Lost);
        std::future::pending::<()>().await;
    }

    fn announce(&self, connection: Connection) {
        self.state.send_if_modified(|state| std::mem::replace(&mut state.connection, connection) != connection);
    }

    /// Tries until it has a session and the time at which its proof was sent, or until the authority is over.
    async fn open(&self) -> Option<(Session, Instant)> {
        let Access { first_retry, slowest_retry, .. } = self.access;
        let retries = ExponentialBuilder::new().with_min_delay(first_retry).with_max_delay(slowest_retry);
        let mut last_error = String::new();
        for pause in retries.with_jitter().without_max_times().build() {
            if !self.authority.regained().await {
                break;
            }
            let fault = match self.try_open().await {
                Ok(opened) => return Some(opened),
                Err(error) => fault(&error),
            };
            let (message, refused) = match fault.kind {
                FaultKind::Refused => {
                    (format!("cannot create the marker under {}: {}", self.access.marker_path, fault.message), true)
                }
                _ => (format!("cannot connect to {}: {}", self.access.servers, fault.message), false),
            };
            if message == last_error {
                debug!("{message}");
            } else {
                warn!("{message}");
            }
            let problem = refused.then(|| Problem { reason: "AccessDenied", message: message.clone() });
            self.state.send_if_modified(|state| std::mem::replace(&mut state.problem, problem) != state.problem);
            last_error = message;
            sleep(pause.min(slowest_retry)).await;
        }
        None
    }

    async fn try_open(&self) -> Result<(Session, Instant), Error> {
        let client = Session::connect(&self.access).await?;
        // Connecting can take long, and a marker made without the Lease would shut out the replica that has it.
        if !self.authority.is_held() {
            return Err(Error::Timeout);
        }
        let sent = Instant::now();
        let fenced = timeout(client.session_timeout() / 2, Session::fence(client, &self.marker_folder)).await;
        Ok((fenced.unwrap_or(Err(Error::Timeout))?, sent))
    }

    async fn keep_alive(&self, session: &Session) -> End {
        let mut states = session.client.state_watcher();
        loop {
            let (sent, safe_until) = (Instant::now(), self.state.borrow().safe_until);
            let next = match tokio::time::timeout_at(safe_until.into(), session.prove()).await {
                Err(_) => return End::Unproved,
                Ok(Ok(false)) => return End::Fenced,
                Ok(Ok(true)) => {
                    self.state.send_if_modified(|state| {
                        state.safe_until = session.safe_until(sent);
                        // Whoever looked after the old deadline took the session for lost, and must look again.
                        Instant::now() >= safe_until
                    });
                    if self.state.borrow().connection == Connection::Suspended {
                        info!("reconnected");
                        self.announce(Connection::Reconnected);
                    }
                    sent + session.proof_interval()
                }
                Ok(Err(_)) => {
                    self.suspend();
                    Instant::now() + self.access.first_retry.min(session.proof_interval())
                }
            };
            if states.peek_state().is_terminated() {
                return End::Expired;
            }
            tokio::select! {
                () = sleep_until(next.into()) => {}
                state = states.changed() => if state != SessionState::SyncConnected {
                    self.suspend();
                },
            }
        }
    }

    fn suspend(&self) {
        if self.state.borrow().connection.is_up() {
            warn!("the connection dropped");
            self.announce(Connection::Suspended);
        }
    }
}
