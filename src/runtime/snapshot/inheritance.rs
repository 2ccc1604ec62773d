//! Finds the Bundles whose gates and rollbacks a Bundle inherits, because it takes over their objects.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::ResourceExt;
use tidegate_api::{Bundle, Origin};
use tidegate_model::Key;
use tidegate_model::base::object::{self, ObjectId};
use tidegate_model::relations::repo_of;
use tidegate_model::source::lineage::fingerprint;
use tidegate_model::source::moves::{self, Moved};
use tidegate_model::source::{Source, folder_of, is_behind, is_retired};
use tidegate_plan::bundle::{Resolved, Siblings};
use tidegate_plan::rollout::origin;

use crate::caches::Caches;

/// Fills in the moves that were found in the files of one commit, and those of `all` that they come from.
pub fn read_moves(bundle: &Bundle, resolved: &Resolved, all: &[Arc<Bundle>], siblings: &mut Siblings) {
    siblings.moved_in = moves::recorded(bundle).collect();
    // The record stays until the next commit, and says nothing of a later change to a ClusterGroup.
    if new_origin(bundle, resolved) == Some(Origin::Bundle) {
        let gives = |other: &&Arc<Bundle>| siblings.moved_in.iter().any(|moved| moved.from == other.name_any());
        siblings.donors = all.iter().filter(gives).cloned().collect();
    }
}

/// Adds the moves that the render shows. That covers other sources, and a move that takes several commits.
pub fn find_moves(caches: &Caches, bundle: &Bundle, resolved: &Resolved, siblings: &mut Siblings) {
    if new_origin(bundle, resolved).is_none() {
        return;
    }
    let found = from_gated_bundles(caches, bundle, resolved, siblings);
    let namespace = bundle.namespace().unwrap_or_default();
    let names: BTreeSet<&String> = found.iter().map(|moved| &moved.from).collect();
    siblings.donors.extend(names.into_iter().filter_map(|name| caches.bundles.get(&Key::new(&namespace, name))));
    siblings.moved_in.extend(found);
}

/// Where the Bundle's inputs come from, if its status has yet to record them.
fn new_origin(bundle: &Bundle, resolved: &Resolved) -> Option<Origin> {
    let inputs = resolved.inputs.as_ref()?;
    match &bundle.status {
        Some(status) => origin(&status.rollout, inputs).filter(|_| status.rollout.inputs != *inputs),
        None => Some(Origin::Bundle),
    }
}

/// The objects that the Bundle's newest render adds, and that a Bundle of its namespace with gates runs or may lose.
fn from_gated_bundles(
    caches: &Caches,
    bundle: &Bundle,
    resolved: &Resolved,
    siblings: &mut Siblings,
) -> BTreeSet<Moved> {
    let had: BTreeSet<_> = bundle.status.iter().flat_map(|status| &status.resource_key).collect();
    let added = resolved.keys.iter().filter(|key| !had.contains(key) && !object::is_namespace(key));
    let added: BTreeSet<ObjectId> = added.map(ObjectId::from).collect();
    let mut moved = BTreeSet::new();
    if added.is_empty() {
        return moved;
    }
    let may_wait = resolved.strategy.rules.partitions.is_empty()
        || siblings.is_publishing
        || caches.deployments_of(&Key::of(bundle)).is_empty();
    for other in caches.bundles.in_namespace(&bundle.namespace().unwrap_or_default()) {
        let gated = other.status.as_ref().filter(|status| !status.rollout.rules.partitions.is_empty());
        let Some(status) = gated.filter(|_| other.name_any() != bundle.name_any()) else { continue };
        let source = Source::of_bundle(bundle);
        let is_sibling = Source::of_bundle(&*other) == source;
        let is_changing = siblings.is_publishing || Some(status.observed_generation) != other.metadata.generation;
        let is_unread = is_behind(&other) && !is_changing;
        let deployments = caches.deployments_of(&Key::of(&*other));
        let reports = || deployments.iter().map(|deployment| deployment.reported());
        let applied = reports().flat_map(|status| &status.applied_objects).map(|object| &object.key);
        // Its half of a move may have reached every cluster before the receiver could be read.
        let leaving = reports().flat_map(|status| &status.leaving_objects);
        for key in applied.chain(leaving).collect::<BTreeSet<_>>() {
            let is_lost = is_retired(&other) || (!is_changing && !status.resource_key.contains(key));
            let alike = || added.iter().filter(|id| is_sibling && id.kind == key.kind);
            // A file that moves to another folder may get another namespace, and a workload any name.
            let has_namesake = alike().any(|id| id.name == key.name);
            let has_stand_in =
                source.is_some() && moves::WORKLOADS.contains(&key.kind.as_str()) && alike().next().is_some();
            if added.contains(&key.into())
                || (has_namesake && is_changing)
                || (is_lost && (has_namesake || has_stand_in))
                || (is_unread && has_stand_in)
            {
                moved.insert(Moved::of(other.name_any(), key));
            }
            // No two may wait for each other, and none waits for a Bundle that has no gates or runs nowhere.
            siblings.awaits_donor |= has_stand_in && is_changing && may_wait;
        }
    }
    moved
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
