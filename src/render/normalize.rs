//! Rewrites what `kubectl apply` accepts into what server-side apply accepts, and never sees as drift.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use super::kinds;
use crate::object;

/// What the server sets, and an exported manifest still carries.
const SERVER_FIELDS: [&str; 7] =
    ["creationTimestamp", "deletionTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];

/// Returns what the user should be told.
pub fn for_apply(object: &mut Value) -> Result<Vec<String>, String> {
    let key = object::key(object);
    let mut notes = Vec::new();
    if object.pointer("/metadata/annotations/helm.sh~1hook").is_some() {
        notes.push("helm.sh/hook has no effect outside a chart; it is applied like any other object".into());
    }
    if kinds::has_merge_keys(&key) {
        drop_nulls_and_repeats(object, &mut notes);
    }
    let Value::Object(fields) = object else { return Ok(notes) };
    if kinds::is_namespaced(&key).is_some() {
        fields.remove("status");
    }
    if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
        metadata.retain(|field, value| !SERVER_FIELDS.contains(&field.as_str()) && !value.is_null());
    }
    // A controller fills in these rules.
    if key.kind == "ClusterRole" && fields.contains_key("aggregationRule") {
        fields.remove("rules");
    }
    if object::is_secret(&key) {
        fold_string_data(fields)?;
    }
    Ok(notes)
}

fn drop_nulls_and_repeats(value: &mut Value, notes: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| drop_nulls_and_repeats(item, notes)),
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            if let Some(Value::Array(variables)) = fields.get_mut("env") {
                keep_last_of_each_name(variables, notes);
            }
            fields.values_mut().for_each(|value| drop_nulls_and_repeats(value, notes));
        }
        _ => {}
    }
}

fn keep_last_of_each_name(variables: &mut Vec<Value>, notes: &mut Vec<String>) {
    let mut seen = std::collections::HashSet::new();
    variables.reverse();
    variables.retain(|variable| {
        let Some(name) = variable["name"].as_str() else { return true };
        let is_last = seen.insert(name.to_owned());
        notes.extend((!is_last).then(|| format!("the variable {name} is set twice in env; the last one wins")));
        is_last
    });
    variables.reverse();
}

/// The server does the same, but would then not delete a key that is later dropped from `stringData`.
fn fold_string_data(secret: &mut Map<String, Value>) -> Result<(), String> {
    let Some(plain) = secret.remove("stringData") else { return Ok(()) };
    let (Value::Object(plain), Value::Object(data)) =
        (plain, secret.entry("data").or_insert_with(|| Map::new().into()))
    else {
        return Err("data and stringData must be maps".into());
    };
    for (key, value) in plain {
        let text = value.as_str().ok_or_else(|| format!("stringData.{key} must be text; put it in quotes"))?;
        data.insert(key, BASE64_STANDARD.encode(text).into());
    }
    Ok(())
}
