//! The input of the publisher's planner: what the hub holds of a source, and how far this run has come.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::ResourceExt;
use kube::core::ObjectMeta;
use tidegate_api::Bundle;
use tidegate_model::source::Source;

pub struct SourceState {
    pub source: Source,
    /// The source's Bundles as they were before this run, by name. Those that gain or lose objects have their files.
    pub bundles: BTreeMap<String, Arc<Bundle>>,
    /// The other Bundles that have a name which the scan uses: those of other owners, and those that do not parse.
    pub others: BTreeMap<String, ObjectMeta>,
    /// The Bundles that this run may not retire, as when the source is paused.
    pub protected: BTreeSet<String>,
    /// The Bundles whose Contents and values Secrets are known to exist. Any other is written even if it is the same.
    pub intact: BTreeSet<String>,
    /// The Bundles that this run has written.
    pub written: BTreeSet<String>,
    /// The Bundles that this run has given up on.
    pub refused: BTreeSet<String>,
}

impl SourceState {
    pub fn new(source: Source, bundles: impl IntoIterator<Item = Arc<Bundle>>) -> Self {
        Self {
            source,
            bundles: bundles.into_iter().map(|bundle| (bundle.name_any(), bundle)).collect(),
            others: BTreeMap::new(),
            protected: BTreeSet::new(),
            intact: BTreeSet::new(),
            written: BTreeSet::new(),
            refused: BTreeSet::new(),
        }
    }

    /// The metadata of the Bundle that had this name before this run wrote it, whoever owned it.
    pub fn existing(&self, name: &str) -> Option<&ObjectMeta> {
        self.bundles.get(name).map(|bundle| &bundle.metadata).or(self.others.get(name))
    }
}
