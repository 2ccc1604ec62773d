//! Reads from Fleet's hub. Nothing is written to it, and of a Secret only the metadata is read.

use anyhow::Context;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, ObjectMeta};
use kube::{Api, Client};
use serde_json::{Value, json};
use tidegate_model::base::limits;
use tidegate_runtime::connect::{code, found};

pub struct FleetHub {
    pub client: Client,
    /// `None` for all.
    pub namespace: Option<String>,
}

impl FleetHub {
    /// Visits the objects of one of Fleet's kinds, except those being deleted. An older Fleet lacks some kinds.
    pub async fn each(&self, plural: &str, mut visit: impl FnMut(Value)) -> anyhow::Result<()> {
        let kind = GroupVersionKind::gvk("fleet.cattle.io", "v1alpha1", "");
        let resource = ApiResource::from_gvk_with_plural(&kind, plural);
        let client = self.client.clone();
        let mut page = ListParams::default().limit(if plural == "bundles" { limits::BUNDLE_PAGE } else { 500 });
        let api = match &self.namespace {
            Some(namespace) if plural != "bundledeployments" => Api::namespaced_with(client, namespace, &resource),
            namespace => {
                let label = tidegate_api::labels::BUNDLE_NAMESPACE;
                page.label_selector = namespace.as_ref().map(|namespace| format!("{label}={namespace}"));
                Api::<DynamicObject>::all_with(client, &resource)
            }
        };
        while let Some(list) = found(api.list(&page).await).with_context(|| format!("cannot list {plural}"))? {
            let alive = list.items.into_iter().filter(|object| object.metadata.deletion_timestamp.is_none());
            alive.for_each(|object| visit(json!(object)));
            page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
            if page.continue_token.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// `None` if the user may not read it.
    pub async fn namespace(&self, name: &str) -> kube::Result<Option<ObjectMeta>> {
        match Api::<Namespace>::all(self.client.clone()).get_metadata(name).await {
            Err(error) if code(&error) == Some(403) => Ok(None),
            other => other.map(|found| Some(found.metadata)),
        }
    }

    /// A Secret that the user may not read counts as present.
    pub async fn may_have_secret(&self, namespace: &str, name: &str) -> kube::Result<bool> {
        match Api::<Secret>::namespaced(self.client.clone(), namespace).get_metadata_opt(name).await {
            Err(error) if code(&error) == Some(403) => Ok(true),
            other => other.map(|found| found.is_some()),
        }
    }
}
