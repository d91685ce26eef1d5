//! Reads the children of one election's path, and keeps a snapshot of them current.

mod children;
mod path;
mod snapshot;
mod write;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use futures::{
    FutureExt,
    future::{BoxFuture, OptionFuture, Shared},
};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, Semaphore},
    task::unconstrained,
    time::{sleep, sleep_until},
};
use zookeeper_client::{Error, OneshotWatcher, Stat};

use self::snapshot::{Children, Snapshot, read_seat};
use super::{
    capacity::{self, Holder},
    ensemble::Ensemble,
    session::Session,
};
use crate::{
    api::{Mode, ProblemReason, ZkPath},
    election::{
        Connection, Effect, Election, Fault, FaultKind, Marker, Problem, ZooKeeper, remedies,
        seat::{Seat, Tag},
    },
};

const RETRY: Duration = Duration::from_millis(200);
const RETRY_REFUSED: Duration = Duration::from_secs(2);

pub struct Seats {
    ensemble: Ensemble,
    path: ZkPath,
    /// Whether the ensemble still counts this election among the users of the path.
    uses_path: AtomicBool,
    holder: Holder,
    allowance: Arc<Semaphore>,
    /// Whether the election may not use the path. It then reads only its own seats, in order to remove them.
    is_shut_out: AtomicBool,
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

impl Seats {
    pub fn new(ensemble: Ensemble, path: ZkPath, election: &Election) -> Self {
        let observes = election.spec.mode == Mode::Observe;
        let holder =
            Holder { namespace: Tag::of_bytes(election.namespace.as_bytes()), election: Tag::of(&election.uid) };
        ensemble.paths.send_modify(|paths| paths.enter(path.as_str(), observes));
        Self {
            allowance: ensemble.allowance(holder.namespace),
            is_shut_out: AtomicBool::default(),
            ensemble,
            path,
            uses_path: AtomicBool::new(true),
            holder,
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

    /// An election that is shut out of the path sees only its own seats.
    pub fn facts(&self, is_shut_out: bool) -> ZooKeeper {
        if self.is_shut_out.swap(is_shut_out, Ordering::Relaxed) != is_shut_out {
            self.must_reread.notify_one();
        }
        let (state, snapshot) = (self.ensemble.state.borrow(), self.snapshot.lock());
        let snapshot = state.session.as_ref().filter(|session| snapshot.is_of(session)).map(|_| &*snapshot);
        // While there is a session, a problem can only concern the marker. Without a session, a problem is no cause to
        // demote while the seats are safe.
        let affected = if state.session.is_some() { !self.observes } else { state.connection == Connection::Lost };
        let inherited_until = state.inherited_until.filter(|_| !snapshot.is_some_and(|snapshot| snapshot.adopted));
        let free_bytes = state.session.as_ref().map_or(0, |session| session.capacity.free_bytes(self.holder));
        let children = snapshot.filter(|it| it.is_partial == is_shut_out).and_then(|it| it.children.as_ref());
        let made = state.session.as_ref().and_then(|session| session.fenced_at());
        ZooKeeper {
            connection: state.connection,
            private: self.ensemble.private,
            safe_until: inherited_until.unwrap_or(state.safe_until),
            short_timeout: state.short_timeout.filter(|_| !self.observes),
            path: Some(ZkPath::clone(&self.path)),
            children: children.map(|children| children.seats.clone()),
            nested_path: children.and_then(|children| children.paths.first().cloned()),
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
            let has_left = Some(self.snapshot.lock()).is_some_and(|it| it.is_partial && it.seats().is_empty());
            match read {
                Ok(Some(watch)) => tokio::select! {
                    () = watch, if !has_left => {}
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
        let is_partial = self.is_shut_out.load(Ordering::Relaxed);
        let old = Some(self.snapshot.lock())
            .filter(|snapshot| snapshot.is_of(session))
            .and_then(|snapshot| Some((snapshot.children.clone()?, snapshot.stat)));
        let (mut reason, mut remedy) = (ProblemReason::AccessDenied, remedies::MEND_ACL);
        let mut too_many = |why: String| {
            reason = ProblemReason::TooManySeats;
            remedy = "Check that the path is an election's, and delete the children that are not needed.";
            Fault::new(FaultKind::Refused, why)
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
                self.crowding(synced.and(stat)?).map_or(Ok(()), |why| Err(too_many(why)))?;
                last_token = record.transpose()?.flatten();
            }
            let (mut names, stat, watcher) = self.list(session, watch).await?;
            self.crowding(stat).map_or(Ok(()), |why| Err(too_many(why)))?;
            if self.observes && !is_partial && stat.is_some_and(|stat| stat.ephemeral_owner != 0) {
                let (seats, watcher) = self.single_node(session).await?;
                return Ok((Children { seats, ..Children::default() }, None, None, watcher));
            }
            names.retain(|name| !is_partial || self.is_ours(name));
            self.snapshot.lock().cost.take();
            let cost = self.afford(&names).map_err(&mut too_many)?;
            let old = old.as_ref().and_then(|(children, before)| Some((children, (*before)?, stat?)));
            Ok((self.children(session, names, old).await?, Some(cost), stat, watcher))
        };
        let read: Result<(Children, _, _, _), Fault> = read.await;
        let mut snapshot = self.snapshot.lock();
        *snapshot = Snapshot {
            session: Arc::downgrade(session),
            adopted: snapshot.is_of(session) && snapshot.adopted,
            is_partial,
            ..Snapshot::default()
        };
        match read {
            Ok((children, cost, stat, watcher)) => {
                let held = self.ours(&children.seats).filter(|seat| seat.held).count();
                session.capacity.record(self.holder, held * capacity::seat_bytes(&self.path));
                snapshot.adopted |= held == self.ours(&children.seats).count();
                (snapshot.children, snapshot.stat, snapshot.last_token) = (Some(children), stat, last_token);
                snapshot.cost = cost;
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
        children.iter().filter(|seat| self.is_ours(&seat.name))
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
                Ok(([read_seat(session, String::new(), &data, stat).single_node()].into(), Some(watcher)))
            }
            Err(Error::NoNode) => Ok((Arc::default(), None)),
            Err(error) => Err(error),
        }
    }
}
