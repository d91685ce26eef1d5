//! A session, and the marker that lets it write.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use zookeeper_client::{Acls, Client, CreateMode, Error, MultiWriter};

use super::{Access, timing};

const HEDGE_AFTER: Duration = Duration::from_millis(100);
const HEDGES: u32 = 20;

pub struct Session {
    pub client: Client,
    /// The path of this writer's marker. A later writer deletes it, and from then on no seat write of ours succeeds.
    pub marker: String,
    abandoned: watch::Sender<bool>,
}

impl Session {
    /// The client tries the servers one by one in random order, and waits seconds for a silent one. A new writer has
    /// no such time, so while an attempt hangs, more are started.
    pub async fn connect(access: &Access) -> Result<Client, Error> {
        let attempt = async |index: u32| {
            sleep(HEDGE_AFTER * index).await;
            Client::connector()
                // Dropping the session, or exiting, leaves its seats for the next writer to adopt.
                .with_detached()
                .with_fail_eagerly()
                .with_session_timeout(access.session_timeout)
                .with_connection_timeout(timing::silence(access.session_timeout))
                .connect(&access.servers)
                .await
        };
        let attempts = if access.servers.contains(',') { HEDGES } else { 1 };
        let mut attempts: FuturesUnordered<_> = (0..attempts).map(attempt).collect();
        timeout(access.connection_timeout, attempts.next()).await.ok().flatten().unwrap_or(Err(Error::Timeout))
    }

    /// Creates this writer's marker, then deletes those of the writers before it.
    pub async fn fence(client: Client, folder: &str) -> Result<Self, Error> {
        // Sequence numbers start again when ZooKeeper loses its data, so they alone do not tell writers apart.
        let prefix = format!("writer-{}-", uuid::Uuid::new_v4().simple());
        client.mkdir(folder, &CreateMode::Container.with_acls(Acls::anyone_all())).await?;
        let options = CreateMode::EphemeralSequential.with_acls(Acls::anyone_all());
        let (_, sequence) = client.create(&format!("{folder}/{prefix}"), &[], &options).await?;
        for other in client.list_children(folder).await?.iter().filter(|name| !name.starts_with(&prefix)) {
            match client.delete(&format!("{folder}/{other}"), None).await {
                Ok(()) | Err(Error::NoNode) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Self { client, marker: format!("{folder}/{prefix}{sequence}"), abandoned: watch::Sender::new(false) })
    }

    /// A multi whose first operation checks the marker.
    pub fn guarded(&self) -> Result<MultiWriter<'_>, Error> {
        let mut multi = self.client.new_multi_writer();
        multi.add_check_version(&self.marker, -1)?;
        Ok(multi)
    }

    /// Makes a round trip through the ensemble's leader, and returns whether the marker is still there.
    ///
    /// Being connected proves nothing: a server that is cut from its quorum answers reads and pings for a while.
    pub async fn prove(&self) -> Result<bool, Error> {
        let (synced, marker) = futures::join!(self.client.sync("/"), self.client.check_stat(&self.marker));
        synced.and(marker).map(|stat| stat.is_some())
    }

    pub fn proof_interval(&self) -> Duration {
        timing::proof_interval(self.client.session_timeout())
    }

    pub fn safe_until(&self, sent: Instant) -> Instant {
        sent + timing::proof_validity(self.client.session_timeout())
    }

    pub fn abandon(&self) {
        self.abandoned.send_replace(true);
    }

    /// Runs `work` for as long as the session is in use.
    ///
    /// Requests get no timeout of their own: one that is given up on is still sent after a reconnect. When the whole
    /// session is given up on, the next one deletes its marker before it reads anything.
    pub async fn bound<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut abandoned = self.abandoned.subscribe();
        tokio::select! {
            biased;
            _ = abandoned.wait_for(|abandoned| *abandoned) => None,
            result = work => Some(result),
        }
    }
}
