//! Reads and writes one object of any kind as JSON.

use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GetParams, Patch, PatchParams, PostParams, ValidationDirective,
};
use kube::core::{Request, request};
use kube::{Client, Resource};
use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_plan::member::Deletion;
use tidegate_runtime::connect::found;
use tidegate_runtime::write;

/// A kind as this cluster serves it.
#[derive(Clone, Debug)]
pub struct Served {
    pub resource: ApiResource,
    pub namespaced: bool,
}

/// The endpoint of one object, which need not exist, under one identity.
#[derive(Clone)]
pub struct ObjectApi {
    pub client: Client,
    pub served: Served,
    pub key: ResourceKey,
}

impl ObjectApi {
    pub async fn get(&self) -> kube::Result<Option<Value>> {
        found(self.send(self.request().get(&self.key.name, &GetParams::default())).await)
    }

    /// A forced server-side apply. Returns the object as it is, or would be, stored.
    pub async fn apply(&self, object: &Value, manager: &str, dry_run: bool) -> kube::Result<Value> {
        let field_validation = Some(ValidationDirective::Strict);
        let params = PatchParams { dry_run, field_validation, ..PatchParams::apply(manager).force() };
        self.patch(&params, Patch::Apply(object)).await
    }

    /// A merge patch. It does nothing to an object that is absent.
    pub async fn merge(&self, patch: &Value) -> kube::Result<()> {
        found(self.patch(&write::patch_params(), Patch::Merge(patch)).await).map(drop)
    }

    pub async fn json_patch(&self, operations: Value, dry_run: bool) -> kube::Result<Value> {
        let patch = Patch::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
        self.patch(&PatchParams { dry_run, ..write::patch_params() }, patch).await
    }

    pub async fn dry_run_create(&self, object: &Value) -> kube::Result<Value> {
        let params = PostParams { dry_run: true, ..write::post_params() };
        self.send(self.request().create(&params, object.to_string().into())).await
    }

    pub async fn dry_run_delete(&self) -> kube::Result<()> {
        found(self.send(self.request().delete(&self.key.name, &DeleteParams::background().dry_run())).await).map(drop)
    }

    /// Deletes the object only if it still has the UID and version that the deletion rules saw.
    pub async fn delete(&self, deletion: &Deletion) -> kube::Result<()> {
        // An aggregated API need not set either.
        let if_set = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let mut params = write::delete_params(if_set(&deletion.uid), if_set(&deletion.resource_version));
        params.propagation_policy = Some(deletion.propagation.clone());
        found(self.send(self.request().delete(&deletion.key.name, &params)).await).map(drop)
    }

    async fn patch(&self, params: &PatchParams, patch: Patch<&Value>) -> kube::Result<Value> {
        self.send(self.request().patch(&self.key.name, params, &patch)).await
    }

    fn request(&self) -> Request {
        let namespace = self.served.namespaced.then_some(self.key.namespace.as_str());
        Request::new(DynamicObject::url_path(&self.served.resource, namespace))
    }

    async fn send(&self, request: Result<http::Request<Vec<u8>>, request::Error>) -> kube::Result<Value> {
        self.client.request(request.map_err(kube::Error::BuildRequest)?).await
    }
}
