//! Picks the manifests of a raw YAML bundle.

use super::overlay::{self, OVERLAYS};
use crate::base::resources::Files;
use crate::diagnostic::Diagnostic;
use crate::manifest::document::Manifest;
use crate::sops;

/// A folder with one of these is a bundle or a chart of its own.
const BOUNDARIES: [&str; 3] = ["fleet.yaml", "fleet.yml", "Chart.yaml"];

/// A hidden path holds files that were stored for a chart or a kustomization, which another target uses.
fn is_hidden(path: &str) -> bool {
    path.starts_with('.') || path.contains("/.")
}

/// The objects of all manifest files, in the order of the files' names. A manifest that is encrypted, or has an
/// encrypted patch, is not read: its files are returned beside the objects.
pub fn manifests(
    files: &Files,
    overlays: &[String],
    warnings: &mut Vec<Diagnostic>,
) -> Result<(Vec<Manifest>, Files), Diagnostic> {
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
    let is_own = |path: &str| {
        !is_hidden(path) && !BOUNDARIES.contains(&path) && !nested.iter().any(|folder| path.starts_with(folder))
    };
    let is_manifest =
        |path: &str| is_own(path) && [".yaml", ".yml", ".json"].iter().any(|extension| path.ends_with(extension));
    // Some tools name such a file `secret.yaml.enc`.
    for (path, _) in
        files.iter().filter(|(path, bytes)| is_own(path) && !is_manifest(path) && sops::File::is_encrypted(bytes))
    {
        let message = "skipped: it is encrypted, and only a name that ends in .yaml, .yml or .json is deployed";
        warnings.push(Diagnostic::new(message).in_file(path));
    }
    let mut found = Vec::new();
    let mut encrypted = Files::new();
    for file in overlay::apply(files, overlays, is_manifest, warnings)? {
        let sources = file.sources();
        if sources.iter().any(|(_, bytes)| sops::File::is_encrypted(bytes)) && !holds_no_object(file.name, sources[0].1)
        {
            encrypted.extend(sources.into_iter().map(|(name, bytes)| (name.into(), bytes.into())));
            continue;
        }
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
    Ok((found, encrypted))
}

/// Whether a file would be skipped if it were decrypted, as one with Helm values is. It then needs no key.
fn holds_no_object(name: &str, bytes: &[u8]) -> bool {
    let Ok(Some(file)) = sops::File::parse(name, bytes) else { return false };
    Manifest::all_in(&file.with_stand_ins().bytes, name, &mut Vec::new()).is_ok_and(|objects| objects.is_empty())
}
