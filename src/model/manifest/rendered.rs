//! The result of a render: the objects in the order to apply them, each one once.

use std::collections::BTreeMap;

use serde_json::Value;
use tidegate_api::{Options, ResourceKey};

use super::chart::Chart;
use super::document::Manifest;
use super::encrypted::Encrypted;
use super::{kinds, normalize, placement};
use crate::base::object::{self, ObjectId};
use crate::diagnostic::Diagnostic;
use crate::sops;

#[derive(Debug, Default)]
pub struct Rendered {
    /// The objects in the order to apply them, with their namespaces as written.
    pub objects: Vec<Value>,
    /// Their keys, and then those of the objects in `encrypted`, with the namespaces that they are expected to get.
    pub keys: Vec<ResourceKey>,
    /// In place of objects, the chart that the member renders.
    pub chart: Option<Chart>,
    /// What the member adds once it has decrypted some files.
    pub encrypted: Option<Encrypted>,
    /// `keys` may lack some of the objects that it adds.
    pub has_unknown_objects: bool,
    pub warnings: Vec<Diagnostic>,
}

/// Arranges objects that come from no file, such as those of a chart. `crds` tell the scope of more kinds.
pub fn arrange_objects(objects: Vec<Value>, options: &Options, crds: &[Value]) -> Result<Rendered, Diagnostic> {
    let manifests = objects.into_iter().map(|value| Manifest { value, file: String::new(), line: 0 });
    let without_line = |diagnostic| Diagnostic { line: None, ..diagnostic };
    let mut rendered = arrange(manifests.collect(), options, crds, Vec::new()).map_err(without_line)?;
    rendered.warnings = rendered.warnings.into_iter().map(without_line).collect();
    Ok(rendered)
}

/// Sorts the objects and drops duplicates. The result does not depend on which file an object is in.
pub fn arrange(
    manifests: Vec<Manifest>,
    options: &Options,
    crds: &[Value],
    mut warnings: Vec<Diagnostic>,
) -> Result<Rendered, Diagnostic> {
    let scopes = placement::Scopes::defined_by(manifests.iter().map(|manifest| &manifest.value).chain(crds));
    let mut arranged = BTreeMap::<(usize, ObjectId), (ResourceKey, Manifest)>::new();
    for mut manifest in manifests {
        let written = object::key(&manifest.value);
        let key = placement::place(&written, options, scopes.is_namespaced(&written).unwrap_or(true))
            .map_err(|error| manifest.diagnostic(error.message))?;
        if !written.namespace.is_empty() && !key.namespace.is_empty() && key.namespace != written.namespace {
            warnings
                .push(manifest.diagnostic(format!("{written} is moved to {}, which `namespace` names", key.namespace)));
        }
        sops::objects::check_decrypted(&manifest.value)
            .map_err(|error| manifest.diagnostic(format!("{key}: {error}")))?;
        if object::is_secret(&key) {
            normalize::for_apply(&mut manifest.value.clone())
                .map_err(|error| manifest.diagnostic(format!("{key}: {error}")))?;
        }
        let notes = normalize::dedupe_env(&mut manifest.value);
        warnings.extend(notes.iter().map(|note| manifest.diagnostic(format!("{key}: {note}"))));
        let slot = (kinds::apply_rank(&key), ObjectId::from(&key));
        if let Some((_, earlier)) = arranged.get(&slot) {
            let location = if earlier.file.is_empty() {
                "elsewhere".into()
            } else {
                format!("at {}:{}", earlier.file, earlier.line)
            };
            warnings.push(manifest.diagnostic(format!("{key} is also defined {location}; the last one wins")));
        }
        arranged.insert(slot, (key, manifest));
    }
    let (keys, objects) = arranged.into_values().map(|(key, manifest)| (key, manifest.value)).unzip();
    Ok(Rendered { objects, keys, warnings, ..Rendered::default() })
}
