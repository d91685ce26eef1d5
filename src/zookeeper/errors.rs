//! What the ZooKeeper client's errors mean for a step.

use zookeeper_client::Error;

use crate::election::{Fault, FaultKind};

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::NoNode | Error::NodeExists | Error::BadVersion => Self::new(FaultKind::Conflict, error),
            Error::NoAuth => Self::new(FaultKind::Refused, "ZooKeeper's ACL does not allow it"),
            Error::InvalidAcl => {
                Self::new(FaultKind::Refused, "acl names the creator, but ZooKeeper knows no identity for this session")
            }
            Error::NoChildrenForEphemerals | Error::NotEmpty | Error::QuotaExceeded | Error::BadArguments(_) => {
                Self::new(FaultKind::Refused, error)
            }
            // A reset or a silence arrives as `Custom`, and means no more than `ConnectionLoss` does. `AuthFailed`
            // ends the session, and the next session finds out whether the credentials are wrong.
            _ => Self::new(FaultKind::Unavailable, error),
        }
    }
}
