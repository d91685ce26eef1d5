//! Finds leaders for a standby, which has no cache.

use std::sync::Arc;

use futures::future::{try_join, try_join_all};
use kube::{Client, api::ListParams};

use super::cache::{Object, Scope, api};
use crate::{
    api::Question,
    apiserver::{
        key_of,
        request::{ApiError, TIMEOUT, within},
    },
    election::{Election, Pod},
};

/// Returns the election and the pod that a question is about.
pub async fn questioned(client: &Client, question: &Question) -> Result<(Election, Pod), ApiError> {
    let scope = Some(question.namespace.clone());
    let (elections, pods) = (api::<Election>(client, &scope), api::<Pod>(client, &scope));
    let (election, pod) = within(TIMEOUT, try_join(elections.get(&question.election), pods.get(&question.pod))).await?;
    Ok((Election::trim(election), Pod::trim(pod)))
}

/// Returns each leader on the node, with the election that it leads.
pub async fn leaders_on(client: &Client, scope: &Scope, node: &str) -> Result<Vec<(Election, Arc<Pod>)>, ApiError> {
    // The list comes from the API server's own cache, which has an index of pods by node.
    let on_node = ListParams::default().fields(&format!("spec.nodeName={node}")).match_any();
    let mut lookups = Vec::new();
    for raw in within(TIMEOUT, api::<Pod>(client, scope).list(&on_node)).await?.items {
        let (elections, pod) = (api::<Election>(client, &Some(key_of(&raw).namespace)), Arc::new(Pod::trim(raw)));
        for name in pod.election_keys.iter().filter(|(_, keys)| keys.leads()).map(|(name, _)| name.clone()) {
            let (elections, pod) = (elections.clone(), pod.clone());
            lookups.push(async move {
                Ok::<_, ApiError>(
                    within(TIMEOUT, elections.get_opt(&name)).await?.map(|raw| (Election::trim(raw), pod)),
                )
            });
        }
    }
    Ok(try_join_all(lookups).await?.into_iter().flatten().collect())
}
