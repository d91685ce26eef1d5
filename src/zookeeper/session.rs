//! A session, and the marker that lets it write.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicI64, Ordering},
    },
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use zookeeper_client::{Acl, Acls, AuthId, Client, CreateMode, CreateOptions, Error, MultiWriter};

use super::{
    access::Access,
    capacity::Capacity,
    credentials::{AuthScheme, Credentials},
    handshake, timing,
};
use crate::{
    api::ProblemReason,
    election::{Effect, Fault, FaultKind, Problem},
};

const HEDGE_AFTER: Duration = Duration::from_millis(100);
const HEDGES: u32 = 20;
const SASL_REMEDY: &str = "Check the username and the password, and that the server has SASL set up. After 3.9.5, \
                           ZooKeeper accepts DIGEST-MD5 only with zookeeper.fips-mode=false.";

pub struct Session {
    pub client: Client,
    pub credentials: Credentials,
    pub capacity: Capacity,
    /// The path of this writer's marker, and when the marker was made. A later writer deletes the marker, and from then
    /// on no seat write in this session succeeds. A session that only observes has no marker.
    marker: OnceLock<(String, Instant)>,
    /// The offset as it was last read or written. A write that takes a token checks that the offset is unchanged.
    pub offset: tokio::sync::Mutex<Option<Offset>>,
    /// The latest known zxid, starting with the zxid of the marker's creation.
    zxid: AtomicI64,
    acl: Vec<Acl>,
    opened: Instant,
    abandoned: CancellationToken,
}

/// What is added to a zxid to make a token.
#[derive(Clone, Copy, PartialEq)]
pub struct Offset {
    pub value: i64,
    /// When the offset's znode was created.
    pub created: i64,
    /// The version of the offset's znode, or `None` if the session may not read the znode.
    pub version: Option<i32>,
}

/// Why there is no session.
pub enum SessionError {
    Transient(String),
    Lasting(Problem),
}

impl SessionError {
    pub fn message(&self) -> &str {
        match self {
            Self::Transient(message) | Self::Lasting(Problem { message, .. }) => message,
        }
    }

    pub fn lasting(reason: ProblemReason, message: impl Into<String>, remedy: &str) -> Self {
        Self::Lasting(Problem::new(reason, Effect::Halts, message, remedy))
    }

    pub fn bad_credentials(why: String) -> Self {
        Self::lasting(ProblemReason::BadCredentials, why, "Mend the Secret that the ensemble's auth or tls names.")
    }
}

impl Session {
    /// Connects to the ensemble. The ZooKeeper client tries the servers one by one in random order, and waits seconds
    /// for a silent server. A new writer cannot wait so long, so more attempts are started while an attempt hangs.
    pub async fn connect(access: &Access, credentials: Credentials) -> Result<Self, SessionError> {
        let connector = Client::connector()
            // Dropping the session, or exiting, leaves its seats for the next writer to adopt.
            .with_detached()
            .with_fail_eagerly()
            .with_session_timeout(access.session_timeout)
            .with_connection_timeout(timing::silence(access.session_timeout));
        let connector = credentials.apply(connector).map_err(SessionError::bad_credentials)?;
        let attempt = async |index: u32| {
            sleep(HEDGE_AFTER * index).await;
            // `connect` would stay in plaintext, whatever TLS options it had been given.
            match access.tls {
                Some(_) => connector.clone().secure_connect(&access.servers).await,
                None => connector.clone().connect(&access.servers).await,
            }
        };
        let attempts = if access.servers.contains(',') { HEDGES } else { 1 };
        let mut attempts: FuturesUnordered<_> = (0..attempts).map(attempt).collect();
        let connected =
            timeout(access.connection_timeout, attempts.next()).await.ok().flatten().unwrap_or(Err(Error::Timeout));
        drop(attempts);

        let refused = || {
            SessionError::lasting(
                ProblemReason::AuthFailed,
                "ZooKeeper refused the credentials",
                match credentials.scheme() {
                    _ if access.generated_password.is_some() => {
                        "Wait. The bundled servers restart by themselves, a few minutes after their password has changed."
                    }
                    Some(AuthScheme::Sasl) => SASL_REMEDY,
                    _ => "Check the username and the password.",
                },
            )
        };
        let unreachable = |error| SessionError::Transient(format!("cannot connect to {}: {error}", access.servers));
        let client = match connected {
            Ok(client) => client,
            Err(Error::AuthFailed) => return Err(refused()),
            Err(error) => {
                let cause = handshake::diagnose(&access.servers, &credentials).await;
                return Err(cause.map_or_else(
                    || unreachable(error),
                    |(cause, remedy)| SessionError::lasting(ProblemReason::TlsFailed, cause, remedy),
                ));
            }
        };
        // The bundled servers' password only keeps others out, so a server that does not ask for it will do.
        if credentials.scheme() == Some(AuthScheme::Sasl) && access.generated_password.is_none() {
            // A server without SASL lets the client in all the same, as nobody.
            match timeout(access.connection_timeout, client.list_auth_users()).await.unwrap_or(Err(Error::Timeout)) {
                Ok(users) if users.iter().any(|user| user.scheme() == "sasl") => {}
                Ok(_) => {
                    return Err(SessionError::lasting(
                        ProblemReason::AuthFailed,
                        "ZooKeeper did not accept the SASL login",
                        SASL_REMEDY,
                    ));
                }
                Err(Error::AuthFailed) => return Err(refused()),
                Err(error) => return Err(unreachable(error)),
            }
        }
        Ok(Self {
            client,
            credentials,
            capacity: Capacity::default(),
            marker: OnceLock::new(),
            offset: tokio::sync::Mutex::default(),
            zxid: AtomicI64::default(),
            acl: access.acl.entries(),
            opened: Instant::now(),
            abandoned: CancellationToken::new(),
        })
    }

    /// Creates this writer's marker, and then deletes the markers of earlier writers.
    pub async fn fence(&self, folder: &str) -> Result<(), SessionError> {
        // Sequence numbers start again when ZooKeeper loses its data, so they alone do not tell writers apart.
        let prefix = format!("writer-{}-", uuid::Uuid::new_v4().simple());
        let fence = async {
            let client = &self.client;
            self.make_path(folder).await?;
            let (stat, sequence) = client
                .create(&format!("{folder}/{prefix}"), &[], &self.options(CreateMode::EphemeralSequential))
                .await?;
            self.saw_zxid(stat.czxid);
            for other in client.list_children(folder).await?.iter().filter(|name| !name.starts_with(&prefix)) {
                match client.delete(&format!("{folder}/{other}"), None).await {
                    Ok(()) | Err(Error::NoNode) => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(format!("{folder}/{prefix}{sequence}"))
        };
        let fenced = timeout(self.client.session_timeout() / 2, fence).await.unwrap_or(Err(Error::Timeout));
        let marker = fenced.map_err(|error| {
            let fault = Fault::from(error);
            let message = format!("cannot create the operator's marker under markerPath: {}", fault.message);
            match (fault.kind, self.credentials.scheme()) {
                // The server accepts any digest password, and takes a wrong password for another user.
                (FaultKind::Refused, Some(AuthScheme::Digest)) => SessionError::lasting(
                    ProblemReason::AccessDenied,
                    message, "Check the password, since a wrong digest password looks like this too. Then check the ACL of markerPath.",
                ),
                (FaultKind::Refused, _) => SessionError::lasting(ProblemReason::AccessDenied, message, "Mend the ACL of markerPath in ZooKeeper, or give the ensemble credentials with its setting auth."),
                _ => SessionError::Transient(message),
            }
        })?;
        self.marker.get_or_init(|| (marker, Instant::now()));
        Ok(())
    }

    pub fn marker(&self) -> Option<&str> {
        self.marker.get().map(|(path, _)| path.as_str())
    }

    /// Returns the time by which the markers of earlier writers had been deleted.
    pub fn fenced_at(&self) -> Option<Instant> {
        self.marker.get().map(|(_, at)| *at)
    }

    pub fn zxid(&self) -> i64 {
        self.zxid.load(Ordering::SeqCst)
    }

    pub fn saw_zxid(&self, zxid: i64) {
        self.zxid.fetch_max(zxid, Ordering::SeqCst);
    }

    /// Returns false only if ZooKeeper refuses to read the path. A timeout or any other error gives true.
    pub async fn may_read(&self, path: &str) -> bool {
        !matches!(timeout(self.client.session_timeout() / 4, self.client.get_data(path)).await, Ok(Err(Error::NoAuth)))
    }

    /// Returns whether an earlier writer has a marker. Such a writer keeps its seats alive until its marker is deleted.
    pub async fn finds_markers(&self, folder: &str) -> bool {
        let stat = timeout(self.client.session_timeout() / 4, self.client.check_stat(folder)).await;
        matches!(stat, Ok(Ok(Some(stat))) if stat.num_children > 0)
    }

    pub fn options(&self, mode: CreateMode) -> CreateOptions<'_> {
        mode.with_acls(Acls::new(&self.acl))
    }

    /// Creates the path if it is missing. The path is looked up first, because even an attempt to create an existing
    /// node needs the right to create it.
    pub async fn make_path(&self, path: &str) -> Result<(), Error> {
        match self.client.check_stat(path).await? {
            Some(_) => Ok(()),
            None => self.client.mkdir(path, &self.options(CreateMode::Persistent)).await,
        }
    }

    /// Gives `new` the rights of `old`, wherever the ACL of one of `paths` or of an ancestor names `old`. `old` keeps
    /// its rights only if `share` is true. A node that this session may not change is left to its owner.
    pub async fn pass_on_rights(&self, paths: &[String], old: &AuthId, new: &AuthId, share: bool) {
        let ancestors = |path: &'_ String| {
            path.match_indices('/')
                .skip(1)
                .map(|(at, _)| path[..at].to_owned())
                .chain([path.clone()])
                .collect::<Vec<_>>()
        };
        let nodes: std::collections::BTreeSet<String> = paths.iter().flat_map(ancestors).collect();
        let pass_on = async |node: &String| {
            let (acl, stat) = self.client.get_acl(node).await.ok()?;
            let granted = acl.iter().find(|entry| entry.auth_id() == old)?.permission();
            let kept = acl.iter().filter(|entry| entry.auth_id() != new && (share || entry.auth_id() != old)).cloned();
            let acl: Vec<Acl> = kept.chain([Acl::new(granted, new.clone())]).collect();
            self.client.set_acl(node, &acl, Some(stat.aversion)).await.ok()
        };
        let _ = timeout(self.client.session_timeout() / 4, futures::future::join_all(nodes.iter().map(pass_on))).await;
    }

    /// Begins a multi whose first operation checks the marker.
    pub fn guarded(&self) -> Result<MultiWriter<'_>, Error> {
        let mut multi = self.client.new_multi_writer();
        multi.add_check_version(self.marker().ok_or(Error::NoAuth)?, -1)?;
        Ok(multi)
    }

    /// Makes a round trip through the ensemble's leader, and returns whether the marker is still there.
    ///
    /// Being connected proves nothing: a server that is cut from its quorum answers reads and pings for a while.
    pub async fn prove(&self) -> Result<bool, Error> {
        let (synced, marker) =
            futures::join!(self.client.sync("/"), self.client.check_stat(self.marker().unwrap_or("/")));
        match synced.and(marker) {
            // An observer need not be allowed to read the root.
            Err(Error::NoAuth) if self.marker().is_none() => Ok(true),
            marker => marker.map(|stat| stat.is_some()),
        }
    }

    pub fn proof_interval(&self) -> Duration {
        timing::proof_interval(self.client.session_timeout())
    }

    pub fn safe_until(&self, sent: Instant) -> Instant {
        sent + timing::proof_validity(self.client.session_timeout())
    }

    /// Returns until when a proof covers the seats that the previous session still holds. The result is `None` once
    /// this session has had time to adopt those seats.
    pub fn inherited_until(&self, sent: Instant) -> Option<Instant> {
        let young = sent < self.opened + self.proof_interval();
        young.then(|| sent + timing::first_validity(self.client.session_timeout()))
    }

    pub fn abandon(&self) {
        self.abandoned.cancel();
    }

    /// Runs `work` for as long as the session is in use.
    ///
    /// Requests get no timeout of their own, because a request that is given up on is still sent after a reconnect.
    /// When the whole session is given up on, the next session deletes this session's marker before it reads anything.
    pub async fn bound<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.abandoned.cancelled() => None,
            result = work => Some(result),
        }
    }
}
