//! How to reach an ensemble.

use std::time::Duration;

use super::credentials::{AclPolicy, Auth, Credentials, Tls};
use crate::api::ZkPath;

#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    /// The servers as `host:port`, separated by commas.
    pub servers: String,
    pub session_timeout: Duration,
    pub connection_timeout: Duration,
    pub first_retry: Duration,
    pub slowest_retry: Duration,
    /// Whether only this installation contends on the ensemble.
    pub private: bool,
    pub marker_path: ZkPath,
    pub tls: Option<Tls>,
    pub auth: Option<Auth>,
    pub acl: AclPolicy,
}

impl Access {
    /// Reads the credentials from their files, as the files are now.
    pub fn credentials(&self) -> Result<Credentials, String> {
        Credentials::read(self.tls.as_ref(), self.auth.as_ref())
    }
}
