//! Unpacks or downloads all the subcharts of a chart, each as a folder in `charts/`.

use std::collections::BTreeSet;

use tidegate_model::base::paths;
use tidegate_model::base::resources::Files;
use tidegate_render::scan::ReadChart;

use super::archive::SizeBudget;
use super::layout::CHART_FILE;
use super::location::Location;
use super::metadata::ChartRef;
use super::{Error, archive, layout, metadata, versions};

const MAX_DEPTH: usize = 16;
/// The limit for one chart, since each may cost a request.
const MAX_DEPENDENCIES: usize = 500;

/// Where absent dependencies come from.
pub struct ChartReaders<'a> {
    pub local: &'a ReadChart<'a>,
    pub remote: &'a dyn Fn(&Location) -> Result<Files, Error>,
}

/// Returns the chart with its subcharts. With no `sources`, it only unpacks those that are there.
pub fn complete(chart: Files, sources: Option<&ChartReaders>) -> Result<Files, Error> {
    let mut walk = Walk { sources, budget: SizeBudget::new(), ancestors: Vec::new() };
    walk.budget.spend_on(&chart)?;
    walk.chart(chart, Some(String::new()))
}

struct Walk<'a> {
    sources: Option<&'a ChartReaders<'a>>,
    budget: SizeBudget,
    /// The `origin` of each chart from the root down to here.
    ancestors: Vec<Option<String>>,
}

impl Walk<'_> {
    /// `origin` is the chart's path from the root chart. One that came in a package has none: as in Helm, it is
    /// taken to hold all that it needs.
    fn chart(&mut self, mut files: Files, origin: Option<String>) -> Result<Files, Error> {
        if self.ancestors.len() >= MAX_DEPTH {
            return Err(Error::permanent(format!(
                "subcharts nest deeper than the limit of {MAX_DEPTH}; look for a cycle"
            )));
        }
        self.ancestors.push(origin.clone());
        let mut present = BTreeSet::new();
        // Folders first, so that a package finds their names taken.
        let (folders, packages) = subcharts(&files);
        check_count(folders.len() + packages.len())?;
        for path in folders {
            let origin = origin.as_ref().map(|origin| paths::normalize(&format!("{origin}/{path}")));
            let subchart = self.chart(layout::take(&mut files, &path), origin).map_err(|error| error.about(&path))?;
            present.insert(metadata::identify(&subchart).map_err(|error| error.about(&path))?.name);
            layout::put(&mut files, &path, subchart);
        }
        for path in packages {
            present.insert(self.unpack(&mut files, &path).map_err(|error| error.about(&path))?.name);
        }
        if let Some((sources, origin)) = self.sources.zip(origin) {
            self.add_absent(&mut files, &present, sources, &origin)?;
        }
        self.ancestors.pop();
        Ok(files)
    }

    fn unpack(&mut self, files: &mut Files, path: &str) -> Result<ChartRef, Error> {
        let package = files.remove(path).unwrap_or_default();
        self.budget.refund(&package);
        let subchart = layout::chart(archive::unpack(&package, "", &mut self.budget)?)?;
        let actual = metadata::identify(&subchart)?;
        insert_subchart(files, &actual, self.chart(subchart, None)?);
        Ok(actual)
    }

    /// A dependency is `present` by its name alone, which is all that Helm checks before it installs.
    fn add_absent(
        &mut self,
        files: &mut Files,
        present: &BTreeSet<String>,
        sources: &ChartReaders,
        origin: &str,
    ) -> Result<(), Error> {
        let mut absent = metadata::dependencies(files)?;
        absent.retain(|dependency| !present.contains(&dependency.name));
        check_count(present.len() + absent.len())?;
        let mut added = Vec::new();
        for dependency in &absent {
            let about = |error: Error| error.about(format!("dependency {}", dependency.name));
            let (subchart, origin) = self.obtain(files, dependency, sources, origin).map_err(about)?;
            let actual = metadata::identify(&subchart).and_then(|actual| check(actual, dependency)).map_err(about)?;
            // Aliases of one version share one copy.
            if !added.contains(&actual) {
                self.budget.spend_on(&subchart).map_err(about)?;
                insert_subchart(files, &actual, self.chart(subchart, origin).map_err(about)?);
                added.push(actual);
            }
        }
        Ok(())
    }

    /// A dependency's files, and their origin.
    fn obtain(
        &self,
        parent: &Files,
        dependency: &ChartRef,
        sources: &ChartReaders,
        origin: &str,
    ) -> Result<(Files, Option<String>), Error> {
        let ChartRef { name, version, repository } = dependency;
        let Some(relative) = repository.strip_prefix("file://") else {
            if !repository.contains("://") {
                return Err(Error::permanent("is not in charts/ and has no URL as its repository; give it one"));
            }
            return Ok(((sources.remote)(&Location::in_repository(repository, name, version)?)?, None));
        };
        if relative.starts_with('/') {
            return Err(Error::permanent("has an absolute path; write one from the chart, such as file://../common"));
        }
        let path = paths::normalize(&format!("{origin}/{relative}"));
        if self.ancestors.iter().flatten().any(|ancestor| *ancestor == path) {
            return Err(Error::permanent("depends on itself; break the cycle"));
        }
        let inside = layout::below(parent, &paths::normalize(relative));
        let inside: Files = inside.map(|(path, content)| (path.to_owned(), content.clone())).collect();
        Ok((if inside.contains_key(CHART_FILE) { inside } else { (sources.local)(&path)? }, Some(path)))
    }
}

fn check_count(subcharts: usize) -> Result<(), Error> {
    if subcharts > MAX_DEPENDENCIES {
        return Err(Error::permanent(format!("has more than the limit of {MAX_DEPENDENCIES} dependencies; split it")));
    }
    Ok(())
}

/// Helm would not connect a chart of another name or version with the declaration, and would ignore its alias.
fn check(actual: ChartRef, wanted: &ChartRef) -> Result<ChartRef, Error> {
    if actual.name != wanted.name || !versions::satisfies(&actual.version, &wanted.version) {
        let ChartRef { name, version, .. } = &actual;
        return Err(Error::permanent(format!("the chart there is {name} {version}; declare that name and version")));
    }
    Ok(actual)
}

/// The folders and the packages in `charts/` that Helm loads.
fn subcharts(files: &Files) -> (Vec<String>, Vec<String>) {
    let mut folders = Vec::new();
    let mut packages = Vec::new();
    for (path, _) in layout::below(files, "charts").filter(|(path, _)| !path.starts_with(['.', '_'])) {
        match path.split_once('/') {
            Some((folder, CHART_FILE)) => folders.push(format!("charts/{folder}")),
            None if path.ends_with(".tgz") => packages.push(format!("charts/{path}")),
            _ => {}
        }
    }
    (folders, packages)
}

/// Puts a subchart into a free folder. Helm goes by `Chart.yaml`, so the folder's name need only be one that it loads.
fn insert_subchart(files: &mut Files, actual: &ChartRef, subchart: Files) {
    let name: String = actual.name.chars().take(100).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    let mut folder = format!("charts/{name}");
    for number in 2.. {
        if !files.contains_key(&folder) && layout::below(files, &folder).next().is_none() {
            break;
        }
        folder = format!("charts/{name}-{number}");
    }
    layout::put(files, &folder, subchart);
}
