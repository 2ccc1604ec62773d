//! Gives each object its namespace and our label. Only the member knows the scope of a custom kind.

use std::collections::BTreeMap;

use serde_json::Value;
use tidegate_api::{Options, ResourceKey, labels};
use tidegate_model::base::object::{self, ObjectId};
use tidegate_model::manifest::placement::{self, Scopes};
use tidegate_model::manifest::{kinds, normalize, patches};
use tidegate_plan::member::{DesiredObject, Release, Result, WithContext};

use super::revision::FetchedRevision;
use crate::context::DeployContext;
use crate::fleet::marks::{RELEASE_NAME, RELEASE_NAMESPACE};
use crate::helm::post_renderer::{filename, in_template};
use crate::member::refusal;

/// The objects of a revision that is not a chart, with its patches applied.
pub async fn raw_revision(cx: &DeployContext<'_>, revision: &FetchedRevision) -> Result<Vec<DesiredObject>> {
    let mut objects = revision.payload.objects.clone();
    patches::apply(&mut objects, &revision.overrides.patches, cx.options)?;
    all(cx, [revision.overrides.copies.clone(), objects].concat(), cx.options).await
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
    for mut object in objects {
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
