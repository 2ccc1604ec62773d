//! Detects that a new Bundle replaces one whose folder is gone, as after a rename.
//!
//! The two then go through one rollout: the new one inherits the gates, and the old one leaves each cluster only when
//! the new one has reached it.

use std::collections::BTreeSet;

use kube::ResourceExt;
use tidegate_api::{Bundle, labels};

use super::renames::have_same_chart;
use crate::base::{object, resources, yaml};

/// The Bundles among `removed` that have the chart of `new`, or one of its objects in any namespace.
pub fn replaced_by<'a>(new: &Bundle, removed: &[&'a Bundle]) -> Vec<&'a Bundle> {
    if removed.is_empty() {
        return Vec::new();
    }
    let objects = kinds_and_names(new);
    let is_kustomized = new.spec.resources.iter().any(|file| file.name.to_lowercase().contains("kustomization"));
    let is_replaced = |old: &&Bundle| have_same_chart(old, new) || shares_object(old, &objects, is_kustomized);
    removed.iter().copied().filter(is_replaced).collect()
}

/// The names of the Bundles that this one replaces, as the publisher recorded them.
pub fn replaced_names(bundle: &Bundle) -> impl Iterator<Item = &str> {
    bundle.annotations().get(labels::REPLACES).into_iter().flat_map(|names| names.split(','))
}

/// The objects in a Bundle's files and in its status. The hub may store the files elsewhere.
fn kinds_and_names(bundle: &Bundle) -> BTreeSet<(String, String)> {
    let files = resources::decode(&bundle.spec.resources).unwrap_or_default();
    let documents = files.values().filter_map(|bytes| yaml::read(bytes).ok()).flatten();
    let rendered = bundle.status.iter().flat_map(|status| status.resource_key.iter().cloned());
    let keys = documents.map(|document| object::key(&document.value)).chain(rendered);
    // Unrelated bundles often share a Namespace.
    let telling = keys.filter(|key| !key.kind.is_empty() && !key.name.is_empty() && !object::is_namespace(key));
    telling.map(|key| (key.kind, key.name)).collect()
}

/// Whether the files name an object that the old Bundle has, which a kustomization may have given a prefix or a suffix.
fn shares_object(old: &Bundle, objects: &BTreeSet<(String, String)>, is_kustomized: bool) -> bool {
    let may_differ = is_kustomized && old.spec.resources.is_empty();
    let is_same = |(kind, name): &(String, String), (old_kind, old_name): &(String, String)| {
        kind == old_kind && (name == old_name || (may_differ && old_name.contains(name.as_str())))
    };
    kinds_and_names(old).iter().any(|old| objects.iter().any(|new| is_same(new, old)))
}
