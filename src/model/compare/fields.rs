//! Reads `managedFields`: which manager has set which fields of an object.
//!
//! A set is a tree whose steps are `f:<field>`, `k:<key fields of a list item>` or `v:<a list item>`. The step `.`
//! says that the manager made the node itself.

use serde_json::Value;

use crate::base::object::{items, text};
use crate::base::pointer::join;

/// The steps from an object to one of its fields. Unlike a JSON Pointer, it survives a reordered list.
pub type Path<'a> = Vec<&'a str>;

/// Each manager with its set. What is written through `status` never counts.
pub fn by_manager(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let entries = items(object, "/metadata/managedFields").iter().filter(|entry| entry["subresource"] != "status");
    entries.map(|entry| (text(entry, "/manager"), &entry["fieldsV1"]))
}

/// The set that `manager` holds by server-side apply.
pub fn applied<'a>(object: &'a Value, manager: &str) -> &'a Value {
    let is_it =
        |entry: &&Value| entry["manager"] == manager && entry["operation"] == "Apply" && entry["subresource"].is_null();
    items(object, "/metadata/managedFields").iter().find(is_it).map_or(&Value::Null, |entry| &entry["fieldsV1"])
}

pub fn children(set: &Value) -> impl Iterator<Item = (&str, &Value)> {
    set.as_object().into_iter().flatten().filter(|(step, _)| *step != ".").map(|(step, set)| (step.as_str(), set))
}

pub fn is_leaf(set: &Value) -> bool {
    children(set).next().is_none()
}

/// The path of each field in the set that has no children.
pub fn leaves(set: &Value) -> Vec<Path<'_>> {
    let below = |(step, set)| {
        if is_leaf(set) {
            return vec![vec![step]];
        }
        leaves(set).into_iter().map(|rest| [vec![step], rest].concat()).collect()
    };
    children(set).flat_map(below).collect()
}

pub fn contains(set: &Value, path: &[&str]) -> bool {
    path.iter().try_fold(set, |set, step| set.get(step)).is_some()
}

/// The index of the item that a step names.
pub fn position(list: &[Value], step: &str) -> Option<usize> {
    positions(list, step).next()
}

/// The indexes of all the items that a step names. A container may list one port twice.
pub fn positions(list: &[Value], step: &str) -> impl Iterator<Item = usize> {
    let wanted = step.get(2..).and_then(|json| serde_json::from_str::<Value>(json).ok());
    let is_key = step.starts_with("k:");
    (0..list.len()).filter(move |&index| match &wanted {
        Some(Value::Object(key)) if is_key => key.iter().all(|(field, value)| has_key(&list[index], field, value)),
        wanted => wanted.as_ref() == Some(&list[index]),
    })
}

/// A manifest may leave a port's protocol to its default, which is part of the key.
fn has_key(item: &Value, field: &str, value: &Value) -> bool {
    item[field] == *value || (field == "protocol" && value == "TCP" && item.get(field).is_none())
}

/// The JSON Pointer of a path in `object`, and the value there.
pub fn locate<'a>(object: &'a Value, path: &[&str]) -> Option<(String, &'a Value)> {
    path.iter().try_fold((String::new(), object), |(pointer, value), step| match step.strip_prefix("f:") {
        Some(field) => Some((join(&pointer, field), value.get(field)?)),
        None => position(value.as_array()?, step).map(|index| (format!("{pointer}/{index}"), &value[index])),
    })
}
