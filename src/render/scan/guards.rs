//! Tells which unknown keys of a settings file were meant to hold a change back.
//!
//! Fleet reads no guard, so no repository that works with it depends on one being passed over.

use serde_json::{Map, Value};

/// The keys of a rollout that Fleet lacks.
const GATES: [&str; 4] = ["gate", "soak", "approval", "onFailure"];
const WINDOWS: [&str; 3] = ["schedule", "scheduleWindow", "scheduleTimeZone"];

/// Whether ignoring `key` would let a change out unchecked. `parent` is the field that it is in, and `known` its keys.
pub fn is_lost_with(parent: &str, known: &Map<String, Value>, key: &str, value: &Value) -> bool {
    let is_of_rollout = parent.starts_with("rolloutStrategy")
        || ["rolloutStrategy", "partitions"].iter().any(|name| edits(key, name) <= 2);
    // A map of that name is more likely a chart's values in the wrong place.
    let is_window = !value.is_object() && WINDOWS.iter().any(|name| known.contains_key(*name) && edits(key, name) == 1);
    is_window || parent.ends_with(".gate") || edits(key, "onFailure") <= 1 || (is_of_rollout && has_gate(key, value))
}

fn has_gate(key: &str, value: &Value) -> bool {
    GATES.iter().any(|name| edits(key, name) <= 1)
        || match value {
            Value::Object(map) => map.iter().any(|(key, inner)| has_gate(key, inner)),
            Value::Array(items) => items.iter().any(|item| has_gate("", item)),
            _ => false,
        }
}

fn edits(one: &str, other: &str) -> usize {
    strsim::damerau_levenshtein(&one.to_lowercase(), &other.to_lowercase())
}
