//! Reads the children of one election's path, and keeps a snapshot of them current.

mod write;

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use futures::{
    FutureExt, StreamExt, TryStreamExt,
    future::{BoxFuture, OptionFuture, Shared},
    stream,
};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    task::unconstrained,
    time::{sleep, sleep_until},
};
use zookeeper_client::{Error, OneshotWatcher, Stat};

use super::{capacity, ensemble::Ensemble, session::Session};
use crate::{
    api::{ProblemReason, Token, ZkPath},
    election::{
        Connection, Effect, Fault, FaultKind, Marker, Problem, ZooKeeper, remedies,
        seat::{Seat, Tag},
    },
};

/// How many bytes of a seat's payload are kept. That is more than the longest id that a member can have, and than any
/// id that the status shows.
const MAX_PAYLOAD: usize = 8192;
const MAX_CHILDREN: i32 = 10_000;
const READS_AT_ONCE: usize = 32;
const RETRY: Duration = Duration::from_millis(200);
const RETRY_REFUSED: Duration = Duration::from_secs(2);

pub struct Seats {
    ensemble: Ensemble,
    path: Arc<ZkPath>,
    election: Tag,
    /// Whether the election only observes. It then writes nothing, and needs no marker.
    observes: bool,
    snapshot: Mutex<Snapshot>,
    /// This lock is held across a read, or across a write and the read after it, so that an older snapshot never
    /// replaces a newer snapshot.
    turn: tokio::sync::Mutex<()>,
    /// This future is ready once ZooKeeper has told of a change since the last read. ZooKeeper sends that notice before
    /// the reply to any later proof.
    watch: Mutex<Option<Shared<BoxFuture<'static, ()>>>>,
    /// Asks `follow` to read again.
    must_reread: Notify,
}

#[derive(Default)]
struct Snapshot {
    session: Weak<Session>,
    children: Option<Arc<[Seat]>>,
    /// The path's stat at the time when the children were listed.
    stat: Option<Stat>,
    problem: Option<Problem>,
    last_token: Option<Token>,
    /// Whether some read in this session has found that no other session holds any of the election's seats.
    adopted: bool,
}

impl Snapshot {
    fn is_of(&self, session: &Arc<Session>) -> bool {
        self.session.as_ptr() == Arc::as_ptr(session)
    }

    fn is_path_missing(&self) -> bool {
        self.stat.is_none() && self.children.as_deref() == Some(&[])
    }
}

impl Seats {
    pub fn new(ensemble: Ensemble, path: ZkPath, election: Tag, observes: bool) -> Self {
        let path = Arc::new(path);
        ensemble.register(&path, !observes);
        Self {
            ensemble,
            path,
            election,
            observes,
            snapshot: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
            watch: Mutex::default(),
            must_reread: Notify::new(),
        }
    }

    pub fn path(&self) -> &ZkPath {
        &self.path
    }

    pub fn facts(&self) -> ZooKeeper {
        let (state, snapshot) = (self.ensemble.state.borrow(), self.snapshot.lock());
        let snapshot = state.session.as_ref().filter(|session| snapshot.is_of(session)).map(|_| &*snapshot);
        // While there is a session, a problem can only concern the marker. Without a session, a problem is no cause to
        // demote while the seats are safe.
        let affected = if state.session.is_some() { !self.observes } else { state.connection == Connection::Lost };
        let inherited_until = state.inherited_until.filter(|_| !snapshot.is_some_and(|snapshot| snapshot.adopted));
        let free_bytes = state.session.as_ref().map_or(0, |session| session.capacity.free_bytes());
        let made = state.session.as_ref().and_then(|session| session.fenced_at());
        ZooKeeper {
            connection: state.connection,
            private: self.ensemble.private,
            safe_until: inherited_until.unwrap_or(state.safe_until),
            short_timeout: state.short_timeout.filter(|_| !self.observes),
            path: Some(ZkPath::clone(&self.path)),
            children: snapshot.and_then(|snapshot| snapshot.children.clone()),
            is_path_missing: snapshot.is_some_and(Snapshot::is_path_missing),
            last_token: snapshot.and_then(|snapshot| snapshot.last_token),
            // Tokio's budget could make a watch that has fired look pending.
            are_children_current: self
                .watch
                .lock()
                .clone()
                .is_some_and(|it| unconstrained(it).now_or_never().is_none()),
            marker: made.map(|made| Marker { made, found: Some(state.proved).filter(|sent| *sent >= made) }),
            room: free_bytes / capacity::seat_bytes(&self.path),
            problem: state.problem.clone().filter(|_| affected).or_else(|| snapshot?.problem.clone()),
        }
    }

    /// Keeps the facts current, and notifies `changed` whenever the facts may have changed. The future never completes.
    pub async fn follow(&self, changed: &Notify) {
        let mut states = self.ensemble.state.clone();
        let relay = async {
            loop {
                let deadline = states.borrow().inherited_until.filter(|at| *at > Instant::now());
                tokio::select! {
                    ended = states.changed() => if ended.is_err() { break },
                    () = sleep_until(deadline.unwrap_or_else(Instant::now).into()), if deadline.is_some() => {}
                }
                changed.notify_one();
            }
        };
        let read = async {
            while let Some(session) = self.next_session().await {
                session.bound(self.follow_in(&session, changed)).await;
            }
        };
        futures::join!(relay, read, std::future::pending::<()>());
    }

    async fn next_session(&self) -> Option<Arc<Session>> {
        // A writer reads only after its marker has shut out the writers before it.
        let usable = |session: &Arc<Session>| self.observes || session.marker().is_some();
        self.ensemble
            .state
            .clone()
            .wait_for(|state| state.session.as_ref().is_some_and(usable))
            .await
            .ok()?
            .session
            .clone()
    }

    /// Reads the path again after each change. Only one-shot watches are used, because the ZooKeeper client does not
    /// restore a persistent watch after a reconnect.
    async fn follow_in(&self, session: &Arc<Session>, changed: &Notify) {
        loop {
            self.watch.lock().take();
            let turn = self.turn.lock().await;
            // The future is boxed, or else every election's task would always keep room for it.
            let mut read = self.read(session, true).boxed();
            if !self.snapshot.lock().is_of(session) {
                read = self.ensemble.for_adoption(read).boxed();
            }
            let read = read.await;
            let read = read.map(|watcher| watcher.map(|watcher| watcher.changed().map(drop).boxed().shared()));
            *self.watch.lock() = read.clone().ok().flatten();
            drop(turn);
            changed.notify_one();
            match read {
                Ok(Some(watch)) => tokio::select! {
                    () = watch => {}
                    () = self.must_reread.notified() => {}
                },
                Ok(None) => {}
                Err(fault) if fault.kind == FaultKind::Refused => sleep(RETRY_REFUSED).await,
                Err(_) => sleep(RETRY).await,
            }
        }
    }

    /// Reads the path, and replaces the snapshot.
    async fn read(&self, session: &Arc<Session>, watch: bool) -> Result<Option<OneshotWatcher>, Fault> {
        let old = Some(self.snapshot.lock())
            .filter(|snapshot| snapshot.is_of(session))
            .and_then(|snapshot| Some((snapshot.children.clone()?, snapshot.stat)));
        let (mut reason, mut remedy) = (ProblemReason::AccessDenied, remedies::MEND_ACL);
        let mut bounded = |stat: Option<Stat>| match stat {
            Some(stat) if stat.num_children > MAX_CHILDREN => {
                (reason, remedy) = (
                    ProblemReason::TooManySeats,
                    "Check that the path is an election's, and delete the children that are not needed.",
                );
                Err(Fault::new(FaultKind::Refused, format!("it has more children than the limit of {MAX_CHILDREN}")))
            }
            _ => Ok(()),
        };
        let mut last_token = old.as_ref().and_then(|_| self.snapshot.lock().last_token);
        let read = async {
            if old.is_none() {
                // The sync comes first, because this server may not have seen a write whose reply was lost.
                let (client, path) = (&session.client, self.path.as_str());
                let record =
                    (self.ensemble.private && !self.observes).then(|| self.ensemble.tokens.last_on(session, path));
                let (synced, stat, record) =
                    futures::join!(client.sync("/"), client.check_stat(path), OptionFuture::from(record));
                bounded(synced.and(stat)?)?;
                last_token = record.transpose()?.flatten();
            }
            let (names, stat, watcher) = self.list(session, watch).await?;
            bounded(stat)?;
            if self.observes && stat.is_some_and(|stat| stat.ephemeral_owner != 0) {
                let (seats, watcher) = self.single_node(session).await?;
                return Ok((seats, None, watcher));
            }
            let known =
                old.as_ref().map(|(seats, old_stat)| unchanged(seats, old_stat.zip(stat), &names)).unwrap_or_default();
            let seats = stream::iter(names).map(|name| self.seat(session, known.get(name.as_str()).copied(), name));
            let seats: Vec<Option<Seat>> = seats.buffered(READS_AT_ONCE).try_collect().await?;
            Ok((seats.into_iter().flatten().collect(), stat, watcher))
        };
        let read: Result<(Arc<[Seat]>, _, _), Fault> = read.await;
        let mut snapshot = self.snapshot.lock();
        *snapshot = Snapshot {
            session: Arc::downgrade(session),
            adopted: snapshot.is_of(session) && snapshot.adopted,
            ..Snapshot::default()
        };
        match read {
            Ok((children, stat, watcher)) => {
                let held = self.ours(&children).filter(|seat| seat.held).count();
                session.capacity.record(self.election, held * capacity::seat_bytes(&self.path));
                snapshot.adopted |= held == self.ours(&children).count();
                (snapshot.children, snapshot.stat, snapshot.last_token) = (Some(children), stat, last_token);
                Ok(watcher)
            }
            Err(fault) => {
                let message = format!("cannot read {}: {}", self.path, fault.message);
                snapshot.problem =
                    (fault.kind == FaultKind::Refused).then(|| Problem::new(reason, Effect::Halts, message, remedy));
                Err(fault)
            }
        }
    }

    fn ours<'a>(&self, children: &'a [Seat]) -> impl Iterator<Item = &'a Seat> {
        children.iter().filter(|seat| seat.occupant(self.election).is_some())
    }

    /// Lists the children. A path that does not exist has no children. No watcher is returned if the path was created
    /// during the call.
    async fn list(
        &self,
        session: &Session,
        watch: bool,
    ) -> Result<(Vec<String>, Option<Stat>, Option<OneshotWatcher>), Error> {
        let (client, path) = (&session.client, self.path.as_str());
        let listed = if watch {
            client.get_and_watch_children(path).await.map(|(names, stat, watcher)| (names, Some(stat), Some(watcher)))
        } else {
            client.get_children(path).await.map(|(names, stat)| (names, Some(stat), None))
        };
        match listed {
            Err(Error::NoNode) if watch => {
                let (stat, watcher) = client.check_and_watch_stat(path).await?;
                Ok((Vec::new(), None, stat.is_none().then_some(watcher)))
            }
            Err(Error::NoNode) => Ok((Vec::new(), None, None)),
            listed => listed,
        }
    }

    /// Reads a path that is itself the lock. No watcher is returned if the path has just been deleted.
    async fn single_node(&self, session: &Session) -> Result<(Arc<[Seat]>, Option<OneshotWatcher>), Error> {
        match session.client.get_and_watch_data(self.path.as_str()).await {
            Ok((data, stat, watcher)) => {
                Ok(([seat(session, String::new(), &data, stat).single_node()].into(), Some(watcher)))
            }
            Err(Error::NoNode) => Ok((Arc::default(), None)),
            Err(error) => Err(error),
        }
    }

    async fn seat(&self, session: &Session, known: Option<&Seat>, name: String) -> Result<Option<Seat>, Error> {
        if let Some(seat) = known {
            return Ok(Some(seat.clone()));
        }
        match session.client.get_data(&self.path.child(&name)).await {
            Ok((data, stat)) => Ok(Some(seat(session, name, &data, stat))),
            Err(Error::NoNode) => Ok(None),
            // A seat that the operator may not read still has its place in the queue. For an observer, such a seat is
            // an error.
            Err(Error::NoAuth) if !self.observes => Ok(Some(Seat { name, ..Seat::default() })),
            Err(error) => Err(error),
        }
    }
}

fn seat(session: &Session, name: String, data: &[u8], stat: Stat) -> Seat {
    Seat {
        name,
        payload: data[..data.len().min(MAX_PAYLOAD)].to_vec(),
        held: stat.ephemeral_owner == session.client.session_id().0,
        is_ephemeral: stat.ephemeral_owner != 0,
        czxid: stat.czxid,
        written: Timestamp::from_millisecond(stat.mtime).unwrap_or_default(),
    }
}

/// Returns the seats that need not be read again, by name.
///
/// The path's `cversion` counts every creation and deletion of a child. If the names that came and went do not account
/// for the whole count, some seat may have been replaced under its old name.
fn unchanged<'a>(seats: &'a [Seat], stats: Option<(Stat, Stat)>, names: &[String]) -> BTreeMap<&'a str, &'a Seat> {
    let known: BTreeMap<&str, &Seat> = seats.iter().map(|seat| (seat.name.as_str(), seat)).collect();
    let kept = names.iter().filter(|name| known.contains_key(name.as_str())).count();
    let changes =
        stats.filter(|(old, new)| old.czxid == new.czxid).map(|(old, new)| new.cversion.wrapping_sub(old.cversion));
    if changes == i32::try_from(seats.len() + names.len() - 2 * kept).ok() { known } else { BTreeMap::new() }
}
