//! Gives each object its namespace and our label. Only the member knows the scope of a custom kind.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tidegate_api::{Options, ResourceKey, labels};
use tidegate_model::base::object::{self, ObjectId};
use tidegate_model::manifest::placement::{self, Scopes};
use tidegate_model::manifest::restart::CopyHashes;
use tidegate_model::manifest::{self, kinds, normalize, nulls, order};
use tidegate_plan::member::{DesiredObject, Release, Result, WithContext};

use super::revision::FetchedRevision;
use crate::context::DeployContext;
use crate::fleet::marks::{RELEASE_NAME, RELEASE_NAMESPACE};
use crate::helm::post_renderer::{filename, in_template};
use crate::member::refusal;

/// The objects and hooks of a revision that is not a chart, with its patches applied. `run` ends generated names.
pub async fn raw_revision(cx: &DeployContext<'_>, revision: &FetchedRevision, run: &str) -> Result<Vec<DesiredObject>> {
    let copies = &revision.overrides.copies;
    let mut objects = revision.payload.objects.clone();
    manifest::finish(&mut objects, &revision.overrides.patches, cx.options, false)?;
    objects.iter_mut().for_each(|object| order::name_for_run(object, run));
    objects.splice(..0, copies.iter().cloned());
    let mut placed = all(cx, objects, cx.options).await?;
    for DesiredObject { key, is_copy, .. } in &mut placed {
        *is_copy = copies.iter().map(object::key).any(|copy| copy.kind == key.kind && copy.name == key.name);
    }
    with_copy_hashes(cx, &mut placed, copies);
    Ok(placed)
}

/// Has the workloads restart when a copy changes that asks for that.
pub fn with_copy_hashes(cx: &DeployContext<'_>, all: &mut [DesiredObject], copies: &[Value]) {
    let hashes = CopyHashes::of(copies);
    all.iter_mut().for_each(|desired| hashes.annotate(&mut desired.object, cx.options.target_namespace()));
}

/// The objects in the order to apply them, in the namespaces that `options` ask for.
pub async fn all(cx: &DeployContext<'_>, objects: Vec<Value>, options: &Options) -> Result<Vec<DesiredObject>> {
    let own_kinds = Scopes::defined_by(&objects);
    all_with_kinds(cx, objects, options, &own_kinds).await
}

/// The same, where `own_kinds` come from CRDs that the cluster may lack so far.
pub async fn all_with_kinds(
    cx: &DeployContext<'_>,
    objects: Vec<Value>,
    options: &Options,
    own_kinds: &Scopes,
) -> Result<Vec<DesiredObject>> {
    let mut placed = BTreeMap::new();
    for mut object in without_typed_nulls(cx, objects).await? {
        let template = filename(&object).cloned();
        let located = |error| in_template(error, template.as_ref());
        let key = one(cx, &mut object, options, own_kinds).await.map_err(located)?;
        normalize::for_apply(&mut object).context(&key).map_err(located)?;
        let owner = if object::is_namespace(&key) { "" } else { cx.name };
        object["metadata"]["labels"][labels::DEPLOYMENT] = owner.into();
        let position = (kinds::apply_rank(&key), ObjectId::from(&key));
        placed.insert(position, DesiredObject { key, object, ..DesiredObject::default() });
    }
    Ok(placed.into_values().collect())
}

/// The CRD that counts is the bundle's own, if it has one.
async fn without_typed_nulls(cx: &DeployContext<'_>, mut objects: Vec<Value>) -> Result<Vec<Value>> {
    for index in 0..objects.len() {
        let key = object::key(&objects[index]);
        if kinds::is_namespaced(&key).is_some() || !nulls::has_any(&objects[index]) {
            continue;
        }
        let defines_it = |crd: &&Value| crd["spec"]["group"] == key.group() && crd["spec"]["names"]["kind"] == key.kind;
        let crd = match (objects.iter().find(defines_it), cx.objects.api(&key).await?) {
            (Some(own), _) => own.clone(),
            (None, Some(api)) => json!(cx.agent.identities.own().crd_of(&api.served.resource).await?),
            (None, None) => continue,
        };
        nulls::drop_typed(&mut objects[index], &crd);
    }
    Ok(objects)
}

/// Writes the object's namespace into it, and returns its key.
pub async fn one(
    cx: &DeployContext<'_>,
    object: &mut Value,
    options: &Options,
    own_kinds: &Scopes,
) -> Result<ResourceKey> {
    let written = object::key(object);
    let is_namespaced = match own_kinds.of_own_crd(&written) {
        Some(is_namespaced) => is_namespaced,
        None => cx.objects.api(&written).await?.ok_or_else(|| refusal::unknown_kind(&written))?.served.namespaced,
    };
    let key = placement::place(&written, options, is_namespaced)?;
    placement::fill(object, &key);
    Ok(key)
}

/// Adds what Helm adds when it writes an object. A dry run without it would look like drift.
pub fn in_release(cx: &DeployContext<'_>, all: &mut [DesiredObject]) {
    let release = Release::of(cx.name, cx.options);
    for desired in all {
        let metadata = &mut desired.object["metadata"];
        metadata["labels"]["app.kubernetes.io/managed-by"] = "Helm".into();
        metadata["annotations"][RELEASE_NAME] = release.name.as_str().into();
        metadata["annotations"][RELEASE_NAMESPACE] = release.namespace.as_str().into();
        desired.by_helm = true;
    }
}
