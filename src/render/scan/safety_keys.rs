//! Recognizes an unknown key of `fleet.yaml` as a misspelt or misplaced one that says what goes where, and when.

use serde_json::{Map, Value};

/// The keys of a rollout that Fleet lacks.
const GATES: [&str; 6] = ["gate", "soak", "checks", "approval", "requireApproval", "onFailure"];
const WINDOWS: [&str; 3] = ["schedule", "scheduleWindow", "scheduleTimeZone"];
/// These hold a change back, or keep it from some clusters. Each is also refused where it does not belong.
const LIMITS: [&str; 14] = [
    "paused",
    "rolloutStrategy",
    "partitions",
    "maxUnavailable",
    "maxUnavailablePartitions",
    "overrideTargets",
    "targetCustomizations",
    "doNotDeploy",
    "clusterName",
    "clusterSelector",
    "clusterGroup",
    "clusterGroupSelector",
    "matchLabels",
    "matchExpressions",
];
/// Without these, other objects are deployed, or to another place, or are deleted.
const CHOICES: [&str; 19] = [
    "targets",
    "targetCustomizationMode",
    "dependsOn",
    "namespace",
    "defaultNamespace",
    "serviceAccount",
    "keepResources",
    "helm",
    "chart",
    "repo",
    "version",
    "releaseName",
    "values",
    "valuesFiles",
    "valuesFrom",
    "kustomize",
    "dir",
    "overlays",
    "patches",
];

/// Whether ignoring `key` would let a change out unchecked. `parent` is the field that it is in, and `known`
/// are that field's keys.
pub fn is_unsafe_to_ignore(parent: &str, known: &Map<String, Value>, key: &str, value: &Value) -> bool {
    let is_of_rollout = parent.starts_with("rolloutStrategy")
        || ["rolloutStrategy", "partitions"].iter().any(|name| edit_distance(key, name) <= 2);
    // A map of that name is more likely a chart's values in the wrong place.
    let is_window =
        !value.is_object() && WINDOWS.iter().any(|name| known.contains_key(*name) && edit_distance(key, name) == 1);
    let is_guarded =
        |name: &str| parent.starts_with("rolloutStrategy") || LIMITS.contains(&name) || CHOICES.contains(&name);
    let is_near = |name: &str| edit_distance(key, name) <= if name.len() < 8 { 1 } else { 2 };
    // A chart may well have a value called `clusterName` or `paused`, which then stands beside `values` by mistake.
    let is_misplaced = !parent.ends_with("helm") && LIMITS.iter().any(|name| name.eq_ignore_ascii_case(key));
    let is_set = !matches!(value, Value::Null | Value::Bool(false));
    is_window
        || (is_set && (is_misplaced || known.keys().any(|name| is_guarded(name) && is_near(name))))
        || parent.contains(".gate")
        || parent.contains("healthCheckExprs")
        || edit_distance(key, "healthCheckExprs") <= 2
        || edit_distance(key, "onFailure") <= 1
        || (is_of_rollout && has_gate(key, value))
}

fn has_gate(key: &str, value: &Value) -> bool {
    GATES.iter().any(|name| edit_distance(key, name) <= 1)
        || match value {
            Value::Object(map) => map.iter().any(|(key, inner)| has_gate(key, inner)),
            Value::Array(items) => items.iter().any(|item| has_gate("", item)),
            _ => false,
        }
}

fn edit_distance(one: &str, other: &str) -> usize {
    strsim::damerau_levenshtein(&one.to_lowercase(), &other.to_lowercase())
}
