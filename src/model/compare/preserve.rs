//! Makes an apply preserve the live values of fields that are exempt from drift, unless the manifest itself changes them.

use std::collections::BTreeSet;

use serde_json::Value;
use tidegate_api::labels;

use super::fields;
use crate::base::pointer::{is_within, join};

/// `manifest` with the live values at `pointers`, which point into `live`. `previous` is the manifest that was
/// applied before.
pub fn keep_live_fields(manifest: &Value, previous: &Value, live: &Value, pointers: &[String]) -> Value {
    let paths = fields::by_manager(live).flat_map(|(_, set)| fields::leaves(set));
    let atomic =
        paths.filter_map(|path| fields::locate(live, &path)).filter(|(_, value)| value.is_array() || value.is_object());
    let versions = Versions { manifest, previous, live, atomic: atomic.map(|(pointer, _)| pointer).collect() };
    let mut result = manifest.clone();
    pointers.iter().for_each(|pointer| versions.preserve(&mut result, pointer));
    result
}

/// The three versions of one object.
struct Versions<'a> {
    manifest: &'a Value,
    previous: &'a Value,
    live: &'a Value,
    /// The lists and maps that an apply replaces whole. Elsewhere it leaves alone what the manifest lacks.
    atomic: Vec<String>,
}

impl Versions<'_> {
    fn preserve(&self, result: &mut Value, pointer: &str) {
        let at = |object| translate(pointer, self.live, object).and_then(|pointer| Value::pointer(object, &pointer));
        let desired = at(self.manifest);
        let live = self.live.pointer(pointer);
        if let (Some(Value::Object(desired)), Some(Value::Object(live))) = (desired, live) {
            let keys: BTreeSet<&String> = desired.keys().chain(live.keys()).collect();
            return keys.into_iter().for_each(|key| self.preserve(result, &join(pointer, key)));
        }
        if desired == live || desired != at(self.previous) || !may_preserve(pointer) {
            return;
        }
        let Some(target) = translate(pointer, self.live, result) else { return };
        let operation = match (desired, live) {
            (Some(_), Some(_)) => "replace",
            (Some(_), None) => "remove",
            (None, _) if !self.atomic.iter().any(|parent| is_within(pointer, parent)) => return,
            (None, _) => "add",
        };
        // As with the comparison, an operation that does not apply is skipped.
        if let Ok(operation) =
            serde_json::from_value(serde_json::json!({"op": operation, "path": target, "value": live}))
        {
            let _ = json_patch::patch(result, &[operation]);
        }
    }
}

/// What names an object, or marks it as ours, is always applied.
fn may_preserve(pointer: &str) -> bool {
    let is_ours = [labels::DEPLOYMENT, "app.kubernetes.io/managed-by"].map(|key| join("/metadata/labels", key));
    let is_label_or_annotation =
        ["/metadata/labels/", "/metadata/annotations/"].iter().any(|map| pointer.starts_with(map));
    if is_label_or_annotation {
        return !is_ours.iter().any(|ours| ours == pointer);
    }
    !["/apiVersion", "/kind", "/metadata", "/status"].iter().any(|part| is_within(pointer, part))
}

/// The pointer in `to` that means what `pointer` means in `from`. List items with a name are matched by it, as a
/// webhook or a new revision may have put others before them.
fn translate(pointer: &str, mut from: &Value, mut to: &Value) -> Option<String> {
    let mut translated = String::new();
    for step in pointer.split('/').skip(1) {
        from = from.pointer(&format!("/{step}")).unwrap_or(&Value::Null);
        let step = match (to.as_array(), from["name"].as_str()) {
            (Some(list), Some(name)) => list.iter().position(|item| item["name"] == name)?.to_string(),
            _ => step.into(),
        };
        to = to.pointer(&format!("/{step}")).unwrap_or(&Value::Null);
        translated = format!("{translated}/{step}");
    }
    Some(translated)
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    #[test]
    fn a_field_is_preserved_unless_the_manifest_changes_it() {
        let owned = "metadata: {managedFields: [{manager: x, fieldsV1: {'f:whole': {}}}]}";
        for (pointer, previous, manifest, live, want) in [
            ("/a", "a: 1, b: 1", "a: 1, b: 1", "a: 5, b: 5", "a: 5, b: 1"),
            ("/a", "a: 1", "a: 2", "a: 5", "a: 2"),
            ("/a", "a: 1, b: 1", "a: 1, b: 1", "b: 1", "b: 1"),
            ("/a", "a: 1, b: 1", "b: 1", "a: 5", "b: 1"),
            ("/m", "m: {a: 1, b: 1}", "m: {a: 1, b: 2}", "m: {a: 5, b: 5, c: 5}", "m: {a: 5, b: 2}"),
            ("/whole/c", "whole: {a: 1}", "whole: {a: 2}", "whole: {a: 1, c: 5}", "whole: {a: 2, c: 5}"),
            ("/nothing/0/a", "a: 1", "a: 1", "a: 5", "a: 1"),
            (
                "/l/1/v",
                "l: [{name: web, v: 1}]",
                "l: [{name: new, v: 1}, {name: other, v: 1}, {name: web, v: 1}]",
                "l: [{name: injected, v: 7}, {name: web, v: 5}]",
                "l: [{name: new, v: 1}, {name: other, v: 1}, {name: web, v: 5}]",
            ),
            ("", "kind: A, a: 1", "kind: A, a: 1", "kind: B, a: 5", "kind: A, a: 5"),
        ] {
            let object = |fields: &str| parse(&format!("{{{fields}}}"));
            let result = super::keep_live_fields(
                &object(manifest),
                &object(previous),
                &object(&format!("{live}, {owned}")),
                &[pointer.into()],
            );
            assert_eq!(result, object(want), "{pointer} {live}");
        }
    }
}
