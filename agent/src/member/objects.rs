//! The client for one identity on the member. It discovers how each kind is served, and finds objects by their keys.

use std::collections::HashMap;

use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::core::PartialObjectMeta;
use kube::discovery::{ApiGroup, Scope};
use kube::{Api, Client, Config, Discovery, ResourceExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tidegate_api::{ResourceKey, labels};
use tidegate_model::base::object;
use tidegate_model::describe;
use tidegate_model::manifest::kinds;
use tidegate_plan::member::health::KindFacts;
use tidegate_plan::member::{DeployError, Result};
use tidegate_runtime::connect::{self, found};

use super::object_api::{ObjectApi, Served};

pub struct Objects {
    pub client: Client,
    /// How to reach the cluster as the same identity, for Helm.
    pub config: Config,
    /// The discovery cache, by API version and kind. A kind that is not in it is asked for again.
    kinds: Mutex<HashMap<(String, String), Served>>,
    /// The cache of [`Self::kind_facts`].
    of_crds: Mutex<HashMap<ApiResource, KindFacts>>,
}

impl Objects {
    pub fn new(config: Config) -> Result<Self> {
        let client = connect::client(config.clone()).map_err(|error| DeployError::invalid(describe(&error)))?;
        Ok(Self { client, config, kinds: Mutex::default(), of_crds: Mutex::default() })
    }

    /// `None` only if the server says that it lacks the object's kind in that version.
    pub async fn api(&self, key: &ResourceKey) -> kube::Result<Option<ObjectApi>> {
        self.api_in(&key.api_version, key).await
    }

    async fn api_in(&self, api_version: &str, key: &ResourceKey) -> kube::Result<Option<ObjectApi>> {
        let served = self.discover(api_version, &key.kind).await?;
        Ok(served.map(|served| ObjectApi { client: self.client.clone(), served, key: key.clone() }))
    }

    async fn discover(&self, api_version: &str, kind: &str) -> kube::Result<Option<Served>> {
        let cache_key = (api_version.to_owned(), kind.to_owned());
        if let Some(served) = self.kinds.lock().get(&cache_key) {
            return Ok(Some(served.clone()));
        }
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        // Both come from a manifest, and go into a URL.
        let is_plain =
            |text: &str| !text.starts_with('.') && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
        let list = match group {
            _ if !is_plain(group) || !is_plain(version) || version.is_empty() => None,
            "" => found(self.client.list_core_api_resources(version).await)?,
            _ => found(self.client.list_api_group_resources(api_version).await)?,
        };
        let mut kinds = self.kinds.lock();
        for listed in list.into_iter().flat_map(|list| list.resources).filter(|listed| !listed.name.contains('/')) {
            let gvk = GroupVersionKind::gvk(group, version, &listed.kind);
            let resource = ApiResource::from_gvk_with_plural(&gvk, &listed.name);
            kinds.insert((api_version.into(), listed.kind), Served { resource, namespaced: listed.namespaced });
        }
        Ok(kinds.get(&cache_key).cloned())
    }

    /// The object in whichever version its kind is served, which may no longer be the one that it was applied in.
    /// `None` if the object or its kind is gone.
    pub async fn find(&self, key: &ResourceKey) -> kube::Result<Option<(ObjectApi, Value)>> {
        self.kinds.lock().remove(&(key.api_version.clone(), key.kind.clone()));
        let mut api = self.api(key).await?;
        if api.is_none() {
            let groups = self.client.list_api_groups().await?.groups;
            let mut versions =
                groups.into_iter().find(|group| group.name == key.group()).unwrap_or_default().versions.into_iter();
            while api.is_none()
                && let Some(version) = versions.next()
            {
                api = self.api_in(&version.group_version, key).await?;
            }
        }
        let Some(api) = api else { return Ok(None) };
        Ok(api.get().await?.map(|live| (api, live)))
    }

    /// Empties the discovery cache, since a CRD can come back with another scope or plural.
    pub fn forget_kinds(&self) {
        self.kinds.lock().clear();
    }

    /// What an object's CRD, or its StorageClass, says of its health.
    pub async fn kind_facts(&self, ObjectApi { served, key, .. }: &ObjectApi, live: &Value) -> kube::Result<KindFacts> {
        if let Some(name) = KindFacts::storage_class_of(live).filter(|_| object::is_volume(key)) {
            let class = Api::<StorageClass>::all(self.client.clone()).get_opt(name).await?;
            return Ok(KindFacts::of_storage_class(&json!(class)));
        }
        let resource = &served.resource;
        let is_built_in = kinds::is_namespaced(key).is_some();
        if is_built_in {
            return Ok(KindFacts::default());
        }
        if let Some(known) = self.of_crds.lock().get(resource) {
            return Ok(*known);
        }
        let facts = self.crd_of(resource).await?.map(|crd| KindFacts::of_crd(&crd, &resource.version));
        Ok(*self.of_crds.lock().entry(resource.clone()).or_insert(facts.unwrap_or_default()))
    }

    pub async fn crd_of(&self, resource: &ApiResource) -> kube::Result<Option<CustomResourceDefinition>> {
        Api::all(self.client.clone()).get_opt(&format!("{}.{}", resource.plural, resource.group)).await
    }

    /// Whether anything in a namespace has our label, other than what controllers have copied it to.
    pub async fn has_deployed_objects(&self, namespace: &str) -> kube::Result<bool> {
        let is_deployed = |found: &PartialObjectMeta<DynamicObject>| {
            found.owner_references().is_empty() && found.metadata.deletion_timestamp.is_none()
        };
        let discovery = Discovery::new(self.client.clone()).run_aggregated().await?;
        for (resource, capabilities) in discovery.groups().flat_map(ApiGroup::resources_by_stability) {
            let is_deletable = capabilities.scope == Scope::Namespaced && capabilities.supports_operation("delete");
            if is_deletable && resource.kind != "Endpoints" {
                let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), namespace, &resource);
                let labelled = api.list_metadata(&ListParams::default().labels(labels::DEPLOYMENT)).await?;
                if labelled.iter().any(is_deployed) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
