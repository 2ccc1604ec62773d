//! Finds the charts whose folders were renamed, and whose release names would change with them. Charts name their
//! objects after the release, so those would be deleted and made anew.

use std::collections::BTreeSet;

use kube::ResourceExt;
use tidegate_api::{Bundle, BundleSpec, Options, labels};

use crate::base::names::sha256_hex;
use crate::base::object::text;
use crate::base::resources;
use crate::manifest::chart;
use crate::manifest::chart::{CHART_FILE, release_name};
use crate::targeting::merge;

fn merged_options(spec: &BundleSpec) -> impl Iterator<Item = Options> {
    let of_targets = spec.targets.iter().map(|target| merge::options(&spec.options, [&target.options]));
    std::iter::once(spec.options.clone()).chain(of_targets)
}

/// Two hashes that each tell the chart of a Bundle that holds its files: of its name, and of its templates.
pub fn chart_marks(spec: &BundleSpec) -> Option<String> {
    let listed: Vec<_> =
        spec.resources.iter().filter(|resource| resource.name.ends_with(CHART_FILE)).cloned().collect();
    let files = resources::decode(&listed).ok().filter(|files| !files.is_empty())?;
    let chart = merged_options(spec).find_map(|options| chart::files_of(&files, &options.helm).ok().flatten())?;
    let name = sha256_hex(text(&crate::base::yaml::read(&chart[CHART_FILE]).ok()?.first()?.value, "/name"));
    let templates = spec.resources.iter().filter(|resource| resource.name.contains("templates/"));
    let templates: String = templates.map(|resource| resource.content.as_str()).collect();
    Some(format!("{name:.16} {:.16}", if templates.is_empty() { name.clone() } else { sha256_hex(templates) }))
}

pub fn is_chart(bundle: &Bundle) -> bool {
    bundle.annotations().contains_key(labels::CHART)
}

fn have_one_chart(one: &Bundle, other: &Bundle) -> bool {
    let [one, other] = [one, other].map(|bundle| bundle.annotations().get(labels::CHART));
    one.zip(other).is_some_and(|(one, other)| one.split(' ').zip(other.split(' ')).any(|(one, other)| one == other))
}

fn carries_on(new: &Bundle, old: &Bundle) -> bool {
    let releases = |bundle: &Bundle| -> BTreeSet<String> {
        merged_options(&bundle.spec).map(|options| release_name(&bundle.name_any(), &options)).collect()
    };
    have_one_chart(old, new) && releases(old).is_subset(&releases(new))
}

/// Of the Bundles that have `left`, those that `new` may have come from, and whose releases none of `all` carries on.
pub fn predecessors<'a>(new: &Bundle, all: &[Bundle], left: &[&'a Bundle]) -> Vec<&'a Bundle> {
    if left.iter().any(|old| carries_on(new, old)) {
        return Vec::new();
    }
    let is_dropped = |old: &&Bundle| have_one_chart(old, new) && !all.iter().any(|other| carries_on(other, old));
    left.iter().copied().filter(is_dropped).collect()
}

/// The names in a Bundle's note of those.
pub fn renamed_from(bundle: &Bundle) -> impl Iterator<Item = &str> {
    bundle.annotations().get(labels::RENAMED_FROM).into_iter().flat_map(|names| names.split(','))
}
