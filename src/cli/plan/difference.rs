//! How two sets of objects differ, field by field, and what the agent would do about each difference.
//!
//! A change has no context lines, so clusters whose overlays differ elsewhere get the same one.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::Serialize;
use serde_json::{Value, json};
use tidegate_api::ResourceKey;
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::object::ObjectId;
use tidegate_model::base::{object, secrets};
use tidegate_model::manifest::order::is_hook;
use tidegate_plan::member::{Disposition, Forecast, WaitReason};

use super::immutable::is_immutable;

#[derive(Clone, Serialize)]
pub struct ObjectChange {
    #[serde(flatten)]
    pub key: ResourceKey,
    /// `create`, `update`, `replace`, `delete`, `keep` or `move`.
    pub action: &'static str,
    pub note: String,
    pub fields: Vec<Field>,
    /// Of an object that is created.
    pub manifest: Value,
    /// Tells changes apart that look the same once they are masked.
    #[serde(skip)]
    pub fingerprint: String,
    /// The unmasked manifest of an object that comes or goes, as it may move.
    #[serde(skip)]
    pub whole: Option<Rc<Value>>,
}

/// Null stands for a field that is absent.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Field {
    pub path: String,
    pub before: Value,
    pub after: Value,
}

const REFUSED: &str = "the cluster will refuse this, as an immutable field changes";

impl ObjectChange {
    pub fn is_refused(&self) -> bool {
        self.note.contains(REFUSED)
    }

    pub fn deletes(&self) -> bool {
        matches!(self.action, "delete" | "replace")
    }
}

/// The changes from `old` to `new`, deletions first.
pub fn of(old: &[Value], new: &[Value], forecast: &Forecast) -> Vec<ObjectChange> {
    let old = by_id(old);
    let new = by_id(new);
    let ids: BTreeSet<&ObjectId> = old.keys().chain(new.keys()).collect();
    let mut changes: Vec<ObjectChange> =
        ids.into_iter().filter_map(|id| between(old.get(id).copied(), new.get(id).copied(), forecast)).collect();
    changes.sort_by_key(|change| !change.deletes());
    changes
}

fn by_id(objects: &[Value]) -> BTreeMap<ObjectId, &Value> {
    objects.iter().map(|object| (ObjectId::from(&object::key(object)), object)).collect()
}

/// `None` if the object does not change.
pub fn between(old: Option<&Value>, new: Option<&Value>, forecast: &Forecast) -> Option<ObjectChange> {
    let key = object::key(new.or(old)?);
    let mut fields = Vec::new();
    let mut manifest = Value::Null;
    let (action, note) = match (old, new) {
        (Some(old), Some(new)) => {
            compare(String::new(), old, new, &mut fields);
            if fields.is_empty() {
                return None;
            }
            update_action(old, new, &fields, forecast)
        }
        (Some(old), None) => departure_action(&key, old, forecast),
        (None, new) => {
            manifest = new?.clone();
            ("create", String::new())
        }
    };
    let fingerprint = sha256_hex(json!([key, action, note, fields, manifest]).to_string());
    if object::is_secret(&key) {
        mask_secret(&mut manifest, &mut fields);
    }
    let whole = old.xor(new).cloned().map(Rc::new);
    Some(ObjectChange { key, action, note, fields, manifest, fingerprint, whole })
}

/// The action and its note, for an object whose `fields` change.
fn update_action(old: &Value, new: &Value, fields: &[Field], forecast: &Forecast) -> (&'static str, String) {
    // A hook is created anew at each run.
    let is_recreated = is_hook(new);
    let changes_immutable = !is_recreated && fields.iter().any(|field| is_immutable(old, &field.path));
    let may_replace = matches!(forecast.of_replacement(old, new), Disposition::Delete(_));
    match (changes_immutable, may_replace) {
        (true, true) => ("replace", "an immutable field changes".into()),
        (true, false) => ("update", REFUSED.into()),
        (false, true) => ("update", "it is deleted and created anew if one of these fields is immutable".into()),
        (false, false) => ("update", String::new()),
    }
}

/// The action and its note, for an object that leaves the bundle.
fn departure_action(key: &ResourceKey, old: &Value, forecast: &Forecast) -> (&'static str, String) {
    match forecast.of_departure(old) {
        Disposition::Keep(reason) => ("keep", reason.to_string()),
        Disposition::Wait(WaitReason::KeptVolume { .. }) => {
            ("keep", "if it is bound, it stays until someone approves its deletion with --volumes".into())
        }
        Disposition::Wait(WaitReason::StrandedVolume) => {
            ("keep", "the bundle's namespace or release name changes".into())
        }
        _ if object::is_namespace(key) => (
            "delete",
            "with all that is in it, if an agent created it, no other bundle uses it and it has no bound claim".into(),
        ),
        _ => ("delete", String::new()),
    }
}

fn mask_secret(manifest: &mut Value, fields: &mut [Field]) {
    secrets::mask_patch(manifest);
    // A misspelt key holds secrets too.
    for (key, value) in manifest.as_object_mut().into_iter().flatten() {
        if !["apiVersion", "kind", "metadata", "type", "immutable"].contains(&key.as_str()) {
            secrets::mask_leaves(value);
        }
    }
    for field in fields {
        if !["type", "immutable", "metadata.labels"].iter().any(|public| field.path.starts_with(public)) {
            secrets::mask_leaves(&mut field.before);
            secrets::mask_leaves(&mut field.after);
        }
    }
}

/// Adds to `fields` each leaf under `path` that differs.
fn compare(path: String, before: &Value, after: &Value, fields: &mut Vec<Field>) {
    if before == after {
        return;
    }
    if let Some(names) = item_names(before, after) {
        for name in names {
            compare(format!("{path}[{name}]"), item_named(before, name), item_named(after, name), fields);
        }
        return;
    }
    match (before, after) {
        (Value::Object(old), Value::Object(new)) => {
            let separator = if path.is_empty() { "" } else { "." };
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                compare(format!("{path}{separator}{key}"), &before[key], &after[key], fields);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare(format!("{path}[{index}]"), old, new, fields);
            }
        }
        _ => fields.push(Field { path, before: before.clone(), after: after.clone() }),
    }
}

/// The names in either of two lists, if their items can be matched by name: each has its own, and they keep their order.
fn item_names<'a>(before: &'a Value, after: &'a Value) -> Option<Vec<&'a str>> {
    let unique_names = |list: &'a Value| {
        let names: Vec<&str> = list.as_array()?.iter().map(|item| item["name"].as_str()).collect::<Option<_>>()?;
        (BTreeSet::from_iter(&names).len() == names.len()).then_some(names)
    };
    let old = unique_names(before)?;
    let (common, added): (Vec<_>, Vec<_>) = unique_names(after)?.into_iter().partition(|name| old.contains(name));
    let keeps_order = old.iter().filter(|name| common.contains(name)).eq(&common);
    keeps_order.then(|| [old, added].concat())
}

fn item_named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().into_iter().flatten().find(|item| item["name"] == name).unwrap_or(&Value::Null)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_matched_by_name_and_secrets_are_masked() {
        let forecast =
            Forecast { options: &Default::default(), is_removal: false, is_chart: false, is_other_release: false };
        for (kind, old, new, want) in [
            ("Pod", "l: [{name: a, v: 1}]", "l: [{name: b}, {name: a, v: 2}]", r#"l[a].v 1 2; l[b] null {"name":"b"}"#),
            (
                "Pod",
                "l: [{name: a}, {name: b}]",
                "l: [{name: b}, {name: a}]",
                r#"l[0].name "a" "b"; l[1].name "b" "a""#,
            ),
            ("Pod", "l: [1], m: {a: 1}", "l: [1, 2], m: {}", "l [1] [1,2]; m.a 1 null"),
            (
                "Secret",
                "data: {a: b2xk}, type: t",
                "stringData: {a: new}, type: u",
                r#"data {"a":"***"} null; stringData null {"a":"***"}; type "t" "u""#,
            ),
            ("Secret", "", "metadata: {annotations: {a: secret}}", r#"metadata null {"annotations":{"a":"***"}}"#),
        ] {
            let object = |fields: &str| {
                let text = format!("{{apiVersion: v1, kind: {kind}, {fields}}}");
                tidegate_model::base::yaml::read(text.as_bytes()).unwrap().remove(0).value
            };
            let fields = between(Some(&object(old)), Some(&object(new)), &forecast).unwrap().fields;
            let shown: Vec<String> =
                fields.iter().map(|Field { path, before, after }| format!("{path} {before} {after}")).collect();
            assert_eq!(shown.join("; "), want);
        }
    }
}
