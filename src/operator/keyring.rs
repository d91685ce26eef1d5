//! Hands the content of the operator's own Secret to those who use it.

use std::{sync::Arc, time::Duration};

use tokio::{sync::watch, time::sleep};
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use super::{
    settings::Settings,
    troubles::{Source, Trouble, Troubles},
};
use crate::{api::Signer, election::remedies, kubernetes::own_secret::OwnSecret, zookeeper::GeneratedPassword};

const START_RETRY: Duration = Duration::from_secs(1);
const READ_EVERY: Duration = Duration::from_secs(10);

struct Keyring {
    secret: OwnSecret,
    passwords: Vec<Arc<GeneratedPassword>>,
}

/// Returns once the Secret has been read. The task keeps the signer and the ensembles' passwords current.
pub async fn open(
    secret: OwnSecret,
    settings: &Settings,
    troubles: &Troubles,
) -> (watch::Receiver<Arc<Signer>>, AbortOnDropHandle<()>) {
    let passwords = settings.ensembles.values().filter_map(|it| it.access.generated_password.clone()).collect();
    let mut keyring = Keyring { secret, passwords };
    let signer = loop {
        match keyring.read().await {
            Ok(signer) => break signer,
            Err(message) => troubles.set(Source::Secret, Some(Trouble::new(&message, remedies::RESTORE_ROLES))),
        }
        sleep(START_RETRY).await;
    };
    troubles.set(Source::Secret, None);
    let (sender, receiver) = watch::channel(signer);
    (receiver, AbortOnDropHandle::new(tokio::spawn(keyring.follow(sender))))
}

impl Keyring {
    async fn read(&mut self) -> Result<Arc<Signer>, String> {
        let values =
            self.secret.read().await.map_err(|error| format!("cannot use Secret {}: {error}", self.secret.name()))?;
        self.passwords.iter().for_each(|password| password.set(&values.password));
        Signer::new(&values.signing_key).map(Arc::new).map_err(|error| format!("cannot make the signing key: {error}"))
    }

    /// A Secret that can no longer be read stops nothing, since the old values still work.
    async fn follow(mut self, signer: watch::Sender<Arc<Signer>>) {
        let mut has_warned = false;
        loop {
            sleep(READ_EVERY).await;
            let read = self.read().await;
            match &read {
                Ok(new) if new.public_key() != signer.borrow().public_key() => drop(signer.send_replace(new.clone())),
                Err(message) if !has_warned => warn!("{message}"),
                _ => {}
            }
            has_warned = read.is_err();
        }
    }
}
