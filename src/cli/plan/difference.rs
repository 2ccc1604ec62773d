//! How two sets of objects differ, field by field. With no context around a change, clusters whose overlays differ
//! elsewhere get the same one.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::Serialize;
use serde_json::{Value, json};
use tidegate_api::{Options, ResourceKey};
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::object::ObjectId;
use tidegate_model::base::{object, secrets};
use tidegate_model::manifest::chart::is_hook;
use tidegate_model::manifest::protection;

use super::immutable::is_fixed;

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

/// What decides whether an object that has left is deleted.
pub struct Fate<'a> {
    pub options: &'a Options,
    pub is_removal: bool,
    pub is_chart: bool,
    /// The bundle's namespace or release name changes.
    pub is_displaced: bool,
}

pub fn of(old: &[Value], new: &[Value], fate: &Fate) -> Vec<ObjectChange> {
    let [old, new] = [old, new]
        .map(|objects| objects.iter().map(|one| (ObjectId::from(&object::key(one)), one)).collect::<BTreeMap<_, _>>());
    let ids: BTreeSet<&ObjectId> = old.keys().chain(new.keys()).collect();
    let mut changes: Vec<ObjectChange> =
        ids.into_iter().filter_map(|id| between(old.get(id).copied(), new.get(id).copied(), fate)).collect();
    changes.sort_by_key(|change| !change.deletes());
    changes
}

pub fn between(old: Option<&Value>, new: Option<&Value>, fate: &Fate) -> Option<ObjectChange> {
    let (key, mut fields, mut manifest) = (object::key(new.or(old)?), Vec::new(), Value::Null);
    let (action, note) = match (old, new) {
        (Some(old), Some(new)) => {
            compare(String::new(), old, new, &mut fields);
            // Helm makes a hook anew at each run.
            let is_fixed = |old, path: &str| is_fixed(old, path) && !(fate.is_chart && is_hook(new));
            match (
                fields.first().map(|_| fields.iter().any(|field| is_fixed(old, &field.path)))?,
                protection::may_replace(&key, new, old, fate.options.helm.force == Some(true)),
            ) {
                (true, true) => ("replace", "an immutable field changes"),
                (true, false) => ("update", "the cluster will refuse this, as an immutable field changes"),
                (false, true) => ("update", "it is deleted and created anew if one of these fields is immutable"),
                (false, false) => ("update", ""),
            }
        }
        (Some(old), None) => match fate.spares(&key, old) {
            Some(why) => ("keep", why),
            None if object::is_namespace(&key) => {
                ("delete", "with all that is in it, if an agent created it and no other bundle uses it")
            }
            None => ("delete", ""),
        },
        (None, new) => {
            manifest = new?.clone();
            ("create", "")
        }
    };
    let fingerprint = sha256_hex(json!([key, action, note, fields, manifest]).to_string());
    if object::is_secret(&key) {
        secrets::mask_patch(&mut manifest);
        // A misspelt key holds secrets too.
        let is_known = |key: &str| ["apiVersion", "kind", "metadata", "type", "immutable"].contains(&key);
        let parts = manifest.as_object_mut().into_iter().flatten();
        parts.filter(|(key, _)| !is_known(key)).for_each(|(_, value)| secrets::mask_leaves(value));
        let is_public =
            |field: &Field| ["type", "immutable", "metadata.labels"].iter().any(|part| field.path.starts_with(part));
        for field in fields.iter_mut().filter(|field| !is_public(field)) {
            [&mut field.before, &mut field.after].into_iter().for_each(secrets::mask_leaves);
        }
    }
    let whole = old.xor(new).cloned().map(Rc::new);
    Some(ObjectChange { key, action, note: note.into(), fields, manifest, fingerprint, whole })
}

impl ObjectChange {
    pub fn deletes(&self) -> bool {
        matches!(self.action, "delete" | "replace")
    }
}

impl Fate<'_> {
    fn spares(&self, key: &ResourceKey, manifest: &Value) -> Option<&'static str> {
        let goes_with_it = self.is_removal
            && self.options.delete_namespace == Some(true)
            && key.name == self.options.target_namespace();
        let reasons = [
            (self.is_chart && is_hook(manifest), "it is a hook"),
            (self.is_removal && self.options.keep_resources == Some(true), "keepResources is set"),
            (protection::is_part_of_agent(manifest), "it is part of the agent"),
            (protection::is_kept(manifest), "its resource policy is keep"),
            (object::is_crd(key) && self.options.delete_crd_resources != Some(true), "a CRD needs deleteCRDResources"),
            (object::is_namespace(key) && !goes_with_it, "a Namespace is never pruned"),
            (object::is_volume(key) && self.is_displaced, "the bundle's namespace or release name changes"),
        ];
        reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
    }
}

/// The items of a list are matched by name, where they all have one of their own and keep their order.
fn compare(path: String, before: &Value, after: &Value, fields: &mut Vec<Field>) {
    let named = |list: &Value| -> Option<Vec<String>> {
        let names: Vec<String> =
            list.as_array()?.iter().map(|item| item["name"].as_str().map(String::from)).collect::<Option<_>>()?;
        (BTreeSet::from_iter(&names).len() == names.len()).then_some(names)
    };
    let in_order = |(old, new): &(Vec<String>, Vec<String>)| {
        old.iter().filter(|name| new.contains(name)).eq(new.iter().filter(|name| old.contains(name)))
    };
    match (before, after, named(before).zip(named(after)).filter(in_order)) {
        _ if before == after => {}
        (Value::Object(old), Value::Object(new), _) => {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                compare(
                    format!("{path}{}{key}", if path.is_empty() { "" } else { "." }),
                    &before[key],
                    &after[key],
                    fields,
                );
            }
        }
        (_, _, Some((old, new))) => {
            for name in old.iter().chain(new.iter().filter(|name| !old.contains(name))) {
                let [before, after] = [(before, &old), (after, &new)].map(|(list, names)| {
                    names.iter().position(|other| other == name).map_or(&Value::Null, |at| &list[at])
                });
                compare(format!("{path}[{name}]"), before, after, fields);
            }
        }
        (Value::Array(old), Value::Array(new), _) if old.len() == new.len() => {
            old.iter()
                .zip(new)
                .enumerate()
                .for_each(|(index, (old, new))| compare(format!("{path}[{index}]"), old, new, fields));
        }
        _ => fields.push(Field { path, before: before.clone(), after: after.clone() }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_matched_by_name_and_secrets_are_masked() {
        let fate = Fate { options: &Options::default(), is_removal: false, is_chart: false, is_displaced: false };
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
            let [old, new] = [old, new].map(|fields| {
                tidegate_model::base::yaml::read(format!("{{apiVersion: v1, kind: {kind}, {fields}}}").as_bytes())
                    .unwrap()
                    .remove(0)
                    .value
            });
            let fields = between(Some(&old), Some(&new), &fate).unwrap().fields;
            let said: Vec<String> =
                fields.iter().map(|Field { path, before, after }| format!("{path} {before} {after}")).collect();
            assert_eq!(said.join("; "), want);
        }
    }
}
