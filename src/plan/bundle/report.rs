//! The state of one Bundle on each of its clusters. Every summary is computed from these, so no two can disagree.

use std::collections::BTreeMap;

use tidegate_model::Key;
use tidegate_model::status::{Notice, Report};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BundleReport {
    /// The version of the Bundle that this describes.
    pub version: Version,
    pub labels: BTreeMap<String, String>,
    pub repo: Option<Key>,
    /// Why the Bundle is Stalled.
    pub problem: Option<Notice>,
    /// Every cluster that the Bundle targets has an entry in `clusters`.
    pub is_complete: bool,
    pub warnings: Vec<Notice>,
    pub clusters: BTreeMap<Key, Report>,
}

/// Identifies one spec of one object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version {
    pub uid: String,
    pub generation: i64,
}

impl Version {
    pub fn of(object: &impl kube::Resource) -> Self {
        let meta = object.meta();
        Self { uid: meta.uid.clone().unwrap_or_default(), generation: meta.generation.unwrap_or_default() }
    }
}
