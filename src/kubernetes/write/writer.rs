//! Carries out the steps that go to the API server, and puts what comes back into the cache.

use std::{sync::Arc, time::Instant};

use k8s_openapi::api::core::v1 as core;
use kube::{
    Api, Client, Resource,
    api::{DeleteParams, EvictParams, Patch, PatchParams, PostParams, Preconditions},
    core::Request,
};
use serde_json::Value;

use super::{
    demotions::{DemotionPool, Demotions},
    events::Events,
    patches,
};
use crate::{
    api::{Resets, Status, Uid, keys::OwnService},
    apiserver::{
        Key, key_of,
        request::{ApiError, TIMEOUT, within},
    },
    election::{ApiStep, Election, Fault, FaultCause, FaultKind, Outcome, Pod, Service, WriteClass},
    fencing::authority::Authority,
    kubernetes::{
        cache::{Cache, Cached, Object, raw},
        request::MANAGER,
    },
};

pub struct Writer {
    client: Client,
    cache: Arc<Cache>,
    authority: Authority,
    demotions: Demotions,
    events: Events,
}

impl Writer {
    pub fn new(client: Client, cache: Arc<Cache>, authority: Authority, identity: &str) -> Self {
        let events = Events::start(client.clone(), identity);
        Self { client, cache, authority, demotions: Demotions::default(), events }
    }

    /// Carries out a step that the limits have admitted. A demotion is urgent if a foreign contender waits for the
    /// leader's seat.
    pub async fn run(&self, election: &Key, step: &ApiStep, is_urgent: bool) -> Result<Outcome, Fault> {
        // The future is boxed only once it starts, since every election may be waiting at once.
        let send = async { Box::pin(self.send(election, step)).await };
        if step.class(&election.name) != WriteClass::Demotion {
            return send.await;
        }
        let ensemble = self.cache.election(election).map(|it| it.spec.ensemble.clone()).unwrap_or_default();
        let pool = match step {
            ApiStep::Steer { .. } => DemotionPool::Services { ensemble },
            _ => DemotionPool::Pods { ensemble },
        };
        self.demotions.spread(pool, is_urgent, send).await
    }

    async fn send(&self, election: &Key, step: &ApiStep) -> Result<Outcome, Fault> {
        self.require_authority()?;
        let key = |name: &str| Key::new(&election.namespace, name);
        match step {
            ApiStep::FindPod { name, uid } => {
                let found = self.refresh::<Pod>(&key(name)).await?;
                Ok(if found.as_ref() == Some(uid) { Outcome::Done } else { Outcome::Gone })
            }
            ApiStep::Promote(write) if Instant::now() >= write.not_after() => {
                Err(Fault::new(FaultKind::Conflict, "the proof of the session ran out before the write was sent"))
            }
            ApiStep::Promote(write) => {
                let pod = &**write.pod();
                self.patch(&key(&pod.name), pod, patches::pod_keys(&election.name, pod, write.keys())).await
            }
            ApiStep::Demote { pod, keys } | ApiStep::Label { pod, keys } | ApiStep::Adjust { pod, keys } => {
                if keys.leads() && !pod.keys_of(&election.name).leads() {
                    return Err(Fault::new(
                        FaultKind::Refused,
                        "only a promotion may give the leader role; this is a bug in zoocrat",
                    ));
                }
                self.patch(&key(&pod.name), &**pod, patches::pod_keys(&election.name, pod, keys)).await
            }
            ApiStep::Claim { election: old, status, .. }
            | ApiStep::GiveUp { election: old, status }
            | ApiStep::Report { election: old, status } => self.write_status(election, old, status).await,
            ApiStep::CreateService { election, kind, resets } => self.create_service(election, *kind, *resets).await,
            ApiStep::ReshapeService { election, kind, service } => {
                self.patch(&key(&service.name), &**service, patches::reshape(election, *kind, service)).await
            }
            ApiStep::DeleteService { service } => self.delete_service(&key(&service.name), service).await,
            ApiStep::Unsteer { service } => {
                self.patch(&key(&service.name), &**service, patches::unsteer(&election.name, service)).await
            }
            ApiStep::Steer { service, member, term } => {
                let patch = patches::selector(&election.name, service, member.as_ref(), term.as_deref());
                self.steer(&key(&service.name), service, patch).await
            }
            ApiStep::AskForResets { service, resets } => {
                self.patch(&key(&service.name), &**service, patches::ask_for_resets(service, *resets)).await
            }
            ApiStep::SetReadinessGate { pod, gate } => {
                let (pods, patch) = (self.api::<Pod>(&election.namespace), patches::readiness_gate(pod, *gate));
                let reply = within(TIMEOUT, pods.patch_status(&pod.name, &params(), &Patch::Strategic(patch))).await;
                self.settle(&key(&pod.name), &**pod, reply, true).await
            }
            ApiStep::GiveKey { pod, key: public } => {
                self.patch(&key(&pod.name), &**pod, patches::public_key(pod, public)).await
            }
            ApiStep::Evict { pod } => self.evict(&key(&pod.name), pod).await,
            ApiStep::Disown { service } => self.disown(&key(&service.name), service).await,
        }
    }

    fn require_authority(&self) -> Result<(), Fault> {
        self.authority
            .is_held()
            .then_some(())
            .ok_or_else(|| Fault::new(FaultKind::Conflict, "this replica's Lease has lapsed"))
    }

    /// Asks the API server itself whether the election exists, because the cache can lag.
    pub async fn election_exists(&self, key: &Key) -> Result<bool, ApiError> {
        self.refresh::<Election>(key).await?;
        Ok(self.cache.election(key).is_some_and(|election| !election.deleted))
    }

    fn api<T: Object>(&self, namespace: &str) -> Api<T::Raw> {
        Api::namespaced(self.client.clone(), namespace)
    }

    fn store<T: Cached>(&self, raw: T::Raw) -> Uid {
        let key = key_of(&raw);
        let object = T::trim(raw);
        let uid = object.uid().clone();
        self.cache.update(&key.namespace, |store| store.replied(&key, object));
        uid
    }

    fn forget<T: Cached>(&self, key: &Key, uid: &Uid) {
        self.cache.update::<T>(&key.namespace, |store| store.remove(key, uid));
    }

    /// Reads an object into the cache, and returns its UID if it exists.
    async fn refresh<T: Cached>(&self, key: &Key) -> Result<Option<Uid>, ApiError> {
        let found = within(TIMEOUT, self.api::<T>(&key.namespace).get_opt(&key.name)).await?;
        Ok(found.map(|raw| self.store::<T>(raw)))
    }

    async fn patch<T: Cached>(&self, key: &Key, old: &T, patch: Value) -> Result<Outcome, Fault> {
        let reply =
            within(TIMEOUT, self.api::<T>(&key.namespace).patch(&key.name, &params(), &Patch::Merge(patch))).await;
        self.settle(key, old, reply, true).await
    }

    /// Patches a Service's selector, and falls back to one IP family if need be. A cluster with one IP family lets a
    /// Service require both families only while the Service has no selector.
    async fn steer(&self, key: &Key, service: &Service, patch: Value) -> Result<Outcome, Fault> {
        match self.patch(key, service, patch.clone()).await {
            Err(fault) if service.dual_stack_by_default && fault.message.contains("spec.ipFamil") => {
                self.require_authority()?;
                self.patch(key, service, patches::single_stack(patch)).await
            }
            result => result,
        }
    }

    /// Takes the operator out of a Service's field managers. The Service is read first, because the cache does not keep
    /// field managers, which are larger than the rest of a Service.
    async fn disown(&self, key: &Key, service: &Service) -> Result<Outcome, Fault> {
        match within(TIMEOUT, self.api::<Service>(&key.namespace).get(&key.name)).await {
            Ok(raw) if raw::version(raw.meta()) == service.version => {
                self.require_authority()?;
                self.patch(key, service, patches::disown(raw.meta())).await
            }
            changed => self.settle(key, service, changed, false).await,
        }
    }

    async fn write_status(&self, key: &Key, old: &Election, status: &Status) -> Result<Outcome, Fault> {
        let patch = Patch::Merge(patches::status(old, status));
        let reply =
            within(TIMEOUT, self.api::<Election>(&key.namespace).patch_status(&key.name, &params(), &patch)).await;
        let outcome = self.settle(key, old, reply, *status != old.status).await?;
        if outcome == Outcome::Done {
            self.events.publish(old, status);
        }
        Ok(outcome)
    }

    /// Puts the reply to a conditional write into the cache, so that the next decision does not wait for the watch.
    async fn settle<T: Cached>(
        &self,
        key: &Key,
        old: &T,
        reply: Result<T::Raw, ApiError>,
        changes: bool,
    ) -> Result<Outcome, Fault> {
        match reply {
            Ok(raw) if changes && raw::version(raw.meta()) == old.version() => {
                Err(Fault::new(FaultKind::Refused, "the API server dropped the change").caused_by(FaultCause::Dropped))
            }
            Ok(raw) => {
                self.store::<T>(raw);
                Ok(Outcome::Done)
            }
            Err(error) if error.code() == Some(404) => {
                self.forget::<T>(key, old.uid());
                Ok(Outcome::Gone)
            }
            Err(error) => Err(self.catch_up::<T>(key, error).await),
        }
    }

    async fn catch_up<T: Cached>(&self, key: &Key, error: ApiError) -> Fault {
        if error.code() == Some(409)
            && let Err(error) = self.refresh::<T>(key).await
        {
            return error.into();
        }
        error.into()
    }

    async fn create_service(
        &self,
        election: &Election,
        kind: OwnService,
        resets: Option<Resets>,
    ) -> Result<Outcome, Fault> {
        let key = Key::new(&election.namespace, &kind.name(&election.name));
        let params = PostParams { field_manager: Some(MANAGER.to_owned()), ..PostParams::default() };
        let create = async {
            let services = Request::new(<Service as Object>::Raw::url_path(&(), Some(&key.namespace)));
            let request =
                services.create(&params, patches::new_service(election, kind, resets).to_string().into_bytes());
            self.client.request(request.map_err(kube::Error::BuildRequest)?).await
        };
        match within(TIMEOUT, create).await {
            Ok(raw) => drop(self.store::<Service>(raw)),
            Err(error) => return Err(self.catch_up::<Service>(&key, error).await),
        }
        Ok(Outcome::Done)
    }

    async fn delete_service(&self, key: &Key, service: &Service) -> Result<Outcome, Fault> {
        let params = if_unchanged(service);
        match within(TIMEOUT, self.api::<Service>(&key.namespace).delete(&key.name, &params)).await {
            Err(error) if error.code() != Some(404) => return Err(self.catch_up::<Service>(key, error).await),
            _ => {}
        }
        // A finalizer can keep the Service in existence.
        if self.refresh::<Service>(key).await?.is_none() {
            self.forget::<Service>(key, &service.uid);
        }
        Ok(Outcome::Done)
    }

    /// Evicts the pod at its known version. A promotion changes the pod, so an eviction that lands after a promotion
    /// fails.
    async fn evict(&self, key: &Key, pod: &Pod) -> Result<Outcome, Fault> {
        let params = EvictParams { delete_options: Some(if_unchanged(pod)), ..EvictParams::default() };
        let pods = Api::<core::Pod>::namespaced(self.client.clone(), &key.namespace);
        match within(TIMEOUT, pods.evict(&key.name, &params)).await {
            Err(error) if error.code() == Some(429) => {
                return Err(Fault::new(FaultKind::Refused, error).caused_by(FaultCause::DisruptionBudget));
            }
            Err(error) if error.code() != Some(404) => return Err(self.catch_up::<Pod>(key, error).await),
            Err(_) => {}
            Ok(_) => tracing::info!(pod = key.name, "evicted an old leader"),
        }
        if self.refresh::<Pod>(key).await?.is_none() {
            self.forget::<Pod>(key, &pod.uid);
        }
        Ok(Outcome::Done)
    }
}

fn if_unchanged(object: &impl Object) -> DeleteParams {
    let (uid, resource_version) = (Some(object.uid().to_string()), Some(object.version().to_string()));
    DeleteParams::default().preconditions(Preconditions { uid, resource_version })
}

fn params() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.to_owned()), ..PatchParams::default() }
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;
    use crate::fencing::authority::{HeldLease, Renewal};

    #[tokio::test]
    async fn no_request_is_sent_after_the_leases_deadline() {
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = kube::Config::new(format!("http://{}", server.local_addr().unwrap()).parse().unwrap());
        let held_lease = HeldLease::new(Renewal { sent: Instant::now(), valid_until: Instant::now() });
        let writer = Writer::new(config.try_into().unwrap(), Arc::default(), held_lease.authority(), "test");
        let (key, step) = (
            Key::new("shop", "web"),
            ApiStep::Demote { pod: Arc::new(Pod { name: "web-0".into(), ..Pod::default() }), keys: Default::default() },
        );
        tokio::select! {
            result = writer.run(&key, &step, false) => assert_eq!(result.unwrap_err().message, "this replica's Lease has lapsed"),
            _ = server.accept() => panic!("the write was sent"),
        }
    }
}
