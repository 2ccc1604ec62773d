//! The parameters of a scan, from a GitRepo or from the flags of a command.

use std::collections::BTreeMap;

use kube::ResourceExt;
use tidegate_api::{GitRepo, GitRepoSpec};
use tidegate_model::source::lineage;
use tidegate_model::targeting::policy::Rules;

/// What to read from a tree, and what to impose on the Bundles.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The start of the Bundles' names.
    pub name: String,
    /// The earlier name of a renamed GitRepo, which the default names of Helm releases still start with.
    pub releases_of: Option<String>,
    pub namespace: String,
    pub labels: BTreeMap<String, String>,
    /// The folder that paths and Bundle names are relative to; empty for the root.
    pub base: String,
    /// The paths, targets and overrides.
    pub spec: GitRepoSpec,
    /// Compress the files even where the Bundle is small.
    pub compress: bool,
    pub forbids_override_targets: bool,
    /// The flag `--allow-remote-bases`.
    pub allows_remote_bases: bool,
}

impl Request {
    /// The request of a GitRepo. The caller adds the label of the commit.
    pub fn of(repo: &GitRepo, rules: &Rules) -> Self {
        let mut spec = repo.spec.clone();
        if spec.targets.is_empty() {
            spec.targets.push(tidegate_model::targeting::default_group());
        }
        Self {
            name: repo.name_any(),
            releases_of: lineage::recorded(repo).ok().flatten(),
            namespace: repo.namespace().unwrap_or_default(),
            labels: repo.labels().clone(),
            spec,
            forbids_override_targets: rules.forbids_override_targets,
            ..Self::default()
        }
    }
}
