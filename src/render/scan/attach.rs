//! Adds to a bundle what its options refer to: values files, charts, and the files that its kustomizations need.

use std::collections::{BTreeMap, BTreeSet};

use tidegate_api::{BundleSpec, CustomizationMode, HelmOptions};
use tidegate_model::Diagnostic;
use tidegate_model::base::limits;
use tidegate_model::base::paths::{clean, join};
use tidegate_model::base::resources::{Files, too_large};
use tidegate_model::manifest::chart::CHART_FILE;
use tidegate_model::manifest::{chart, references};
use tidegate_model::targeting::merge::{self, values_in};

use super::charts::{ChartError, ChartSource};
use super::discover::BundleFolder;
use super::tree::{Entry, Tree};
use super::{files, tree};

/// What came up while a bundle was read, apart from the error that stopped it.
#[derive(Default)]
pub struct Notes {
    pub warnings: Vec<Diagnostic>,
    /// Whether some chart could not be fetched for a reason that may clear with no new commit.
    pub has_transient_failure: bool,
}

/// Adds to `files`, which starts with the files in the bundle's own folder.
pub struct Attach<'a> {
    pub tree: &'a dyn Tree,
    pub charts: &'a dyn ChartSource,
    pub found: &'a BundleFolder,
    pub files: &'a mut Files,
}

impl Attach<'_> {
    pub fn all(&mut self, spec: &mut BundleSpec, notes: &mut Notes) -> Result<(), Diagnostic> {
        let top = &mut spec.options.helm;
        if !top.values_files.is_empty() && top.chart.is_empty() && top.repo.is_empty() {
            let message = "helm.valuesFiles is not read, as in Fleet, since helm.chart is not set; \
                           for a chart in this folder, set it to \".\"";
            notes.warnings.push(Diagnostic::new(message).about("/helm/valuesFiles"));
            let unread = std::mem::take(&mut top.values_files);
            unread.iter().for_each(|path| self.leave_out(path));
        }
        let mut values_files = Vec::new();
        for options in spec.all_options() {
            for path in std::mem::take(&mut options.helm.values_files) {
                let missing =
                    || Diagnostic::new(format!("the values file {path:?} does not exist")).about("/helm/valuesFiles");
                let bytes = tree::read(self.tree, &self.found.real, &path)?.ok_or_else(missing)?;
                merge::values(&mut options.helm.values.0, values_in(&bytes).map_err(|error| error.in_file(&path))?);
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
        for folder in spec.all_options().map(|options| options.kustomize.dir.clone()).collect::<BTreeSet<_>>() {
            self.files
                .extend(references::follow(&folder, &|path| tree::read(self.tree, &self.found.real, path))?.files);
        }
        if self.files.values().map(Vec::len).sum::<usize>() > limits::BUNDLE_BYTES
            || self.files.len() > limits::BUNDLE_FILES
        {
            return Err(too_large().in_file("."));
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
        let folder = self.found.shown();
        let is_here = helm.repo.is_empty() && clean(&helm.chart).as_deref() == Some("");
        // `chart_folder` is the chart's real folder, unless it is downloaded.
        let (mut chart, chart_folder) = match self.charts.remote(helm, folder) {
            Some(fetched) => (fetched?, None),
            None if helm.chart.is_empty() && !self.files.contains_key(CHART_FILE) => return Ok(()),
            None if is_here && self.files.contains_key(CHART_FILE) => {
                (self.files.clone(), Some(self.found.real.clone()))
            }
            None => self.local_chart(&self.found.real, &helm.chart).map(|(chart, real)| (chart, Some(real)))?,
        };
        let local = |path: &str| match &chart_folder {
            Some(chart_folder) => self.local_chart(chart_folder, path).map(|(chart, _)| chart),
            None => Err(ChartError::permanent(format!(
                "the dependency file://{path} is not packed in the chart that was downloaded"
            ))),
        };
        let packed: Vec<String> = chart.keys().cloned().collect();
        self.charts.complete(&mut chart, folder, helm.disable_dependency_update != Some(true), &local)?;
        let prefix =
            clean(&helm.chart).filter(|_| chart_folder.is_some()).unwrap_or_else(|| chart::stored_folder(helm));
        for name in packed {
            self.files.remove(&join(&prefix, &name));
        }
        self.files.extend(chart.into_iter().map(|(name, bytes)| (join(&prefix, &name), bytes)));
        Ok(())
    }

    /// The files of the chart at `path` from the real folder `from`, and its own real folder.
    fn local_chart(&self, from: &str, path: &str) -> Result<(Files, String), ChartError> {
        let unreadable = |error: Diagnostic| ChartError::permanent(error.under(path));
        if let Some((real, Entry::Folder)) = tree::resolve(self.tree, from, path).map_err(unreadable)? {
            let mut files = files::collect(self.tree, &real).map_err(unreadable)?.files;
            files.retain(|name, _| !super::discover::FLEET_FILES.contains(&name.as_str()));
            if files.contains_key(CHART_FILE) {
                return Ok((files, real));
            }
        }
        let hint = "correct the path, or set helm.repo for a chart from a repository";
        Err(ChartError::permanent(format!("there is no {CHART_FILE} in {path:?}; {hint}")))
    }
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
