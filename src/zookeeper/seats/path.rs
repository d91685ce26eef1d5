//! Makes the znodes of an election's path, and removes them after the path's last election.

use std::sync::atomic::Ordering;

use futures::{StreamExt, TryStreamExt, future::join_all, stream};
use zookeeper_client::{CreateMode, Error};

use super::{Seats, children::PATH_MARK};
use crate::{
    election::{Fault, FaultCause, FaultKind, seat::Seat},
    zookeeper::session::Session,
};

const LOOKS_AT_ONCE: usize = 32;

impl Seats {
    /// Creates the znodes that are missing. They are looked up first, because even an attempt to create an existing
    /// znode needs the right to create it.
    pub(super) async fn make_path(&self, session: &Session) -> Result<(), Error> {
        let (lineage, options) = (self.path.lineage(), session.options(CreateMode::Persistent));
        let found = join_all(lineage.iter().map(|path| session.client.check_stat(path))).await;
        let missing = found.iter().rev().take_while(|stat| matches!(stat, Ok(None))).count();
        // A session's requests are carried out in the order of the calls.
        let creations =
            lineage[lineage.len() - missing..].iter().map(|it| session.client.create(it, PATH_MARK, &options));
        let mut errors = join_all(creations).await.into_iter().filter_map(Result::err);
        errors.find(|error| *error != Error::NodeExists).map_or(Ok(()), Err)
    }

    /// Refuses to give a new child to another election's path while that has foreign contenders. Curator would count
    /// the child as a seat.
    pub(super) async fn spare_contenders(&self, session: &Session) -> Result<(), Fault> {
        if self.ensemble.private {
            return Ok(());
        }
        let (client, lineage) = (&session.client, self.path.lineage());
        for (above, &child) in lineage.iter().zip(lineage.iter().skip(1)) {
            if !self.ensemble.paths.borrow().is_used(above) {
                continue;
            }
            let names = match client.list_children(above).await {
                Err(Error::NoNode | Error::NoAuth) => continue,
                names => names?,
            };
            if names.iter().any(|name| format!("{above}/{name}") == child) {
                continue;
            }
            let seats =
                names.into_iter().map(|name| Seat { name, ..Seat::default() }).filter(|it| it.sequence().is_some());
            let stats = stream::iter(seats)
                .map(|seat| client.check_stat(&format!("{above}/{}", seat.name)))
                .buffered(LOOKS_AT_ONCE);
            let owners = [0, client.session_id().0];
            if stats
                .try_any(|stat| std::future::ready(stat.is_some_and(|it| !owners.contains(&it.ephemeral_owner))))
                .await?
            {
                let message = format!("{above} has foreign contenders, who would count {child} as a seat");
                return Err(Fault::new(FaultKind::Refused, message).caused_by(FaultCause::BelowContenders));
            }
        }
        Ok(())
    }

    /// Deletes what the operator has made for the path, unless something else needs it. Call once the seats are gone.
    pub(super) async fn remove_path(&self, session: &Session) -> Result<(), Error> {
        self.leave_path();
        let is_used = |path: &str| self.ensemble.paths.borrow().is_written(path);
        let delete = async |path: &str| {
            let mut multi = session.guarded()?;
            multi.add_delete(path, None)?;
            multi
                .commit()
                .await
                .map(drop)
                .map_err(Error::from)
                .or_else(|it| if it == Error::NoNode { Ok(()) } else { Err(it) })
        };
        if self.ensemble.private && !is_used(self.path.as_str()) {
            delete(&self.ensemble.tokens.record_of(self.path.as_str())).await?;
        }
        for path in self.path.lineage().into_iter().rev() {
            match session.client.get_data(path).await {
                // A znode whose ACL was changed has become somebody's own.
                Ok((data, stat))
                    if data == PATH_MARK && (stat.num_children, stat.aversion) == (0, 0) && !is_used(path) =>
                {
                    delete(path).await?
                }
                Err(Error::NoNode) => {}
                kept => return kept.map(drop),
            }
        }
        Ok(())
    }

    fn leave_path(&self) {
        if self.uses_path.swap(false, Ordering::Relaxed) {
            self.ensemble.paths.send_modify(|paths| paths.leave(self.path.as_str(), self.observes));
        }
    }
}

impl Drop for Seats {
    fn drop(&mut self) {
        self.leave_path();
    }
}
