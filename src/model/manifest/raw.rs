//! Picks the manifests of a raw YAML bundle.

use super::overlay::{self, OVERLAYS};
use crate::base::resources::Files;
use crate::diagnostic::Diagnostic;
use crate::manifest::document::Manifest;

/// A folder with one of these is a bundle or a chart of its own.
const BOUNDARIES: [&str; 3] = ["fleet.yaml", "fleet.yml", "Chart.yaml"];

/// A hidden path holds files that were stored for a chart or a kustomization, which another target uses.
fn is_hidden(path: &str) -> bool {
    path.starts_with('.') || path.contains("/.")
}

/// The objects of all manifest files, in the order of the files' names.
pub fn manifests(
    files: &Files,
    overlays: &[String],
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Manifest>, Diagnostic> {
    let mut nested = Vec::new();
    for path in files.keys().filter(|path| !path.starts_with(OVERLAYS) && !is_hidden(path)) {
        if let Some((folder, name)) = path.rsplit_once('/').filter(|(_, name)| BOUNDARIES.contains(name)) {
            nested.push(format!("{folder}/"));
            if name == "Chart.yaml" {
                warnings
                    .push(Diagnostic::new("skipped: it is a chart, and `helm.chart` does not name it").in_file(folder));
            }
        }
    }
    let is_manifest = |path: &str| {
        [".yaml", ".yml", ".json"].iter().any(|extension| path.ends_with(extension))
            && !is_hidden(path)
            && !BOUNDARIES.contains(&path)
            && !nested.iter().any(|folder| path.starts_with(folder))
    };
    let mut found = Vec::new();
    for file in overlay::apply(files, overlays, is_manifest, warnings)? {
        let name = file.name;
        let (folder, base) = name.rsplit_once('/').unwrap_or_default();
        let hint = if name.starts_with("templates/") { "; if it is a Helm template, add a Chart.yaml" } else { "" };
        for document in file.documents().map_err(|error| Diagnostic { message: error.message + hint, ..error })? {
            warnings.extend(document.repeated_key.map(|warning| warning.in_file(name)));
            if super::references::FILE_NAMES.contains(&base) && document.value["spec"].is_null() {
                let note = Diagnostic::new(format!(
                    "is not used, and its folder is read as plain YAML; set `kustomize.dir: {folder}`"
                ))
                .in_file(name);
                if document.value["kind"].is_null() {
                    warnings.push(note);
                    continue;
                }
                return Err(note);
            }
            Manifest { value: document.value, file: name.to_owned(), line: document.line }
                .unfold(&mut found, warnings)?;
        }
    }
    Ok(found)
}
