//! Decides that the hub has a Bundle as a scan wants it, so that a commit writes only the Bundles that it changes.

use std::collections::BTreeMap;

use kube::ResourceExt;
use tidegate_api::{Bundle, labels};
use tidegate_model::relations::is_deleted;
use tidegate_model::stages;

/// The annotations that depend on other Bundles or on the commit before, and that a later commit may have to take off.
const TEMPORARY: [&str; 6] =
    [labels::RENAMED_FROM, labels::REPLACES, labels::MOVED_IN, labels::UNPUBLISHED, labels::BEHIND, labels::RETIRED];

/// Whether a stored Bundle needs no write for as long as its folder stays the same.
pub fn depends_on_folder_alone(stored: &Bundle) -> bool {
    !is_deleted(stored)
        && stored.finalizers().iter().any(|name| name == labels::BUNDLE_FINALIZER)
        && TEMPORARY.iter().all(|key| !stored.annotations().contains_key(*key))
}

/// Whether applying `wanted` would change nothing. In doubt it is false, which costs only a request.
pub(super) fn is_stored(wanted: &Bundle, stored: &Bundle) -> bool {
    stored.spec == wanted.spec
        && stored.labels() == wanted.labels()
        && from_source(stored) == from_source(wanted)
        && wanted.finalizers().iter().all(|name| stored.finalizers().contains(name))
}

/// Its annotations, without those through which people steer it.
fn from_source(bundle: &Bundle) -> BTreeMap<&String, &String> {
    let mut steering = vec![labels::PAUSED, labels::VOLUMES_APPROVED, labels::REAPPLY];
    steering.extend(stages::APPROVALS);
    // An approval's key may end with the name of a stage.
    bundle.annotations().iter().filter(|(key, _)| !steering.iter().any(|start| key.starts_with(start))).collect()
}
