//! Picks the manifests of a raw YAML bundle.

use super::manifest::Manifest;
use super::overlay::{self, OVERLAYS};
use crate::diagnostic::Diagnostic;
use crate::source::resources::Files;

/// A folder with one of these is a bundle or a chart of its own.
const BOUNDARIES: [&str; 3] = ["fleet.yaml", "fleet.yml", "Chart.yaml"];

/// The objects of all manifest files, in the order of the files' names.
pub fn manifests(
    files: &Files,
    overlays: &[String],
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Manifest>, Diagnostic> {
    let mut foreign = Vec::new();
    for path in files.keys().filter(|path| !path.starts_with(OVERLAYS)) {
        if let Some((folder, name)) = path.rsplit_once('/').filter(|(_, name)| BOUNDARIES.contains(name)) {
            foreign.push(format!("{folder}/"));
            if name == "Chart.yaml" {
                warnings
                    .push(Diagnostic::new("skipped: it is a chart, and `helm.chart` does not name it").in_file(folder));
            }
        }
    }
    let is_manifest = |path: &str| {
        [".yaml", ".yml", ".json"].iter().any(|extension| path.ends_with(extension))
            && !BOUNDARIES.contains(&path)
            && !foreign.iter().any(|folder| path.starts_with(folder))
    };
    let mut found = Vec::new();
    for file in overlay::apply(files, overlays, is_manifest, warnings)? {
        let name = file.name;
        for document in file.documents()? {
            Manifest { value: document.value, file: name.to_owned(), line: document.line }
                .unfold(&mut found, warnings)?;
        }
    }
    Ok(found)
}
