//! The settings file of a bundle.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::conform;
use super::discover::{FLEET_FILES, Found};
use super::tree::{self, Tree};
use crate::api::{AnyMap, CustomizationMode, Dependency, Matcher, Options, RolloutStrategy, Target};
use crate::diagnostic::Diagnostic;
use crate::syntax;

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

/// The settings of a bundle, and the name of the file that they came from, if there is one.
pub fn load(tree: &dyn Tree, found: &Found, warnings: &mut Vec<Diagnostic>) -> Result<(FleetYaml, String), Diagnostic> {
    let named = [found.options_file.as_str()];
    for file in if found.options_file.is_empty() { &FLEET_FILES[..] } else { &named } {
        let Some(bytes) = tree::read(tree, &found.real, file)? else { continue };
        let mut noticed = Vec::new();
        let settings = conform::read::<FleetYaml>(&bytes, &mut noticed).and_then(|read| read.checked(&mut noticed));
        warnings.extend(noticed.into_iter().map(|warning| warning.in_file(file)));
        return Ok((settings.map_err(|error| error.in_file(file))?, (*file).to_owned()));
    }
    if !found.options_file.is_empty() {
        return Err(Diagnostic::new("the options file does not exist").in_file(&found.options_file));
    }
    Ok(Default::default())
}

impl FleetYaml {
    fn checked(self, warnings: &mut Vec<Diagnostic>) -> Result<Self, Diagnostic> {
        for (key, value) in &self.labels {
            syntax::label(key, value).map_err(|error| Diagnostic::new(format!("labels: {error}")))?;
        }
        if let Some(index) = self.depends_on.iter().position(|on| on.name.is_empty() && on.selector.is_none()) {
            return Err(Diagnostic::new(format!(
                "dependsOn[{index}] has neither a name nor a selector; check that matchLabels is indented under selector"
            )));
        }
        for (field, entries) in [("targets", &self.targets), ("targetCustomizations", &self.target_customizations)] {
            for (index, _) in entries.iter().enumerate().filter(|(_, entry)| crate::targeting::is_blank(&entry.matcher))
            {
                let mend = "to match all, add `clusterSelector: {}`";
                warnings
                    .push(Diagnostic::new(format!("{field}[{index}] has no criterion and matches no cluster; {mend}")));
            }
        }
        if !self.image_scans.is_empty() {
            warnings.push(Diagnostic::new("imageScans is not supported and has no effect"));
        }
        Ok(self)
    }
}
