//! Tells what someone changed in a live object from what the server and its webhooks do by themselves.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fields;
use super::fields::Path;
use crate::base::names::sha256_hex;
use crate::base::{object, pointer};
use crate::manifest::kinds;

const POD_SPECS: [&str; 2] = ["/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];
/// What `kubectl scale` and `kubectl rollout restart` write is no change to a manifest that leaves it open.
const OPEN_TO_HANDS: [&str; 2] = ["/spec/replicas", "/spec/template/metadata"];
/// It restarts pods by adding a variable.
const RELOADER: &str = "Reloader";

/// Hashes of what the server made of our own write, where that is not what we sent. A webhook that acts only on
/// creation would not do the same to a dry run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Imprint(BTreeSet<String>);

impl Imprint {
    pub fn of(sent: &Value, answer: &Value, manager: &str) -> Self {
        let adjusted = fields::leaves(fields::applied(answer, manager)).into_iter().filter_map(|path| {
            let [sent, stored] = [sent, answer].map(|object| fields::locate(object, &path).map(|(_, value)| value));
            (sent != stored).then(|| mark(&path, stored.unwrap_or(&Value::Null)))
        });
        Self(adjusted.chain([mark(&[], &body(answer))]).collect())
    }

    /// Whether all but the metadata and the status is as our write left it.
    pub fn has_body_of(&self, live: &Value) -> bool {
        self.0.contains(&mark(&[], &body(live)))
    }
}

fn mark(path: &[&str], value: &Value) -> String {
    sha256_hex(json!([path, value]).to_string())[..16].into()
}

fn body(object: &Value) -> Value {
    let fields = object.as_object().into_iter().flatten();
    fields.filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status")).map(|(k, v)| (k, v.clone())).collect()
}

/// Puts into an object the values that a dry run gives to the fields that we apply. What a webhook adds anew on
/// each write is not among them.
pub struct Restore<'a> {
    imprint: &'a Imprint,
    path: Path<'a>,
    /// The fields that got another value.
    changed: Vec<Path<'a>>,
}

impl<'a> Restore<'a> {
    /// Gives the paths that differed.
    pub fn run(object: &mut Value, dry_run: &'a Value, manager: &str, imprint: &'a Imprint) -> Vec<Path<'a>> {
        let mut restore = Self { imprint, path: Vec::new(), changed: Vec::new() };
        let set = fields::applied(dry_run, manager);
        // An aggregated API need not track fields.
        if set.is_null() {
            object.clone_from(dry_run)
        } else {
            restore.node(object, dry_run, set)
        }
        restore.changed
    }

    fn node(&mut self, object: &mut Value, then: &Value, set: &'a Value) {
        match (&mut *object, then) {
            (object, _) if object == then => {}
            (Value::Object(map), _) if !fields::is_leaf(set) => {
                for (step, set) in fields::children(set) {
                    let field = step.strip_prefix("f:").unwrap_or(step);
                    let (had_null, mut value) = (map.get(field) == Some(&Value::Null), map.remove(field));
                    self.below(step, value.get_or_insert_default(), &then[field], set);
                    map.extend(value.filter(|value| had_null || !value.is_null()).map(|value| (field.into(), value)));
                }
            }
            (Value::Array(list), Value::Array(wanted)) if has_same_items(list, wanted, set) => {
                for (step, set) in fields::children(set) {
                    if let (Some(at), Some(from)) = (fields::position(list, step), fields::position(wanted, step)) {
                        self.below(step, &mut list[at], &wanted[from], set);
                    }
                }
            }
            (object, _) if self.imprint.0.contains(&mark(&self.path, object)) => {}
            _ => {
                self.changed.push(self.path.clone());
                object.clone_from(then);
            }
        }
    }

    fn below(&mut self, step: &'a str, object: &mut Value, then: &Value, set: &'a Value) {
        self.path.push(step);
        self.node(object, then, set);
        self.path.pop();
    }
}

/// Whether both lists have the items of the set, in the same order.
fn has_same_items(one: &[Value], other: &[Value], set: &Value) -> bool {
    let order = |list| {
        let placed = fields::children(set).filter_map(|(step, _)| Some((fields::position(list, step)?, step)));
        placed.collect::<BTreeSet<_>>().into_iter().map(|(_, step)| step).collect::<Vec<_>>()
    };
    !fields::is_leaf(set) && order(one) == order(other)
}

/// A field or list item that the manifest does not have.
#[derive(Debug, PartialEq)]
pub struct Addition {
    pub pointer: String,
    pub manager: String,
}

/// What others added that may count as drift: anything in a pod's spec, and in any other spec what came from
/// kubectl. Controllers add to the rest all the time. `ours` is the set that we apply. Later items of a list come
/// first, so that the pointers can be removed in this order.
pub fn additions(live: &Value, ours: &Value) -> Vec<Addition> {
    let has_pods = kinds::has_merge_keys(&object::key(live));
    let mut found = Vec::new();
    for (manager, set) in fields::sets(live).filter(|(name, _)| *name != RELOADER) {
        for path in beyond(&set["f:spec"], &ours["f:spec"]) {
            let Some((pointer, _)) = fields::locate(live, &[vec!["f:spec"], path].concat()) else { continue };
            let is_in = |places: &[&str]| places.iter().any(|place| pointer::is_within(&pointer, place));
            if (has_pods && is_in(&POD_SPECS)) || (manager.starts_with("kubectl") && !is_in(&OPEN_TO_HANDS)) {
                found.push(Addition { pointer, manager: manager.into() });
            }
        }
    }
    let steps = |pointer: &str| pointer.split('/').map(|step| (step.len(), step.to_owned())).collect::<Vec<_>>();
    found.sort_by_cached_key(|addition| std::cmp::Reverse(steps(&addition.pointer)));
    found.dedup_by(|later, earlier| later.pointer == earlier.pointer);
    found
}

/// The outermost nodes that `theirs` made and `ours` lacks.
fn beyond<'a>(theirs: &'a Value, ours: &Value) -> Vec<Path<'a>> {
    let below = |(step, set): (&'a str, &'a Value)| match ours.get(step) {
        None if fields::is_leaf(set) || set.get(".").is_some() => vec![vec![step]],
        _ => beyond(set, &ours[step]).into_iter().map(|rest| [vec![step], rest].concat()).collect(),
    };
    fields::children(theirs).flat_map(below).collect()
}

/// The managers that hold any of these fields now.
pub fn managers<'a>(live: &'a Value, paths: &[Path]) -> BTreeSet<&'a str> {
    let holds = |set: &Value, path: &Path| {
        fields::contains(set, path) && fields::is_leaf(path.iter().fold(set, |set, step| &set[step]))
    };
    fields::sets(live).filter(|(_, set)| paths.iter().any(|path| holds(set, path))).map(|(name, _)| name).collect()
}
