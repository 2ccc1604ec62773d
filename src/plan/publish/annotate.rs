//! Adds to the Bundles of a scan the annotations that depend on what the hub had before.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;
use tidegate_api::{Bundle, ClusterSet, labels};
use tidegate_model::base::names::sha256_hex;
use tidegate_model::source::moves::{self, Change};
use tidegate_model::source::{Scan, folder_of, is_retired, renames, replacements};
use tidegate_model::status::conditions::exact_time;

use super::state::SourceState;

pub struct Annotated {
    pub bundle: Bundle,
    /// Whether the hub lacks it, or has it with another content.
    pub is_changed: bool,
}

/// The Bundles that the scan has read, in its order. `removed` are the hub's Bundles whose folders are gone.
pub fn bundles(scan: &Scan, state: &SourceState, removed: &[&Bundle], now: Timestamp) -> Vec<Annotated> {
    let mut scanned: Vec<Bundle> =
        scan.bundles.iter().filter(|it| !scan.unchanged.contains(&it.name_any())).cloned().collect();
    scanned.iter_mut().for_each(renames::annotate_chart);
    let unchanged = || scan.bundles.iter().filter(|it| scan.unchanged.contains(&it.name_any()));
    let predecessors = |bundle| renames::predecessors(bundle, scanned.iter().chain(unchanged()), removed);
    let predecessors: Vec<_> = scanned.iter().map(predecessors).collect();

    let mut moved_in = moves::detect(&changed_objects(scan, state));

    let annotate = |(mut bundle, predecessors): (Bundle, Vec<&Bundle>)| {
        let old = state.bundles.get(&bundle.name_any()).map(AsRef::as_ref);
        let mut names: Vec<String> = predecessors.iter().map(|removed| removed.name_any()).collect();
        // A Bundle that existed before the other was removed is not a rename of it.
        names.retain(|name| old.is_none_or(|old| renames::renamed_from(old).any(|known| known == name)));
        if !names.is_empty() {
            bundle.annotations_mut().insert(labels::RENAMED_FROM.into(), names.join(","));
        }

        let replaced = replaced_names(&bundle, old, removed);
        if !replaced.is_empty() {
            bundle.annotations_mut().insert(labels::REPLACES.into(), replaced.join(","));
        }

        let mut moved = moved_in.remove(&bundle.name_any()).unwrap_or_default();
        // A replacement has rules of its own.
        moved.retain(|moved| !replaced.contains(&moved.from));
        moved.extend(old.filter(|old| !is_staged(old)).into_iter().flat_map(moves::recorded));
        if !moved.is_empty() {
            bundle.annotations_mut().insert(labels::MOVED_IN.into(), moves::stored(moved).join(","));
        }
        let objects = moves::objects_hash(&bundle);
        bundle.annotations_mut().insert(labels::OBJECTS.into(), objects);

        // `tidegate apply` has no status that could name its latest commit, so its Bundles' labels always do.
        let keeps_commit = state.source.repo().is_some();
        let unchanged = old.filter(|old| !is_retired(old)).and_then(|old| same_reading(&mut bundle, old, keeps_commit));
        let read = unchanged.cloned().unwrap_or_else(|| format!("{} {}", exact_time(now), content_hash(&bundle)));
        bundle.annotations_mut().insert(labels::READ.into(), read);
        Annotated { bundle, is_changed: unchanged.is_none() }
    };
    scanned.into_iter().zip(predecessors).map(annotate).collect()
}

/// The annotation `tidegate.io/read` of `old`, if `bundle` has the same content. With `keeps_commit`, the commit does not
/// count as content, and `bundle` then gets the commit label of `old`.
fn same_reading<'a>(bundle: &mut Bundle, old: &'a Bundle, keeps_commit: bool) -> Option<&'a String> {
    let read = old.annotations().get(labels::READ)?;
    let own_labels = bundle.metadata.labels.clone();
    if let Some(commit) = old.labels().get(labels::COMMIT).filter(|_| keeps_commit) {
        bundle.labels_mut().insert(labels::COMMIT.into(), commit.clone());
    }
    if read.ends_with(&content_hash(bundle)) {
        return Some(read);
    }
    bundle.metadata.labels = own_labels;
    None
}

/// The Bundles that gain or lose objects, if there are two among which those can move.
pub fn changed_objects<'a>(scan: &'a Scan, state: &'a SourceState) -> Vec<Change<'a>> {
    let mut unpaired: BTreeMap<&String, &Bundle> = state.bundles.iter().map(|(name, old)| (name, &**old)).collect();
    let mut changes = Vec::new();
    for new in &scan.bundles {
        let old = unpaired.remove(&new.name_any()).filter(|old| !is_retired(old));
        let has_same_objects = |old: &Bundle| old.annotations().get(labels::OBJECTS) == Some(&moves::objects_hash(new));
        if !scan.unchanged.contains(&new.name_any()) && !old.is_some_and(has_same_objects) {
            changes.push(Change { old, new: Some(new) });
        }
    }
    // The objects of a folder that was dropped earlier can still move, until its removal has begun everywhere.
    let is_gone = |old: &&Bundle| scan.failures.iter().all(|(folder, _)| folder != folder_of(old));
    changes.extend(unpaired.into_values().filter(is_gone).map(|old| Change { old: Some(old), new: None }));
    if changes.len() < 2 || changes.iter().all(|change| change.old.is_none()) { Vec::new() } else { changes }
}

/// Whether the controller has entered the Bundle's present spec in all its deployments.
fn is_staged(bundle: &Bundle) -> bool {
    bundle.status.as_ref().is_some_and(|status| {
        Some(status.observed_generation) == bundle.metadata.generation
            && status.rollout.staging.is_none()
            && status.unrendered == ClusterSet::default()
            && status.outdated_agents.clusters == ClusterSet::default()
    })
}

/// Only a Bundle that is new, or whose folder is back, replaces others. It then does so until they are gone.
fn replaced_names(bundle: &Bundle, old: Option<&Bundle>, removed: &[&Bundle]) -> Vec<String> {
    let Some(old) = old.filter(|old| !is_retired(old)) else {
        return replacements::replaced_by(bundle, removed).into_iter().map(ResourceExt::name_any).collect();
    };
    let exists = |name: &&str| removed.iter().any(|removed| removed.name_any() == *name);
    replacements::replaced_names(old).filter(exists).map(String::from).collect()
}

/// Hubs store this hash. If its input changed, an upgrade would make every Bundle look newly read.
fn content_hash(bundle: &Bundle) -> String {
    sha256_hex(json!([bundle.labels(), bundle.spec]).to_string())[..16].into()
}
