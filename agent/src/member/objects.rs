//! Reads and writes objects of any kind as JSON, under one identity.

use std::collections::HashMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GetParams, GroupVersionKind, ListParams, Patch, PatchParams, PostParams,
    ValidationDirective,
};
use kube::core::{PartialObjectMeta, Request};
use kube::discovery::{ApiGroup, Scope};
use kube::{Api, Client, Config, Discovery, Resource, ResourceExt};
use parking_lot::Mutex;
use serde_json::Value;
use tidegate_api::{ResourceKey, labels};
use tidegate_model::error::describe;
use tidegate_model::manifest::kinds;
use tidegate_plan::member::DeployError;
use tidegate_plan::member::deletion::Deletion;
use tidegate_runtime::connect::{self, found};
use tidegate_runtime::write;

/// A kind as this cluster serves it.
#[derive(Clone, Debug)]
pub struct Served {
    pub resource: ApiResource,
    pub namespaced: bool,
}

pub struct Objects {
    pub client: Client,
    /// How to reach the cluster as the same identity, for Helm.
    pub config: Config,
    /// The discovery cache, by API version and kind. A kind that is not in it is asked for again.
    kinds: Mutex<HashMap<(String, String), Served>>,
    /// The cache of [`Self::expects_ready`].
    has_ready_column: Mutex<HashMap<ResourceKey, bool>>,
}

impl Objects {
    pub fn new(config: Config) -> Result<Self, DeployError> {
        let client = connect::client(config.clone()).map_err(|error| DeployError::invalid(describe(&error)))?;
        Ok(Self { client, config, kinds: Mutex::default(), has_ready_column: Mutex::default() })
    }

    /// The kind of `key`. `None` only if the server says that it lacks the kind in that version.
    pub async fn served(&self, key: &ResourceKey) -> kube::Result<Option<Served>> {
        self.discover(&key.api_version, &key.kind).await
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

    /// The kind of `key` in whichever version is served, which may no longer be the one it was applied in.
    async fn served_in_any_version(&self, key: &ResourceKey) -> kube::Result<Option<Served>> {
        self.kinds.lock().remove(&(key.api_version.clone(), key.kind.clone()));
        if let Some(served) = self.served(key).await? {
            return Ok(Some(served));
        }
        let groups = self.client.list_api_groups().await?.groups;
        for version in groups.iter().filter(|group| group.name == key.group()).flat_map(|group| &group.versions) {
            if let Some(served) = self.discover(&version.group_version, &key.kind).await? {
                return Ok(Some(served));
            }
        }
        Ok(None)
    }

    /// Empties the discovery cache, since a CRD can come back with another scope or plural.
    pub fn forget_kinds(&self) {
        self.kinds.lock().clear();
    }

    pub async fn get(&self, served: &Served, key: &ResourceKey) -> kube::Result<Option<Value>> {
        found(self.send(served, key, |request, name| request.get(name, &GetParams::default())).await)
    }

    /// The object in whichever version its kind is served, or `None` if it or the kind is gone.
    pub async fn find(&self, key: &ResourceKey) -> kube::Result<Option<(Served, Value)>> {
        let Some(served) = self.served_in_any_version(key).await? else { return Ok(None) };
        Ok(self.get(&served, key).await?.map(|live| (served, live)))
    }

    /// A forced server-side apply. Returns the object as it is, or would be, stored.
    pub async fn apply(
        &self,
        served: &Served,
        key: &ResourceKey,
        object: &Value,
        manager: &str,
        dry_run: bool,
    ) -> kube::Result<Value> {
        let field_validation = Some(ValidationDirective::Strict);
        let params = PatchParams { dry_run, field_validation, ..PatchParams::apply(manager).force() };
        self.send(served, key, |request, name| request.patch(name, &params, &Patch::Apply(object))).await
    }

    /// A merge patch. It does nothing to an object that is absent.
    pub async fn merge(&self, served: &Served, key: &ResourceKey, patch: &Value) -> kube::Result<()> {
        let params = write::patch_params();
        found(self.send(served, key, |request, name| request.patch(name, &params, &Patch::Merge(patch))).await)
            .map(drop)
    }

    pub async fn json_patch(
        &self,
        served: &Served,
        key: &ResourceKey,
        operations: Value,
        dry_run: bool,
    ) -> kube::Result<Value> {
        let patch = Patch::Json::<()>(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
        let params = PatchParams { dry_run, ..write::patch_params() };
        self.send(served, key, |request, name| request.patch(name, &params, &patch)).await
    }

    pub async fn dry_run_create(&self, served: &Served, key: &ResourceKey, object: &Value) -> kube::Result<Value> {
        let params = PostParams { dry_run: true, ..write::post_params() };
        self.send(served, key, |request, _| request.create(&params, object.to_string().into())).await
    }

    pub async fn dry_run_delete(&self, served: &Served, key: &ResourceKey) -> kube::Result<()> {
        let params = DeleteParams::background().dry_run();
        found(self.send(served, key, |request, name| request.delete(name, &params)).await).map(drop)
    }

    /// Deletes the object only if it still has the UID and version that the deletion rules saw.
    pub async fn delete(&self, served: &Served, deletion: &Deletion) -> kube::Result<()> {
        // An aggregated API need not set either.
        let if_set = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let mut params = write::delete_params(if_set(&deletion.uid), if_set(&deletion.resource_version));
        params.propagation_policy = Some(deletion.propagation.clone());
        found(self.send(served, &deletion.key, |request, name| request.delete(name, &params)).await).map(drop)
    }

    /// Whether a custom kind's CRD has a column for the `Ready` condition. An object without one is then not ready.
    pub async fn expects_ready(&self, Served { resource, .. }: &Served) -> kube::Result<bool> {
        let kind = ResourceKey {
            api_version: resource.api_version.clone(),
            kind: resource.kind.clone(),
            ..Default::default()
        };
        let is_built_in = kinds::is_namespaced(&kind).is_some();
        if is_built_in {
            return Ok(false);
        }
        if let Some(known) = self.has_ready_column.lock().get(&kind) {
            return Ok(*known);
        }
        let name = format!("{}.{}", resource.plural, resource.group);
        let crd = Api::<CustomResourceDefinition>::all(self.client.clone()).get_opt(&name).await?;
        let versions = crd.into_iter().flat_map(|crd| crd.spec.versions).filter(|found| found.name == resource.version);
        let mut columns = versions.flat_map(|found| found.additional_printer_columns.unwrap_or_default());
        let has_column = columns.any(|column| {
            column.json_path.replace([' ', '"', '\''], "").starts_with(".status.conditions[?(@.type==Ready)]")
        });
        self.has_ready_column.lock().insert(kind, has_column);
        Ok(has_column)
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

    async fn send(
        &self,
        served: &Served,
        key: &ResourceKey,
        build: impl FnOnce(Request, &str) -> Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> kube::Result<Value> {
        let path = DynamicObject::url_path(&served.resource, served.namespaced.then_some(&key.namespace));
        let request = build(Request::new(path), &key.name);
        self.client.request(request.map_err(kube::Error::BuildRequest)?).await
    }
}
