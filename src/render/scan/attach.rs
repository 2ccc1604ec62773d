//! Adds to a bundle what its options refer to: values files, charts, and the files that its kustomizations need.

use std::collections::{BTreeMap, BTreeSet};

use tidegate_api::{BundleSpec, CustomizationMode, HelmOptions};
use tidegate_model::base::limits;
use tidegate_model::base::paths::{clean, join, normalize};
use tidegate_model::base::resources::{Files, too_large};
use tidegate_model::manifest::chart;
use tidegate_model::manifest::chart::CHART_FILE;
use tidegate_model::manifest::references::stored_name;
use tidegate_model::targeting::merge;
use tidegate_model::{Diagnostic, sops, suggestion};

use super::charts::ChartError;
use super::reader::{Notes, Reader};
use super::{chart_files, kustomizations, tree};

/// Adds to `files`, which starts with the files in the bundle's own folder.
pub struct Attach<'a> {
    pub reader: Reader<'a>,
    pub files: &'a mut Files,
}

impl Attach<'_> {
    pub fn all(&mut self, spec: &mut BundleSpec, notes: &mut Notes) -> Result<(), Diagnostic> {
        self.review_values_files(spec, notes);
        self.check_overlays(spec)?;
        let mut values_files = Vec::new();
        let mut encrypted = Files::new();
        for options in spec.all_options() {
            for path in std::mem::take(&mut options.helm.values_files) {
                let missing =
                    || Diagnostic::new(format!("the values file {path:?} does not exist")).about("/helm/valuesFiles");
                let bytes = tree::read(self.reader.tree, &self.reader.found.real, &path)?.ok_or_else(missing)?;
                merge::values(&mut options.helm.values.0, sops::values::read(&path, &bytes)?);
                if sops::File::is_encrypted(&bytes) {
                    encrypted.insert(format!("{}{}", sops::values::FOLDER, stored_name(&normalize(&path))), bytes);
                }
                values_files.push(path);
            }
        }
        for (name, is_certain) in charts_named(spec)? {
            let Err(error) = self.chart(&name.into_options(&spec.options.helm)) else { continue };
            notes.has_transient_failure |= error.transient;
            // No cluster may ever get this mix of customizations. If one does, its render fails.
            if is_certain {
                return Err(Diagnostic::new(error.message).about("/helm/chart"));
            }
        }
        values_files.iter().for_each(|path| self.leave_out(path));
        self.files.extend(encrypted);
        let folders: BTreeSet<_> = spec.all_options().map(|options| options.kustomize.dir.clone()).collect();
        kustomizations::attach(&self.reader, self.files, &folders, notes)?;
        if self.files.values().map(Vec::len).sum::<usize>() > limits::BUNDLE_BYTES
            || self.files.len() > limits::BUNDLE_FILES
        {
            return Err(too_large().in_file("."));
        }
        Ok(())
    }

    /// Drops the values files of a bundle that has no chart, and notes where Fleet would use others.
    fn review_values_files(&mut self, spec: &mut BundleSpec, notes: &mut Notes) {
        let names_chart = |helm: &HelmOptions| !helm.chart.is_empty() || !helm.repo.is_empty();
        let has_chart =
            self.files.contains_key(CHART_FILE) || spec.all_options().any(|options| names_chart(&options.helm));
        let top = &mut spec.options.helm;
        let about = |message: &str| Diagnostic::new(message).about("/helm/valuesFiles");
        let is_namesake = |path: &String| clean(path).is_some_and(|path| path.ends_with("/values.yaml"));
        if top.values_files.is_empty() {
            return;
        }
        if !has_chart {
            notes.warnings.push(about(
                "helm.valuesFiles has no effect, as there is no chart; its files are not deployed, though Fleet may deploy them",
            ));
            std::mem::take(&mut top.values_files).iter().for_each(|path| self.leave_out(path));
        } else if !names_chart(top) {
            notes.differences.push(about("helm.valuesFiles is read, and Fleet reads it only if helm.chart is set"));
        } else if self.files.contains_key("values.yaml") && top.values_files.iter().any(is_namesake) {
            notes.differences.push(about("the chart's own values.yaml counts, and Fleet drops it for its namesake"));
        }
    }

    /// Refuses the name of an overlay that is missing, if one that nothing uses has nearly that name.
    fn check_overlays(&self, spec: &mut BundleSpec) -> Result<(), Diagnostic> {
        let named: Vec<String> = spec.all_options().flat_map(|options| options.yaml.overlays.clone()).collect();
        let named: BTreeSet<&str> = named.iter().map(|name| name.trim_matches('/')).collect();
        let below = self.files.keys().filter_map(|path| path.strip_prefix("overlays/"));
        let unused: BTreeSet<&str> =
            below.clone().filter_map(|path| path.split('/').next()).filter(|it| !named.contains(it)).collect();
        for name in named.iter().filter(|name| !below.clone().any(|path| path.starts_with(&format!("{name}/")))) {
            let hint = suggestion(name, unused.iter().copied().filter(|other| is_slip_for(name, other)));
            if !hint.is_empty() {
                return Err(Diagnostic::new(format!("there is no overlay {name:?}{hint}")).about("/yaml/overlays"));
            }
        }
        Ok(())
    }

    /// Values may be secret, so their files stay out of the Bundle. A chart's own defaults must stay in.
    fn leave_out(&mut self, values_file: &str) {
        let path = clean(values_file).unwrap_or_default();
        if !path
            .strip_suffix("values.yaml")
            .is_some_and(|folder| self.files.contains_key(&format!("{folder}{CHART_FILE}")))
        {
            self.files.remove(&path);
        }
    }

    /// Adds one chart with its dependencies.
    fn chart(&mut self, helm: &HelmOptions) -> Result<(), ChartError> {
        let folder = self.reader.found.shown();
        let is_here = helm.repo.is_empty() && clean(&helm.chart).as_deref() == Some("");
        // `chart_folder` is the chart's real folder, unless it is downloaded.
        let (mut chart, chart_folder) = match self.reader.charts.remote(helm, folder) {
            Some(fetched) => (fetched?, None),
            None if helm.chart.is_empty() && !self.files.contains_key(CHART_FILE) => return Ok(()),
            None if is_here && self.files.contains_key(CHART_FILE) => {
                let visible = self.files.iter().filter(|(path, _)| !path.starts_with('.'));
                let visible = visible.map(|(path, bytes)| (path.clone(), bytes.clone())).collect();
                let chart = chart_files::of_folder(self.reader.tree, &self.reader.found.real, visible)
                    .map_err(ChartError::permanent)?;
                (chart, Some(self.reader.found.real.clone()))
            }
            None if helm.chart.ends_with(".tgz")
                && let Some(package) = tree::read(self.reader.tree, &self.reader.found.real, &helm.chart)
                    .map_err(ChartError::permanent)? =>
            {
                self.files.remove(&clean(&helm.chart).unwrap_or_default());
                (self.reader.charts.unpack(&package).map_err(|error| error.about(&helm.chart))?, None)
            }
            None => self
                .reader
                .local_chart(&self.reader.found.real, &helm.chart)
                .map(|(chart, real)| (chart, Some(real)))?,
        };
        self.reader.complete(&mut chart, chart_folder.as_deref(), helm.disable_dependency_update != Some(true))?;
        let prefix =
            clean(&helm.chart).filter(|_| chart_folder.is_some()).unwrap_or_else(|| chart::stored_folder(helm));
        // What was in the folder before includes packed subcharts, and the files that `.helmignore` leaves out.
        let below = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        self.files.retain(|path, _| path.strip_prefix(&below).is_none_or(|name| name.starts_with('.')));
        self.files.extend(chart.into_iter().map(|(name, bytes)| (join(&prefix, &chart::stored_name(&name)), bytes)));
        Ok(())
    }
}

/// Whether one letter is missing, added or out of place. Names such as `site2` and `prod-eu` have siblings, and no slips.
fn is_slip_for(written: &str, meant: &str) -> bool {
    let written = written.to_lowercase();
    let meant = meant.to_lowercase();
    let digits = |name: &str| name.replace(|c: char| !c.is_ascii_digit(), "");
    strsim::damerau_levenshtein(&written, &meant) <= 1
        && strsim::hamming(&written, &meant) != Ok(1)
        && digits(&written) == digits(&meant)
}

/// The three options that together name a chart.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct ChartName {
    chart: String,
    repo: String,
    version: String,
}

impl ChartName {
    /// With those of the three replaced that `helm` sets.
    fn overridden_by(&self, helm: &HelmOptions) -> Self {
        let pick = |own: &String, new: &String| if new.is_empty() { own.clone() } else { new.clone() };
        Self {
            chart: pick(&self.chart, &helm.chart),
            repo: pick(&self.repo, &helm.repo),
            version: pick(&self.version, &helm.version),
        }
    }

    fn into_options(self, top: &HelmOptions) -> HelmOptions {
        let Self { chart, repo, version } = self;
        let disable_dependency_update = top.disable_dependency_update;
        HelmOptions { chart, repo, version, disable_dependency_update, ..HelmOptions::default() }
    }
}

/// Each chart that a cluster could get, and whether it is named outright rather than by a mix of customizations.
fn charts_named(spec: &BundleSpec) -> Result<BTreeMap<ChartName, bool>, Diagnostic> {
    let top = ChartName::default().overridden_by(&spec.options.helm);
    let mut named = BTreeMap::from([(top.clone(), true)]);
    for target in &spec.targets {
        if spec.target_customization_mode == CustomizationMode::AllMatches {
            let mixes: Vec<_> = named.keys().map(|name| name.overridden_by(&target.options.helm)).collect();
            for mix in mixes {
                named.entry(mix).or_insert(false);
            }
        }
        named.insert(top.overridden_by(&target.options.helm), true);
        if named.len() > limits::CHARTS {
            let limit = limits::CHARTS;
            return Err(
                format!("the customizations name more than the limit of {limit} charts; split the bundle").into()
            );
        }
    }
    Ok(named)
}
