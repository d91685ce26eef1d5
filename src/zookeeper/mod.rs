//! One session for each ensemble, the proof that it is alive, and the seats that it holds.

mod connect_string;
mod ensemble;
mod seats;
mod session;
pub mod timing;

use std::time::Duration;

pub use connect_string::ConnectString;
pub use ensemble::Ensemble;
pub use seats::Seats;
use zookeeper_client::Error;

use crate::{
    api::ZkPath,
    election::{Fault, FaultKind},
};

/// How to reach one ensemble.
#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    /// `host:port`, separated by commas.
    pub servers: String,
    pub session_timeout: Duration,
    pub connection_timeout: Duration,
    pub first_retry: Duration,
    pub slowest_retry: Duration,
    pub marker_path: ZkPath,
}

fn fault(error: &Error) -> Fault {
    match error {
        Error::NoNode | Error::NodeExists | Error::BadVersion => Fault::new(FaultKind::Conflict, error),
        Error::NoAuth | Error::InvalidAcl => Fault::new(FaultKind::Refused, "ZooKeeper's ACL does not allow it"),
        Error::AuthFailed => Fault::new(FaultKind::Refused, "ZooKeeper refused the credentials"),
        Error::NoChildrenForEphemerals | Error::NotEmpty | Error::QuotaExceeded | Error::BadArguments(_) => {
            Fault::new(FaultKind::Refused, error)
        }
        // A reset or a silence arrives as `Custom`, and means no more than `ConnectionLoss` does.
        _ => Fault::new(FaultKind::Unavailable, error),
    }
}
