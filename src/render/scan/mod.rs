//! Reads a repository into Bundles.
//!
//! A [`Tree`] is searched for bundle folders; each folder's `fleet.yaml` and files become one Bundle.

mod assemble;
mod attach;
pub mod chart_files;
mod charts;
pub mod conform;
mod discover;
mod earlier;
mod files;
mod fleet_yaml;
mod folder;
mod inputs;
mod kustomizations;
mod reader;
mod request;
mod safety_keys;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeMap;

pub use charts::{ChartError, ChartSource, ReadChart, RemoteFiles};
use earlier::ReadFolder;
pub use earlier::{Earlier, FolderIndex};
pub use fleet_yaml::{FleetYaml, schema};
pub use folder::Folder;
use inputs::Recorder;
use kube::ResourceExt;
pub use request::Request;
use tidegate_model::Diagnostic;
use tidegate_model::source::{Scan, dependencies, folder_of};
pub use tree::{Entry, Tree, resolve};

/// Reads every bundle. A folder that fails does not affect the others.
pub fn scan(tree: &dyn Tree, charts: &dyn ChartSource, request: &Request) -> Scan {
    scan_since(&Earlier::default(), tree, charts, request).0
}

/// The same, but takes from `earlier` each Bundle whose inputs have not changed. Also returns the index for the next scan.
pub fn scan_since(
    earlier: &Earlier,
    tree: &dyn Tree,
    charts: &dyn ChartSource,
    request: &Request,
) -> (Scan, FolderIndex) {
    let mut scan = Scan::default();
    let mut index = FolderIndex::default();
    for found in discover::bundles(tree, request, &mut scan) {
        if let Some((bundle, read)) = earlier.unchanged(tree, request, &found) {
            scan.unchanged.insert(bundle.name_any());
            scan.bundles.push(bundle);
            scan.warnings.extend_from_slice(&read.warnings);
            scan.differences.extend_from_slice(&read.differences);
            index.0.insert(found, read);
        } else if let Some(read) = read_folder(tree, charts, request, &found, &mut scan) {
            index.0.insert(found, read.into());
        }
    }
    reject_shared_names(&mut scan);
    dependencies::sort(&mut scan.bundles);
    if scan.bundles.is_empty() && scan.errors().next().is_none() {
        scan.search_errors.push(Diagnostic::new("found no bundle; add YAML files, or check the paths"));
    }
    (scan, index)
}

/// Adds one folder to the scan. Returns what it was read from, if the same files will give the same Bundle again.
fn read_folder(
    tree: &dyn Tree,
    charts: &dyn ChartSource,
    request: &Request,
    found: &discover::BundleFolder,
    scan: &mut Scan,
) -> Option<ReadFolder> {
    let mut notes = reader::Notes::default();
    let recorder = Recorder::new(tree, charts, &found.real);
    let mut name = None;
    match assemble::bundle(&recorder, &recorder, request, found, &mut notes) {
        Ok(Some((bundle, origin))) => {
            name = Some(bundle.name_any());
            scan.origins.insert(bundle.name_any(), origin);
            scan.bundles.push(bundle);
        }
        Ok(None) => scan.empty.push(found.shown().to_owned()),
        Err(error) => scan.failures.push((found.shown().to_owned(), error.under(found.shown()))),
    }
    let located = |all: Vec<Diagnostic>| Vec::from_iter(all.into_iter().map(|note| note.under(found.shown())));
    let warnings = located(notes.warnings);
    let differences = located(notes.differences);
    scan.warnings.extend_from_slice(&warnings);
    scan.differences.extend_from_slice(&differences);
    scan.transient |= notes.has_transient_failure;
    Some(ReadFolder { bundle: name?, inputs: recorder.finish()?, warnings, differences })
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
