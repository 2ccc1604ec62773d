//! Finds a chart whose folder was renamed, and whose release name would change with it.

use std::collections::BTreeSet;

use kube::ResourceExt;

use super::resources;
use crate::api::{Bundle, BundleSpec, Options, labels};
use crate::helm::Helm;
use crate::object::text;
use crate::render::chart::{self, CHART_FILE};
use crate::targeting::merge;

fn merged_options(spec: &BundleSpec) -> impl Iterator<Item = Options> {
    let of_targets = spec.targets.iter().map(|target| merge::options(&spec.options, [&target.options]));
    std::iter::once(spec.options.clone()).chain(of_targets)
}

/// The name in the `Chart.yaml` of a Bundle that holds its files.
pub fn chart_name(spec: &BundleSpec) -> Option<String> {
    let listed: Vec<_> =
        spec.resources.iter().filter(|resource| resource.name.ends_with(CHART_FILE)).cloned().collect();
    let files = resources::decode(&listed).ok().filter(|files| !files.is_empty())?;
    let chart = merged_options(spec).find_map(|options| chart::files_of(&files, &options.helm).ok().flatten())?;
    Some(crate::limits::cut(text(&crate::yaml::read(&chart[CHART_FILE]).ok()?.first()?.value, "/name"), 250))
}

/// Whether `new` has the chart of `old` without carrying on its releases. Charts name their objects after the
/// release, so those would be deleted and made anew.
pub fn renames_release(old: &Bundle, new: &Bundle) -> bool {
    let releases = |bundle: &Bundle| -> BTreeSet<String> {
        merged_options(&bundle.spec).map(|options| Helm::release_name(&bundle.name_any(), &options)).collect()
    };
    let (chart, by_name) =
        (old.annotations().get(labels::CHART), [old, new].map(|bundle| crate::names::release(&bundle.name_any())));
    let (before, after) = (releases(old), releases(new));
    chart.is_some()
        && chart == new.annotations().get(labels::CHART)
        && !before.is_subset(&after)
        && (before.contains(&by_name[0]) || after.contains(&by_name[1]))
}
