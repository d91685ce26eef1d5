//! The second Lease, on which a standby answers the questions in the holder's bulletin.

use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::json;

use super::holder::TIMEOUT;
use crate::{
    api::{Answers, keys},
    apiserver::request::{ApiError, within},
    kubernetes::request::MANAGER,
};

#[derive(Clone)]
pub struct AnswerBoard {
    api: Api<Lease>,
    name: String,
}

impl AnswerBoard {
    /// `lease` is the name of the replicas' Lease.
    pub fn new(client: Client, lease: &str) -> Self {
        Self { api: Api::default_namespaced(client), name: format!("{lease}-standby") }
    }

    /// There are no answers if the Lease does not exist, or the operator may not read it.
    pub async fn read(&self) -> Result<Answers, ApiError> {
        let lease = match within(TIMEOUT, self.api.get_opt(&self.name)).await {
            Err(error) if error.code() == Some(403) => None,
            result => result?,
        };
        Ok(lease.and_then(|it| serde_json::from_str(it.annotations().get(keys::ANSWERS)?).ok()).unwrap_or_default())
    }

    pub async fn write(&self, answers: &Answers) -> Result<(), ApiError> {
        let metadata = json!({"name": self.name, "annotations": {keys::ANSWERS: json!(answers).to_string()}});
        let lease =
            Patch::Apply(json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}));
        within(TIMEOUT, self.api.patch(&self.name, &PatchParams::apply(MANAGER).force(), &lease)).await.map(drop)
    }
}
