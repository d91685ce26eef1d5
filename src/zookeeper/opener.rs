//! Opens sessions: the first session, a second session beside a session in doubt, and a session with new credentials.

use std::{sync::Arc, time::Instant};

use tokio::sync::watch;
use tracing::info;
use zookeeper_client::AuthId;

use super::{
    access::Access,
    credentials::{AclPolicy, Credentials},
    paths::PathsInUse,
    session::{Session, SessionError},
    tokens::Tokens,
};
use crate::{api::ProblemReason, fencing::authority::Authority};

pub struct Opener {
    pub access: Access,
    /// Where this installation's markers are.
    pub marker_folder: String,
    pub tokens: Arc<Tokens>,
    pub authority: Authority,
    pub paths: watch::Receiver<PathsInUse>,
}

/// A session, and when the round trip that proved it alive was sent.
pub type Opened = (Session, Instant);

impl Opener {
    /// Reads the credentials from their files, as the files are now.
    pub fn credentials(&self) -> Result<Credentials, SessionError> {
        self.access.credentials().map_err(SessionError::bad_credentials)
    }

    pub async fn open(&self, credentials: Credentials, replacing: Option<&Session>) -> Result<Opened, SessionError> {
        self.take_up(Session::connect(&self.access, credentials).await?, replacing).await
    }

    /// Proves a session that has just connected. If `replacing` has a marker, the new session gets its own marker at
    /// once, which shows that it may write too.
    pub async fn take_up(&self, session: Session, replacing: Option<&Session>) -> Result<Opened, SessionError> {
        // The server accepts any digest password, so only a read shows that the new credentials have the rights of the
        // old.
        if let Some(old) = replacing.filter(|old| old.credentials != session.credentials) {
            let observed = Vec::from_iter(self.paths.borrow().observed());
            for path in observed {
                if !session.may_read(&path).await && old.may_read(&path).await {
                    return Err(SessionError::lasting(
                        ProblemReason::AccessDenied,
                        format!("the new ones may not read {path}"),
                        "Check the new credentials, and the ACL of that path.",
                    ));
                }
            }
        }
        if replacing.and_then(Session::marker).is_none() {
            let sent = Instant::now();
            return match tokio::time::timeout_at(session.safe_until(sent).into(), session.prove()).await {
                Ok(Ok(_)) => Ok((session, sent)),
                Ok(Err(error)) => Err(SessionError::Transient(format!("a new session failed at once: {error}"))),
                Err(_) => Err(SessionError::Transient("a new session got no answer".to_owned())),
            };
        }
        if !self.authority.is_held() {
            return Err(SessionError::Transient("this replica's Lease lapsed while it connected".to_owned()));
        }
        let sent = Instant::now();
        session.fence(&self.marker_folder).await?;
        Ok((session, sent))
    }

    /// Opens a session with new credentials, and moves the rights of the old credentials to the new.
    pub async fn rotate(&self, old: &Session, credentials: Credentials) -> Result<Opened, SessionError> {
        // Rights move only to a new password of the same user, on nodes that the operator made. The operator must not
        // give away another user's rights.
        let user = |id: &AuthId| id.id().split(':').next().map(str::to_owned);
        let ours = old.marker().is_some() && self.access.acl != AclPolicy::Open;
        let users = old
            .credentials
            .digest_id()
            .zip(credentials.digest_id())
            .filter(|(old, new)| ours && old != new && user(old) == user(new));
        let written = Vec::from_iter(self.paths.borrow().written());
        let records = written.iter().filter(|_| self.access.private).map(|path| self.tokens.record_of(path)).collect();
        let paths = [written, records, vec![self.marker_folder.clone(), self.tokens.path.clone()]].concat();
        if let Some((from, to)) = &users {
            old.pass_on_rights(&paths, from, to, true).await;
        }
        let opened = self.open(credentials, Some(old)).await?;
        if let Some((from, to)) = &users {
            opened.0.pass_on_rights(&paths, from, to, false).await;
        }
        info!("the credentials have changed, and the new ones work");
        Ok(opened)
    }
}
