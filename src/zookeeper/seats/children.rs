//! Reads the children of an election's path, in bounded memory.

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, TryStreamExt, future::OptionFuture, stream};
use tokio::sync::OwnedSemaphorePermit;
use zookeeper_client::{Error, Stat};

use super::{
    Seats,
    snapshot::{Children, read_seat},
};
use crate::{
    election::seat::{self, Seat},
    zookeeper::{ensemble::MAX_FOREIGN_CHILDREN, session::Session},
};

/// The content of each znode that the operator makes for a path. This is a stored format.
pub const PATH_MARK: &[u8] = b"zoocrat path";
/// Beyond this many seats from the front, a foreign payload is kept only if it has at most `SHORT_PAYLOAD` bytes.
const FRONT: usize = 128;
const SHORT_PAYLOAD: usize = 512;
const MAX_CHILDREN: usize = 10_000;
/// A child counts once more against its namespace's allowance for each so many bytes of its name.
const NAME_UNIT: usize = 256;
const READS_AT_ONCE: usize = 32;

enum Child<S> {
    Seat(S),
    Path(Arc<str>),
}

impl Seats {
    /// Says why the path has too many children to list. Another election's path does not count, or that election could
    /// stall this one.
    pub(super) fn crowding(&self, stat: Option<Stat>) -> Option<String> {
        let excess = usize::try_from(stat?.num_children).ok()?.checked_sub(MAX_CHILDREN + 1)?;
        let below = self.ensemble.paths.borrow().count_below(self.path.as_str());
        (excess >= below).then(|| format!("it has more children than the limit of {MAX_CHILDREN}"))
    }

    /// Takes what keeping these children costs from the namespace's allowance.
    pub(super) fn afford(&self, names: &[String]) -> Result<OwnedSemaphorePermit, String> {
        let cost: usize = names.iter().filter(|name| !self.is_ours(name)).map(|name| 1 + name.len() / NAME_UNIT).sum();
        let permit = u32::try_from(cost).ok().and_then(|it| self.allowance.clone().try_acquire_many_owned(it).ok());
        permit
            .ok_or(format!("the elections of this namespace would see more than {MAX_FOREIGN_CHILDREN} foreign seats"))
    }

    pub(super) fn is_ours(&self, name: &str) -> bool {
        seat::tags_in(name).is_some_and(|(election, _)| election == self.holder.election)
    }

    /// Reads the named children, apart from those that `old` has and that cannot have changed.
    pub(super) async fn children(
        &self,
        session: &Session,
        names: Vec<String>,
        old: Option<(&Children, Stat, Stat)>,
    ) -> Result<Children, Error> {
        let known = old.map(|(old, before, now)| unchanged(old, before, now, &names)).unwrap_or_default();
        let unread = Vec::from_iter(names.into_iter().map(|name| Seat { name, ..Seat::default() }));
        let mut front = Vec::from_iter(0..unread.len());
        front.sort_by_cached_key(|index| unread[*index].sequence().map_or(i64::MAX, i64::from));
        front.truncate(FRONT);
        let read = |(index, seat): (usize, Seat)| {
            let known = known.get(seat.name.as_str());
            self.child(session, seat, front.contains(&index), known)
        };
        let (mut seats, mut paths) = (Vec::new(), Vec::new());
        let mut children = stream::iter(unread).enumerate().map(read).buffered(READS_AT_ONCE);
        while let Some(child) = children.try_next().await? {
            match child {
                Some(Child::Seat(seat)) => seats.push(seat),
                Some(Child::Path(name)) => paths.push(name),
                None => {}
            }
        }
        paths.sort();
        Ok(Children { seats: seats.into(), paths: paths.into() })
    }

    async fn child(
        &self,
        session: &Session,
        unread: Seat,
        is_in_front: bool,
        known: Option<&Child<&Seat>>,
    ) -> Result<Option<Child<Seat>>, Error> {
        let (is_ours, path) = (self.is_ours(&unread.name), self.path.child(&unread.name));
        match known {
            Some(Child::Path(name)) => return Ok(Some(Child::Path(name.clone()))),
            Some(Child::Seat(seat)) if !(seat.lacks_payload && is_in_front) => {
                return Ok(Some(Child::Seat(Seat::clone(seat))));
            }
            _ => {}
        }
        let _turn = OptionFuture::from((!is_ours).then(|| self.ensemble.foreign_reads.acquire())).await;
        match session.client.get_data(&path).await {
            Ok((data, stat)) if stat.ephemeral_owner == 0 && self.leads_to_an_election(&path, &data) => {
                Ok(Some(Child::Path(unread.name.into())))
            }
            Ok((data, stat)) if !is_ours && !is_in_front && data.len() > SHORT_PAYLOAD => {
                Ok(Some(Child::Seat(Seat { lacks_payload: true, ..read_seat(session, unread.name, &[], stat) })))
            }
            Ok((data, stat)) => Ok(Some(Child::Seat(read_seat(session, unread.name, &data, stat)))),
            Err(Error::NoNode) => Ok(None),
            // A seat that the operator may not read still has its place in the queue. For an observer, such a seat is
            // an error.
            Err(Error::NoAuth) if !self.observes => Ok(Some(Child::Seat(unread))),
            Err(error) => Err(error),
        }
    }

    /// Judges a persistent child. A path that a person or release 0.2.0 has made lacks the mark.
    fn leads_to_an_election(&self, child: &str, data: &[u8]) -> bool {
        data == PATH_MARK
            || (data.is_empty()
                && (self.ensemble.private || self.ensemble.paths.borrow().is_written_at_or_below(child)))
    }
}

/// Returns the children that need not be read again, by name.
///
/// The path's `cversion` counts every creation and deletion of a child. If the names that came and went do not account
/// for the whole count, some child may have been replaced under its old name.
fn unchanged<'a>(old: &'a Children, before: Stat, now: Stat, names: &[String]) -> BTreeMap<&'a str, Child<&'a Seat>> {
    let seats = old.seats.iter().map(|seat| (seat.name.as_str(), Child::Seat(seat)));
    let known = BTreeMap::from_iter(seats.chain(old.paths.iter().map(|name| (&**name, Child::Path(name.clone())))));
    let kept = names.iter().filter(|name| known.contains_key(name.as_str())).count();
    let changes = (before.czxid == now.czxid).then(|| now.cversion.wrapping_sub(before.cversion));
    if changes == i32::try_from(known.len() + names.len() - 2 * kept).ok() { known } else { BTreeMap::new() }
}
