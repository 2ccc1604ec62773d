//! Recognizes an unknown key of `fleet.yaml` as a misspelt or misplaced gate, `onFailure` or schedule.
//!
//! Fleet reads none of these keys, so no repository that works with Fleet depends on such a key being ignored.

use serde_json::{Map, Value};

/// The keys of a rollout that Fleet lacks.
const GATES: [&str; 5] = ["gate", "soak", "approval", "requireApproval", "onFailure"];
const WINDOWS: [&str; 3] = ["schedule", "scheduleWindow", "scheduleTimeZone"];

/// Whether ignoring `key` would let a change out unchecked. `parent` is the field that it is in, and `known`
/// are that field's keys.
pub fn is_unsafe_to_ignore(parent: &str, known: &Map<String, Value>, key: &str, value: &Value) -> bool {
    let is_of_rollout = parent.starts_with("rolloutStrategy")
        || ["rolloutStrategy", "partitions"].iter().any(|name| edit_distance(key, name) <= 2);
    // A map of that name is more likely a chart's values in the wrong place.
    let is_window =
        !value.is_object() && WINDOWS.iter().any(|name| known.contains_key(*name) && edit_distance(key, name) == 1);
    is_window
        || parent.ends_with(".gate")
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
