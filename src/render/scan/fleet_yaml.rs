//! `fleet.yaml`, the settings file of a bundle: its type, its schema and its checks.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::Value;
use tidegate_api::{AnyMap, CustomizationMode, Dependency, Matcher, Options, RolloutStrategy, Target};
use tidegate_model::base::paths::with_lower_extension;
use tidegate_model::base::syntax;
use tidegate_model::base::yaml::Lines;
use tidegate_model::source::Origin;
use tidegate_model::targeting::{everyone, is_blank};
use tidegate_model::{Diagnostic, Mistake, check, health_rule, sops};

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
    let name = if found.options_file.is_empty() { file_name(tree, found)? } else { Some(found.options_file.clone()) };
    if let Some(file) = &name
        && let Some(bytes) = tree::read(tree, &found.real, file)?
    {
        return FleetYaml::read(&bytes, file, warnings);
    }
    if !found.options_file.is_empty() {
        return Err(Diagnostic::new("the options file does not exist").in_file(&found.options_file));
    }
    Ok(Default::default())
}

/// The name of a folder's settings file, whose extension may be in capitals.
fn file_name(tree: &dyn Tree, found: &BundleFolder) -> Result<Option<String>, Diagnostic> {
    let names = tree::names(tree, &found.real)?;
    for wanted in FLEET_FILES {
        match Vec::from_iter(names.iter().filter(|name| with_lower_extension(name) == wanted))[..] {
            [] => {}
            [name] => return Ok(Some(name.clone())),
            [one, other, ..] => {
                return Err(Diagnostic::new(format!("differs from {other} only in its extension's case; delete one"))
                    .in_file(one));
            }
        }
    }
    Ok(None)
}

impl FleetYaml {
    /// `file` is its name, for messages.
    pub fn read(bytes: &[u8], file: &str, warnings: &mut Vec<Diagnostic>) -> Result<(Self, Origin), Diagnostic> {
        if sops::File::is_encrypted(bytes) {
            let advice = "decrypt it, and keep its secrets in an encrypted file that helm.valuesFiles names";
            return Err(Diagnostic::new(format!("it is encrypted, and the hub must read it; {advice}")).in_file(file));
        }
        let mut file_warnings = Vec::new();
        static SCHEMA: LazyLock<schemars::Schema> = LazyLock::new(conform::schema_of::<FleetYaml>);
        let read = conform::read::<Self>(bytes, &SCHEMA, &mut file_warnings);
        warnings.extend(file_warnings.drain(..).map(|warning| warning.in_file(file)));
        let (settings, lines) = read.map_err(|error| error.in_file(file))?;
        let origin = Origin { file: file.into(), lines };
        let settings =
            settings.checked(&origin.lines, &mut file_warnings).map_err(|error| origin.locate(error, None))?;
        warnings.extend(file_warnings.into_iter().map(|warning| origin.locate(warning, None)));
        Ok((settings, origin))
    }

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
        if let Some((list, index)) = self.first_hidden_customization() {
            let advice =
                "move the entry with `clusterSelector: {}` to the end, or set targetCustomizationMode: AllMatches";
            return Err(at(
                list,
                index,
                &format!("can never apply, as an earlier entry matches every cluster; {advice}"),
            ));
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
        self.check_expressions(lines)?;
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

    /// The Bundle's own checks would find the same, but no longer know the line.
    fn check_expressions(&self, lines: &Lines) -> Result<(), Diagnostic> {
        let located = |list: String, mistake: Mistake| {
            let mut pointer = format!("/{}{}", list.replace(['[', '.'], "/").replace(']', ""), mistake.pointer);
            // A field that is missing has no line of its own.
            while !pointer.is_empty() && !lines.contains_key(&pointer) {
                pointer.truncate(pointer.rfind('/').unwrap_or_default());
            }
            Diagnostic { line: lines.get(&pointer).copied(), ..mistake.in_list(&list) }
        };
        let mut all_options = vec![(String::new(), &self.options)];
        for (list, entries) in [("targets", &self.targets), ("targetCustomizations", &self.target_customizations)] {
            all_options
                .extend(entries.iter().enumerate().map(|(index, it)| (format!("{list}[{index}]."), &it.options)));
        }
        for (parent, options) in all_options {
            health_rule::check(&options.health_check_exprs)
                .map_err(|mistake| located(format!("{parent}healthCheckExprs"), mistake))?;
        }
        for (index, partition) in self.rollout_strategy.partitions.iter().enumerate() {
            check::validate(partition.gate.as_ref().map_or(&[], |gate| &gate.checks))
                .map_err(|mistake| located(format!("rolloutStrategy.partitions[{index}].gate.checks"), mistake))?;
        }
        Ok(())
    }

    /// The list and the index of the first customization that would change something, and that comes too late.
    fn first_hidden_customization(&self) -> Option<(&'static str, usize)> {
        let lists = [("targets", &self.targets), ("targetCustomizations", &self.target_customizations)];
        let all = lists
            .into_iter()
            .flat_map(|(list, entries)| entries.iter().enumerate().map(move |(index, entry)| (list, index, entry)));
        let matches_all = |entry: &Target| {
            Matcher { name: String::new(), ..entry.matcher.clone() } == Matcher { name: String::new(), ..everyone() }
        };
        let mut later = all.skip_while(|(_, _, entry)| !matches_all(entry));
        let (_, _, first) = later.next().filter(|_| self.target_customization_mode != CustomizationMode::AllMatches)?;
        let is_lost = |entry: &Target| {
            !is_blank(&entry.matcher) && (entry.do_not_deploy, &entry.options) != (first.do_not_deploy, &first.options)
        };
        later.find(|(_, _, entry)| is_lost(entry)).map(|(list, index, _)| (list, index))
    }
}
