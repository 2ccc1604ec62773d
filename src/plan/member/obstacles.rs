//! Finds what in a live object makes the server refuse the apply of a valid manifest.
//!
//! An apply keeps all that it does not own: a default such as `rollingUpdate`, or a port that someone has renumbered.
//! Beside the manifest's own fields, that can be invalid.

use serde_json::{Value, json};
use tidegate_model::base::object::items;
use tidegate_model::compare::fields::{self, Path};

use super::takeover::{FieldPath, owned};

/// The parts of `live` that the manifest lacks, and that are in, around or beside a `refused` field, such as
/// `spec.ports[1].name`.
pub fn suspects(live: &Value, manifest: &Value, refused: &[&str]) -> Vec<FieldPath> {
    let everyones = all_sets(live);
    let mut found = Vec::new();
    not_in_manifest(live, manifest, &everyones, Vec::new(), &mut found);
    let refused: Vec<Vec<&str>> = refused.iter().map(|field| names_in(field)).collect();
    found.retain(|path| {
        let names: Vec<&str> = path.iter().filter_map(|step| step.strip_prefix("f:")).collect();
        let is_near = |field: &Vec<&str>| {
            let are_siblings = field.len() == names.len() && field.starts_with(&names[..names.len() - 1]);
            field.starts_with(&names) || names.starts_with(field) || are_siblings
        };
        !matches!(names[0], "metadata" | "status") && refused.iter().any(is_near)
    });
    found
}

fn names_in(field: &str) -> Vec<&str> {
    field.split('.').map(|name| name.split('[').next().unwrap_or_default()).collect()
}

/// The sets of all managers as one. Only they tell which lists are merged, and by which keys.
fn all_sets(live: &Value) -> Value {
    let mut all = json!({});
    fields::by_manager(live).filter(|(_, set)| set.is_object()).for_each(|(_, set)| json_patch::merge(&mut all, set));
    all
}

fn not_in_manifest(live: &Value, manifest: &Value, set: &Value, path: FieldPath, found: &mut Vec<FieldPath>) {
    let steps: Vec<String> = match live {
        Value::Object(map) => map.keys().map(|name| format!("f:{name}")).collect(),
        Value::Array(_) => fields::children(set).map(|(step, _)| step.to_owned()).collect(),
        _ => Vec::new(),
    };
    for step in steps {
        let Some((_, child)) = fields::locate(live, &[&step]) else { continue };
        let path = [&path[..], std::slice::from_ref(&step)].concat();
        match fields::locate(manifest, &[&step]) {
            Some((_, wanted)) => not_in_manifest(child, wanted, &set[&step], path, found),
            None => found.push(path),
        }
    }
}

/// The object as the apply of `manifest` by `manager` is meant to leave it, once `removed` are out of the way.
pub fn outcome(live: &Value, manifest: &Value, manager: &str, removed: &[FieldPath]) -> Value {
    let mut result = live.clone();
    for path in given_up(live, manifest, manager).iter().chain(removed) {
        let steps: Path = path.iter().map(String::as_str).collect();
        if let Some(Ok(path)) = fields::locate(&result, &steps).map(|(pointer, _)| pointer.try_into()) {
            let removal = json_patch::PatchOperation::Remove(json_patch::RemoveOperation { path });
            json_patch::patch(&mut result, &[removal]).expect("the field has just been located");
        }
    }
    merge(&mut result, manifest, &all_sets(live));
    result
}

/// The fields that `manager` alone has, and that the manifest lacks.
fn given_up(live: &Value, manifest: &Value, manager: &str) -> Vec<FieldPath> {
    let ours = fields::applied(live, manager);
    let others = || items(live, "/metadata/managedFields").iter().filter(|entry| entry["manager"] != manager);
    let is_given_up = |path: &&[&str]| {
        fields::locate(manifest, path).is_none() && !others().any(|entry| fields::contains(&entry["fieldsV1"], path))
    };
    let outermost = |leaf: &Path| (1..=leaf.len()).map(|length| &leaf[..length]).find(is_given_up).map(owned);
    fields::leaves(ours).iter().filter_map(outermost).collect()
}

fn merge(base: &mut Value, manifest: &Value, set: &Value) {
    match (&mut *base, manifest) {
        (Value::Object(map), Value::Object(wanted)) => {
            for (name, value) in wanted {
                merge(map.entry(name).or_insert(Value::Null), value, &set[format!("f:{name}")]);
            }
        }
        (Value::Array(list), Value::Array(wanted)) if !fields::is_leaf(set) => {
            let mut merged = wanted.clone();
            for (step, set) in fields::children(set) {
                let Some(mut item) = fields::position(list, step).map(|at| list[at].clone()) else { continue };
                match fields::position(wanted, step) {
                    Some(at) => {
                        merge(&mut item, &wanted[at], set);
                        merged[at] = item;
                    }
                    None => merged.push(item),
                }
            }
            *list = merged;
        }
        _ => base.clone_from(manifest),
    }
}
