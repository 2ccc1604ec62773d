//! Reads from the controller's caches what the GitRepo reconciler decides on.

use kube::ResourceExt;
use tidegate_api::GitRepo;
use tidegate_model::Key;

use super::plan::{BundleVersion, Publication};
use crate::hub::Hub;
use crate::hub::state::Reading;
use crate::rollup;

/// The result of the last poll or, before the first since a restart, what the status says of it.
pub fn last_reading(hub: &Hub, repo: &GitRepo) -> Reading {
    let remembered = hub.state.readings.read().get(&Key::of(repo)).cloned();
    let of_this_object = remembered.filter(|last| Some(&last.version.uid) == repo.metadata.uid.as_ref());
    of_this_object.unwrap_or_else(|| rollup::reading_in(repo))
}

/// The versions that the published Bundles have now. One that is gone, or has lost its files or values, is left out.
pub fn live_bundles(hub: &Hub, repo: &GitRepo, last: &Publication) -> Vec<BundleVersion> {
    let namespace = repo.namespace().unwrap_or_default();
    let live = last.bundles.iter().filter_map(|written| hub.caches.bundles.get(&Key::new(&namespace, &written.name)));
    live.filter(|bundle| hub.has_parts_of(bundle)).map(|bundle| BundleVersion::of(&bundle)).collect()
}
