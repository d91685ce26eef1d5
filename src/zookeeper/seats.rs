//! One election's path: reads its children, and writes its seats.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use futures::{
    FutureExt, StreamExt, TryStreamExt,
    future::{BoxFuture, Shared},
    stream,
};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    task::unconstrained,
    time::{sleep, sleep_until},
};
use zookeeper_client::{CreateMode, Error, MultiWriteError, MultiWriteResult, OneshotWatcher, Stat};

use super::{
    capacity,
    ensemble::Ensemble,
    session::{Offset, Session},
};
use crate::{
    api::{Reason, Token, ZkPath},
    election::{
        Connection, Fault, FaultKind, Marker, Outcome, Problem, Reseat, SeatStep, ZooKeeper,
        seat::{Seat, Tag},
    },
};

/// More than the longest id that one of our pods can have, and than any that status shows.
const MAX_PAYLOAD: usize = 8192;
const MAX_CHILDREN: i32 = 10_000;
const READS_AT_ONCE: usize = 32;
const RETRY: Duration = Duration::from_millis(200);
const RETRY_REFUSED: Duration = Duration::from_secs(2);

pub struct Seats {
    ensemble: Ensemble,
    path: Arc<ZkPath>,
    election: Tag,
    /// Nothing is written, so no marker is needed.
    observes: bool,
    view: Mutex<View>,
    /// Held across a read, or a write and the read after it, so that an older view never replaces a newer one.
    turn: tokio::sync::Mutex<()>,
    /// Ready once ZooKeeper has told of a change since the last read. That comes before the reply to any later proof.
    watch: Mutex<Option<Shared<BoxFuture<'static, ()>>>>,
    /// Asks `follow` to read again.
    unsure: Notify,
}

#[derive(Default)]
struct View {
    session: Weak<Session>,
    children: Option<Arc<[Seat]>>,
    /// Of the path, when those were listed.
    stat: Option<Stat>,
    problem: Option<Problem>,
    /// Some read in this session has found none of the election's seats with another session.
    adopted: bool,
}

impl View {
    fn is_of(&self, session: &Arc<Session>) -> bool {
        self.session.as_ptr() == Arc::as_ptr(session)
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
            view: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
            watch: Mutex::default(),
            unsure: Notify::new(),
        }
    }

    pub fn path(&self) -> &ZkPath {
        &self.path
    }

    pub fn facts(&self) -> ZooKeeper {
        let (state, view) = (self.ensemble.state.borrow(), self.view.lock());
        let view = state.session.as_ref().filter(|session| view.is_of(session)).map(|_| &*view);
        // With a session, the problem is with the marker. Without one, it is no cause to demote while the seats are safe.
        let affected = if state.session.is_some() { !self.observes } else { state.connection == Connection::Lost };
        let inherited_until = state.inherited_until.filter(|_| !view.is_some_and(|view| view.adopted));
        let free_bytes = state.session.as_ref().map_or(0, |session| session.capacity.free_bytes());
        let made = state.session.as_ref().and_then(|session| session.fenced_at());
        ZooKeeper {
            connection: state.connection,
            private: self.ensemble.private,
            safe_until: inherited_until.unwrap_or(state.safe_until),
            short_timeout: state.short_timeout,
            path: Some(ZkPath::clone(&self.path)),
            children: view.and_then(|view| view.children.clone()),
            is_path_missing: view.is_some_and(|view| view.stat.is_none() && view.children.as_deref() == Some(&[])),
            // Tokio's budget could make a watch that has fired look pending.
            are_children_current: self
                .watch
                .lock()
                .clone()
                .is_some_and(|it| unconstrained(it).now_or_never().is_none()),
            marker: made.map(|made| Marker { made, found: Some(state.proved).filter(|sent| *sent >= made) }),
            room: free_bytes / capacity::seat_bytes(&self.path),
            problem: state.problem.clone().filter(|_| affected).or_else(|| view?.problem.clone()),
        }
    }

    /// Keeps the facts current, and notifies `changed` whenever they may have changed. Never returns.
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

    /// Only one-shot watches are used: the client does not restore a persistent one after a reconnect.
    async fn follow_in(&self, session: &Arc<Session>, changed: &Notify) {
        loop {
            self.watch.lock().take();
            let turn = self.turn.lock().await;
            let read = self.read(session, true).await;
            let read = read.map(|watcher| watcher.map(|watcher| watcher.changed().map(drop).boxed().shared()));
            *self.watch.lock() = read.clone().ok().flatten();
            drop(turn);
            changed.notify_one();
            match read {
                Ok(Some(watch)) => tokio::select! {
                    () = watch => {}
                    () = self.unsure.notified() => {}
                },
                Ok(None) => {}
                Err(fault) if fault.kind == FaultKind::Refused => sleep(RETRY_REFUSED).await,
                Err(_) => sleep(RETRY).await,
            }
        }
    }

    /// Replaces the view.
    async fn read(&self, session: &Arc<Session>, watch: bool) -> Result<Option<OneshotWatcher>, Fault> {
        let old = Some(self.view.lock())
            .filter(|view| view.is_of(session))
            .and_then(|view| Some((view.children.clone()?, view.stat)));
        let mut reason = Reason::AccessDenied;
        let mut bounded = |stat: Option<Stat>| match stat {
            Some(stat) if stat.num_children > MAX_CHILDREN => {
                reason = Reason::TooManySeats;
                Err(Fault::new(FaultKind::Refused, format!("it has more children than the limit of {MAX_CHILDREN}")))
            }
            _ => Ok(()),
        };
        let read = async {
            if old.is_none() {
                // This server may not have seen the write whose reply was lost.
                let (synced, stat) =
                    futures::join!(session.client.sync("/"), session.client.check_stat(self.path.as_str()));
                bounded(synced.and(stat)?)?;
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
        let mut view = self.view.lock();
        *view =
            View { session: Arc::downgrade(session), adopted: view.is_of(session) && view.adopted, ..View::default() };
        match read {
            Ok((children, stat, watcher)) => {
                let held = self.ours(&children).filter(|seat| seat.held).count();
                session.capacity.record(self.election, held * capacity::seat_bytes(&self.path));
                view.adopted |= held == self.ours(&children).count();
                (view.children, view.stat) = (Some(children), stat);
                Ok(watcher)
            }
            Err(fault) => {
                let message = format!("cannot read {}: {}", self.path, fault.message);
                view.problem = (fault.kind == FaultKind::Refused).then_some(Problem { reason, message });
                Err(fault)
            }
        }
    }

    fn ours<'a>(&self, children: &'a [Seat]) -> impl Iterator<Item = &'a Seat> {
        children.iter().filter(|seat| seat.occupant(self.election).is_some())
    }

    /// A path that does not exist has no children. No watcher comes back if it was created in between.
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

    /// For a path that is itself the lock. No watcher comes back if it was deleted in between.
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
            // A seat that we may not read still has its place in the queue. An observer can do nothing with it.
            Err(Error::NoAuth) if !self.observes => Ok(Some(Seat { name, ..Seat::default() })),
            Err(error) => Err(error),
        }
    }

    /// Carries out a step in the session whose view it was decided on. When it returns, the facts show its effect.
    pub async fn run(&self, step: &SeatStep) -> Result<Outcome, Fault> {
        let lost = || Fault::new(FaultKind::Unavailable, "the session was lost");
        let session = self.view.lock().session.upgrade().ok_or_else(lost)?;
        let above = match step {
            SeatStep::TakeToken { above, .. } => *above,
            _ => None,
        };
        let write = async {
            let _turn = self.turn.lock().await;
            let result = self.write(&session, step, above).await;
            let changed_nothing = result.is_ok() && matches!(step, SeatStep::TakeToken { .. } | SeatStep::Confirm);
            if matches!(&result, Err(fault) if fault.kind == FaultKind::Unavailable) {
                self.view.lock().children = None;
                self.unsure.notify_one();
            } else if !changed_nothing && self.read(&session, false).await.is_err() {
                self.unsure.notify_one();
            }
            result
        };
        let Some((offset, zxid)) = session.bound(write).await.unwrap_or_else(|| Err(lost()))? else {
            return Ok(Outcome::Done);
        };
        let token = self.ensemble.tokens.issue(&session, offset, zxid).await?;
        // Only a token that was written by hand, and that the offset does not follow, can be ahead.
        Ok(Outcome::Token(above.map_or(token, |above| token.max(above.next()))))
    }

    /// Gives the offset and the zxid, if the step takes a token.
    async fn write(
        &self,
        session: &Session,
        step: &SeatStep,
        above: Option<Token>,
    ) -> Result<Option<(Offset, i64)>, Fault> {
        let no_marker = || Fault::new(FaultKind::Unavailable, "this replica's marker is gone");
        if matches!(step, SeatStep::Confirm) {
            return if session.prove().await? { Ok(None) } else { Err(no_marker()) };
        }
        let offset = match step.token_for() {
            Some(_) => Some(self.ensemble.tokens.offset(session, above).await?),
            None => None,
        };
        // The step may have waited for its turn, and a deleted election's seats are removed with no decision at all.
        if !self.ensemble.authority.is_held() {
            return Err(Fault::new(FaultKind::Conflict, "this replica's Lease has lapsed"));
        }
        self.reserve(session, step)?;
        let version = offset.and_then(|offset| offset.version);
        let mut result = self.commit(session, step, version).await;
        if let (SeatStep::Reseat(change), Err(MultiWriteError::OperationFailed { index: 1, source: Error::NoNode })) =
            (step, &result)
            && change.heir.is_none()
            && change.leave.is_empty()
        {
            session.make_path(self.path.as_str(), CreateMode::Persistent).await?;
            result = self.commit(session, step, version).await;
        }
        match result {
            Ok(results) => Ok(match results.last() {
                Some(MultiWriteResult::SetData { stat }) => offset.map(|offset| (offset, stat.mzxid)),
                _ => None,
            }),
            Err(MultiWriteError::OperationFailed { index: 0, source: Error::NoNode }) => Err(no_marker()),
            Err(MultiWriteError::OperationFailed { index: 1, .. }) if version.is_some() => {
                session.offset.lock().await.take_if(|known| Some(*known) == offset);
                Err(Fault::new(FaultKind::Conflict, "the tokens' offset has changed"))
            }
            Err(error) => Err(Error::from(error).into()),
        }
    }

    /// The rules ask only for seats that there is room for, but another election may have taken it since.
    fn reserve(&self, session: &Session, step: &SeatStep) -> Result<(), Fault> {
        let children = self.view.lock().children.clone().unwrap_or_default();
        let held: BTreeSet<&String> = self.ours(&children).filter(|seat| seat.held).map(|seat| &seat.name).collect();
        let (more, may_overdraw, kind) = match step {
            SeatStep::Adopt(seats) => {
                (seats.iter().filter(|seat| !held.contains(&seat.name)).count(), true, FaultKind::Refused)
            }
            SeatStep::Reseat(Reseat { leave, join, overdraws, .. }) => {
                let freed = leave.iter().filter(|name| held.contains(name)).count();
                (join.len().saturating_sub(freed), *overdraws, FaultKind::Conflict)
            }
            SeatStep::TakeToken { .. } | SeatStep::Confirm => return Ok(()),
        };
        let bytes = more * capacity::seat_bytes(&self.path);
        if bytes == 0 || session.capacity.reserve(self.election, bytes, may_overdraw) {
            return Ok(());
        }
        Err(Fault::new(kind, "the session has as many seats as ZooKeeper can bear"))
    }

    async fn commit(
        &self,
        session: &Session,
        step: &SeatStep,
        offsets_version: Option<i32>,
    ) -> Result<Vec<MultiWriteResult>, MultiWriteError> {
        let mut multi = session.guarded()?;
        offsets_version.into_iter().try_for_each(|it| multi.add_check_version(&self.ensemble.tokens.path, it))?;
        let seat = |name: &str| self.path.child(name);
        match step {
            SeatStep::Adopt(seats) => {
                for adopted in seats {
                    multi.add_delete(&seat(&adopted.name), None)?;
                    multi.add_create(
                        &seat(&adopted.name),
                        &adopted.payload,
                        &session.options(CreateMode::Ephemeral),
                    )?;
                }
            }
            SeatStep::Reseat(Reseat { heir, leave, join, .. }) => {
                heir.iter().try_for_each(|name| multi.add_check_version(&seat(name), -1))?;
                leave.iter().try_for_each(|name| multi.add_delete(&seat(name), None))?;
                let options = session.options(CreateMode::EphemeralSequential);
                join.iter().try_for_each(|new| multi.add_create(&seat(&new.name), &new.payload, &options))?;
            }
            SeatStep::TakeToken { seat: name, .. } => multi.add_check_version(&seat(name), -1)?,
            SeatStep::Confirm => {}
        }
        if step.token_for().is_some() {
            // Of all results, only this one is sure to show the multi's zxid.
            multi.add_set_data(session.marker().unwrap_or_default(), &[], None)?;
        }
        multi.commit().await
    }

    /// Removes all of an election's seats, waiting for ZooKeeper if need be. Its pods must have been released.
    pub async fn vacate(&self) {
        while !self.observes
            && let Some(session) = self.next_session().await
        {
            match session.bound(self.read(&session, false)).await {
                Some(Ok(_)) => {}
                // Seats that this session does not hold expire by themselves.
                Some(Err(fault)) if fault.kind == FaultKind::Refused => {
                    if !session.capacity.holds_seats_of(self.election) {
                        return;
                    }
                    sleep(RETRY_REFUSED).await;
                    continue;
                }
                _ => {
                    sleep(RETRY).await;
                    continue;
                }
            }
            let children = self.view.lock().children.clone().unwrap_or_default();
            let leave: Vec<String> = self.ours(&children).take(Reseat::BATCH).map(|seat| seat.name.clone()).collect();
            if leave.is_empty() {
                return;
            }
            if self.run(&SeatStep::Reseat(Reseat { leave, ..Reseat::default() })).await.is_err() {
                sleep(RETRY_REFUSED).await;
            }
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

/// The seats that need not be read again, by name.
///
/// The path's `cversion` counts every create and delete below it. If the names that came and went do not account for
/// all of those, some seat may have been replaced under its old name.
fn unchanged<'a>(seats: &'a [Seat], stats: Option<(Stat, Stat)>, names: &[String]) -> BTreeMap<&'a str, &'a Seat> {
    let known: BTreeMap<&str, &Seat> = seats.iter().map(|seat| (seat.name.as_str(), seat)).collect();
    let kept = names.iter().filter(|name| known.contains_key(name.as_str())).count();
    let changes =
        stats.filter(|(old, new)| old.czxid == new.czxid).map(|(old, new)| new.cversion.wrapping_sub(old.cversion));
    if changes == i32::try_from(seats.len() + names.len() - 2 * kept).ok() { known } else { BTreeMap::new() }
}
