//! Finds the Bundles whose gates and rollbacks a Bundle inherits, because it takes over their objects.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::ResourceExt;
use tidegate_api::Bundle;
use tidegate_model::Key;
use tidegate_model::base::object::{self, ObjectId};
use tidegate_model::relations::repo_of;
use tidegate_model::source::folder_of;
use tidegate_model::source::lineage::fingerprint;
use tidegate_plan::bundle::Resolved;

use crate::caches::Caches;

/// The siblings with gates that run an object which the Bundle's newest change adds. The hub does not know a chart's.
pub fn donors(caches: &Caches, bundle: &Bundle, resolved: &Resolved, siblings: &[Arc<Bundle>]) -> Vec<Arc<Bundle>> {
    let status = bundle.status.as_ref();
    if resolved.inputs.as_ref().is_none_or(|inputs| status.is_some_and(|status| status.rollout.inputs == *inputs)) {
        return Vec::new();
    }
    let had: BTreeSet<_> = status.iter().flat_map(|status| &status.resource_key).collect();
    let added = resolved.keys.iter().filter(|key| !had.contains(key) && !object::is_namespace(key));
    let added: BTreeSet<ObjectId> = added.map(ObjectId::from).collect();
    let is_donor = |sibling: &&Arc<Bundle>| {
        let has_gates = sibling.status.iter().any(|status| !status.rollout.rules.partitions.is_empty());
        if added.is_empty() || !has_gates || sibling.name_any() == bundle.name_any() {
            return false;
        }
        let deployments = caches.deployments_of(&Key::of(&***sibling));
        let mut applied = deployments.iter().flat_map(|deployment| &deployment.reported().applied_objects);
        applied.any(|object| added.contains(&ObjectId::from(&object.key)))
    };
    siblings.iter().filter(is_donor).cloned().collect()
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
