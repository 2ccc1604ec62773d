//! Resolves `dependsOn` entries to Bundles, and sorts Bundles by them.

use kube::ResourceExt;
use kube::core::SelectorExt;
use tidegate_api::{Bundle, Dependency, labels};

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

/// Puts each Bundle after those that it depends on. They are written in this order, so the controller never sees a
/// commit's change to a dependant before its change to the dependency.
pub fn sort(bundles: &mut Vec<Bundle>) {
    let needs = |bundle: &Bundle| {
        let is_needed =
            |index: &usize| bundle.spec.depends_on.iter().any(|entry| is_dependency(bundle, entry, &bundles[*index]));
        (0..bundles.len()).filter(is_needed).collect()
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
