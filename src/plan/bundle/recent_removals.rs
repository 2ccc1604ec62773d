//! The stored record of the removals that began on one cluster without an approval.
//!
//! A bulk change, such as relabelling every Cluster, reaches the controller one object at a time, and a deployment is
//! deleted once it is removed. `removalLimit` could not count the earlier removals without this record. It is an
//! annotation on the cluster's hub namespace, so it outlives the Bundle, and no agent can write it.

use std::collections::BTreeMap;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use tidegate_api::labels;
use tidegate_model::Key;
use tidegate_model::stored::versioned::{self, Format, ReadError};

/// For how long a removal counts against `removalLimit`.
const PERIOD: SignedDuration = SignedDuration::from_mins(10);
/// With the longest names, this many fit in the 256 KiB that an object's annotations may take.
const MAX_ENTRIES: usize = 1_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RecentRemovals {
    /// When each removal began, by the Bundle's `namespace/name`.
    bundles: BTreeMap<String, Timestamp>,
}

impl Format for RecentRemovals {
    const NEWEST: u32 = 1;

    fn lowest_version(&self) -> u32 {
        1
    }
}

impl RecentRemovals {
    /// The Bundles whose removal still counts, as `namespace/name`.
    pub fn bundles(&self, now: Timestamp) -> impl Iterator<Item = &String> {
        self.bundles.iter().filter(move |(_, at)| is_recent(**at, now)).map(|(bundle, _)| bundle)
    }

    /// This record with one more removal, and without those that no longer count.
    pub fn with(&self, bundle: &Key, now: Timestamp) -> Self {
        let mut newest: Vec<_> = self.bundles.clone().into_iter().filter(|(_, at)| is_recent(*at, now)).collect();
        newest.sort_by_key(|(_, at)| std::cmp::Reverse(*at));
        let mut bundles: BTreeMap<_, _> = newest.into_iter().take(MAX_ENTRIES - 1).collect();
        bundles.insert(bundle.to_string(), now);
        Self { bundles }
    }

    pub fn to_annotation(&self) -> String {
        String::from_utf8_lossy(&versioned::write(self)).into_owned()
    }
}

fn is_recent(at: Timestamp, now: Timestamp) -> bool {
    now.duration_since(at) < PERIOD
}

/// The record as it was read from a cluster's namespace.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredRemovals {
    pub record: Result<RecentRemovals, ReadError>,
    /// The namespace's version. A write names it, so that two Bundles cannot both take the last removal allowed.
    pub resource_version: Option<String>,
}

impl Default for StoredRemovals {
    fn default() -> Self {
        Self::of(&ObjectMeta::default())
    }
}

impl StoredRemovals {
    pub fn of(namespace: &ObjectMeta) -> Self {
        let json = namespace.annotations.as_ref().and_then(|all| all.get(labels::RECENT_REMOVALS));
        Self {
            record: json.map_or(Ok(RecentRemovals::default()), |json| versioned::read(json.as_bytes())),
            resource_version: namespace.resource_version.clone(),
        }
    }

    /// Whether a removal of `bundle` counts here. A record that cannot be read may hold one.
    pub fn may_include(&self, bundle: &Key, now: Timestamp) -> bool {
        let Ok(record) = &self.record else { return true };
        record.bundles.get(&bundle.to_string()).is_some_and(|at| is_recent(*at, now))
    }
}
