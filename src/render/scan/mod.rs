//! Reads a repository into Bundles.
//!
//! A [`Tree`] is searched for bundle folders; each folder's `fleet.yaml` and files become one Bundle.

mod assemble;
mod attach;
pub mod conform;
mod discover;
mod files;
mod fleet_yaml;
mod folder;
mod guards;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeMap;

pub use attach::ChartSource;
pub use fleet_yaml::{FleetYaml, schema};
pub use folder::Folder;
use kube::ResourceExt;
use tidegate_api::{GitRepo, GitRepoSpec};
use tidegate_model::base::diagnostic::Diagnostic;
use tidegate_model::source::{Scan, dependencies, folder_of};
use tidegate_model::targeting::policy::Rules;
pub use tree::{Entry, Tree, resolve};

/// What to read from a tree, and what to impose on the Bundles.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The start of the Bundles' names.
    pub name: String,
    pub namespace: String,
    pub labels: BTreeMap<String, String>,
    /// The folder that paths and Bundle names are relative to; empty for the root.
    pub base: String,
    /// The paths, targets and overrides.
    pub spec: GitRepoSpec,
    /// Compress the files even where the Bundle is small.
    pub compress: bool,
    pub forbids_override_targets: bool,
}

impl Request {
    /// As a GitRepo reads its repository, but for the label of the commit.
    pub fn of(repo: &GitRepo, rules: &Rules) -> Self {
        let mut spec = repo.spec.clone();
        if spec.targets.is_empty() {
            spec.targets.push(tidegate_model::targeting::default_group());
        }
        Self {
            name: repo.name_any(),
            namespace: repo.namespace().unwrap_or_default(),
            labels: repo.labels().clone(),
            spec,
            forbids_override_targets: rules.forbids_override_targets,
            ..Self::default()
        }
    }
}

/// Reads every bundle. A folder that fails does not affect the others.
pub fn scan(tree: &dyn Tree, charts: &dyn ChartSource, request: &Request) -> Scan {
    let mut scan = Scan::default();
    for found in discover::bundles(tree, request, &mut scan) {
        let mut warnings = Vec::new();
        match assemble::bundle(tree, charts, request, &found, &mut warnings) {
            Ok(Some((bundle, origin))) => {
                scan.origins.insert(bundle.name_any(), origin);
                scan.bundles.push(bundle);
            }
            Ok(None) => scan.empty.push(found.shown().to_owned()),
            Err(error) => scan.failures.push((found.shown().to_owned(), error.under(found.shown()))),
        }
        scan.warnings.extend(warnings.into_iter().map(|warning| warning.under(found.shown())));
    }
    reject_shared_names(&mut scan);
    dependencies::sort(&mut scan.bundles);
    scan.transient = charts.may_recover();
    if scan.bundles.is_empty() && scan.errors().next().is_none() {
        scan.doubts.push(Diagnostic::new("found no bundle; add YAML files, or check the paths"));
    }
    scan
}

/// Both folders fail, since letting either win could hand a running Bundle to a newcomer.
fn reject_shared_names(scan: &mut Scan) {
    let mut folders = BTreeMap::<String, Vec<String>>::new();
    for bundle in &scan.bundles {
        folders.entry(bundle.name_any()).or_default().push(folder_of(bundle).to_owned());
    }
    scan.reject(|bundle| match &folders[&bundle.name_any()][..] {
        [_] => Ok(()),
        all => Err(Diagnostic::new(format!(
            "the folders {} all give the bundle name {:?}; rename one, or set `name` in its fleet.yaml",
            all.join(", "),
            bundle.name_any()
        ))),
    });
}
