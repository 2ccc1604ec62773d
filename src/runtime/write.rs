//! Writes to an API server that work for any kind, all under Tidegate's field manager.

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{DeleteParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions};
use kube::core::PartialObjectMeta;
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tidegate_api::Content;
use tidegate_model::base::names::FIELD_MANAGER;

use crate::connect::{code, found};

/// How often [`read_modify_write`] tries. During a rollout, the controller's status writes cause conflicts too.
const WRITE_ATTEMPTS: usize = 20;

/// A kind that is known at compile time.
pub trait Kind: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned {}

impl<K: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned> Kind for K {}

pub fn post_params() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() }
}

pub fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() }
}

pub fn apply_params() -> PatchParams {
    PatchParams::apply(FIELD_MANAGER).force()
}

/// Deletes in the background, and only the object with this UID and, if given, at this version.
pub fn delete_params(uid: Option<String>, resource_version: Option<String>) -> DeleteParams {
    DeleteParams::background().preconditions(Preconditions { uid, resource_version })
}

/// The API of the namespace that `object` is in.
pub fn api_of<K: Kind<Scope = NamespaceResourceScope>>(client: &Client, object: &K) -> Api<K> {
    Api::namespaced(client.clone(), &object.namespace().unwrap_or_default())
}

/// Creates `object` unless one of its name exists. Gives what was created.
pub async fn create_if_absent<K: Kind>(api: &Api<K>, object: &K) -> kube::Result<Option<K>> {
    match api.create(&post_params(), object).await {
        Err(error) if code(&error) == Some(409) => Ok(None),
        other => other.map(Some),
    }
}

/// A forced server-side apply of the fields in `object`.
pub async fn apply<K: Kind>(api: &Api<K>, name: &str, mut object: Value) -> kube::Result<K> {
    object["apiVersion"] = K::api_version(&()).into();
    object["kind"] = K::kind(&()).into();
    object["metadata"]["name"] = name.into();
    api.patch(name, &apply_params(), &Patch::Apply(object)).await
}

/// Writes the merge patch that `decide` makes for `object`, but only to the `resourceVersion` that it was made for.
///
/// After a conflict, it reads the object again and calls `decide` again, which can stop with an error.
pub async fn read_modify_write<K, E>(
    api: &Api<K>,
    mut object: K,
    mut decide: impl FnMut(&K) -> Result<Value, E>,
) -> Result<(), E>
where
    K: Resource + Clone + Debug + DeserializeOwned,
    E: From<kube::Error>,
{
    let name = object.name_any();
    let mut attempts = 0;
    loop {
        let mut patch = decide(&object)?;
        patch["metadata"]["resourceVersion"] = object.resource_version().into();
        attempts += 1;
        match api.patch(&name, &patch_params(), &Patch::Merge(patch)).await {
            Ok(_) => return Ok(()),
            Err(error) if code(&error) == Some(409) && attempts < WRITE_ATTEMPTS => object = api.get(&name).await?,
            Err(error) => return Err(error.into()),
        }
    }
}

/// Stores the chunks of one payload, unless they all are there. The first, which names the rest, is written last.
pub async fn contents(client: &Client, chunks: &[Content]) -> kube::Result<Vec<PartialObjectMeta<Content>>> {
    let api = Api::<Content>::all(client.clone());
    let mut stored = Vec::new();
    for chunk in chunks {
        stored.extend(api.get_metadata_opt(&chunk.name_any()).await?);
    }
    if stored.len() < chunks.len() {
        stored.clear();
        // Another release may compress differently, so the chunks that are left cannot be mixed with these.
        for chunk in chunks.iter().rev() {
            stored.push(api.patch_metadata(&chunk.name_any(), &apply_params(), &Patch::Apply(chunk)).await?);
        }
    }
    Ok(stored)
}

pub async fn ensure_namespace(client: &Client, name: &str) -> kube::Result<()> {
    let api = Api::<Namespace>::all(client.clone());
    if api.get_metadata_opt(name).await?.is_none() {
        let metadata = ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() };
        create_if_absent(&api, &Namespace { metadata, ..Namespace::default() }).await?;
    }
    Ok(())
}

/// Replaces the whole status of this very object, not of a successor with its name. Each status has one writer, so
/// no version is needed. Gives `None` if the object is gone.
pub async fn replace_status<K: Kind<Scope = NamespaceResourceScope>>(
    client: &Client,
    object: &K,
    status: &impl Serialize,
) -> kube::Result<Option<K>> {
    let operations = json!([
        {"op": "test", "path": "/metadata/uid", "value": object.uid()},
        {"op": "add", "path": "/status", "value": status},
    ]);
    let patch = Patch::Json::<()>(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
    found(api_of(client, object).patch_status(&object.name_any(), &patch_params(), &patch).await)
}

/// Adds or removes one finalizer, if that changes anything.
pub async fn finalizer<K: Kind<Scope = NamespaceResourceScope>>(
    client: &Client,
    object: &K,
    name: &str,
    wanted: bool,
) -> kube::Result<()> {
    if object.finalizers().iter().any(|other| other == name) == wanted {
        return Ok(());
    }
    let mut finalizers = object.finalizers().to_vec();
    finalizers.retain(|other| other != name);
    if wanted {
        finalizers.push(name.into());
    }
    let patch = json!({"metadata": {"resourceVersion": object.resource_version(), "finalizers": finalizers}});
    found(api_of(client, object).patch(&object.name_any(), &patch_params(), &Patch::Merge(patch)).await).map(drop)
}
