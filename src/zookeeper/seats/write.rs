//! Writes an election's seats.

use std::{collections::BTreeSet, sync::atomic::Ordering};

use futures::FutureExt;
use tokio::time::sleep;
use zookeeper_client::{CreateMode, Error, MultiWriteError, MultiWriteResult};

use super::{RETRY, RETRY_REFUSED, Seats, children::PATH_MARK};
use crate::{
    api::Token,
    election::{Fault, FaultKind, Outcome, Reseat, SeatStep},
    zookeeper::{
        capacity,
        session::{Offset, Session},
    },
};

impl Seats {
    /// Carries out a step in the session whose snapshot the step was decided on. When the call returns, the facts show
    /// the step's effect.
    pub async fn run(&self, step: &SeatStep) -> Result<Outcome, Fault> {
        let lost = || Fault::new(FaultKind::Unavailable, "the session was lost");
        let session = self.snapshot.lock().session.upgrade().ok_or_else(lost)?;
        let above = match step {
            SeatStep::TakeToken { above, .. } => *above,
            _ => None,
        };
        let write = async {
            let _turn = self.turn.lock().await;
            let result = self.write(&session, step, above).await;
            let changed_nothing = result.is_ok() && matches!(step, SeatStep::TakeToken { .. } | SeatStep::Confirm);
            if matches!(&result, Err(fault) if fault.kind == FaultKind::Unavailable) {
                self.snapshot.lock().children = None;
                self.must_reread.notify_one();
            } else if !changed_nothing && self.read(&session, false).await.is_err() {
                self.must_reread.notify_one();
            }
            result
        };
        let write = match step {
            SeatStep::Adopt(_) => self.ensemble.for_adoption(write.boxed()).boxed(),
            _ => write.boxed(),
        };
        let Some((offset, zxid)) = session.bound(write).await.unwrap_or_else(|| Err(lost()))? else {
            return Ok(Outcome::Done);
        };
        let token = self.ensemble.tokens.issue(&session, offset, zxid).await?;
        // `above` can be ahead only if it was written by hand, and is so large that the offset does not follow it.
        Ok(Outcome::Token(above.map_or(token, |above| token.max(above.next()))))
    }

    /// Sends the step. Returns the offset and the zxid, if the step takes a token.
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
        let record = self.record(offset);
        if let Some(record) = record.as_ref().filter(|_| self.snapshot.lock().last_token.is_none()) {
            session.make_path(record).await?;
        }
        // The step may have waited for its turn, and a deleted election's seats are removed with no decision at all.
        if !self.ensemble.authority.is_held() {
            return Err(Fault::new(FaultKind::Conflict, "this replica's Lease has lapsed"));
        }
        let version = offset.and_then(|offset| offset.version);
        let only_joins = matches!(step, SeatStep::Reseat(reseat) if reseat.only_joins());
        let makes_path = only_joins && self.snapshot.lock().is_path_missing();
        if makes_path {
            self.spare_contenders(session).await?;
        }
        self.reserve(session, step)?;
        let mut result = self.commit(session, step, offset, makes_path).await;
        // The path's parent is missing too, or the path has come or gone since it was read.
        if let Err(MultiWriteError::OperationFailed { index: 1, source: Error::NoNode | Error::NodeExists }) = result
            && only_joins
        {
            self.make_path(session).await?;
            result = self.commit(session, step, offset, false).await;
        }
        let taken = match result.as_deref().map(<[_]>::last) {
            Ok(Some(MultiWriteResult::SetData { stat })) => offset.map(|offset| (offset, stat.mzxid)),
            _ => None,
        };
        if record.is_some() {
            // After a failure, the next write makes sure that the record exists.
            self.snapshot.lock().last_token = taken.map(|(offset, zxid)| Token(zxid.saturating_add(offset.value)));
        }
        match result {
            Ok(_) => Ok(taken),
            Err(MultiWriteError::OperationFailed { index: 0, source: Error::NoNode }) => Err(no_marker()),
            Err(MultiWriteError::OperationFailed { index: 1, .. }) if version.is_some() => {
                session.offset.lock().await.take_if(|known| Some(*known) == offset);
                Err(Fault::new(FaultKind::Conflict, "the tokens' offset has changed"))
            }
            Err(error) => Err(Error::from(error).into()),
        }
    }

    /// The znode in which a write with this offset records its token. Only a private ensemble needs the record, since no
    /// other keeps a leader whose seat has gone. A session that may not keep the offset keeps no record either.
    fn record(&self, offset: Option<Offset>) -> Option<String> {
        offset?.version.filter(|_| self.ensemble.private).map(|_| self.ensemble.tokens.record_of(self.path.as_str()))
    }

    /// Reserves room in the session for the step's seats. The rules ask only for seats that there is room for, but
    /// another election may have taken the room since.
    fn reserve(&self, session: &Session, step: &SeatStep) -> Result<(), Fault> {
        let children = self.snapshot.lock().seats();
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
        if bytes == 0 || session.capacity.reserve(self.holder, bytes, may_overdraw) {
            return Ok(());
        }
        Err(Fault::new(kind, "the session has as many seats as ZooKeeper can bear"))
    }

    async fn commit(
        &self,
        session: &Session,
        step: &SeatStep,
        offset: Option<Offset>,
        makes_path: bool,
    ) -> Result<Vec<MultiWriteResult>, MultiWriteError> {
        let mut multi = session.guarded()?;
        offset
            .and_then(|offset| offset.version)
            .into_iter()
            .try_for_each(|it| multi.add_check_version(&self.ensemble.tokens.path, it))?;
        if makes_path {
            multi.add_create(self.path.as_str(), PATH_MARK, &session.options(CreateMode::Persistent))?;
        }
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
            SeatStep::Reseat(Reseat { new_head, leave, join, .. }) => {
                new_head.iter().try_for_each(|name| multi.add_check_version(&seat(name), -1))?;
                leave.iter().try_for_each(|name| multi.add_delete(&seat(name), None))?;
                let options = session.options(CreateMode::EphemeralSequential);
                join.iter().try_for_each(|new| multi.add_create(&seat(&new.name), &new.payload, &options))?;
            }
            SeatStep::TakeToken { seat: name, .. } => multi.add_check_version(&seat(name), -1)?,
            SeatStep::Confirm => {}
        }
        if let Some((record, offset)) = self.record(offset).zip(offset) {
            multi.add_set_data(&record, offset.value.to_string().as_bytes(), None)?;
        }
        if step.token_for().is_some() {
            // Only the result of setting data is sure to show the multi's zxid.
            multi.add_set_data(session.marker().unwrap_or_default(), &[], None)?;
        }
        multi.commit().await
    }

    /// Removes all of an election's seats and then its path, and waits for ZooKeeper if need be. The election's pods must have been
    /// demoted.
    pub async fn vacate(&self) {
        self.is_shut_out.store(true, Ordering::Relaxed);
        while !self.observes
            && let Some(session) = self.next_session().await
        {
            match session.bound(self.read(&session, false)).await {
                Some(Ok(_)) => {}
                // Seats that this session does not hold expire by themselves.
                Some(Err(fault)) if fault.kind == FaultKind::Refused => {
                    if !session.capacity.holds_seats_of(self.holder) {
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
            let children = self.snapshot.lock().seats();
            let leave: Vec<String> = self.ours(&children).take(Reseat::BATCH).map(|seat| seat.name.clone()).collect();
            if leave.is_empty() {
                match session.bound(self.remove_path(&session)).await.map(|result| result.map_err(Fault::from)) {
                    None | Some(Err(Fault { kind: FaultKind::Unavailable, .. })) => sleep(RETRY).await,
                    Some(_) => return,
                }
            } else if self.run(&SeatStep::Reseat(Reseat { leave, ..Reseat::default() })).await.is_err() {
                sleep(RETRY_REFUSED).await;
            }
        }
    }
}
