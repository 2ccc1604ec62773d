//! `fleet.yaml`, the settings file of a bundle: its type, its schema and its checks.

use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::Value;
use tidegate_api::{AnyMap, CustomizationMode, Dependency, Matcher, Options, RolloutStrategy, Target};
use tidegate_model::Diagnostic;
use tidegate_model::base::syntax;
use tidegate_model::base::yaml::Lines;
use tidegate_model::source::Origin;
use tidegate_model::targeting::is_blank;

use super::discover::{BundleFolder, FLEET_FILES};
use super::tree::Tree;
use super::{conform, tree};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FleetYaml {
    /// The Bundle's name, in place of the one made from the folder.
    pub name: String,
    /// Labels for the Bundle.
    pub labels: BTreeMap<String, String>,
    /// Annotations for the Bundle.
    pub annotations: BTreeMap<String, String>,
    #[serde(flatten)]
    pub options: Options,
    /// Stage changes, but let no cluster apply or remove anything.
    pub paused: bool,
    /// How fast a change spreads.
    pub rollout_strategy: RolloutStrategy,
    /// Options that differ for some of the targeted clusters.
    pub target_customizations: Vec<Target>,
    /// Whether the first matching customization applies, or all of them.
    pub target_customization_mode: CustomizationMode,
    /// Customizations that are tried before `targetCustomizations`.
    pub targets: Vec<Target>,
    /// The clusters to deploy to, in place of the GitRepo's.
    pub override_targets: Vec<Matcher>,
    /// Bundles that must be deployed to a cluster before this one.
    pub depends_on: Vec<Dependency>,
    /// Not supported.
    pub image_scans: Vec<AnyMap>,
}

/// The JSON Schema of `fleet.yaml`, for editors.
pub fn schema() -> Value {
    let closed = RecursiveTransform(|schema: &mut Schema| {
        schema.remove("nullable");
        if schema.get("properties").is_some() {
            schema.insert("additionalProperties".into(), false.into());
        }
    });
    let mut schema =
        SchemaSettings::draft07().with_transform(closed).into_generator().into_root_schema_for::<FleetYaml>();
    schema.insert("title".into(), "fleet.yaml".into());
    schema.to_value()
}

/// A bundle's settings, which are the defaults if it has no such file.
pub fn load(
    tree: &dyn Tree,
    found: &BundleFolder,
    warnings: &mut Vec<Diagnostic>,
) -> Result<(FleetYaml, Origin), Diagnostic> {
    let named = [found.options_file.as_str()];
    for file in if found.options_file.is_empty() { &FLEET_FILES[..] } else { &named } {
        let Some(bytes) = tree::read(tree, &found.real, file)? else { continue };
        let mut file_warnings = Vec::new();
        let read = conform::read::<FleetYaml>(&bytes, &mut file_warnings);
        warnings.extend(file_warnings.drain(..).map(|warning| warning.in_file(file)));
        let (settings, lines) = read.map_err(|error| error.in_file(file))?;
        let origin = Origin { file: (*file).to_owned(), lines };
        let settings =
            settings.checked(&origin.lines, &mut file_warnings).map_err(|error| origin.locate(error, None))?;
        warnings.extend(file_warnings.into_iter().map(|warning| origin.locate(warning, None)));
        return Ok((settings, origin));
    }
    if !found.options_file.is_empty() {
        return Err(Diagnostic::new("the options file does not exist").in_file(&found.options_file));
    }
    Ok(Default::default())
}

impl FleetYaml {
    fn checked(self, lines: &Lines, warnings: &mut Vec<Diagnostic>) -> Result<Self, Diagnostic> {
        let at = |list: &str, index: usize, message: &str| Diagnostic {
            line: lines.get(&format!("/{list}/{index}")).copied(),
            ..Diagnostic::new(format!("{list}[{index}] {message}"))
        };
        for (key, value) in &self.labels {
            syntax::label(key, value).map_err(|error| Diagnostic::new(format!("labels: {error}")).about("/labels"))?;
        }
        if let Some(index) = self.depends_on.iter().position(|on| on.name.is_empty() && on.selector.is_none()) {
            return Err(at(
                "dependsOn",
                index,
                "has neither a name nor a selector; check that matchLabels is indented under selector",
            ));
        }
        for (list, entries) in [("targets", &self.targets), ("targetCustomizations", &self.target_customizations)] {
            for (index, _) in entries.iter().enumerate().filter(|(_, entry)| is_blank(&entry.matcher)) {
                warnings.push(at(
                    list,
                    index,
                    "has no criterion and matches no cluster; to match all, add `clusterSelector: {}`",
                ));
            }
        }
        // A misspelt criterion would leave no cluster targeted, and so remove the bundle from all.
        let has_keys = |index: usize| {
            lines.keys().any(|key| key.starts_with(&format!("/overrideTargets/{index}/")) && !key.ends_with("/name"))
        };
        if let Some((index, _)) =
            self.override_targets.iter().enumerate().find(|(index, entry)| is_blank(entry) && has_keys(*index))
        {
            return Err(at(
                "overrideTargets",
                index,
                "has no criterion; use clusterName, clusterSelector, clusterGroup or clusterGroupSelector",
            ));
        }
        if self.options.force_sync_generation != 0 {
            let message =
                "forceSyncGeneration has no effect here, as the GitRepo's holds: run `tidegate sync --force GITREPO`";
            warnings.push(Diagnostic::new(message).about("/forceSyncGeneration"));
        }
        if !self.image_scans.is_empty() {
            warnings.push(Diagnostic::new("imageScans is not supported and has no effect").about("/imageScans"));
        }
        Ok(self)
    }
}
