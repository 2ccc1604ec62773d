//! What a bundle comes to for one choice of targets, and for one cluster. The controller and the CLI both go
//! through here.

mod recipe;
mod validate;

pub use recipe::{Parcel, Recipe};
use serde_json::json;
use tidegate_api::{BundleSpec, HelmOptions, Options};

use crate::base::diagnostic::Diagnostic;
use crate::base::paths::clean;
use crate::base::resources::Files;
use crate::base::support;
use crate::manifest::Rendered;
use crate::strategy::Strategy;
use crate::targeting::merge::values_in;
use crate::targeting::{Choice, Criteria, Targeting, merge, selector};
use crate::template;

/// A bundle whose spec is valid as far as that can be told without its files.
pub struct Checked<'a> {
    pub targeting: Targeting<'a>,
    pub strategy: Strategy,
    /// Which clusters each manual partition holds.
    pub partitions: Vec<Criteria>,
}

pub struct Variant {
    /// The options that the agent acts on. What only the hub uses is left out, so that changing it writes nothing.
    pub options: Options,
    pub recipe: Recipe,
    pub rendered: Rendered,
}

impl<'a> Checked<'a> {
    pub fn new(spec: &'a BundleSpec) -> Result<Self, Diagnostic> {
        for (index, entry) in spec.depends_on.iter().enumerate() {
            let valid = entry.selector.as_ref().map(selector::parse).transpose().and_then(|selector| {
                (selector.is_some() || !entry.name.is_empty())
                    .then_some(())
                    .ok_or_else(|| "give a name or a selector".into())
            });
            valid.map_err(|error| Diagnostic::new(format!("dependsOn[{index}]: {error}")).about("/dependsOn"))?;
        }
        let written = &spec.rollout_strategy;
        let helm_seconds = spec
            .targets
            .iter()
            .map(|target| &target.options)
            .chain([&spec.options])
            .map(|options| options.helm.timeout_seconds)
            .max();
        let strategy = Strategy::parse(written, helm_seconds.unwrap_or_default().try_into().unwrap_or_default());
        Ok(Self {
            targeting: Targeting::new(spec)?,
            strategy: strategy
                .map_err(|error| Diagnostic::new(format!("rolloutStrategy.{error}")).about("/rolloutStrategy"))?,
            partitions: Criteria::of_each("partition", written.partitions.iter().map(|partition| &partition.matcher))?,
        })
    }

    /// The merged options of one choice of targets, if they are valid.
    pub fn options(&self, choice: &Choice) -> Result<Options, Diagnostic> {
        let options = self.targeting.options(choice);
        validate::options(&options)?;
        Ok(options)
    }
}

impl Variant {
    /// Divides the merged options into those for the agent and those that the hub evaluates for each cluster.
    pub fn new(mut options: Options, files: &Files, mut rendered: Rendered) -> Result<Self, Diagnostic> {
        let is_chart = rendered.chart.is_some();
        rendered.warnings.extend(support::options(&options, is_chart));

        let written = std::mem::take(&mut options.helm);
        let mut recipe = Recipe::with_window_of(&options);
        recipe.patches = std::mem::take(&mut options.patches);
        (options.schedule, options.schedule_window, options.schedule_time_zone) = Default::default();
        (options.helm.take_ownership, options.helm.force) = (written.take_ownership, written.force);
        if is_chart {
            (recipe.helm, options.helm) = split(written, files)?;
        }
        template::check_values(&recipe.helm).map_err(|error| error.about("/helm"))?;
        template::check(&json!(recipe.patches), "patches").map_err(|error| error.about("/patches"))?;
        recipe.varies = template::is_templated(&json!([recipe.helm, recipe.patches]));
        (options.yaml, options.kustomize) = Default::default();
        options.allow_empty = options.allow_empty.filter(|allowed| *allowed);
        Ok(Variant { options, recipe, rendered })
    }
}

/// Parts the Helm options into those that make the values, and those for the agent.
fn split(helm: HelmOptions, files: &Files) -> Result<(HelmOptions, HelmOptions), Diagnostic> {
    let HelmOptions { mut values, template_values, disable_pre_process, .. } = helm.clone();
    // Only a hand-written Bundle still has these.
    for path in &helm.values_files {
        let bytes = files
            .get(&clean(path).unwrap_or_default())
            .ok_or_else(|| Diagnostic::new("the values file is not among the resources").in_file(path))?;
        merge::values(&mut values.0, values_in(bytes).map_err(|error| error.in_file(path))?);
    }
    let mut rest = HelmOptions {
        values: Default::default(),
        values_files: Vec::new(),
        template_values: Default::default(),
        ..helm
    };
    (rest.chart, rest.repo, rest.version, rest.disable_pre_process, rest.disable_dependency_update) =
        Default::default();
    Ok((HelmOptions { values, template_values, disable_pre_process, ..HelmOptions::default() }, rest))
}
