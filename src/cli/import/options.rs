//! Finds the options of a Bundle or a HelmOp that will behave differently.

use tidegate_api::Options;

use super::report::DELETES_NAMESPACE;

/// The options that are set, and that Tidegate reads differently from Fleet.
pub fn differences(options: &Options) -> impl Iterator<Item = &'static str> {
    let patches = &options.diff.compare_patches;
    let is_pattern = |name: &str| name.contains(|c: char| "^$*+?([|".contains(c));
    [
        (options.delete_namespace == Some(true), DELETES_NAMESPACE),
        (options.helm.force == Some(true), "helm.force deletes and creates an object whose immutable field changes"),
        (
            options.correct_drift.as_ref().is_some_and(|correction| correction.force),
            "correctDrift.force deletes and creates an object whose immutable field has drifted",
        ),
        (
            patches.iter().flat_map(|patch| &patch.operations).any(|operation| operation.op == "ignore"),
            "a comparePatch with `op: ignore` exempts all drift of the object, not only its absence",
        ),
        (patches.iter().any(|patch| is_pattern(&patch.name)), "a comparePatch's pattern must match the whole name"),
    ]
    .into_iter()
    .filter_map(|(holds, message)| holds.then_some(message))
}
