//! The fields of a GitRepo that shape its Bundles, and so pass through the stages as a commit does.

use serde_json::{Map, Value, json};
use tidegate_api::{AnyMap, GitRepoSpec};

const FIELDS: [&str; 12] = [
    "paths",
    "bundles",
    "targets",
    "targetNamespace",
    "serviceAccount",
    "rolloutStrategy",
    "healthCheckExprs",
    "forceSyncGeneration",
    "decryption",
    "keepResources",
    "deleteNamespace",
    "correctDrift",
];

fn fields(spec: &GitRepoSpec) -> Map<String, Value> {
    json!(spec).as_object().cloned().unwrap_or_default()
}

pub fn of(spec: &GitRepoSpec) -> AnyMap {
    AnyMap(fields(spec).into_iter().filter(|(name, _)| FIELDS.contains(&name.as_str())).collect())
}

/// The spec with these settings in the place of its own.
pub fn replace(spec: &GitRepoSpec, settings: &AnyMap) -> serde_json::Result<GitRepoSpec> {
    let others = fields(spec).into_iter().filter(|(name, _)| !FIELDS.contains(&name.as_str()));
    serde_json::from_value(Value::Object(settings.0.clone().into_iter().chain(others).collect()))
}
