//! TLS and authentication, from mounted files. The files' contents must not be logged, so `Credentials` does not
//! implement `Debug`.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use parking_lot::Mutex;
use serde::Deserialize;
use sha1::{Digest, Sha1};
use zookeeper_client::{Acl, AuthId, Connector, Permission, SaslOptions, TlsOptions};

use crate::util::text::read_file;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Tls {
    pub ca_file: PathBuf,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Auth {
    pub scheme: AuthScheme,
    pub username_file: PathBuf,
    pub password_file: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum AuthScheme {
    Digest,
    Sasl,
}

/// Who may use the nodes that the operator creates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum AclPolicy {
    #[default]
    Open,
    Creator,
    CreatorWorldReadable,
}

impl AclPolicy {
    pub fn entries(self) -> Vec<Acl> {
        let creator = Acl::new(Permission::ALL, AuthId::authed());
        match self {
            Self::Open => vec![Acl::new(Permission::ALL, AuthId::anyone())],
            Self::Creator => vec![creator],
            Self::CreatorWorldReadable => vec![creator, Acl::new(Permission::READ, AuthId::anyone())],
        }
    }
}

/// The user that the chart gives to the bundled servers.
const BUNDLED_USER: &str = "zoocrat";

/// The password of the bundled servers, as the operator's own Secret has it now.
#[derive(Default)]
pub struct GeneratedPassword(Mutex<String>);

impl GeneratedPassword {
    pub fn set(&self, password: &str) {
        password.clone_into(&mut self.0.lock());
    }
}

impl fmt::Debug for GeneratedPassword {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("GeneratedPassword").finish_non_exhaustive()
    }
}

/// What the files held when they were read.
#[derive(Clone, PartialEq)]
pub struct Credentials {
    pub ca: Option<String>,
    /// The certificate and its key.
    pub identity: Option<(String, String)>,
    login: Option<(AuthScheme, String, String)>,
}

impl Credentials {
    pub fn read(tls: Option<&Tls>, auth: Option<&Auth>) -> Result<Self, String> {
        let read = |path: &Path| read_file(path).map_err(|error| format!("cannot read {path:?}: {error}"));
        // An editor, or `echo`, ends the file with a newline that is no part of the secret.
        let line = |path: &Path| match read(path)?.trim_end_matches(['\r', '\n']) {
            "" => Err(format!("{path:?} is empty")),
            text => Ok(text.to_owned()),
        };
        let pair = tls.and_then(|tls| tls.cert_file.as_ref().zip(tls.key_file.as_ref()));
        Ok(Self {
            ca: tls.map(|tls| read(&tls.ca_file)).transpose()?,
            identity: pair.map(|(cert, key)| Ok::<_, String>((read(cert)?, read(key)?))).transpose()?,
            login: auth
                .map(|auth| Ok::<_, String>((auth.scheme, line(&auth.username_file)?, line(&auth.password_file)?)))
                .transpose()?,
        })
    }

    pub fn with(self, password: &GeneratedPassword) -> Self {
        Self { login: Some((AuthScheme::Sasl, BUNDLED_USER.to_owned(), password.0.lock().clone())), ..self }
    }

    pub fn scheme(&self) -> Option<AuthScheme> {
        self.login.as_ref().map(|(scheme, ..)| *scheme)
    }

    /// Returns the id by which an ACL names a digest user. The id has a hash of the password in it, so a new password
    /// makes a new user.
    pub fn digest_id(&self) -> Option<AuthId> {
        let (_, user, password) = self.login.as_ref().filter(|(scheme, ..)| *scheme == AuthScheme::Digest)?;
        Some(AuthId::new("digest", &format!("{user}:{}", STANDARD.encode(Sha1::digest(format!("{user}:{password}"))))))
    }

    pub fn check(&self) -> Result<(), String> {
        self.apply(zookeeper_client::Client::connector()).map(drop)
    }

    /// Gives the credentials to the connector. The ZooKeeper client's own errors can quote the credentials, so those
    /// errors are left out.
    pub fn apply(&self, mut connector: Connector) -> Result<Connector, String> {
        if let Some(ca) = &self.ca {
            let mut tls = TlsOptions::new().with_pem_ca(ca).map_err(|_| "tls.caFile holds no valid PEM certificate")?;
            if let Some((cert, key)) = &self.identity {
                tls = tls
                    .with_pem_identity(cert, key)
                    .map_err(|_| "tls.certFile and tls.keyFile are not a PEM certificate and key")?;
            }
            connector = connector.with_tls(tls);
        }
        Ok(match self.login.clone() {
            Some((AuthScheme::Digest, user, password)) => {
                connector.with_auth("digest", format!("{user}:{password}").as_bytes())
            }
            Some((AuthScheme::Sasl, user, password)) => connector.with_sasl(SaslOptions::digest_md5(user, password)),
            None => connector,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(password: &str) -> Result<Credentials, String> {
        let folder = tempfile::tempdir().unwrap();
        let (username_file, password_file) = (folder.path().join("username"), folder.path().join("password"));
        std::fs::write(&username_file, "super\n").unwrap();
        std::fs::write(&password_file, password).unwrap();
        Credentials::read(None, Some(&Auth { scheme: AuthScheme::Digest, username_file, password_file }))
    }

    #[test]
    fn a_final_newline_or_a_byte_order_mark_is_no_part_of_a_password() {
        for saved in ["test", "test\n", "test\r\n", "\u{FEFF}test\n"] {
            // ZooKeeper's DigestAuthenticationProvider gives this id for super:test.
            assert_eq!(login(saved).unwrap().digest_id().unwrap().id(), "super:D/InIHSb7yEEbrWz8b9l71RjZJU=");
        }
        assert!(login(" test ").unwrap() != login("test").unwrap());
        assert!(login("\n").err().unwrap().ends_with("password\" is empty"));
    }
}
