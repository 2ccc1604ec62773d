//! Finds the Bundles whose gates and rollbacks a Bundle inherits, because it takes over their objects.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::ResourceExt;
use tidegate_api::{Bundle, ResourceKey};
use tidegate_model::Key;
use tidegate_model::base::object::{self, ObjectId};
use tidegate_model::relations::repo_of;
use tidegate_model::source::lineage::fingerprint;
use tidegate_model::source::{Source, folder_of, is_retired};
use tidegate_plan::bundle::Resolved;

use crate::caches::Caches;

/// The Bundles of the namespace that have gates, and run an object which this one's newest change adds. The hub does not
/// know a chart's objects.
pub fn donors(caches: &Caches, bundle: &Bundle, resolved: &Resolved, is_publishing: bool) -> Vec<Arc<Bundle>> {
    let status = bundle.status.as_ref();
    if resolved.inputs.as_ref().is_none_or(|inputs| status.is_some_and(|status| status.rollout.inputs == *inputs)) {
        return Vec::new();
    }
    let had: BTreeSet<_> = status.iter().flat_map(|status| &status.resource_key).collect();
    let added = resolved.keys.iter().filter(|key| !had.contains(key) && !object::is_namespace(key));
    let added: BTreeSet<ObjectId> = added.map(ObjectId::from).collect();
    let kinds_and_names: BTreeSet<_> = added.iter().map(|id| (&id.kind, &id.name)).collect();
    let is_donor = |other: &Arc<Bundle>| {
        let gated = other.status.as_ref().filter(|status| !status.rollout.rules.partitions.is_empty());
        let Some(status) = gated.filter(|_| !added.is_empty() && other.name_any() != bundle.name_any()) else {
            return false;
        };
        let is_sibling = Source::of_bundle(&**other) == Source::of_bundle(bundle);
        let is_changing =
            is_publishing || is_retired(other) || Some(status.observed_generation) != other.metadata.generation;
        // A file that moves to another folder may get another namespace. Its old bundle then lets go of it.
        let has_moved = |key: &ResourceKey| {
            is_sibling
                && kinds_and_names.contains(&(&key.kind, &key.name))
                && (is_changing || !status.resource_key.contains(key))
        };
        let deployments = caches.deployments_of(&Key::of(&**other));
        let mut applied = deployments.iter().flat_map(|deployment| &deployment.reported().applied_objects);
        applied.any(|object| added.contains(&ObjectId::from(&object.key)) || has_moved(&object.key))
    };
    caches.bundles.in_namespace(&bundle.namespace().unwrap_or_default()).into_iter().filter(is_donor).collect()
}

/// The older Bundle of the same folder, if the Bundle's GitRepo is another one under a new name.
pub fn under_earlier_name(caches: &Caches, bundle: &Bundle) -> Option<Arc<Bundle>> {
    let own = caches.gitrepos.get(&repo_of(bundle)?)?;
    let mut twins = caches.gitrepos.in_namespace(&own.namespace()?);
    twins.retain(|other| other.name_any() != own.name_any() && other.spec.repo == own.spec.repo);
    twins.retain(|other| fingerprint(&other.spec) == fingerprint(&own.spec));
    let mut theirs = twins.iter().flat_map(|twin| caches.bundles_of(&Key::of(&**twin)));
    theirs.find(|old| folder_of(old) == folder_of(bundle) && old.creation_timestamp() <= bundle.creation_timestamp())
}
