//! What is at hand while one bundle is read: its repository, the chart servers, and the notes that come up.

use tidegate_model::Diagnostic;
use tidegate_model::base::resources::Files;
use tidegate_model::manifest::chart::CHART_FILE;

use super::charts::{ChartError, ChartSource};
use super::discover::{BundleFolder, is_fleet_file};
use super::tree::{Entry, Tree};
use super::{chart_files, tree};

/// What came up while a bundle was read, apart from the error that stopped it.
#[derive(Default)]
pub struct Notes {
    pub warnings: Vec<Diagnostic>,
    /// What Fleet reads in another way.
    pub differences: Vec<Diagnostic>,
    /// Whether some chart could not be fetched for a reason that may clear with no new commit.
    pub has_transient_failure: bool,
}

pub struct Reader<'a> {
    pub tree: &'a dyn Tree,
    pub charts: &'a dyn ChartSource,
    pub found: &'a BundleFolder,
    pub allows_remote_bases: bool,
}

impl Reader<'_> {
    /// Adds a chart's dependencies. `chart_folder` is its real folder, unless it was downloaded.
    pub fn complete(&self, chart: &mut Files, chart_folder: Option<&str>, download: bool) -> Result<(), ChartError> {
        let local = |path: &str| match chart_folder {
            Some(chart_folder) => self.local_chart(chart_folder, path).map(|(chart, _)| chart),
            None => Err(ChartError::permanent(format!(
                "the dependency file://{path} is not packed in the chart that was downloaded"
            ))),
        };
        self.charts.complete(chart, self.found.shown(), download, &local)
    }

    /// The files of the chart at `path` from the real folder `from`, and its own real folder.
    pub fn local_chart(&self, from: &str, path: &str) -> Result<(Files, String), ChartError> {
        let unreadable = |error: Diagnostic| ChartError::permanent(error.under(path));
        if let Some((real, Entry::Folder)) = tree::resolve(self.tree, from, path).map_err(unreadable)? {
            let mut files = chart_files::collect_visible(self.tree, &real).map_err(unreadable)?.files;
            files.retain(|name, _| !is_fleet_file(name));
            if files.contains_key(CHART_FILE) {
                return Ok((chart_files::of_folder(self.tree, &real, files).map_err(unreadable)?, real));
            }
        }
        let hint = "correct the path, or set helm.repo for a chart from a repository";
        Err(ChartError::permanent(format!("there is no {CHART_FILE} in {path:?}; {hint}")))
    }
}
