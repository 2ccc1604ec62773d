//! The kinds of source, and the labels that tie a Bundle or a deployment to its own. No other code reads those labels.
//!
//! To add a kind of source:
//!
//! 1. Add a variant to [`Source`], with a label of its own.
//! 2. Present its files as a `tidegate_render::scan::Tree`, which `scan` turns into Bundles.
//! 3. Pass that scan to `tidegate_runtime::hub::publish::publish`.
//!
//! `src/cli/apply.rs` does so once, and `controller/src/git` at each poll. The rest is the same for every kind.

use std::collections::BTreeMap;
use std::fmt;

use kube::{Resource, ResourceExt};
use tidegate_api::labels;

use crate::Key;

/// What writes a set of Bundles, all in the namespace of its key. A Bundle written by hand has no source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    GitRepo(Key),
    /// The runs of `tidegate apply NAME`.
    Applied(Key),
}

impl Source {
    /// The source that the labels of a Bundle in `namespace` name.
    pub fn from_labels(namespace: &str, found: &BTreeMap<String, String>) -> Option<Self> {
        let key = |label: &str| found.get(label).map(|name| Key::new(namespace, name));
        key(labels::REPO_NAME).map(Self::GitRepo).or_else(|| key(labels::APPLIED_AS).map(Self::Applied))
    }

    pub fn of_bundle(bundle: &impl Resource) -> Option<Self> {
        Self::from_labels(bundle.meta().namespace.as_deref()?, bundle.labels())
    }

    /// A deployment lives in its cluster's namespace, and has a copy of its Bundle's labels.
    pub fn of_deployment(deployment: &impl Resource) -> Option<Self> {
        Self::from_labels(deployment.labels().get(labels::BUNDLE_NAMESPACE)?, deployment.labels())
    }

    /// Whether a label names a source, so that users must not set it.
    pub fn is_label(key: &str) -> bool {
        [labels::REPO_NAME, labels::APPLIED_AS].contains(&key)
    }

    pub fn key(&self) -> &Key {
        match self {
            Self::GitRepo(key) | Self::Applied(key) => key,
        }
    }

    pub fn gitrepo(&self) -> Option<&Key> {
        match self {
            Self::GitRepo(key) => Some(key),
            Self::Applied(_) => None,
        }
    }

    /// The key and value of the label on each of its Bundles.
    pub fn label(&self) -> (&'static str, &str) {
        match self {
            Self::GitRepo(key) => (labels::REPO_NAME, &key.name),
            Self::Applied(key) => (labels::APPLIED_AS, &key.name),
        }
    }

    /// Whether these labels of a Bundle in its namespace mark that Bundle as one of its own.
    pub fn owns(&self, found: &BTreeMap<String, String>) -> bool {
        let (label, name) = self.label();
        found.get(label).is_some_and(|value| value == name)
    }

    /// The label selector for its Bundles.
    pub fn selector(&self) -> String {
        let (label, name) = self.label();
        format!("{label}={name}")
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::GitRepo(key) => write!(f, "the GitRepo {}", key.name),
            Self::Applied(key) => write!(f, "`tidegate apply {}`", key.name),
        }
    }
}
