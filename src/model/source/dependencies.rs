//! Resolves `dependsOn` entries to Bundles, and sorts Bundles by them.

use kube::ResourceExt;
use kube::core::SelectorExt;
use tidegate_api::{Bundle, Dependency, labels};

use crate::diagnostic::Diagnostic;
use crate::targeting::selector;

/// Whether `entry` of `dependant` refers to `other`. A name refers to a Bundle in the same namespace. A selector can
/// also match on the labels with the Bundle's name and namespace, which only its deployments really have.
pub fn is_dependency(dependant: &Bundle, entry: &Dependency, other: &Bundle) -> bool {
    let same_namespace = other.metadata.namespace == dependant.metadata.namespace;
    let is_named = same_namespace && other.metadata.name.as_ref() == Some(&entry.name);
    let is_itself = same_namespace && other.metadata.name == dependant.metadata.name;
    let selects = |written| {
        let mut labels = other.labels().clone();
        labels.insert(labels::BUNDLE_NAME.into(), other.name_any());
        labels.insert(labels::BUNDLE_NAMESPACE.into(), other.namespace().unwrap_or_default());
        selector::parse(written).is_ok_and(|selector| selector.matches(&labels))
    };
    (is_named || (entry.name.is_empty() && !is_itself)) && entry.selector.as_ref().map_or(is_named, selects)
}

/// A warning for each name in `dependsOn` that is nearly that of one of `all`, which are the Bundles of one repository.
///
/// Most names start with the GitRepo's, which only the hub knows. `stand_in` is what `all` have in its place.
pub fn misspelt(bundle: &Bundle, all: &[Bundle], stand_in: &str) -> Vec<Diagnostic> {
    let others = all.iter().filter(|other| other.metadata.name != bundle.metadata.name).map(ResourceExt::name_any);
    let others: Vec<String> = others.collect();
    let nearest = |name: &str| {
        let prefixes: Vec<&str> = name.match_indices('-').map(|(at, _)| &name[..at]).collect();
        let spellings = others.iter().flat_map(|other| match other.strip_prefix(&format!("{stand_in}-")) {
            Some(folder) => prefixes.iter().map(|prefix| format!("{prefix}-{folder}")).collect(),
            None => vec![other.clone()],
        });
        spellings.map(|spelling| (strsim::damerau_levenshtein(name, &spelling), spelling)).min()
    };
    let warning = |entry: &Dependency| {
        let allowed = if entry.name.len() < 16 { 1 } else { 2 };
        let (_, meant) = nearest(&entry.name).filter(|(distance, _)| (1..=allowed).contains(distance))?;
        let message = format!("dependsOn: this repository has no bundle {:?}; did you mean {meant:?}?", entry.name);
        Some(Diagnostic::new(message).about("/dependsOn"))
    };
    bundle.spec.depends_on.iter().filter(|entry| !entry.name.is_empty()).filter_map(warning).collect()
}

/// Puts each Bundle after those that it depends on. They are written in this order, so the controller never sees a
/// commit's change to a dependant before its change to the dependency.
pub fn sort(bundles: &mut Vec<Bundle>) {
    if bundles.iter().all(|bundle| bundle.spec.depends_on.is_empty()) {
        return;
    }
    let needs = |bundle: &Bundle| {
        let is_needed =
            |index: &usize| bundle.spec.depends_on.iter().any(|entry| is_dependency(bundle, entry, &bundles[*index]));
        if bundle.spec.depends_on.is_empty() { Vec::new() } else { (0..bundles.len()).filter(is_needed).collect() }
    };
    let needs: Vec<Vec<usize>> = bundles.iter().map(needs).collect();
    let mut waiting: Vec<Option<Bundle>> = bundles.drain(..).map(Some).collect();
    while let Some(first) = waiting.iter().position(Option::is_some) {
        let is_free =
            |index: &usize| waiting[*index].is_some() && needs[*index].iter().all(|need| waiting[*need].is_none());
        // In a cycle, any order will do.
        let next = (first..waiting.len()).find(is_free).unwrap_or(first);
        bundles.extend(waiting[next].take());
    }
}
