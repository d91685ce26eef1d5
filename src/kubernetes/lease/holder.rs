//! Reads and writes the Lease that makes one replica the writer.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::{
    api::{coordination::v1 as coordination, core::v1::Namespace},
    apimachinery::pkg::apis::meta::v1::{MicroTime, Time},
    jiff::Timestamp,
};
use kube::{Api, Client, ResourceExt, api::PostParams};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

use super::rules::{self, Candidate, LeaseAction, LeaseRecord};
use crate::{
    api::{Bulletin, InstallationRef, Uid, keys},
    apiserver::request::{ApiError, within},
    election::Servers,
    fencing::{authority::Renewal, high_water::HighWater},
    kubernetes::{cache::raw, request::MANAGER},
};

/// The time limit on a request. It is short, so that a request which hangs leaves time for another before a standby
/// takes the Lease.
pub(super) const TIMEOUT: Duration = Duration::from_secs(2);

/// A standby's answer to a holder that has lost an ensemble.
#[derive(Serialize, Deserialize)]
pub struct Offer {
    pub replica: String,
    pub reaches: BTreeSet<String>,
}

pub struct Lease {
    client: Client,
    namespace: String,
    name: String,
    identity: String,
    watched: String,
    candidate: Candidate,
    high_water: Arc<HighWater>,
    /// The Lease as it was last read or written.
    object: Option<coordination::Lease>,
    /// The list of servers on the Lease stands for no other replica than this.
    owns_servers: bool,
    /// The list of servers as it was last seen. Deleting the Lease does not stop the replica that made the list.
    servers: Option<Servers>,
}

impl Lease {
    pub fn new(client: Client, name: &str, identity: &str, watched: &[String], high_water: Arc<HighWater>) -> Self {
        let namespace = client.default_namespace().to_owned();
        Self {
            client,
            namespace,
            name: name.to_owned(),
            identity: identity.to_owned(),
            watched: watched.join(","),
            candidate: Candidate::new(identity),
            high_water,
            object: None,
            owns_servers: false,
            servers: None,
        }
    }

    /// Returns a name that all replicas with this Lease share, and that no other installation in any cluster has.
    pub async fn installation(&self) -> Result<String, ApiError> {
        let namespace =
            within(TIMEOUT, Api::<Namespace>::all(self.client.clone()).get_metadata(&self.namespace)).await?;
        Ok(format!("{}_{}_{}", self.namespace, self.name, raw::uid(&namespace.metadata)))
    }

    /// Returns this installation, as the statuses of elections name it.
    pub fn operator(&self) -> InstallationRef {
        let created = self.object.as_ref().and_then(ResourceExt::creation_timestamp);
        let since = created.unwrap_or(Time(Timestamp::UNIX_EPOCH));
        InstallationRef { lease: format!("{}/{}", self.namespace, self.name), since, asked_by: None }
    }

    pub fn bulletin(&self) -> Option<Bulletin> {
        Bulletin::on(self.object.as_ref()?)
    }

    pub fn offer(&self) -> Option<Offer> {
        self.annotation(keys::OFFER)
    }

    pub fn servers(&self) -> Option<Servers> {
        self.servers.clone()
    }

    pub fn is_suspicious(&self) -> bool {
        self.candidate.is_suspicious(Instant::now())
    }

    pub fn unchanged_since(&self) -> Instant {
        self.candidate.unchanged_since().unwrap_or_else(Instant::now)
    }

    pub async fn read(&mut self, hurries: bool) -> Result<LeaseAction, ApiError> {
        let found = within(TIMEOUT, self.api().get_opt(&self.name)).await?;
        self.keep(found);
        let record = self.object.as_ref().map(|lease| {
            let spec = lease.spec.clone().unwrap_or_default();
            let seconds = spec.lease_duration_seconds.and_then(|seconds| u64::try_from(seconds).ok());
            LeaseRecord {
                holder: spec.holder_identity.filter(|holder| !holder.is_empty()),
                duration: seconds.map_or(rules::DURATION, Duration::from_secs),
                version: raw::version(&lease.metadata),
            }
        });
        let action = self.candidate.observe(record, Instant::now(), hurries);
        self.owns_servers &= action == LeaseAction::Renew;
        Ok(action)
    }

    /// Takes or renews the Lease as it was last read. Returns `None` if another replica has written the Lease since.
    /// Without `servers`, the list of servers stays as it is.
    pub async fn hold(&mut self, bulletin: &Bulletin, servers: Option<Servers>) -> Result<Option<Renewal>, ApiError> {
        let mut lease = self.held_by(&self.identity);
        lease.metadata.name = Some(self.name.clone());
        lease.labels_mut().insert(keys::OPERATOR.to_owned(), "true".to_owned());
        let (annotations, marks) = (lease.annotations_mut(), self.high_water.wanted());
        annotations.insert(keys::NAMESPACES.to_owned(), self.watched.clone());
        annotations.insert(keys::BULLETIN.to_owned(), json!(bulletin).to_string());
        annotations.extend((!marks.is_empty()).then(|| (keys::HIGH_WATER.to_owned(), json!(marks).to_string())));
        self.owns_servers = servers.is_some();
        annotations.extend(servers.or(self.servers()).map(|it| (keys::SERVERS.to_owned(), json!(*it).to_string())));
        if bulletin.links.is_none() {
            annotations.remove(keys::OFFER);
        }
        let sent = Instant::now();
        Ok(self.write(&lease).await?.then_some(Renewal { sent, valid_until: sent + rules::VALIDITY }))
    }

    /// Tells the holder which ensembles this standby reaches.
    pub async fn make_offer(&mut self, reaches: BTreeSet<String>) -> Result<(), ApiError> {
        let (mut lease, offer) =
            (self.object.clone().unwrap_or_default(), Offer { replica: self.identity.clone(), reaches });
        lease.annotations_mut().insert(keys::OFFER.to_owned(), json!(offer).to_string());
        self.write(&lease).await.map(drop)
    }

    /// Hands the Lease to a standby. The holder must have stopped writing first.
    pub async fn give_way(&mut self, standby: &str) -> Result<(), ApiError> {
        let mut lease = self.held_by(standby);
        self.withdraw_servers(&mut lease);
        self.owns_servers = false;
        lease.annotations_mut().remove(keys::OFFER);
        self.write(&lease).await.map(drop)
    }

    fn held_by(&self, holder: &str) -> coordination::Lease {
        let mut lease = self.object.clone().unwrap_or_default();
        let spec = lease.spec.get_or_insert_default();
        spec.renew_time = Some(MicroTime(Timestamp::now()));
        spec.lease_duration_seconds = rules::DURATION.as_secs().try_into().ok();
        if spec.holder_identity.replace(holder.to_owned()).as_deref() != Some(holder) {
            spec.acquire_time = spec.renew_time.clone();
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        lease
    }

    /// Gives the Lease up if this replica holds it, so that a standby need not wait for the Lease to expire.
    pub async fn resign(&mut self) -> Result<(), ApiError> {
        // A renewal that was cut short can land between the read and the write, but only once.
        for _ in 0..2 {
            if self.read(false).await? != LeaseAction::Renew {
                break;
            }
            let mut lease = self.object.take().unwrap_or_default();
            lease.spec.get_or_insert_default().holder_identity = None;
            self.withdraw_servers(&mut lease);
            if self.write(&lease).await? {
                break;
            }
        }
        Ok(())
    }

    /// Shows the next holder that this replica gives no more grants.
    fn withdraw_servers(&self, lease: &mut coordination::Lease) {
        if self.owns_servers {
            lease.annotations_mut().remove(keys::SERVERS);
        }
    }

    /// Returns false if the Lease has changed since it was read.
    async fn write(&mut self, lease: &coordination::Lease) -> Result<bool, ApiError> {
        let params = PostParams { field_manager: Some(MANAGER.to_owned()), ..PostParams::default() };
        let written = match lease.metadata.resource_version {
            Some(_) => within(TIMEOUT, self.api().replace(&self.name, &params, lease)).await,
            None => within(TIMEOUT, self.api().create(&params, lease)).await,
        };
        match written {
            Ok(lease) => self.keep(Some(lease)),
            Err(error) if error.code() == Some(409) => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    fn keep(&mut self, object: Option<coordination::Lease>) {
        self.object = object;
        if self.object.is_some() {
            self.servers = self.annotation::<Vec<Uid>>(keys::SERVERS).map(Servers::from);
        }
        self.high_water.saw_stored(self.annotation(keys::HIGH_WATER).unwrap_or_default());
    }

    fn annotation<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.object.as_ref()?.annotations().get(key)?).ok()
    }

    fn api(&self) -> Api<coordination::Lease> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }
}
