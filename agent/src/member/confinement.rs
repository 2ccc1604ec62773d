//! Finds the namespaces to which a deployment is confined.

use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use tidegate_api::Options;
use tidegate_model::targeting::selector;
use tidegate_plan::member::{Confinement, Result};

use super::objects::Objects;

/// `own` has the agent's rights, as a tenant's account may not list namespaces.
pub async fn of(own: &Objects, options: &Options) -> Result<Option<Confinement>> {
    let mut selected = None;
    if let Some(written) = &options.allowed_target_namespace_selector {
        let matching = ListParams::default().labels_from(&selector::parse(written)?);
        let found = Api::<Namespace>::all(own.client.clone()).list_metadata(&matching).await?;
        selected = Some(found.iter().map(ResourceExt::name_any).collect());
    }
    Ok(Confinement::new(&options.allowed_target_namespaces, selected))
}
