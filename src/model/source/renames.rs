//! Detects that a chart's folder was renamed in a way that changes its Helm release's name.
//!
//! Charts name their objects after the release, so such a rename would delete and recreate them.

use std::collections::BTreeSet;

use kube::ResourceExt;
use tidegate_api::{Bundle, BundleSpec, Options, labels};

use crate::base::names::sha256_hex;
use crate::base::object::text;
use crate::base::{resources, yaml};
use crate::manifest::chart::{self, CHART_FILE, release_name};
use crate::targeting::merge;

/// The Bundle's own options, and those with each target's merged in.
fn merged_options(spec: &BundleSpec) -> impl Iterator<Item = Options> {
    let of_targets = spec.targets.iter().map(|target| merge::options(&spec.options, [&target.options]));
    std::iter::once(spec.options.clone()).chain(of_targets)
}

/// The annotation `tidegate.io/chart`: a hash of the chart's name and one of its templates. Either identifies the
/// chart. `None` if the spec's files hold no chart.
pub fn chart_hashes(spec: &BundleSpec) -> Option<String> {
    let listed: Vec<_> =
        spec.resources.iter().filter(|resource| resource.name.ends_with(CHART_FILE)).cloned().collect();
    let files = resources::decode(&listed).ok().filter(|files| !files.is_empty())?;
    let chart = merged_options(spec).find_map(|options| chart::files_of(&files, &options.helm).ok().flatten())?;
    let name = sha256_hex(text(&yaml::read(&chart[CHART_FILE]).ok()?.first()?.value, "/name"));
    let templates = spec.resources.iter().filter(|resource| resource.name.contains("templates/"));
    let templates: String = templates.map(|resource| resource.content.as_str()).collect();
    Some(format!("{name:.16} {:.16}", if templates.is_empty() { name.clone() } else { sha256_hex(templates) }))
}

/// Sets `tidegate.io/chart` on a Bundle that holds a chart.
pub fn annotate_chart(bundle: &mut Bundle) {
    if let Some(hashes) = chart_hashes(&bundle.spec) {
        bundle.annotations_mut().insert(labels::CHART.into(), hashes);
    }
}

pub fn is_chart(bundle: &Bundle) -> bool {
    bundle.annotations().contains_key(labels::CHART)
}

pub(super) fn have_same_chart(one: &Bundle, other: &Bundle) -> bool {
    let hashes = one.annotations().get(labels::CHART).zip(other.annotations().get(labels::CHART));
    hashes.is_some_and(|(one, other)| one.split(' ').zip(other.split(' ')).any(|(one, other)| one == other))
}

/// Whether `new` has the chart of `old` under all the same release names.
fn keeps_releases(new: &Bundle, old: &Bundle) -> bool {
    let releases = |bundle: &Bundle| -> BTreeSet<String> {
        merged_options(&bundle.spec).map(|options| release_name(&bundle.name_any(), &options)).collect()
    };
    have_same_chart(old, new) && releases(old).is_subset(&releases(new))
}

/// The Bundles among `removed` that `new` may be a rename of: they have its chart, and none of `scanned` keeps their
/// releases.
pub fn predecessors<'a, 'b>(
    new: &Bundle,
    scanned: impl IntoIterator<Item = &'b Bundle> + Clone,
    removed: &[&'a Bundle],
) -> Vec<&'a Bundle> {
    if removed.iter().any(|old| keeps_releases(new, old)) {
        return Vec::new();
    }
    let loses_release = |old: &&Bundle| {
        have_same_chart(old, new) && !scanned.clone().into_iter().any(|other| keeps_releases(other, old))
    };
    removed.iter().copied().filter(loses_release).collect()
}

/// The names of a Bundle's [`predecessors`], as the publisher recorded them.
pub fn renamed_from(bundle: &Bundle) -> impl Iterator<Item = &str> {
    bundle.annotations().get(labels::RENAMED_FROM).into_iter().flat_map(|names| names.split(','))
}
