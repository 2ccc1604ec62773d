//! Turns a repository into Bundles, and a Bundle's files into the objects to apply. It runs `helm` and `kustomize`,
//! and needs no cluster.

pub mod decrypted;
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
use tidegate_model::manifest::{Encrypted, Manifest, Rendered, argo, arrange, raw};
use tidegate_model::sops::File;
use tidegate_model::targeting::Choice;
use tidegate_model::variant::{Checked, Variant};

pub use self::kustomize::Settings;

/// Renders a bundle's files in the style that they and the options select: a chart, a kustomization or raw YAML. A
/// chart is only picked out here, as the agent runs Helm, and so is all that needs an encrypted file. Messages are relative to the bundle's folder.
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
    let is_encrypted = |files: &Files| files.values().any(|bytes| File::is_encrypted(bytes));
    let mut encrypted = None;
    let manifests = match (chart, kustomization) {
        (Some(files), kustomization) => {
            let chart = Chart { files, kustomization };
            let has_any = !Encrypted::default().files(Some(&chart))?.is_empty();
            let encrypted = has_any.then(Encrypted::default);
            return Ok(Rendered { chart: Some(chart), encrypted, warnings, ..Rendered::default() });
        }
        (None, Some(kustomization)) if is_encrypted(&kustomization.files) => {
            encrypted = Some(Encrypted { kustomization: Some(kustomization), ..Encrypted::default() });
            Vec::new()
        }
        (None, Some(kustomization)) => kustomize::manifests(&kustomization, &mut warnings)?,
        (None, None) => {
            let overlays = options.yaml.overlays.clone();
            let (plain, manifests) = raw::manifests(files, &overlays, &mut warnings)?;
            encrypted = (!manifests.is_empty()).then(|| Encrypted { manifests, overlays, ..Encrypted::default() });
            plain
        }
    };
    decrypted::check_order(&manifests, options)?;
    let has_argo_order = |manifest: &&Manifest| argo::is_ordered(&manifest.value) && options.argo_annotations.is_none();
    warnings.extend(manifests.iter().find(has_argo_order).map(|manifest| {
        manifest.diagnostic("Argo CD's waves and hooks count only with `argoAnnotations: true`; set that, or false")
    }));
    let mut rendered = Rendered { encrypted, ..arrange(manifests, options, &[], warnings)? };
    if let Some(encrypted) = &rendered.encrypted {
        let added = decrypted::stand_in_objects(encrypted, options)?;
        rendered.keys.extend(added.keys);
        rendered.warnings.extend(added.warnings);
        // A generator puts a hash of the plain text into a name.
        rendered.has_unknown_objects = added.has_unknown_objects || encrypted.kustomization.is_some();
    }
    Ok(rendered)
}

/// Renders a bundle for one choice of targets. It blocks while kustomize runs.
pub fn variant(checked: &Checked, files: &Files, choice: &Choice, settings: Settings) -> Result<Variant, Diagnostic> {
    let options = checked.options(choice)?;
    let rendered = render(files, &options, settings)?;
    let mut variant = Variant::new(options, files, rendered)?;
    let Rendered { encrypted, chart, .. } = &mut variant.rendered;
    if let Some(encrypted) = encrypted {
        let files = encrypted.files(chart.as_ref())?;
        let unset = || {
            let message = "it is encrypted with SOPS; set spec.decryption in the GitRepo, or list it in .fleetignore";
            Diagnostic::new(message).in_file(files.first().map_or("", |file| &file.name))
        };
        encrypted.decryption = checked.decryption.cloned().ok_or_else(unset)?;
    }
    Ok(variant)
}
