//! The signature of an event. `docs/listeners.md` has the format.
//!
//! The header signs a hash of the body, so that a pod can refuse a stranger without keeping what the stranger sends.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use aws_lc_rs::{
    error::KeyRejected,
    signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use sha2::{Digest, Sha256};

pub const HEADER: &str = "zoocrat-signature";
/// The status with which a pod refuses an event whose signature it cannot confirm.
pub const UNSIGNED: u16 = 401;

pub struct Signer {
    pair: Ed25519KeyPair,
    public_key: Arc<str>,
    /// A random word, which tells this signer's numbers from those of other replicas.
    sender: String,
    sent: AtomicU64,
}

/// What a valid signature says.
#[derive(Debug, PartialEq)]
pub struct Signed {
    pub sender: String,
    /// The sender gives each event the next number.
    pub number: u64,
    digest: String,
}

impl Signer {
    /// The private key is the SHA-256 of `secret`.
    pub fn new(secret: impl AsRef<[u8]>) -> Result<Self, KeyRejected> {
        let pair = Ed25519KeyPair::from_seed_unchecked(&Sha256::digest(secret))?;
        let (public_key, sender) =
            (STANDARD.encode(pair.public_key()).into(), uuid::Uuid::new_v4().simple().to_string());
        Ok(Self { pair, public_key, sender, sent: AtomicU64::default() })
    }

    pub fn public_key(&self) -> &Arc<str> {
        &self.public_key
    }

    /// Returns the header's value.
    pub fn sign(&self, body: &[u8]) -> String {
        let text = format!("{} {} {}", self.sender, self.sent.fetch_add(1, Ordering::Relaxed), digest(body));
        format!("{text} {}", STANDARD.encode(self.pair.sign(text.as_bytes())))
    }
}

impl Signed {
    pub fn verify(header: &str, public_key: &str) -> Option<Self> {
        let (text, signature) = header.rsplit_once(' ')?;
        let key = UnparsedPublicKey::new(&ED25519, STANDARD.decode(public_key.trim()).ok()?);
        key.verify(text.as_bytes(), &STANDARD.decode(signature).ok()?).ok()?;
        let [sender, number, digest] = Vec::from_iter(text.split(' '))[..] else { return None };
        Some(Self { sender: sender.to_owned(), number: number.parse().ok()?, digest: digest.to_owned() })
    }

    pub fn covers(&self, body: &[u8]) -> bool {
        self.digest == digest(body)
    }
}

fn digest(body: &[u8]) -> String {
    format!("{:x}", Sha256::digest(body))
}
