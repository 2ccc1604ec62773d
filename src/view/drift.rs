//! A report of drift, in a form that is easy to read.

use serde::Serialize;
use serde_json::Value;
use tidegate_api::{ModifiedField, ModifiedStatus};
use tidegate_model::base::pointer::join;

#[derive(Serialize)]
pub struct Drift {
    pub object: String,
    pub change: &'static str,
    pub manager: String,
    pub note: String,
    pub patch: String,
    /// Up to ten fields with both values. An older agent reports none.
    pub changes: Vec<ModifiedField>,
    /// The fields of the patch. Empty if that was cut.
    pub fields: Vec<Field>,
    /// JSON Pointers to the fields that someone added, which the patch does not take out.
    pub added: Vec<String>,
}

#[derive(Serialize)]
pub struct Field {
    pub path: String,
    /// What git has there.
    pub value: Value,
}

impl Drift {
    pub fn of(status: &ModifiedStatus) -> Self {
        let mut fields = Vec::new();
        if let Ok(patch) = serde_json::from_str(&status.patch) {
            flatten(String::new(), patch, &mut fields);
        }
        Self {
            object: status.key.to_string(),
            change: if status.missing {
                "missing"
            } else if status.delete {
                "extra"
            } else {
                "modified"
            },
            manager: status.manager.clone(),
            note: if status.added.is_empty() && !added(status).is_empty() {
                String::new()
            } else {
                status.note.clone()
            },
            patch: status.patch.clone(),
            changes: status.fields.clone(),
            fields,
            added: added(status),
        }
    }
}

/// One object's drift on a line. The patch alone would read as what someone has set, although it has git's values.
pub fn sentence(status: &ModifiedStatus) -> String {
    match &status.fields[..] {
        _ if status.missing || status.delete => status.to_string(),
        [] => format!(
            "{} was changed{}{}",
            status.key,
            if status.manager.is_empty() { "" } else { " by " },
            status.manager
        ),
        [first, others @ ..] => {
            format!("{} {}{}", status.key, field_text(first), if others.is_empty() { "" } else { ", and more" })
        }
    }
}

/// Such as `/spec/replicas: git has 2, the cluster has 5, set by kubectl at 2027-01-01T12:00:00Z`.
pub fn field_text(ModifiedField { path, desired, live, manager, time }: &ModifiedField) -> String {
    let [desired, live] = [desired, live].map(|value| if value.is_empty() { "nothing there" } else { value });
    let by = if manager.is_empty() { String::new() } else { format!(", set by {manager}") };
    let at = if time.is_empty() { String::new() } else { format!(" at {time}") };
    format!("{path}: git has {desired}, the cluster has {live}{by}{at}")
}

/// An agent of 0.2.0 lists these only in its note, in a form that can no longer change.
fn added(status: &ModifiedStatus) -> Vec<String> {
    match status.note.strip_prefix("added: ") {
        Some(list) if status.added.is_empty() && !list.contains(';') => list.split(", ").map(String::from).collect(),
        _ => status.added.clone(),
    }
}

fn flatten(path: String, value: Value, fields: &mut Vec<Field>) {
    match value {
        Value::Object(map) if !map.is_empty() => {
            map.into_iter().for_each(|(key, value)| flatten(join(&path, &key), value, fields))
        }
        value => fields.push(Field { path, value }),
    }
}
