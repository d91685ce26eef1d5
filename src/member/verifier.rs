//! Tells the operator's events from a stranger's, and from events that were recorded and are sent again.

use std::{
    collections::{BTreeSet, VecDeque},
    path::PathBuf,
    time::Duration,
};

use anyhow::Context;
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::{api::Signed, util::text::read_file};

/// An event can be overtaken by at most this many later events.
const WINDOW: usize = 64;
/// How many senders are remembered. Each start of an operator replica makes one.
const SENDERS: usize = 256;
/// The first event often comes a moment before the key. These waits together are shorter than any listener's timeout.
const KEY_WAITS: [Duration; 16] = [Duration::from_millis(50); 16];

pub struct Verifier {
    file: PathBuf,
    /// The latest key that the file has had.
    key: Mutex<String>,
    /// The numbers of each sender's latest events. The latest sender comes last.
    heard: Mutex<VecDeque<(String, BTreeSet<u64>)>>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Rejection {
    #[error("this pod has not received the operator's key")]
    NoKey,
    #[error("this is zoocrat, which takes only events that the operator has signed")]
    Unsigned,
    #[error("this event has come before")]
    Repeated,
}

impl Verifier {
    /// The file is empty until the operator has written its key on the pod.
    pub fn new(file: PathBuf) -> anyhow::Result<Self> {
        let key = read_file(&file).with_context(|| {
            format!("cannot read the operator's key in {file:?}; pass the workload through zoocrat inject, which adds that volume")
        })?;
        Ok(Self { file, key: Mutex::new(key), heard: Mutex::default() })
    }

    /// Checks the header of an event. A header passes only once.
    pub async fn admit(&self, header: &str) -> Result<Signed, Rejection> {
        let signed = Signed::verify(header, &self.key().await.ok_or(Rejection::NoKey)?).ok_or(Rejection::Unsigned)?;
        self.is_new(&signed).then_some(signed).ok_or(Rejection::Repeated)
    }

    async fn key(&self) -> Option<String> {
        for wait in KEY_WAITS {
            if let Some(key) = read_file(&self.file).ok().filter(|key| !key.is_empty()) {
                *self.key.lock() = key;
            }
            if let Some(key) = Some(self.key.lock().clone()).filter(|key| !key.is_empty()) {
                return Some(key);
            }
            sleep(wait).await;
        }
        None
    }

    fn is_new(&self, signed: &Signed) -> bool {
        let mut heard = self.heard.lock();
        let known = heard.iter().position(|(sender, _)| *sender == signed.sender).and_then(|index| heard.remove(index));
        let (sender, mut numbers) = known.unwrap_or_else(|| (signed.sender.clone(), BTreeSet::new()));
        let is_new =
            numbers.insert(signed.number) && (numbers.len() <= WINDOW || numbers.pop_first() != Some(signed.number));
        heard.push_back((sender, numbers));
        if heard.len() > SENDERS {
            heard.pop_front();
        }
        is_new
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Signer;

    #[tokio::test]
    async fn each_event_passes_once_in_any_order_and_only_under_the_present_key() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (verifier, old, new) =
            (Verifier::new(file.path().into()).unwrap(), Signer::new("old").unwrap(), Signer::new("new").unwrap());
        let headers = Vec::from_iter((0..200).map(|_| old.sign(b"")));
        assert_eq!(verifier.admit(&headers[0]).await, Err(Rejection::NoKey));
        std::fs::write(&file, old.public_key().as_bytes()).unwrap();
        for header in headers.chunks(WINDOW).flat_map(|overtaking| overtaking.iter().rev()) {
            assert!(verifier.admit(header).await.is_ok());
        }
        std::fs::write(&file, "").unwrap();
        assert!(verifier.admit(&Signer::new("old").unwrap().sign(b"")).await.is_ok(), "another replica has taken over");
        for header in &headers {
            assert_eq!(verifier.admit(header).await, Err(Rejection::Repeated));
        }
        std::fs::write(&file, new.public_key().as_bytes()).unwrap();
        assert_eq!(verifier.admit(&old.sign(b"")).await, Err(Rejection::Unsigned));
        assert!(verifier.admit(&new.sign(b"")).await.is_ok());
    }
}
