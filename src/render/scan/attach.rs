//! Brings in what a bundle's options refer to: values files, charts, and what its kustomizations need.

use std::collections::{BTreeMap, BTreeSet};

use tidegate_api::{BundleSpec, CustomizationMode, HelmOptions};
use tidegate_model::base::diagnostic::Diagnostic;
use tidegate_model::base::limits;
use tidegate_model::base::paths::{clean, join};
use tidegate_model::base::resources::{Files, too_large};
use tidegate_model::manifest::chart::CHART_FILE;
use tidegate_model::manifest::{chart, references};
use tidegate_model::targeting::merge;
use tidegate_model::targeting::merge::values_in;

use super::discover::Found;
use super::tree::{Entry, Tree};
use super::{files, tree};

/// Where charts come from that are not in the repository. `folder` is the bundle's, and picks the credentials.
pub trait ChartSource {
    /// The chart that the options name, or `None` if they name a path.
    fn remote(&self, helm: &HelmOptions, folder: &str) -> Option<Result<Files, String>>;
    /// Unpacks a chart's dependencies and, if `download` is set, adds the absent ones. `local` reads a chart by its
    /// path from this one.
    fn complete(
        &self,
        chart: &mut Files,
        folder: &str,
        download: bool,
        local: &dyn Fn(&str) -> Result<Files, String>,
    ) -> Result<(), String>;
    /// Whether any failure so far may pass by itself.
    fn may_recover(&self) -> bool;
}

pub struct Attach<'a> {
    pub tree: &'a dyn Tree,
    pub charts: &'a dyn ChartSource,
    pub found: &'a Found,
    pub files: &'a mut Files,
}

impl Attach<'_> {
    pub fn all(&mut self, spec: &mut BundleSpec, warnings: &mut Vec<Diagnostic>) -> Result<(), Diagnostic> {
        let top = &mut spec.options.helm;
        if !top.values_files.is_empty() && top.chart.is_empty() && top.repo.is_empty() {
            let message = "helm.valuesFiles is not read, as in Fleet, since helm.chart is not set; for a chart in this folder, set it to \".\"";
            warnings.push(Diagnostic::new(message).about("/helm/valuesFiles"));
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
        for (helm, is_certain) in charts_named(spec)? {
            let added = self.chart(&helm);
            // No cluster may ever get this mix of customizations. If one does, its render fails.
            if is_certain {
                added?;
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

    fn chart(&mut self, helm: &HelmOptions) -> Result<(), Diagnostic> {
        let failed = |error: String| Diagnostic::new(error).about("/helm/chart");
        let (folder, is_here) = (self.found.shown(), helm.repo.is_empty() && clean(&helm.chart).as_deref() == Some(""));
        let (mut chart, home) = match self.charts.remote(helm, folder) {
            Some(fetched) => (fetched.map_err(failed)?, None),
            None if helm.chart.is_empty() && !self.files.contains_key(CHART_FILE) => return Ok(()),
            None if is_here && self.files.contains_key(CHART_FILE) => {
                (self.files.clone(), Some(self.found.real.clone()))
            }
            None => self
                .local_chart(&self.found.real, &helm.chart)
                .map(|(chart, real)| (chart, Some(real)))
                .map_err(failed)?,
        };
        let local = |path: &str| match &home {
            Some(home) => self.local_chart(home, path).map(|(chart, _)| chart),
            None => Err(format!("the dependency file://{path} is not packed in the chart that was downloaded")),
        };
        let packed: Vec<String> = chart.keys().cloned().collect();
        self.charts
            .complete(&mut chart, folder, helm.disable_dependency_update != Some(true), &local)
            .map_err(failed)?;
        let prefix = clean(&helm.chart).filter(|_| home.is_some()).unwrap_or_else(|| chart::stored_folder(helm));
        packed.iter().for_each(|name| drop(self.files.remove(&join(&prefix, name))));
        self.files.extend(chart.into_iter().map(|(name, bytes)| (join(&prefix, &name), bytes)));
        Ok(())
    }

    /// The files of the chart at `path` from the real folder `from`, and its own real folder.
    fn local_chart(&self, from: &str, path: &str) -> Result<(Files, String), String> {
        let said = |error: Diagnostic| error.under(path).to_string();
        if let Some((real, Entry::Folder)) = tree::resolve(self.tree, from, path).map_err(said)? {
            let mut files = files::collect(self.tree, &real).map_err(said)?.files;
            files.retain(|name, _| !super::discover::FLEET_FILES.contains(&name.as_str()));
            if files.contains_key(CHART_FILE) {
                return Ok((files, real));
            }
        }
        Err(format!(
            "there is no {CHART_FILE} in {path:?}; mend the path, or set helm.repo for a chart from a repository"
        ))
    }
}

/// Each chart that a cluster could get, and whether it is named outright rather than by a mix of customizations.
fn charts_named(spec: &BundleSpec) -> Result<Vec<(HelmOptions, bool)>, Diagnostic> {
    let base = &spec.options.helm;
    let mut named = BTreeMap::from([([base.chart.clone(), base.repo.clone(), base.version.clone()], true)]);
    let first = named.keys().next().cloned().unwrap_or_default();
    for target in &spec.targets {
        let own = &target.options.helm;
        let over = |under: &[String; 3]| {
            let own = [&own.chart, &own.repo, &own.version];
            std::array::from_fn(|index| if own[index].is_empty() { under[index].clone() } else { own[index].clone() })
        };
        if spec.target_customization_mode == CustomizationMode::AllMatches {
            for mix in named.keys().map(over).collect::<Vec<_>>() {
                named.entry(mix).or_insert(false);
            }
        }
        named.insert(over(&first), true);
        if named.len() > limits::CHARTS {
            return Err(Diagnostic::new(format!(
                "the customizations name more than the limit of {} charts; split the bundle",
                limits::CHARTS
            )));
        }
    }
    let options = |[chart, repo, version]: [String; 3]| HelmOptions {
        chart,
        repo,
        version,
        disable_dependency_update: base.disable_dependency_update,
        ..HelmOptions::default()
    };
    Ok(named.into_iter().map(|(source, is_certain)| (options(source), is_certain)).collect())
}
