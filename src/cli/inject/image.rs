//! Finds the image of the cluster's operator.

use std::collections::BTreeSet;

use anyhow::bail;
use k8s_openapi::api::{
    apps::v1::Deployment,
    rbac::v1::{ClusterRoleBinding, RoleBinding},
};
use kube::{Api, api::ListParams};

use crate::cli::cluster::{ClusterOptions, ask};

const OPERATORS: &str = "app.kubernetes.io/name=zoocrat,app.kubernetes.io/component=operator";

/// Any namespace can give a Deployment the operator's labels. So only the namespace counts to which the cluster's
/// administrator, or that of the present namespace, has given the operator's roles.
pub async fn of_operator(cluster_options: &ClusterOptions) -> anyhow::Result<String> {
    let (client, labelled) = (cluster_options.connect().await?.client, ListParams::default().labels(OPERATORS));
    let own = ask(Api::<RoleBinding>::default_namespaced(client.clone()).list(&labelled)).await?;
    let mut subjects = Vec::from_iter(own.into_iter().flat_map(|binding| binding.subjects).flatten());
    if subjects.is_empty() {
        let wide = ask(Api::<ClusterRoleBinding>::all(client.clone()).list(&labelled)).await?;
        subjects.extend(wide.into_iter().flat_map(|binding| binding.subjects).flatten());
    }
    let mut images = BTreeSet::new();
    for namespace in BTreeSet::from_iter(subjects.into_iter().filter_map(|subject| subject.namespace)) {
        let found = ask(Api::<Deployment>::namespaced(client.clone(), &namespace).list(&labelled)).await?;
        images.extend(found.into_iter().filter_map(|it| it.spec?.template.spec?.containers.into_iter().next()?.image));
    }
    match &Vec::from_iter(images)[..] {
        [only] => Ok(only.clone()),
        [] => bail!("no role binding with the labels {OPERATORS} leads to a Deployment"),
        several => bail!("the cluster's operators have different images: {}", several.join(", ")),
    }
}
