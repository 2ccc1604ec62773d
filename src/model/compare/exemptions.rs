//! Describes the difference between a live object and the desired one, leaving out what `comparePatches` exempts.

use regex::Regex;
use serde_json::{Map, Value, json};
use tidegate_api::{ComparePatch, DiffOptions, ModifiedField, ResourceKey};

use super::changes::KEY_MAPS;
use super::values;
use crate::base::{limits, object, pointer, secrets};
use crate::diagnostic::Diagnostic;

/// The `comparePatches` of a deployment, checked.
#[derive(Debug, Default)]
pub struct Exemptions {
    entries: Vec<Exemption>,
    /// Show only which fields differ, as any value may have come from a Secret.
    pub hides_values: bool,
}

#[derive(Debug)]
struct Exemption {
    patch: ComparePatch,
    name: Option<Regex>,
    operations: Vec<json_patch::PatchOperation>,
}

impl Exemptions {
    pub fn new(diff: &DiffOptions) -> Result<Self, Diagnostic> {
        let checked = diff.compare_patches.iter().enumerate().map(|(index, patch)| {
            Exemption::new(patch).map_err(|error| error.prefixed(format!("diff.comparePatches[{index}]")))
        });
        checked.collect::<Result<_, _>>().map(|entries| Self { entries, hides_values: false })
    }

    fn of<'a>(&'a self, key: &'a ResourceKey) -> impl Iterator<Item = &'a Exemption> {
        self.entries.iter().filter(|exemption| exemption.covers(key))
    }

    /// Whether the object is exempt as a whole, even from being missing.
    pub fn ignores(&self, key: &ResourceKey) -> bool {
        self.of(key).any(|exemption| exemption.patch.operations.iter().any(|operation| operation.op == "ignore"))
    }

    /// The JSON Pointers of the fields that are exempt. The empty one is the whole object.
    pub fn pointers(&self, key: &ResourceKey) -> Vec<String> {
        let changing = self.of(key).flat_map(|exemption| &exemption.operations);
        let changing = changing.filter(|operation| !matches!(operation, json_patch::PatchOperation::Test(_)));
        let mut pointers: Vec<String> = changing.map(|operation| operation.path().to_string()).collect();
        if self.ignores(key) {
            pointers.push(String::new());
        }
        pointers
    }

    fn without_exempt(&self, key: &ResourceKey, object: &Value) -> Value {
        let mut object = comparable(object);
        for operation in self.of(key).flat_map(|exemption| &exemption.operations) {
            // An operation that does not apply is skipped, and never cancels the others.
            let _ = json_patch::patch(&mut object, std::slice::from_ref(operation));
        }
        object
    }

    /// The pointers that would exempt the drift, or none if they do not fit a status.
    pub fn paths(&self, key: &ResourceKey, live: &Value, desired: &Value) -> Vec<String> {
        let live = self.without_exempt(key, live);
        let desired = self.without_exempt(key, desired);
        let paths = differences(String::new(), &live, &desired);
        let fits = paths.len() <= limits::STATUS_ENTRIES && paths.concat().len() <= limits::DETAIL_BYTES;
        if fits { paths } else { Vec::new() }
    }

    /// The first fields that differ, with both values, and who has set the live one. `own` is our field manager.
    pub fn fields(&self, key: &ResourceKey, live: &Value, desired: &Value, own: &str) -> Vec<ModifiedField> {
        let sides = [self.without_exempt(key, desired), self.without_exempt(key, live)];
        let paths = differences(String::new(), &sides[1], &sides[0]).into_iter().take(limits::STATUS_ENTRIES);
        let field = |path: String| {
            let is_hidden =
                self.hides_values || (object::is_secret(key) && !pointer::is_within(&path, "/metadata/labels"));
            let [desired, shown] = sides.each_ref().map(|side| values::shown(side, &path, is_hidden));
            let (manager, time) = values::last_writer(live, &path, own).unwrap_or_default();
            ModifiedField { path: limits::cut(&path, limits::DETAIL_BYTES / 2), desired, live: shown, manager, time }
        };
        paths.map(field).collect()
    }

    /// The merge patch from `live` to `desired`, masked and bounded, or `None` if they do not differ. A list that
    /// differs is shown as the `manifest` has it, since the live one may hold what must not leave the member.
    pub fn drift(&self, key: &ResourceKey, live: &Value, desired: &Value, manifest: &Value) -> Option<String> {
        let live = self.without_exempt(key, live);
        let desired = self.without_exempt(key, desired);
        let mut patch = merge_patch(&live, &desired, manifest).filter(|_| !self.ignores(key))?;
        if self.hides_values {
            secrets::mask_leaves(&mut patch);
        } else if object::is_secret(key) {
            secrets::mask_patch(&mut patch);
        } else {
            values::mask_patch(&mut patch);
        }
        Some(limits::cut(&patch.to_string(), limits::DETAIL_BYTES))
    }
}

impl Exemption {
    fn new(patch: &ComparePatch) -> Result<Self, Diagnostic> {
        let pointers = patch.json_pointers.iter().map(|path| json!({"op": "remove", "path": path}));
        let listed = patch.operations.iter().filter(|operation| operation.op != "ignore");
        let listed =
            listed.map(|operation| json!({"op": operation.op, "path": operation.path, "value": operation.value}));
        let operation = |operation: Value| match (object::text(&operation, "/op"), object::text(&operation, "/path")) {
            ("remove" | "replace" | "add" | "test", path) => {
                serde_json::from_value(operation.clone()).ok().filter(|_| !path.is_empty()).ok_or_else(|| {
                    Diagnostic::new(format!(
                        "{path:?} is not a JSON Pointer; write it like /spec/replicas, with ~1 for a slash in a key"
                    ))
                })
            }
            (op, _) => Err(Diagnostic::new(format!("{op:?} is not an operation; use remove, replace, add or ignore"))),
        };
        let operations = pointers.chain(listed).map(operation).collect::<Result<_, _>>()?;
        Ok(Self { patch: patch.clone(), name: crate::base::syntax::whole_regex(&patch.name).ok(), operations })
    }

    /// Whether the entry is about this object. An empty criterion, or `*`, matches any.
    fn covers(&self, key: &ResourceKey) -> bool {
        let ComparePatch { api_version, kind, namespace, name, .. } = &self.patch;
        let any = |criterion: &str| matches!(criterion, "" | "*");
        let group = api_version.split_once('/').map(|(group, _)| group);
        (any(api_version)
            || *api_version == key.api_version
            || group.is_some_and(|group| group == "*" || group == key.group()))
            && (any(kind) || *kind == key.kind)
            && (any(namespace) || *namespace == key.namespace || key.namespace.is_empty())
            && (any(name) || *name == key.name || self.name.as_ref().is_some_and(|pattern| pattern.is_match(&key.name)))
    }
}

/// The object without what the server and controllers keep in it.
pub fn comparable(object: &Value) -> Value {
    let mut fields = object.as_object().cloned().unwrap_or_default();
    fields.remove("status");
    if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
        metadata.retain(|field, _| !matches!(field.as_str(), "managedFields" | "resourceVersion" | "generation"));
    }
    fields.into()
}

/// The JSON Pointers below `pointer` at which two values differ.
fn differences(pointer: String, one: &Value, other: &Value) -> Vec<String> {
    match (one, other) {
        _ if one == other => Vec::new(),
        (Value::Object(first), Value::Object(second)) => {
            let keys = first.keys().chain(second.keys().filter(|key| !first.contains_key(*key)));
            let is_absent = |key: &str, value: &Value| value.is_null() || is_dropped(key, value);
            let keys = keys.filter(|key| !is_absent(key, &one[key]) || !is_absent(key, &other[key]));
            keys.flat_map(|key| differences(pointer::join(&pointer, key), &one[key], &other[key])).collect()
        }
        // The server drops the map with its last key.
        (Value::Object(_), Value::Null) if is_key_map(&pointer) => differences(pointer, one, &json!({})),
        (Value::Null, Value::Object(_)) if is_key_map(&pointer) => differences(pointer, &json!({}), other),
        (Value::Array(first), Value::Array(second)) if first.len() == second.len() => (0..first.len())
            .flat_map(|index| differences(format!("{pointer}/{index}"), &one[index], &other[index]))
            .collect(),
        _ => vec![pointer],
    }
}

fn is_key_map(pointer: &str) -> bool {
    KEY_MAPS.iter().any(|map| pointer.strip_prefix('/') == Some(map))
}

/// The server drops empty labels, annotations and data, so a map that an exemption emptied equals an absent one.
fn is_dropped(key: &str, value: &Value) -> bool {
    matches!(key, "labels" | "annotations" | "data" | "binaryData") && *value == json!({})
}

/// The merge patch from one value to another, or `None` if they are equal. A list is taken from `manifest`.
fn merge_patch(from: &Value, to: &Value, manifest: &Value) -> Option<Value> {
    let (Value::Object(from), Value::Object(to)) = (from, to) else {
        return (from != to).then(|| if manifest.is_array() { manifest } else { to }.clone());
    };
    let removed = from.iter().filter(|(key, value)| !to.contains_key(*key) && !is_dropped(key, value));
    let removed = removed.map(|(key, _)| (key.clone(), Value::Null));
    let changed = to.iter().filter_map(|(key, value)| match from.get(key) {
        Some(old) => Some((key.clone(), merge_patch(old, value, &manifest[key])?)),
        None if is_dropped(key, value) => None,
        None => Some((key.clone(), value.clone())),
    });
    Some(removed.chain(changed).collect::<Map<_, _>>()).filter(|patch| !patch.is_empty()).map(Value::Object)
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    fn drift(patches: &str) -> Option<String> {
        let key = parse("{apiVersion: apps/v1, kind: Deployment, namespace: shop, name: webhook}");
        let live = parse("{metadata: {generation: 2}, spec: {replicas: 5, paused: true}, status: {a: 1}}");
        let desired = parse("{metadata: {generation: 3}, spec: {replicas: 2, paused: false}}");
        Exemptions::new(&parse(&format!("comparePatches: [{patches}]"))).unwrap().drift(&key, &live, &desired, &desired)
    }

    #[test]
    fn one_rule_matches_pointers_operations_and_ignore() {
        let all = r#"{"spec":{"paused":false,"replicas":2}}"#;
        let rest = r#"{"spec":{"paused":false}}"#;
        for (criteria, matches) in [
            ("", true),
            ("apiVersion: apps/v1, kind: Deployment, namespace: shop, name: webhook,", true),
            ("apiVersion: apps/v1beta1, name: 'web.*',", true),
            ("name: web,", false),
            ("name: 'web)|(x',", false),
            ("apiVersion: v1,", false),
            ("kind: Service,", false),
            ("namespace: other,", false),
        ] {
            for (action, left) in [
                ("jsonPointers: [/nothing, /spec/replicas]", Some(rest)),
                ("operations: [{op: remove, path: /nothing}, {op: replace, path: /spec/replicas}]", Some(rest)),
                ("operations: [{op: ignore}]", None),
            ] {
                let want = if matches { left } else { Some(all) };
                assert_eq!(drift(&format!("{{{criteria} {action}}}")).as_deref(), want, "{criteria} {action}");
            }
        }
    }

    #[test]
    fn a_mistake_names_its_entry() {
        for (entry, want) in
            [("jsonPointers: [spec.replicas]", "not a JSON Pointer"), ("operations: [{op: drop}]", "not an operation")]
        {
            let error = Exemptions::new(&parse(&format!("comparePatches: [{{}}, {{{entry}}}]"))).unwrap_err().message;
            assert!(error.starts_with("diff.comparePatches[1]") && error.contains(want), "{error}");
        }
    }

    #[test]
    fn a_map_that_an_exemption_emptied_is_no_path() {
        let live = parse("{metadata: {}, a: 1}");
        let desired = parse("{metadata: {annotations: {b: c}}, a: 2}");
        let exemptions = Exemptions::new(&parse("comparePatches: [{jsonPointers: [/metadata/annotations/b]}]"));
        assert_eq!(exemptions.unwrap().paths(&parse("{}"), &live, &desired), ["/a"]);
    }

    #[test]
    fn what_was_added_to_a_list_on_the_member_is_not_shown() {
        let live = parse("l: [{a: 2}, {added: x}]");
        let desired = parse("l: [{a: 1}, {added: x}]");
        let manifest = parse("l: [{a: 1}]");
        assert_eq!(
            Exemptions::default().drift(&parse("{}"), &live, &desired, &manifest).unwrap(),
            r#"{"l":[{"a":1}]}"#
        );
    }

    #[test]
    fn secret_data_is_masked() {
        let key = parse("{apiVersion: v1, kind: Secret}");
        let patch = Exemptions::default().drift(
            &key,
            &parse("data: {a: b2xk, b: b2xk}"),
            &parse("data: {a: bmV3}"),
            &Value::Null,
        );
        assert_eq!(patch.unwrap(), r#"{"data":{"a":"***","b":null}}"#);
    }
}
