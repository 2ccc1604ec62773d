//! Turns a bundle's files and one set of options into the objects to apply. It needs no cluster.

pub mod chart;
pub mod helm;
pub mod kinds;
pub mod kustomize;
mod manifest;
pub mod normalize;
mod overlay;
pub mod patches;
pub mod placement;
pub mod protection;
mod raw;
pub mod references;
pub(crate) mod strategic;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::api::{Options, ResourceKey};
use crate::base::diagnostic::Diagnostic;
use crate::base::object::{self, ObjectId};
use crate::base::resources::Files;
use chart::Chart;
use kustomize::Kustomization;
use manifest::Manifest;

#[derive(Debug, Default)]
pub struct Rendered {
    /// The objects in the order to apply them, with their namespaces as written.
    pub objects: Vec<Value>,
    /// The same objects' keys, with the namespaces that they are expected to get.
    pub keys: Vec<ResourceKey>,
    /// In place of objects, the chart that the member renders.
    pub chart: Option<Chart>,
    pub warnings: Vec<Diagnostic>,
}

/// What the operator, and not a repository, decides about rendering.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Settings {
    /// Let kustomizations fetch bases and files from URLs
    #[arg(long)]
    pub allow_remote_bases: bool,
}

/// Messages are relative to the bundle's folder.
pub fn render(files: &Files, options: &Options, settings: Settings) -> Result<Rendered, Diagnostic> {
    let (chart, kustomization) =
        (chart::files_of(files, &options.helm)?, Kustomization::find(files, options, settings)?);
    let mut warnings = Vec::new();
    if (chart.is_some() || kustomization.is_some()) && !options.yaml.overlays.is_empty() {
        warnings.push(
            Diagnostic::new("yaml.overlays has no effect on a chart or a kustomization; use `patches`")
                .about("/yaml/overlays"),
        );
    }
    let manifests = match (chart, kustomization) {
        (Some(files), kustomization) => {
            return Ok(Rendered { chart: Some(Chart { files, kustomization }), warnings, ..Rendered::default() });
        }
        (None, Some(kustomization)) => {
            Manifest::all_in(&kustomization.build(None)?, "the output of kustomize", &mut warnings)?
        }
        (None, None) => raw::manifests(files, &options.yaml.overlays, &mut warnings)?,
    };
    for hook in manifests.iter().filter(|manifest| chart::is_hook(&manifest.value)) {
        warnings.push(hook.says("helm.sh/hook has no effect outside a chart; the object is applied like any other"));
    }
    arrange(manifests, options, &[], warnings)
}

/// Arranges objects that come from no file, such as those of a chart. `crds` tell the scope of more kinds.
pub fn arrange_objects(objects: Vec<Value>, options: &Options, crds: &[Value]) -> Result<Rendered, Diagnostic> {
    let manifests = objects.into_iter().map(|value| Manifest { value, file: String::new(), line: 0 });
    let unplaced = |diagnostic| Diagnostic { line: None, ..diagnostic };
    let mut rendered = arrange(manifests.collect(), options, crds, Vec::new()).map_err(unplaced)?;
    rendered.warnings = rendered.warnings.into_iter().map(unplaced).collect();
    Ok(rendered)
}

/// Sorts the objects and drops duplicates. The result does not depend on which file an object is in.
fn arrange(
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
            .map_err(|error| manifest.says(error))?;
        if !written.namespace.is_empty() && !key.namespace.is_empty() && key.namespace != written.namespace {
            warnings.push(manifest.says(format!("{written} is moved to {}, which `namespace` names", key.namespace)));
        }
        if object::is_secret(&key) {
            normalize::for_apply(&mut manifest.value.clone())
                .map_err(|error| manifest.says(format!("{key}: {error}")))?;
        }
        let notes = normalize::dedupe_env(&mut manifest.value);
        warnings.extend(notes.iter().map(|note| manifest.says(format!("{key}: {note}"))));
        let slot = (kinds::apply_rank(&key), ObjectId::from(&key));
        if let Some((_, earlier)) = arranged.get(&slot) {
            let place = if earlier.file.is_empty() {
                "elsewhere".into()
            } else {
                format!("at {}:{}", earlier.file, earlier.line)
            };
            warnings.push(manifest.says(format!("{key} is also defined {place}; the last one wins")));
        }
        arranged.insert(slot, (key, manifest));
    }
    let (keys, objects) = arranged.into_values().map(|(key, manifest)| (key, manifest.value)).unzip();
    Ok(Rendered { objects, keys, chart: None, warnings })
}
