//! Rewrites what `kubectl apply` accepts into what server-side apply accepts, and never sees as drift.

use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use super::{kinds, repeats};
use crate::base::object;
use crate::diagnostic::Diagnostic;

/// Base64 as the API server decodes it.
const AS_IN_GO: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

/// What the server sets, and an exported manifest still carries.
const SERVER_FIELDS: [&str; 7] =
    ["creationTimestamp", "deletionTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];

/// Drops repeated variables, which server-side apply refuses. Returns a warning for each.
pub fn dedupe_env(object: &mut Value) -> Vec<String> {
    let mut notes = Vec::new();
    if kinds::has_merge_keys(&object::key(object)) {
        each_map(object, &mut |fields| notes.extend(repeats::dedupe_env(fields)));
    }
    notes
}

/// Removes what the server or a controller fills in, so that applying the object neither fails nor fights them.
pub fn for_apply(object: &mut Value) -> Result<(), Diagnostic> {
    let key = object::key(object);
    dedupe_env(object);
    if kinds::has_merge_keys(&key) {
        each_map(object, &mut |fields| fields.retain(|_, value| !value.is_null()));
        let mut resolved = Ok(());
        each_map(object, &mut |fields| resolved = resolved.clone().and_then(|()| repeats::resolve(fields)));
        resolved?;
    }
    drop_empty_ca_bundles(object);
    let Value::Object(fields) = object else { return Ok(()) };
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
    if key.kind == "PersistentVolumeClaim"
        && let Some(Value::Object(spec)) = fields.get_mut("spec")
    {
        spec.retain(|field, value| field != "volumeName" || *value != "");
    }
    if object::is_secret(&key) {
        fold_string_data(fields)?;
    }
    Ok(())
}

/// An empty `caBundle`, or one of a single line break, is only a placeholder for a CA injector.
fn drop_empty_ca_bundles(object: &mut Value) {
    let key = object::key(object);
    let holders = match (key.group(), key.kind.as_str()) {
        ("admissionregistration.k8s.io", _) => {
            (0..object::items(object, "/webhooks").len()).map(|at| format!("/webhooks/{at}/clientConfig")).collect()
        }
        ("apiextensions.k8s.io", _) => vec!["/spec/conversion/webhook/clientConfig".into()],
        ("apiregistration.k8s.io", _) => vec!["/spec".into()],
        _ => Vec::<String>::new(),
    };
    for holder in holders {
        if let Some(Value::Object(holder)) = object.pointer_mut(&holder) {
            holder.retain(|field, value| field != "caBundle" || !matches!(value.as_str(), None | Some("" | "Cg==")));
        }
    }
}

fn each_map(value: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_map(item, visit)),
        Value::Object(fields) => {
            visit(fields);
            fields.values_mut().for_each(|value| each_map(value, visit));
        }
        _ => {}
    }
}

/// Moves `stringData` into `data`. The server does the same, but would then not delete a key that is later dropped.
fn fold_string_data(secret: &mut Map<String, Value>) -> Result<(), Diagnostic> {
    // Checked here, as the server's error would quote the secret value.
    let data = secret.get("data").map(|data| data.as_object().ok_or("data must be a map")).transpose()?;
    for (key, value) in data.into_iter().flatten() {
        if value.as_str().is_none_or(|text| AS_IN_GO.decode(text.replace(['\n', '\r'], "")).is_err()) {
            return Err(Diagnostic::new(format!("data.{key} must be text in base64; put plain text under stringData")));
        }
    }
    let Some(plain) = secret.remove("stringData") else { return Ok(()) };
    let not_maps = "data and stringData must be maps";
    let Value::Object(plain) = plain else { return Err(not_maps.into()) };
    let data = secret.entry("data").or_insert_with(|| Map::new().into()).as_object_mut().ok_or(not_maps)?;
    for (key, value) in plain {
        let text = value
            .as_str()
            .ok_or_else(|| Diagnostic::new(format!("stringData.{key} must be text; put it in quotes")))?;
        data.insert(key, BASE64_STANDARD.encode(text).into());
    }
    Ok(())
}
