//! A look into ZooKeeper.

use std::time::Duration;

use sha2::{Digest, Sha256};
use zookeeper_client::{Acls, Client, CreateMode, Error, SaslOptions};

use super::{World, eventually, want};

pub const SHARED_ZOOKEEPER: &str = "10.200.0.1:2181";

#[derive(Clone, Debug, PartialEq)]
pub struct SeatNode {
    pub name: String,
    pub id: String,
    pub session: i64,
}

/// A session that looks at one election's path.
pub struct Znodes {
    pub client: Client,
    pub path: String,
}

impl World {
    pub async fn znodes(&self, path: &str) -> Znodes {
        self.znodes_on(SHARED_ZOOKEEPER, path).await
    }

    /// A value in the Secret of the operator in this namespace.
    pub async fn own_secret(&self, key: &str) -> String {
        self.kubectl(&[
            "get",
            "secret",
            "zoocrat-keys",
            &format!("-o=go-template={{{{index .data \"{key}\" | base64decode}}}}"),
        ])
        .await
    }

    /// A session with one of the chart's servers, under the operator's password.
    pub async fn bundled_znodes(&self, pod: &str, path: &str) -> Znodes {
        let address = super::socket_address(&self.pod_ip(pod).await, 2181);
        let login =
            SaslOptions::digest_md5("zoocrat", format!("{:x}", Sha256::digest(self.own_secret("password").await)));
        let connect = async || {
            let connector = Client::connector().with_session_timeout(Duration::from_secs(30)).with_fail_eagerly();
            connector.with_sasl(login.clone()).connect(&address).await.map_err(|error| error.to_string())
        };
        Znodes { client: eventually("ZooKeeper answers", connect).await, path: path.to_owned() }
    }

    pub async fn znodes_on(&self, servers: &str, path: &str) -> Znodes {
        Znodes::connect(servers, format!("/{}{path}", self.namespace)).await
    }
}

impl Znodes {
    pub async fn connect(servers: &str, path: String) -> Self {
        let connect = async || {
            let connector = Client::connector().with_session_timeout(Duration::from_secs(30)).with_fail_eagerly();
            connector.connect(servers).await.map_err(|error| error.to_string())
        };
        Self { client: eventually("ZooKeeper answers", connect).await, path }
    }

    /// The seats, in the order of their sequence numbers.
    pub async fn seats(&self) -> Vec<SeatNode> {
        eventually("the seats hold still", async || {
            let mut names = match self.client.list_children(&self.path).await {
                Err(Error::NoNode) => Vec::new(),
                names => names.map_err(|error| error.to_string())?,
            };
            names.sort_by_key(|name| name[name.len().saturating_sub(10)..].to_owned());
            let mut seats = Vec::new();
            for name in names {
                let (data, stat) =
                    self.client.get_data(&format!("{}/{name}", self.path)).await.map_err(|error| error.to_string())?;
                seats.push(SeatNode {
                    name,
                    id: String::from_utf8_lossy(&data).into_owned(),
                    session: stat.ephemeral_owner,
                });
            }
            Ok(seats)
        })
        .await
    }

    pub async fn await_ids(&self, ids: &[&str]) -> Vec<SeatNode> {
        eventually("ZooKeeper has the expected seats", async || {
            let seats = self.seats().await;
            want!(seats.iter().map(|seat| &seat.id).collect::<Vec<_>>(), ids);
            Ok(seats)
        })
        .await
    }

    /// Waits until the same seats, in the same order, all belong to another session.
    pub async fn await_adoption(&self, before: &[SeatNode]) -> Vec<SeatNode> {
        eventually("the seats are adopted", async || {
            let seats = self.seats().await;
            let names = |seats: &[SeatNode]| seats.iter().map(|seat| seat.name.clone()).collect::<Vec<_>>();
            assert_eq!(names(&seats), names(before));
            want!(seats.iter().filter(|seat| seat.session == before[0].session).count(), 0);
            Ok(seats)
        })
        .await
    }

    /// Abandons a session with this timeout on the shared server, and waits until the server has expired it.
    pub async fn outlast_a_session(&self, seconds: u64) {
        let connector = Client::connector().with_detached().with_session_timeout(Duration::from_secs(seconds));
        let (session, path) =
            (connector.connect(SHARED_ZOOKEEPER).await.unwrap(), format!("/{}", uuid::Uuid::new_v4()));
        session.create(&path, &[], &CreateMode::Ephemeral.with_acls(Acls::anyone_all())).await.unwrap();
        drop(session);
        eventually("the session has expired", async || {
            want!(self.client.check_stat(&path).await, Ok(None));
            Ok(())
        })
        .await;
    }

    /// Takes a seat as another latch would, and returns its path.
    pub async fn sit(&self, id: &[u8]) -> String {
        self.client.mkdir(&self.path, &CreateMode::Persistent.with_acls(Acls::anyone_all())).await.unwrap();
        let prefix = format!("{}/_c_{}-latch-", self.path, uuid::Uuid::new_v4());
        let (_, sequence) = self
            .client
            .create(&prefix, id, &CreateMode::EphemeralSequential.with_acls(Acls::anyone_all()))
            .await
            .unwrap();
        format!("{prefix}{sequence}")
    }
}
