//! The state of each Bundle on each of its clusters, from which every summary is made, so that no two can disagree.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;
use tidegate_model::Key;
use tidegate_model::status::Report;

/// One Bundle on all its clusters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BundleReport {
    /// The UID and generation of the Bundle that this is about.
    pub version: Version,
    pub labels: BTreeMap<String, String>,
    pub repo: Option<Key>,
    /// What the Bundle's author must mend.
    pub problem: Option<String>,
    /// Every cluster that it is for has a report.
    pub knows_targets: bool,
    pub warnings: Vec<String>,
    pub reports: BTreeMap<Key, Report>,
}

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

#[derive(Default)]
pub struct StatusIndex(RwLock<BTreeMap<Key, Arc<BundleReport>>>);

impl StatusIndex {
    pub fn get(&self, bundle: &Key) -> Option<Arc<BundleReport>> {
        self.0.read().get(bundle).cloned()
    }

    pub fn all(&self) -> Vec<(Key, Arc<BundleReport>)> {
        self.0.read().iter().map(|(key, account)| (key.clone(), account.clone())).collect()
    }

    /// Enters or, with `None`, closes an account. Gives the one that it replaces.
    pub fn enter(&self, bundle: &Key, account: Option<Arc<BundleReport>>) -> Option<Arc<BundleReport>> {
        match account {
            Some(account) => self.0.write().insert(bundle.clone(), account),
            None => self.0.write().remove(bundle),
        }
    }
}
