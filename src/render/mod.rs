//! Turns a bundle's files and one set of options into the objects to apply. It needs no cluster.

pub mod kinds;
mod manifest;
mod normalize;
mod overlay;
pub mod placement;
mod raw;
mod strategic;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::api::{Options, ResourceKey};
use crate::diagnostic::Diagnostic;
use crate::object::{self, ObjectId};
use crate::source::resources::Files;
use manifest::Manifest;

#[derive(Debug, Default)]
pub struct Rendered {
    /// The objects in the order to apply them, with their namespaces as written.
    pub objects: Vec<Value>,
    /// The same objects' keys, with the namespaces that they are expected to get.
    pub keys: Vec<ResourceKey>,
    pub warnings: Vec<Diagnostic>,
}

/// Messages are relative to the bundle's folder.
pub fn render(files: &Files, options: &Options) -> Result<Rendered, Diagnostic> {
    for (file, style) in [("Chart.yaml", "Helm charts"), ("kustomization.yaml", "kustomizations")] {
        if files.contains_key(file) {
            return Err(Diagnostic::new(format!("{style} are not supported")).in_file(file));
        }
    }
    let mut warnings = Vec::new();
    let manifests = raw::manifests(files, &options.yaml.overlays, &mut warnings)?;
    arrange(manifests, options, warnings)
}

/// Sorts the objects and drops duplicates. The result does not depend on which file an object is in.
fn arrange(manifests: Vec<Manifest>, options: &Options, mut warnings: Vec<Diagnostic>) -> Result<Rendered, Diagnostic> {
    let scopes = placement::Scopes::defined_by(manifests.iter().map(|manifest| &manifest.value));
    let mut arranged = BTreeMap::<(usize, ObjectId), (ResourceKey, Manifest)>::new();
    for mut manifest in manifests {
        let written = object::key(&manifest.value);
        let key = placement::place(&written, options, scopes.is_namespaced(&written).unwrap_or(true))
            .map_err(|error| manifest.says(error))?;
        if !written.namespace.is_empty() && !key.namespace.is_empty() && key.namespace != written.namespace {
            warnings.push(manifest.says(format!("{written} is moved to {}, which `namespace` names", key.namespace)));
        }
        let notes =
            normalize::for_apply(&mut manifest.value).map_err(|error| manifest.says(format!("{key}: {error}")))?;
        warnings.extend(notes.iter().map(|note| manifest.says(format!("{key}: {note}"))));
        let slot = (kinds::apply_rank(&key), ObjectId::from(&key));
        if let Some((_, earlier)) = arranged.get(&slot) {
            let (file, line) = (&earlier.file, earlier.line);
            warnings.push(manifest.says(format!("{key} is also defined at {file}:{line}; the last one wins")));
        }
        arranged.insert(slot, (key, manifest));
    }
    let (keys, objects) = arranged.into_values().map(|(key, manifest)| (key, manifest.value)).unzip();
    Ok(Rendered { objects, keys, warnings })
}
