//! Reads a repository into Bundles.
//!
//! A [`Tree`] is searched for bundle folders; each folder's `fleet.yaml` and files become one Bundle.

mod assemble;
mod attach;
pub mod chart_files;
mod charts;
pub mod conform;
mod discover;
mod files;
mod fleet_yaml;
mod folder;
mod kustomizations;
mod reader;
mod request;
mod safety_keys;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeMap;

pub use charts::{ChartError, ChartSource, ReadChart, RemoteFiles};
pub use fleet_yaml::{FleetYaml, schema};
pub use folder::Folder;
use kube::ResourceExt;
pub use request::Request;
use tidegate_model::Diagnostic;
use tidegate_model::source::{Scan, dependencies, folder_of};
pub use tree::{Entry, Tree, resolve};

/// Reads every bundle. A folder that fails does not affect the others.
pub fn scan(tree: &dyn Tree, charts: &dyn ChartSource, request: &Request) -> Scan {
    let mut scan = Scan::default();
    for found in discover::bundles(tree, request, &mut scan) {
        let mut notes = reader::Notes::default();
        match assemble::bundle(tree, charts, request, &found, &mut notes) {
            Ok(Some((bundle, origin))) => {
                scan.origins.insert(bundle.name_any(), origin);
                scan.bundles.push(bundle);
            }
            Ok(None) => scan.empty.push(found.shown().to_owned()),
            Err(error) => scan.failures.push((found.shown().to_owned(), error.under(found.shown()))),
        }
        scan.warnings.extend(notes.warnings.into_iter().map(|warning| warning.under(found.shown())));
        scan.differences.extend(notes.differences.into_iter().map(|note| note.under(found.shown())));
        scan.transient |= notes.has_transient_failure;
    }
    reject_shared_names(&mut scan);
    dependencies::sort(&mut scan.bundles);
    if scan.bundles.is_empty() && scan.errors().next().is_none() {
        scan.search_errors.push(Diagnostic::new("found no bundle; add YAML files, or check the paths"));
    }
    scan
}

/// Both folders fail, since letting either win could replace a deployed Bundle with a new folder's.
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
