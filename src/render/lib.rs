//! Turns a repository into Bundles, and a Bundle's files into the objects to apply. It runs `helm` and `kustomize`,
//! and needs no cluster.

pub mod helm;
pub mod kustomize;
pub mod preview;
pub mod program;
pub mod scan;
#[cfg(test)]
mod tests;

use tidegate_api::Options;
use tidegate_model::Diagnostic;
use tidegate_model::base::resources::Files;
use tidegate_model::manifest::chart::{self, Chart};
use tidegate_model::manifest::{Manifest, Rendered, argo, arrange, raw, settle_order};
use tidegate_model::targeting::Choice;
use tidegate_model::variant::{Checked, Variant};

pub use self::kustomize::Settings;

/// Renders a bundle's files in the style that they and the options select: a chart, a kustomization or raw YAML. A
/// chart is only picked out here, as the agent runs Helm. Messages are relative to the bundle's folder.
pub fn render(files: &Files, options: &Options, settings: Settings) -> Result<Rendered, Diagnostic> {
    let chart = chart::files_of(files, &options.helm)?;
    let kustomization = kustomize::find(files, options, settings)?;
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
            Manifest::all_in(&kustomize::build(&kustomization, None)?, "the output of kustomize", &mut warnings)?
        }
        (None, None) => raw::manifests(files, &options.yaml.overlays, &mut warnings)?,
    };
    for manifest in &manifests {
        let located = |error: Diagnostic| manifest.diagnostic(error.message);
        settle_order(&mut manifest.value.clone(), options, false).map_err(located)?;
    }
    let has_argo_order = |manifest: &&Manifest| argo::is_ordered(&manifest.value) && options.argo_annotations.is_none();
    warnings.extend(manifests.iter().find(has_argo_order).map(|manifest| {
        manifest.diagnostic("Argo CD's waves and hooks count only with `argoAnnotations: true`; set that, or false")
    }));
    arrange(manifests, options, &[], warnings)
}

/// Renders a bundle for one choice of targets. It blocks while kustomize runs.
pub fn variant(checked: &Checked, files: &Files, choice: &Choice, settings: Settings) -> Result<Variant, Diagnostic> {
    let options = checked.options(choice)?;
    let rendered = render(files, &options, settings)?;
    Variant::new(options, files, rendered)
}
