//! The operator's own Secret, which has the key that signs events and the password of the bundled servers.
//!
//! Each replica remembers the content, so a Secret that is deleted or emptied comes back as it was.

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use sha2::{Digest, Sha256};

use super::request::MANAGER;
use crate::apiserver::request::{ApiError, TIMEOUT, within};

/// The keys in the Secret. They are a stored format.
const SIGNING_KEY: &str = "signing-key";
const PASSWORD: &str = "password";

pub struct OwnSecret {
    api: Api<Secret>,
    name: String,
    /// The Secret as it was when it was last read.
    known: Secret,
}

/// This type must not be logged, so it does not implement `Debug`.
pub struct SecretValues {
    pub signing_key: Vec<u8>,
    /// The SHA-256 of the stored value, in hex. So any value fits into the servers' file of logins.
    pub password: String,
}

impl OwnSecret {
    pub fn new(client: Client, name: String) -> Self {
        Self { api: Api::default_namespaced(client), name, known: Secret::default() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Reads the Secret, and first creates or fills it if need be.
    pub async fn read(&mut self) -> Result<SecretValues, ApiError> {
        let secret = match self.complete().await {
            // Another replica has filled it first.
            Err(error) if error.code() == Some(409) => self.complete().await?,
            secret => secret?,
        };
        let bytes = |key: &str| value(&secret, key).map(|value| value.0.clone()).unwrap_or_default();
        let values = SecretValues {
            signing_key: bytes(SIGNING_KEY),
            password: format!("{:x}", Sha256::digest(bytes(PASSWORD))),
        };
        self.known = secret;
        Ok(values)
    }

    async fn complete(&self) -> Result<Secret, ApiError> {
        let found = within(TIMEOUT, self.api.get_opt(&self.name)).await?;
        let mut secret = found.clone().unwrap_or_else(|| {
            // With its labels and annotations, Helm still takes the Secret for its own.
            let ObjectMeta { labels, annotations, .. } = self.known.metadata.clone();
            let metadata = ObjectMeta { name: Some(self.name.clone()), labels, annotations, ..ObjectMeta::default() };
            Secret { metadata, ..Secret::default() }
        });
        for key in [SIGNING_KEY, PASSWORD] {
            let content = value(&secret, key).or(value(&self.known, key)).cloned().unwrap_or_else(random);
            secret.data.get_or_insert_default().insert(key.to_owned(), content);
        }
        let params = PostParams { field_manager: Some(MANAGER.to_owned()), ..PostParams::default() };
        match found {
            Some(found) if found == secret => Ok(secret),
            Some(_) => within(TIMEOUT, self.api.replace(&self.name, &params, &secret)).await,
            None => within(TIMEOUT, self.api.create(&params, &secret)).await,
        }
    }
}

fn value<'a>(secret: &'a Secret, key: &str) -> Option<&'a ByteString> {
    secret.data.as_ref()?.get(key).filter(|value| !value.0.is_empty())
}

/// Two random UUIDs have 244 bits from the operating system's generator.
fn random() -> ByteString {
    ByteString([(); 2].map(|()| uuid::Uuid::new_v4().simple().to_string()).concat().into_bytes())
}
