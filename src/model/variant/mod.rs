//! A variant is a bundle as it is rendered for one set of matching targets. All clusters with that set share it.
//!
//! What can still differ between those clusters is in `per_cluster`. The controller and the CLI both use this module.

mod checked;
mod copies;
mod per_cluster;

use std::mem::take;

pub use checked::{Checked, check_decryption};
pub use copies::{CopyRequest, may_copy};
pub use per_cluster::{ClusterTemplates, DeploymentValues};
use serde_json::json;
use tidegate_api::{HelmOptions, Options};

use crate::base::paths::clean;
use crate::base::resources::Files;
use crate::base::support;
use crate::diagnostic::Diagnostic;
use crate::manifest::Rendered;
use crate::targeting::merge;
use crate::{sops, template};

pub struct Variant {
    /// The options that the agent acts on. What only the hub uses is left out, so that changing it writes nothing.
    pub options: Options,
    /// The options that the hub evaluates for each cluster.
    pub templates: ClusterTemplates,
    pub rendered: Rendered,
}

impl Variant {
    /// Divides the merged options into those for the agent and those that the hub evaluates for each cluster.
    pub fn new(mut options: Options, files: &Files, mut rendered: Rendered) -> Result<Self, Diagnostic> {
        let is_chart = rendered.chart.is_some();
        rendered.warnings.extend(support::options(&options, is_chart));

        let mut templates = ClusterTemplates::with_window_of(&options);
        templates.patches = take(&mut options.patches);
        let mut helm = take(&mut options.helm);
        if is_chart {
            templates.helm = take_values(&mut helm, files)?;
            let values_files = sops::values::sources(&templates.helm.values.0, files);
            if !values_files.is_empty() {
                rendered.encrypted.get_or_insert_default().values_files = values_files;
            }
            // The chart and its dependencies have been fetched already.
            helm.chart.clear();
            helm.repo.clear();
            helm.version.clear();
            helm.disable_dependency_update = Default::default();
            options.helm = helm;
        } else {
            options.helm.take_ownership = helm.take_ownership;
            options.helm.force = helm.force;
        }
        template::check_values(&templates.helm).map_err(|error| error.about("/helm"))?;
        template::check(&json!(templates.patches), "patches").map_err(|error| error.about("/patches"))?;
        let copies = json!(options.downstream_resources);
        template::check(&copies, "downstreamResources").map_err(|error| error.about("/downstreamResources"))?;
        templates.varies = template::is_templated(&json!([templates.helm, templates.patches, copies]));

        options.schedule.clear();
        options.schedule_window.clear();
        options.schedule_time_zone.clear();
        options.yaml = Default::default();
        options.kustomize = Default::default();
        options.allow_empty = options.allow_empty.filter(|allowed| *allowed);
        Ok(Variant { options, templates, rendered })
    }
}

/// Takes the options from which the values are made out of `helm`.
fn take_values(helm: &mut HelmOptions, files: &Files) -> Result<HelmOptions, Diagnostic> {
    let mut values = take(&mut helm.values);
    // A scan merges these files already, so only a hand-written Bundle still has them.
    for path in &take(&mut helm.values_files) {
        let bytes = files
            .get(&clean(path).unwrap_or_default())
            .ok_or_else(|| Diagnostic::new("the values file is not among the resources").in_file(path))?;
        merge::values(&mut values.0, sops::values::read(path, bytes)?);
    }
    Ok(HelmOptions {
        values,
        template_values: take(&mut helm.template_values),
        disable_pre_process: helm.disable_pre_process.take(),
        ..HelmOptions::default()
    })
}
