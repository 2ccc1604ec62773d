//! The kinds of source, and the labels that tie a Bundle or a deployment to its own. No other code reads those labels.
//!
//! To add a kind of source that the controller polls, add a variant here and in [`super::SourceObject`], and a reader in
//! `controller/src/source/read`. The rest is the same for every kind.

use std::collections::BTreeMap;
use std::fmt;

use kube::{Resource, ResourceExt};
use tidegate_api::labels;

use crate::Key;

/// Tells a HelmOp from a GitRepo of the same name, in commands and in the names of its Assignment and Promotions.
pub const HELMOP_PREFIX: &str = "helmop.";

/// What writes a set of Bundles, all in the namespace of its key. A Bundle written by hand has no source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    GitRepo(Key),
    HelmOp(Key),
    /// The runs of `tidegate apply NAME`.
    Applied(Key),
}

impl Source {
    /// The source that the labels of a Bundle in `namespace` name.
    pub fn from_labels(namespace: &str, found: &BTreeMap<String, String>) -> Option<Self> {
        let key = |label: &str| found.get(label).map(|name| Key::new(namespace, name));
        let helmop = || key(labels::HELMOP_NAME).map(Self::HelmOp);
        key(labels::REPO_NAME).map(Self::GitRepo).or_else(|| key(labels::APPLIED_AS).map(Self::Applied)).or_else(helmop)
    }

    pub fn of_bundle(bundle: &impl Resource) -> Option<Self> {
        Self::from_labels(bundle.meta().namespace.as_deref()?, bundle.labels())
    }

    /// A deployment lives in its cluster's namespace, and has a copy of its Bundle's labels.
    pub fn of_deployment(deployment: &tidegate_api::BundleDeployment) -> Option<Self> {
        Self::from_labels(deployment.labels().get(labels::BUNDLE_NAMESPACE)?, deployment.labels())
    }

    /// Whether a label names a source, so that users must not set it.
    pub fn is_label(key: &str) -> bool {
        [labels::REPO_NAME, labels::HELMOP_NAME, labels::APPLIED_AS].contains(&key)
    }

    /// A source must not be able to pass its Bundles off as another's, or approve its own rollout.
    pub fn is_reserved(key: &str) -> bool {
        Self::is_label(key) || key == labels::COMMIT || key.starts_with("tidegate.io/")
    }

    pub fn key(&self) -> &Key {
        match self {
            Self::GitRepo(key) | Self::HelmOp(key) | Self::Applied(key) => key,
        }
    }

    /// The key of a source that the controller polls, which is unique across the kinds.
    pub fn repo(&self) -> Option<Key> {
        match self {
            Self::GitRepo(key) => Some(key.clone()),
            Self::HelmOp(key) => Some(Key::new(&key.namespace, &format!("{HELMOP_PREFIX}{}", key.name))),
            Self::Applied(_) => None,
        }
    }

    /// What a user may mean by a name in a command, the likeliest first.
    pub fn candidates(named: &Key) -> Vec<Self> {
        let helmop = named.name.strip_prefix(HELMOP_PREFIX).map(|name| Key::new(&named.namespace, name));
        [Self::GitRepo(named.clone())]
            .into_iter()
            .chain(helmop.into_iter().chain([named.clone()]).map(Self::HelmOp))
            .collect()
    }

    /// The key and value of the label on each of its Bundles.
    pub fn label(&self) -> (&'static str, &str) {
        match self {
            Self::GitRepo(key) => (labels::REPO_NAME, &key.name),
            Self::HelmOp(key) => (labels::HELMOP_NAME, &key.name),
            Self::Applied(key) => (labels::APPLIED_AS, &key.name),
        }
    }

    /// Whether these labels of a Bundle in its namespace mark that Bundle as one of its own.
    pub fn owns(&self, found: &BTreeMap<String, String>) -> bool {
        Self::from_labels(&self.key().namespace, found).as_ref() == Some(self)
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
            Self::HelmOp(key) => write!(f, "the HelmOp {}", key.name),
            Self::Applied(key) => write!(f, "`tidegate apply {}`", key.name),
        }
    }
}
