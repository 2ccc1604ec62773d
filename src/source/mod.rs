//! Reads a repository into Bundles.
//!
//! A [`Tree`] is searched for bundle folders; each folder's `fleet.yaml` and files become one Bundle.

mod assemble;
mod attach;
pub mod conform;
mod dependencies;
mod discover;
mod files;
mod fleet_yaml;
mod folder;
mod guards;
mod marks;
pub mod succession;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeMap;

use kube::ResourceExt;

pub use attach::{ChartSource, values_in};
pub use dependencies::is_dependency;
pub use fleet_yaml::{FleetYaml, schema};
pub use folder::Folder;
pub use marks::{folder_of, is_retired, read_at};
pub use tree::{Entry, Tree, resolve};

use crate::api::{Bundle, GitRepo, GitRepoSpec};
use crate::base::diagnostic::Diagnostic;
use crate::targeting::policy::Rules;
use fleet_yaml::Origin;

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
            spec.targets.push(crate::targeting::default_group());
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

/// All that came of reading a tree.
#[derive(Debug, Default)]
pub struct Scan {
    pub bundles: Vec<Bundle>,
    /// The folders that could not be read.
    pub failures: Vec<(String, Diagnostic)>,
    /// The folders that hold nothing to deploy.
    pub empty: Vec<String>,
    /// Why the search may have missed bundles. While there is any, none may be deleted.
    pub doubts: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// Some failure may pass by itself, such as a chart repository that is down.
    pub transient: bool,
    /// Where the settings of each Bundle were read from, by its name.
    origins: BTreeMap<String, Origin>,
}

impl Scan {
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.doubts.iter().chain(self.failures.iter().map(|(_, error)| error))
    }

    /// Turns a message about one of the Bundles into one with a path and, if it is about an option, a line.
    pub fn locate(&self, bundle: &Bundle, diagnostic: Diagnostic, entry: Option<usize>) -> Diagnostic {
        let located = match self.origins.get(&bundle.name_any()) {
            Some(origin) => origin.locate(diagnostic, entry),
            None => diagnostic,
        };
        located.under(folder_of(bundle))
    }

    /// Withdraws each Bundle for which `check` fails, and records its folder as unreadable.
    pub fn reject(&mut self, check: impl Fn(&Bundle) -> Result<(), Diagnostic>) {
        self.bundles.retain(|bundle| {
            let folder = folder_of(bundle);
            check(bundle).map_err(|error| self.failures.push((folder.to_owned(), error.under(folder)))).is_ok()
        });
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
