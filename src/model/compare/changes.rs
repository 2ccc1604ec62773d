//! Separates what someone changed in a live object from what the API server and its webhooks do to every write.
//!
//! A "set" here is a manager's entry in `managedFields`, as [`fields`] reads it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tidegate_api::ResourceKey;

use super::fields::{self, Path};
use crate::base::names::sha256_hex;
use crate::base::{object, pointer};
use crate::manifest::kinds;

const POD_SPECS: [&str; 2] = ["/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];
/// What `kubectl scale` and `kubectl rollout restart` write. It is not drift if the manifest does not set it.
const SET_BY_KUBECTL: [&str; 2] = ["/spec/replicas", "/spec/template/metadata"];
pub const KEY_MAPS: [&str; 2] = ["data", "binaryData"];
/// The field manager of Stakater's Reloader, which restarts pods by adding an environment variable.
const RELOADER: &str = "Reloader";

/// Hashes of the fields that the server stored differently from how we sent them, and one of the whole body. While a
/// field still has that value, it has not drifted. A dry run cannot show this for a webhook that acts only on creation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServerMutations(BTreeSet<String>);

impl ServerMutations {
    pub fn of(sent: &Value, response: &Value, manager: &str) -> Self {
        let adjusted = fields::leaves(fields::applied(response, manager)).into_iter().filter_map(|path| {
            let value_in = |object| fields::locate(object, &path).map(|(_, value)| value);
            let stored = value_in(response);
            (value_in(sent) != stored).then(|| field_hash(&path, stored.unwrap_or(&Value::Null)))
        });
        Self(adjusted.chain([field_hash(&[], &body(response))]).collect())
    }

    /// Whether all but the metadata and the status is as our write left it.
    pub fn has_body_of(&self, live: &Value) -> bool {
        self.0.contains(&field_hash(&[], &body(live)))
    }
}

fn field_hash(path: &[&str], value: &Value) -> String {
    sha256_hex(json!([path, value]).to_string())[..16].into()
}

/// An object without its metadata and its status.
fn body(object: &Value) -> Value {
    let fields = object.as_object().into_iter().flatten();
    fields.filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status")).map(|(k, v)| (k, v.clone())).collect()
}

/// Undoes drift in a copy of a live object: each field that we apply gets the value that it has in a dry run of our
/// apply. Fields that a webhook adds on each write are not ours, so they stay as they are.
pub struct Restore<'a> {
    mutations: &'a ServerMutations,
    path: Path<'a>,
    /// The fields that got another value.
    changed: Vec<Path<'a>>,
}

impl<'a> Restore<'a> {
    /// Changes `object`, and returns the paths that differed.
    pub fn run(object: &mut Value, dry_run: &'a Value, manager: &str, mutations: &'a ServerMutations) -> Vec<Path<'a>> {
        let mut restore = Self { mutations, path: Vec::new(), changed: Vec::new() };
        let set = fields::applied(dry_run, manager);
        // An aggregated API need not track fields.
        if set.is_null() {
            object.clone_from(dry_run)
        } else {
            restore.node(object, dry_run, set)
        }
        restore.changed
    }

    fn node(&mut self, object: &mut Value, desired: &Value, set: &'a Value) {
        match (&mut *object, desired) {
            (object, _) if object == desired => {}
            (Value::Object(map), _) if !fields::is_leaf(set) => {
                for (step, set) in fields::children(set) {
                    let field = step.strip_prefix("f:").unwrap_or(step);
                    let had_null = map.get(field) == Some(&Value::Null);
                    let mut value = map.remove(field).unwrap_or_default();
                    self.child(step, &mut value, &desired[field], set);
                    if had_null || !value.is_null() {
                        map.insert(field.into(), value);
                    }
                }
            }
            (Value::Array(list), Value::Array(wanted)) if has_same_items(list, wanted, set) => {
                for (step, set) in fields::children(set) {
                    if let (Some(at), Some(from)) = (fields::position(list, step), fields::position(wanted, step)) {
                        self.child(step, &mut list[at], &wanted[from], set);
                    }
                }
            }
            (object, _) if self.mutations.0.contains(&field_hash(&self.path, object)) => {}
            _ => {
                self.changed.push(self.path.clone());
                object.clone_from(desired);
            }
        }
    }

    fn child(&mut self, step: &'a str, object: &mut Value, desired: &Value, set: &'a Value) {
        self.path.push(step);
        self.node(object, desired, set);
        self.path.pop();
    }
}

/// Whether both lists have the items of the set, in the same order.
fn has_same_items(one: &[Value], other: &[Value], set: &Value) -> bool {
    let order = |list| {
        let placed = fields::children(set).filter_map(|(step, _)| Some((fields::position(list, step)?, step)));
        placed.collect::<BTreeSet<_>>().into_iter().map(|(_, step)| step).collect::<Vec<_>>()
    };
    // Items that share a key cannot be compared one by one.
    let has_repeats = |list| fields::children(set).any(|(step, _)| fields::positions(list, step).nth(1).is_some());
    !fields::is_leaf(set) && order(one) == order(other) && !has_repeats(one) && !has_repeats(other)
}

/// A field or list item that the manifest does not have.
#[derive(Debug, PartialEq)]
pub struct Addition {
    pub pointer: String,
    pub manager: String,
}

/// What others added that may count as drift: anything in a pod's spec, and in any other spec what came from
/// kubectl, and likewise the keys of a ConfigMap or a Secret. Controllers add to the rest all the time. `ours` is the
/// set that we apply. Later items of a list come first, so that the pointers can be removed in this order.
pub fn additions(live: &Value, ours: &Value, manifest: &Value) -> Vec<Addition> {
    let has_pods = kinds::has_merge_keys(&object::key(live));
    let mut found = keys_from_kubectl(live, manifest);
    for (manager, set) in fields::by_manager(live).filter(|(name, _)| *name != RELOADER) {
        for path in only_in(&set["f:spec"], &ours["f:spec"]) {
            let Some((pointer, _)) = fields::locate(live, &[vec!["f:spec"], path].concat()) else { continue };
            let is_in = |parents: &[&str]| parents.iter().any(|parent| pointer::is_within(&pointer, parent));
            if (has_pods && is_in(&POD_SPECS)) || (manager.starts_with("kubectl") && !is_in(&SET_BY_KUBECTL)) {
                found.push(Addition { pointer, manager: manager.into() });
            }
        }
    }
    let steps = |pointer: &str| pointer.split('/').map(|step| (step.len(), step.to_owned())).collect::<Vec<_>>();
    found.sort_by_cached_key(|addition| std::cmp::Reverse(steps(&addition.pointer)));
    found.dedup_by(|later, earlier| later.pointer == earlier.pointer);
    found
}

/// Whether it is a ConfigMap or a Secret.
pub fn has_keys(key: &ResourceKey) -> bool {
    object::is_secret(key) || (key.group().is_empty() && key.kind == "ConfigMap")
}

/// The JSON Pointers to the keys of a ConfigMap or a Secret that its manifest lacks, whoever has added them.
pub fn foreign_keys(live: &Value, manifest: &Value) -> Vec<String> {
    let is_in_git = |key: &str| KEY_MAPS.iter().chain(&["stringData"]).any(|map| !manifest[map][key].is_null());
    let mut pointers = Vec::new();
    for map in KEY_MAPS.iter().filter(|_| has_keys(&object::key(live))) {
        let keys = live[map].as_object().into_iter().flat_map(|all| all.keys()).filter(|key| !is_in_git(key));
        pointers.extend(keys.map(|key| pointer::join(&format!("/{map}"), key)));
    }
    pointers
}

fn keys_from_kubectl(live: &Value, manifest: &Value) -> Vec<Addition> {
    let by_kubectl = |pointer: String| {
        let (map, key) = pointer[1..].split_once('/')?;
        let key = format!("f:{key}");
        // An apply of `stringData` leaves its manager with that field, and not with the one that is stored.
        let holds = |set: &Value| [map, "stringData"].iter().any(|map| set[format!("f:{map}")].get(&key).is_some());
        let holders: Vec<&str> = fields::by_manager(live).filter(|(_, set)| holds(set)).map(|(name, _)| name).collect();
        let manager = holders.first().filter(|_| holders.iter().all(|name| name.starts_with("kubectl")))?;
        Some(Addition { manager: (*manager).into(), pointer })
    };
    foreign_keys(live, manifest).into_iter().filter_map(by_kubectl).collect()
}

/// The outermost nodes that `theirs` made and `ours` lacks.
fn only_in<'a>(theirs: &'a Value, ours: &Value) -> Vec<Path<'a>> {
    let child = |(step, set): (&'a str, &'a Value)| match ours.get(step) {
        None if fields::is_leaf(set) || set.get(".").is_some() => vec![vec![step]],
        _ => only_in(set, &ours[step]).into_iter().map(|rest| [vec![step], rest].concat()).collect(),
    };
    fields::children(theirs).flat_map(child).collect()
}

/// The managers that hold any of these fields now.
pub fn managers<'a>(live: &'a Value, paths: &[Path]) -> BTreeSet<&'a str> {
    let holds = |set: &Value, path: &Path| {
        fields::contains(set, path) && fields::is_leaf(path.iter().fold(set, |set, step| &set[step]))
    };
    fields::by_manager(live)
        .filter(|(_, set)| paths.iter().any(|path| holds(set, path)))
        .map(|(name, _)| name)
        .collect()
}
