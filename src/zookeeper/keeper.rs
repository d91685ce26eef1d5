//! Keeps one session with an ensemble, and replaces the session when it can no longer be shown to be alive.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use backon::{ExponentialBuilder, Retryable};
use tokio::{
    sync::watch,
    time::{sleep, sleep_until},
};
use tracing::{debug, info, warn};
use zookeeper_client::SessionState;

use super::{
    access::Access,
    opener::{Opened, Opener},
    session::{Session, SessionError},
    state::EnsembleState,
    timing,
};
use crate::{election::Connection, fencing::authority};

/// How often a session in use is checked for a reason to replace it.
const REVIEW_EVERY: Duration = Duration::from_secs(1);

pub struct Keeper {
    pub opener: Opener,
    pub state: watch::Sender<EnsembleState>,
}

/// Why a session was given up.
#[derive(Debug, PartialEq)]
enum SessionEnd {
    /// The next session is open already.
    Replaced,
    /// The session's marker is gone.
    Fenced,
    Expired,
    /// The client has reconnected, and the server has refused it. The session and its seats live on until the timeout.
    ///
    /// A server that requires SASL refuses every client that reconnects with watches, because `zookeeper-client` 0.11
    /// sends the watches before the login has ended. A new session has no watches yet.
    Refused,
    /// No round trip succeeded in time. The session may still be alive on the server.
    Unproved,
}

impl Keeper {
    pub async fn run(self) {
        let mut connection = Connection::Connected;
        let (mut next, mut unproved): (Option<Opened>, Option<Arc<Session>>) = (None, None);
        loop {
            if next.is_none() {
                next = tokio::select! {
                    opened = self.open() => opened,
                    () = self.announce_loss() => None,
                };
            }
            // The unproved session was left running until now. If it came back, its seats have a whole timeout in which
            // to be adopted.
            drop(unproved.take());
            let Some((session, sent)) = next.take() else { return };
            let (session, granted) = (Arc::new(session), |session: &Session| session.client.session_timeout());
            info!(timeout = ?granted(&session), "connected");
            self.state.send_replace(EnsembleState {
                connection,
                safe_until: session.safe_until(sent),
                inherited_until: session.inherited_until(sent),
                proved: sent,
                session: Some(session.clone()),
                short_timeout: Some(granted(&session)).filter(|granted| *granted < authority::SHORTEST_SESSION),
                problem: None,
            });

            let end = tokio::select! {
                end = self.keep_alive(&session) => end,
                end = self.fence_when_needed(&session) => end,
                opened = self.replace(&session) => {
                    next = Some(opened);
                    SessionEnd::Replaced
                }
            };
            match end {
                SessionEnd::Replaced => {}
                SessionEnd::Fenced if !self.opener.authority.is_held() => {
                    info!("another replica has taken over the seats")
                }
                SessionEnd::Fenced => warn!("this replica's marker was deleted; opening a new session"),
                SessionEnd::Expired => warn!("the session has expired"),
                SessionEnd::Refused => info!("ZooKeeper has refused to resume the session; opening a new session"),
                SessionEnd::Unproved => warn!("ZooKeeper has not answered for so long that the session may expire"),
            }
            self.state.send_modify(|state| {
                state.session = None;
                state.connection = match end {
                    SessionEnd::Replaced => state.connection,
                    SessionEnd::Fenced | SessionEnd::Refused => Connection::Suspended,
                    SessionEnd::Expired | SessionEnd::Unproved => Connection::Lost,
                };
                connection = if state.connection.is_up() { state.connection } else { Connection::Reconnected };
            });
            session.abandon();
            unproved = (end == SessionEnd::Unproved).then_some(session);
        }
    }

    /// Gives the session its marker once something is to be written. Returns if the tenure ends before the marker is
    /// made, since no later writer could then end the session.
    async fn fence_when_needed(&self, session: &Session) -> SessionEnd {
        let (mut last_warning, mut paths) = (String::new(), self.opener.paths.clone());
        if session.marker().is_none() && !session.finds_markers(&self.opener.marker_folder).await {
            tokio::select! {
                _ = paths.wait_for(|paths| paths.written().next().is_some()) => {}
                () = self.opener.authority.ended() => {}
            }
        }
        // A marker made without the Lease would shut out the replica that has it.
        while session.marker().is_none() && self.opener.authority.regained().await {
            let error = session.fence(&self.opener.marker_folder).await.err();
            let failed = error.is_some();
            self.report(error.as_ref(), &mut last_warning);
            if failed {
                sleep(self.opener.access.slowest_retry).await;
            }
        }
        // The marker is not part of the watched state, so the elections that wait for it must be woken explicitly.
        self.state.send_modify(|_| {});
        if session.marker().is_none() {
            return SessionEnd::Fenced;
        }
        // The offset is read now, so that no handover has to wait for it. If the read fails, the first handover that
        // needs a token tries again.
        let _ = self.opener.tokens.offset(session, None).await;
        std::future::pending().await
    }

    fn report(&self, error: Option<&SessionError>, last_warning: &mut String) {
        error.iter().for_each(|error| warn_once(last_warning, error.message().to_owned()));
        let problem = match error {
            Some(SessionError::Lasting(problem)) => Some(problem.clone()),
            _ => None,
        };
        self.state.send_if_modified(|state| std::mem::replace(&mut state.problem, problem) != state.problem);
    }

    /// Opens a new session beside `session`, once the credentials have changed or a proof is overdue. The old session
    /// goes on until the new session is open. So a bad rotation harms nothing, and a server that is cut off costs no
    /// term.
    async fn replace(&self, session: &Session) -> Opened {
        let timeout = session.client.session_timeout();
        let (mut last_warning, opened, access) = (String::new(), Instant::now(), &self.opener.access);
        loop {
            // Adopting many seats can make a round trip slow, so a young session is left alone.
            let hurries = opened.elapsed() > timeout / 3 && access.private && access.servers.contains(',');
            if hurries {
                if let Some(opened) = self.outrun(session).await {
                    return opened;
                }
            } else {
                sleep(REVIEW_EVERY).await;
            }
            let proved = self.state.borrow().proved;
            let overdue = proved.elapsed() > timing::proof_interval(timeout) + timing::silence(timeout) / 2;
            let attempt = match self.opener.credentials() {
                _ if !self.opener.authority.is_held() => continue,
                _ if overdue && hurries => continue,
                _ if overdue => self.opener.open(session.credentials.clone(), Some(session)).await,
                Ok(credentials) if credentials == session.credentials => continue,
                Ok(credentials) => self.opener.rotate(session, credentials).await,
                Err(error) => Err(error),
            };
            match attempt {
                Ok(opened) => return opened,
                Err(_) if overdue => {}
                Err(error) => warn_once(&mut last_warning, format!("keeping the old credentials: {}", error.message())),
            }
        }
    }

    /// Waits for the next round trip. If that is late, returns a new session that has connected before its answer came.
    async fn outrun(&self, session: &Session) -> Option<Opened> {
        let proved = self.state.borrow().proved;
        let due = proved + session.proof_interval().min(timing::PROVE_AT_LEAST_EVERY);
        sleep_until((due.max(Instant::now()) + timing::TRY_ANOTHER_SERVER_AFTER).into()).await;
        let is_late = || self.state.borrow().proved == proved && self.opener.authority.is_held();
        is_late().then_some(())?;
        // While the servers elect a leader, they refuse connections, and an attempt ends up waiting for the lost server.
        let connect = Session::connect(&self.opener.access, session.credentials.clone());
        let other = tokio::time::timeout(REVIEW_EVERY / 2, connect).await.ok()?.ok()?;
        is_late().then_some(())?;
        self.opener.take_up(other, Some(session)).await.ok()
    }

    /// Announces that the connection is lost once the seats are no longer safe. The future never completes.
    async fn announce_loss(&self) {
        let safe_until = self.state.borrow().safe_until;
        sleep_until(safe_until.into()).await;
        self.announce(Connection::Lost);
        std::future::pending::<()>().await;
    }

    fn announce(&self, connection: Connection) {
        self.state.send_if_modified(|state| std::mem::replace(&mut state.connection, connection) != connection);
    }

    /// Tries to open a session until that succeeds, or until the authority is over.
    async fn open(&self) -> Option<Opened> {
        let (opener, mut last_warning) = (&self.opener, String::new());
        let attempt = || async {
            if !opener.authority.regained().await {
                return Ok(None);
            }
            opener.open(opener.credentials()?, None).await.map(Some)
        };
        let Access { first_retry, slowest_retry, .. } = opener.access;
        let retries = ExponentialBuilder::new().with_min_delay(first_retry).with_max_delay(slowest_retry);
        let opened = attempt
            .retry(retries.with_jitter().without_max_times())
            // The jitter comes on top of the longest delay.
            .adjust(|_, pause| pause.min(Some(slowest_retry)))
            .notify(|error: &SessionError, _| self.report(Some(error), &mut last_warning));
        opened.await.ok().flatten()
    }

    async fn keep_alive(&self, session: &Session) -> SessionEnd {
        let mut states = session.client.state_watcher();
        loop {
            let (sent, safe_until) = (Instant::now(), self.state.borrow().safe_until);
            let next = match tokio::time::timeout_at(safe_until.into(), session.prove()).await {
                Err(_) => return SessionEnd::Unproved,
                Ok(Ok(false)) => return SessionEnd::Fenced,
                Ok(Ok(true)) => {
                    self.state.send_if_modified(|state| {
                        let earliest = state.inherited_until.unwrap_or(safe_until);
                        (state.safe_until, state.proved) = (session.safe_until(sent), sent);
                        state.inherited_until = session.inherited_until(sent);
                        // An election that looked after the old deadline had passed took the session for lost, and must
                        // look again.
                        Instant::now() >= earliest
                    });
                    if self.state.borrow().connection == Connection::Suspended {
                        info!("reconnected");
                        self.announce(Connection::Reconnected);
                    }
                    sent + session.proof_interval().min(timing::PROVE_AT_LEAST_EVERY)
                }
                Ok(Err(_)) => {
                    self.suspend();
                    Instant::now() + self.opener.access.first_retry.min(session.proof_interval())
                }
            };
            match states.peek_state() {
                SessionState::AuthFailed => return SessionEnd::Refused,
                state if state.is_terminated() => return SessionEnd::Expired,
                _ => {}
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

/// Warns once for each new message.
fn warn_once(last: &mut String, message: String) {
    if *last == message {
        debug!("{message}");
    } else {
        warn!("{message}");
        *last = message;
    }
}
