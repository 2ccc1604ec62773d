//! Reads and writes objects of any kind as JSON.

use std::collections::HashMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GetParams, GroupVersionKind, ListParams, Patch, PatchParams, PostParams,
    PropagationPolicy, ValidationDirective,
};
use kube::core::Request;
use kube::discovery::{ApiGroup, Scope};
use kube::{Api, Client, Config, Discovery, Resource, ResourceExt};
use parking_lot::Mutex;
use serde_json::Value;
use tidegate_api::{ResourceKey, labels};
use tidegate_model::manifest::kinds;
use tidegate_runtime::connect::found;
use tidegate_runtime::{connect, write};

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
    /// By API version and kind. A kind that is not in here is asked for again.
    kinds: Mutex<HashMap<(String, String), Served>>,
    promising: Mutex<HashMap<ResourceKey, bool>>,
}

impl Objects {
    pub fn new(config: Config) -> anyhow::Result<Self> {
        Ok(Self {
            client: connect::client(config.clone())?,
            config,
            kinds: Mutex::default(),
            promising: Mutex::default(),
        })
    }

    /// `None` only if the server says that it lacks the kind in this version.
    pub async fn served(&self, api_version: &str, kind: &str) -> kube::Result<Option<Served>> {
        let wanted = (api_version.to_owned(), kind.to_owned());
        if let Some(served) = self.kinds.lock().get(&wanted) {
            return Ok(Some(served.clone()));
        }
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let is_plain =
            |text: &str| !text.starts_with('.') && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
        let list = match group {
            _ if !is_plain(group) || !is_plain(version) || version.is_empty() => None,
            "" => found(self.client.list_core_api_resources(version).await)?,
            _ => found(self.client.list_api_group_resources(api_version).await)?,
        };
        let mut kinds = self.kinds.lock();
        for listed in list.into_iter().flat_map(|list| list.resources).filter(|listed| !listed.name.contains('/')) {
            let resource =
                ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, &listed.kind), &listed.name);
            kinds.insert((api_version.into(), listed.kind), Served { resource, namespaced: listed.namespaced });
        }
        Ok(kinds.get(&wanted).cloned())
    }

    /// The kind of `key` in whichever version is served now, which may no longer be the one it was applied in.
    async fn served_in_any_version(&self, key: &ResourceKey) -> kube::Result<Option<Served>> {
        self.kinds.lock().remove(&(key.api_version.clone(), key.kind.clone()));
        if let Some(served) = self.served(&key.api_version, &key.kind).await? {
            return Ok(Some(served));
        }
        let groups = self.client.list_api_groups().await?.groups;
        for version in groups.iter().filter(|group| group.name == key.group()).flat_map(|group| &group.versions) {
            if let Some(served) = self.served(&version.group_version, &key.kind).await? {
                return Ok(Some(served));
            }
        }
        Ok(None)
    }

    /// A CRD can come back with another scope or plural.
    pub fn forget_kinds(&self) {
        self.kinds.lock().clear();
    }

    pub async fn get(&self, served: &Served, key: &ResourceKey) -> kube::Result<Option<Value>> {
        found(self.send(served, key, |request, name| request.get(name, &GetParams::default())).await)
    }

    /// A forced server-side apply. Gives the object as it is, or would be, stored.
    pub async fn apply(
        &self,
        served: &Served,
        key: &ResourceKey,
        object: &Value,
        manager: &str,
        dry_run: bool,
    ) -> kube::Result<Value> {
        let params = PatchParams {
            dry_run,
            field_validation: Some(ValidationDirective::Strict),
            ..PatchParams::apply(manager).force()
        };
        self.send(served, key, |request, name| request.patch(name, &params, &Patch::Apply(object))).await
    }

    /// A merge patch. Does nothing to an object that is absent.
    pub async fn merge(&self, served: &Served, key: &ResourceKey, patch: &Value) -> kube::Result<()> {
        found(
            self.send(served, key, |request, name| request.patch(name, &write::patch_params(), &Patch::Merge(patch)))
                .await,
        )
        .map(drop)
    }

    /// The object in whichever version its kind is served, or `None` if it or the kind is gone.
    pub async fn find(&self, key: &ResourceKey) -> kube::Result<Option<(Served, Value)>> {
        let Some(served) = self.served_in_any_version(key).await? else { return Ok(None) };
        Ok(self.get(&served, key).await?.map(|live| (served, live)))
    }

    /// A JSON Patch.
    pub async fn edit(
        &self,
        served: &Served,
        key: &ResourceKey,
        operations: Value,
        dry_run: bool,
    ) -> kube::Result<Value> {
        let patch = Patch::Json::<()>(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
        self.send(served, key, |request, name| {
            request.patch(name, &PatchParams { dry_run, ..write::patch_params() }, &patch)
        })
        .await
    }

    /// A dry run of creating the object.
    pub async fn try_create(&self, served: &Served, key: &ResourceKey, object: &Value) -> kube::Result<Value> {
        let params = PostParams { dry_run: true, ..write::post_params() };
        self.send(served, key, |request, _| request.create(&params, object.to_string().into())).await
    }

    /// Deletes the object only if it still is the version `live`, whose owner was checked.
    pub async fn delete(
        &self,
        served: &Served,
        key: &ResourceKey,
        live: &Value,
        policy: PropagationPolicy,
        dry_run: bool,
    ) -> kube::Result<()> {
        let [uid, version] = ["uid", "resourceVersion"].map(|field| live["metadata"][field].as_str().map(String::from));
        let params = DeleteParams { dry_run, propagation_policy: Some(policy), ..write::delete_params(uid, version) };
        found(self.send(served, key, |request, name| request.delete(name, &params)).await).map(drop)
    }

    /// Whether a custom kind's CRD has a column for the `Ready` condition. An object that lacks it is then not done.
    pub async fn promises_ready(&self, Served { resource, .. }: &Served) -> kube::Result<bool> {
        let (name, version) = (format!("{}.{}", resource.plural, resource.group), &resource.version);
        let key = ResourceKey {
            api_version: resource.api_version.clone(),
            kind: resource.kind.clone(),
            ..Default::default()
        };
        if let Some(known) = self.promising.lock().get(&key).or(kinds::is_namespaced(&key).map(|_| &false)) {
            return Ok(*known);
        }
        let crd = Api::<CustomResourceDefinition>::all(self.client.clone()).get_opt(&name).await?;
        let versions = crd.into_iter().flat_map(|crd| crd.spec.versions).filter(|found| found.name == *version);
        let mut paths = versions.flat_map(|found| found.additional_printer_columns.unwrap_or_default());
        let promises = paths.any(|column| {
            column.json_path.replace([' ', '"', '\''], "").starts_with(".status.conditions[?(@.type==Ready)]")
        });
        self.promising.lock().insert(key, promises);
        Ok(promises)
    }

    /// Whether anything in a namespace bears our label, other than what controllers have copied it to.
    pub async fn has_deployed_objects(&self, namespace: &str) -> kube::Result<bool> {
        let discovery = Discovery::new(self.client.clone()).run_aggregated().await?;
        for (resource, abilities) in discovery.groups().flat_map(ApiGroup::resources_by_stability) {
            if abilities.scope == Scope::Namespaced
                && abilities.supports_operation("delete")
                && resource.kind != "Endpoints"
            {
                let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), namespace, &resource);
                let labelled = api.list_metadata(&ListParams::default().labels(labels::DEPLOYMENT)).await?;
                if labelled
                    .iter()
                    .any(|found| found.owner_references().is_empty() && found.metadata.deletion_timestamp.is_none())
                {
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
