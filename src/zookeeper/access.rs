//! How to reach an ensemble.

use std::{sync::Arc, time::Duration};

use super::credentials::{AclPolicy, Auth, Credentials, GeneratedPassword, Tls};
use crate::api::ZkPath;

#[derive(Clone, Debug)]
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
    /// Set for the bundled servers, if they ask for the password that the operator has made.
    pub generated_password: Option<Arc<GeneratedPassword>>,
    pub acl: AclPolicy,
}

impl Access {
    /// Reads the credentials from their files, as the files are now.
    pub fn credentials(&self) -> Result<Credentials, String> {
        let credentials = Credentials::read(self.tls.as_ref(), self.auth.as_ref())?;
        Ok(match &self.generated_password {
            Some(password) => credentials.with(password),
            None => credentials,
        })
    }
}
