//! `readBack`: which parts of a member's object may go to the hub.

use serde_json::{Value, json};
use tidegate_api::ReadBack;

use crate::base::pointer::is_within;
use crate::base::{limits, object};
use crate::diagnostic::Diagnostic;

/// The only parts of a Secret that may leave the member. Any annotation could embed its data.
const PUBLIC_SECRET_FIELDS: [&str; 12] = [
    "/apiVersion",
    "/kind",
    "/metadata/name",
    "/metadata/namespace",
    "/metadata/uid",
    "/metadata/creationTimestamp",
    "/metadata/deletionTimestamp",
    "/metadata/labels",
    "/metadata/ownerReferences",
    "/metadata/finalizers",
    "/type",
    "/data/tls.crt",
];

pub fn check(entries: &[ReadBack]) -> Result<(), Diagnostic> {
    if entries.len() > limits::READ_BACK_ENTRIES {
        return Err(Diagnostic::new(format!(
            "it has more than the limit of {} entries; take some out",
            limits::READ_BACK_ENTRIES
        )));
    }
    for (index, ReadBack { key, json_pointers }) in entries.iter().enumerate() {
        let is_plain = |name: &str| !matches!(name, "" | "." | "..") && !name.contains(['/', '%', ',', '=', '\\']);
        if key.api_version.is_empty() || key.kind.is_empty() || !is_plain(&key.name) {
            return Err(format!("entry {index} must have an apiVersion, a kind and the name of one object").into());
        }
        if !key.namespace.is_empty() {
            crate::base::syntax::dns_label(&key.namespace)
                .map_err(|error| Diagnostic::new(format!("entry {index}: the namespace {error}")))?;
        }
        for pointer in json_pointers {
            let is_public =
                PUBLIC_SECRET_FIELDS.iter().any(|part| is_within(pointer, part) || is_within(part, pointer));
            if !pointer.starts_with('/') {
                return Err(Diagnostic::new(format!(
                    "entry {index}: {pointer:?} is not a JSON Pointer; write it like /status/phase"
                )));
            } else if object::is_secret(key) && !is_public {
                return Err(Diagnostic::new(format!(
                    "entry {index}: {pointer} of a Secret stays on the member; read its labels, its type or /data/tls.crt"
                )));
            }
        }
    }
    Ok(())
}

/// The parts of `live` that `entry` asks for, at the same paths as in `live`.
pub fn mirror(entry: &ReadBack, mut live: Value) -> Value {
    if object::is_secret(&entry.key) {
        live = pick(&live, PUBLIC_SECRET_FIELDS);
        // A combined PEM file has the key beside the certificate.
        if crate::base::secrets::may_hold_a_key(object::text(&live, "/data/tls.crt")) {
            live.as_object_mut().map(|fields| fields.remove("data"));
        }
    }
    // These change with every write, or repeat the object.
    if let Some(Value::Object(metadata)) = live.get_mut("metadata") {
        metadata.retain(|field, _| !matches!(field.as_str(), "managedFields" | "resourceVersion"));
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        }
    }
    if entry.json_pointers.is_empty() { live } else { pick(&live, entry.json_pointers.iter().map(String::as_str)) }
}

/// A copy of `object` with only the values at `pointers`. An item of a list keeps its index, with empty maps before it.
fn pick<'a>(object: &Value, pointers: impl IntoIterator<Item = &'a str>) -> Value {
    let mut picked = json!({});
    for (pointer, value) in pointers.into_iter().filter_map(|pointer| Some((pointer, object.pointer(pointer)?))) {
        let mut from = object;
        let mut to = &mut picked;
        for step in pointer.split('/').skip(1) {
            to = match step.parse::<usize>().ok().filter(|_| from.is_array()) {
                Some(index) => {
                    let mut list = to.as_array().cloned().unwrap_or_default();
                    list.resize(list.len().max(index + 1), json!({}));
                    *to = list.into();
                    &mut to[index]
                }
                None => &mut to[step.replace("~1", "/").replace("~0", "~")],
            };
            from = from.pointer(&format!("/{step}")).unwrap_or(&Value::Null);
        }
        to.clone_from(value);
    }
    picked
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    #[test]
    fn parts_keep_their_place_and_a_secret_keeps_its_data() {
        let site = "{a: {b: 1, c/d: 2}, l: [{x: 1}, {x: 2, z: 3}]}";
        let secret = "apiVersion: v1, kind: Secret";
        let private = "{type: t, metadata: {name: s, annotations: {a: b}}, data: {tls.crt: Y3J0, tls.key: a2V5}}";
        for (entry, live, want) in [
            ("jsonPointers: [/a/c~1d, /nothing, /l/1/x]", site, "{a: {c/d: 2}, l: [{}, {x: 2}]}"),
            ("jsonPointers: [/l/0, /l, /l/0/x]", site, "{l: [{x: 1}, {x: 2, z: 3}]}"),
            ("", "metadata: {name: a, resourceVersion: '1', managedFields: []}", "metadata: {name: a}"),
            (secret, private, "{type: t, metadata: {name: s}, data: {tls.crt: Y3J0}}"),
            (&format!("{secret}, jsonPointers: [/data]"), private, "data: {tls.crt: Y3J0}"),
            (secret, "{type: t, data: {tls.crt: QkVHSU4gUFJJVkFURSBLRVk=}}", "type: t"),
        ] {
            assert_eq!(mirror(&parse(&format!("{{{entry}}}")), parse(live)), parse::<Value>(want), "{entry}");
        }
    }

    #[test]
    fn a_mistake_names_its_entry() {
        for (entry, want) in [
            ("kind: Service", "the name of one object"),
            ("kind: Service, name: ../secrets/a", "the name of one object"),
            ("kind: Service, name: a, jsonPointers: [status]", "not a JSON Pointer"),
            ("kind: Secret, name: a, jsonPointers: [/data/password]", "stays on the member"),
        ] {
            let error = check(&[parse(&format!("{{apiVersion: v1, {entry}}}"))]).unwrap_err();
            assert!(error.message.starts_with("entry 0") && error.message.contains(want), "{error}");
        }
    }
}
