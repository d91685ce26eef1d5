//! Keeps the ensemble's offset in its znode, and turns zxids into tokens. `fencing/high_water.rs` has the rules.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;
use tracing::warn;
use zookeeper_client::{Acl, Acls, AuthId, CreateMode, Error, Permission, Stat};

use super::{
    access::Access,
    session::{Offset, Session},
};
use crate::{
    api::{Token, ZkPath},
    election::{Fault, FaultKind, seat::Tag},
    fencing::high_water::{HighWater, Position},
};

/// The name of the offset's znode under `markerPath`. The name and the znode's content, a decimal number, are a stored
/// format.
const NODE: &str = "token-offset";
/// The start of the name of a path's record under `markerPath`, which goes on with the path's tag. The multi that takes a
/// token sets the record to the offset, so the token is that number plus the record's `mzxid`. This is a stored format.
const RECORD: &str = "last-token-";
const LEASE_WAIT: Duration = Duration::from_secs(5);

pub struct Tokens {
    pub path: String,
    folder: ZkPath,
    ensemble: String,
    acl: Vec<Acl>,
    high_water: Arc<HighWater>,
    /// The largest token in any election's status when the tenure began. New tokens must exceed it even if the Lease
    /// has no high-water mark, because the Lease was lost or was stored in format 1, which has no marks.
    last: Option<Token>,
}

impl Tokens {
    pub fn new(ensemble: &str, access: &Access, high_water: Arc<HighWater>, last: Option<Token>) -> Self {
        // An installation with other credentials needs the offset too.
        let mut acl = access.acl.entries();
        if acl.iter().all(|entry| *entry.auth_id() != AuthId::anyone()) {
            acl.push(Acl::new(Permission::READ, AuthId::anyone()));
        }
        Self {
            path: access.marker_path.child(NODE),
            folder: access.marker_path.clone(),
            ensemble: ensemble.to_owned(),
            acl,
            high_water,
            last,
        }
    }

    /// The znode that has the last token of an election's path.
    pub fn record_of(&self, path: &str) -> String {
        self.folder.child(&format!("{RECORD}{}", Tag::of_bytes(path.as_bytes())))
    }

    /// Returns the last token that was taken on an election's path, if ZooKeeper has a record of it.
    pub async fn last_on(&self, session: &Session, path: &str) -> Result<Option<Token>, Error> {
        match session.client.get_data(&self.record_of(path)).await {
            Ok((data, stat)) => Ok(number(&data).map(|offset| Token(offset.saturating_add(stat.mzxid)))),
            Err(Error::NoNode | Error::NoAuth) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Returns the offset for the session's next write. The offset is raised first if the write's token would not
    /// exceed `above` and all earlier tokens.
    pub async fn offset(&self, session: &Session, above: Option<Token>) -> Result<Offset, Error> {
        let mut known = session.offset.lock().await;
        let mut offset = match known.take() {
            Some(offset) => offset,
            None => self.read(session).await?,
        };
        let floors = [above, self.last].into_iter().flatten().filter(|token| *token < Token::PLAUSIBLE);
        let needed = position(session, offset).needed_offset(self.high_water.mark(&self.ensemble), floors.max());
        if needed != offset.value {
            warn!("ZooKeeper has lost data, or is not the one that gave the last tokens; adding {needed} to its zxids");
            offset = self.write(session, Offset { value: needed, ..offset }).await?;
        }
        self.high_water.raise(&self.ensemble, position(session, offset));
        Ok(*known.insert(offset))
    }

    /// Returns the token of a write that has found the offset unchanged, once the high-water mark on the Lease is above
    /// that token.
    pub async fn issue(&self, session: &Session, offset: Offset, zxid: i64) -> Result<Token, Fault> {
        let position = Position { zxid, ..position(session, offset) };
        session.saw_zxid(zxid);
        self.high_water.raise(&self.ensemble, position);
        let covered = timeout(LEASE_WAIT, self.high_water.covered(&self.ensemble, position.token())).await;
        let late = |_| Fault::new(FaultKind::Unavailable, "the token's high-water mark has not reached the Lease");
        covered.map(|()| position.token()).map_err(late)
    }

    async fn read(&self, session: &Session) -> Result<Offset, Error> {
        let stored = |value: i64, stat: Stat| Offset { value, created: stat.ctime, version: Some(stat.version) };
        let read = match session.client.get_data(&self.path).await {
            Ok((data, stat)) => Ok(stored(number(&data).unwrap_or_default(), stat)),
            Err(Error::NoNode) => {
                let options = CreateMode::Persistent.with_acls(Acls::new(&self.acl));
                session.client.create(&self.path, b"0", &options).await.map(|(stat, _)| stored(0, stat))
            }
            Err(error) => Err(error),
        };
        self.unless_refused(read, Offset { value: 0, created: 0, version: None })
    }

    async fn write(&self, session: &Session, offset: Offset) -> Result<Offset, Error> {
        let Some(version) = offset.version else { return Ok(offset) };
        let written = session.client.set_data(&self.path, offset.value.to_string().as_bytes(), Some(version)).await;
        self.unless_refused(written.map(|stat| Offset { version: Some(stat.version), ..offset }), offset)
    }

    /// Returns `otherwise` if ZooKeeper refuses access to the znode. The elections then rely on the Lease's high-water
    /// mark alone.
    fn unless_refused(&self, result: Result<Offset, Error>, otherwise: Offset) -> Result<Offset, Error> {
        match result {
            Err(error @ (Error::NoAuth | Error::InvalidAcl | Error::QuotaExceeded)) => {
                warn!("cannot keep {}, so tokens may fall if Kubernetes loses its data: {error}", self.path);
                Ok(otherwise)
            }
            result => result,
        }
    }
}

fn number(data: &[u8]) -> Option<i64> {
    let value = str::from_utf8(data).ok()?.parse::<Token>().ok()?;
    (value < Token::PLAUSIBLE).then_some(value.0)
}

fn position(session: &Session, offset: Offset) -> Position {
    Position { zxid: session.zxid(), offset: offset.value, created: offset.created }
}
