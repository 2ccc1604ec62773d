//! Decides which fields the agent takes from other field managers, so that its next apply removes them.
//!
//! An apply removes a field only if nobody else owns it. Whoever created an adopted object still owns all that it had.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tidegate_model::base::object::{items, text};
use tidegate_model::compare::fields;
use tidegate_model::manifest::normalize;

/// The steps to a field, as `managedFields` spells them.
pub type FieldPath = Vec<String>;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The field managers of other programs that deploy manifests, apart from kubectl's.
const DEPLOY_TOOLS: [&str; 4] = ["helm", "helm-controller", "kustomize-controller", "argocd-controller"];
/// Others add keys of their own to these maps, so only single keys are taken.
const SHARED_MAPS: [&str; 5] = ["f:metadata", "f:labels", "f:annotations", "f:data", "f:binaryData"];

/// The manifest that `kubectl apply` has left in an annotation, with that annotation.
pub fn last_applied(live: &Value) -> Option<Value> {
    let annotation = &live["metadata"]["annotations"][LAST_APPLIED];
    let mut manifest: Value = serde_json::from_str(annotation.as_str()?).ok()?;
    manifest.get("metadata").filter(|metadata| metadata.is_object())?;
    normalize::for_apply(&mut manifest).ok()?;
    json_patch::merge(&mut manifest, &json!({"metadata": {"annotations": {LAST_APPLIED: annotation}}}));
    Some(manifest)
}

/// The fields that `previous` had, that `manifest` lacks, and that would stay for the sake of someone who only wrote
/// them too. A field that a controller has set to a value of its own is left to it.
pub fn dropped(live: &Value, previous: &Value, manifest: &Value, manager: &str) -> Vec<FieldPath> {
    let ours = fields::applied(live, manager);
    let mut found = BTreeSet::new();
    for entry in items(live, "/metadata/managedFields").iter().filter(|entry| may_lose_fields(entry, manager)) {
        for leaf in fields::leaves(&entry["fieldsV1"]) {
            let is_dropped = |path: &&[&str]| {
                let is_shared = path.last().is_some_and(|step| SHARED_MAPS.contains(step));
                !is_shared && fields::locate(previous, path).is_some() && fields::locate(manifest, path).is_none()
            };
            if let Some(outermost) = (1..=leaf.len()).map(|length| &leaf[..length]).find(is_dropped)
                && (is_deploy_tool(entry) || fields::contains(ours, &leaf))
            {
                found.insert(owned(outermost));
            }
        }
    }
    found.into_iter().collect()
}

pub(super) fn owned(path: &[&str]) -> FieldPath {
    path.iter().map(|step| (*step).to_owned()).collect()
}

fn is_deploy_tool(entry: &Value) -> bool {
    let name = text(entry, "/manager");
    name.starts_with("kubectl") || DEPLOY_TOOLS.contains(&name)
}

/// Any other apply is a claim on its fields, as when two bundles define one Namespace.
fn may_lose_fields(entry: &Value, manager: &str) -> bool {
    let is_ours = entry["manager"] == manager && entry["operation"] == "Apply";
    entry["subresource"].is_null() && !is_ours && (entry["operation"] == "Update" || is_deploy_tool(entry))
}

/// The object's `managedFields`, with these fields given to `manager`.
pub fn with_fields_taken(live: &Value, paths: &[FieldPath], manager: &str) -> Vec<Value> {
    let mut entries = items(live, "/metadata/managedFields").to_vec();
    for entry in entries.iter_mut().filter(|entry| may_lose_fields(entry, manager)) {
        paths.iter().for_each(|path| remove(&mut entry["fieldsV1"], path));
    }
    entries.retain(|entry| entry["fieldsV1"] != json!({}));
    let mut taken = json!({});
    for path in paths {
        *path.iter().fold(&mut taken, |set, step| &mut set[step]) = json!({});
    }
    match entries.iter_mut().find(|entry| entry["manager"] == manager && entry["operation"] == "Apply") {
        Some(ours) => json_patch::merge(&mut ours["fieldsV1"], &taken),
        None => entries.push(json!({
            "manager": manager,
            "operation": "Apply",
            "apiVersion": live["apiVersion"],
            "fieldsType": "FieldsV1",
            "fieldsV1": taken,
        })),
    }
    entries
}

/// A parent that is left empty goes too, as an empty set would mean the parent itself.
fn remove(set: &mut Value, path: &[String]) {
    let (Value::Object(children), Some((step, rest))) = (set, path.split_first()) else { return };
    let Some(child) = children.get_mut(step).filter(|child| rest.is_empty() || !fields::is_leaf(child)) else { return };
    remove(child, rest);
    if rest.is_empty() || *child == json!({}) {
        children.remove(step);
    }
}

/// The object's `managedFields` with every entry in the object's own API version. `None` if they are so already.
///
/// The server converts the object to each version that an entry names, which fails if that version is gone, or lacks
/// one of the object's fields.
pub fn in_own_version(live: &Value) -> Option<Vec<Value>> {
    let before = items(live, "/metadata/managedFields");
    let mut entries: Vec<Value> = Vec::new();
    for mut entry in before.iter().cloned() {
        entry["apiVersion"] = live["apiVersion"].clone();
        let is_same =
            |other: &&mut Value| ["manager", "operation", "subresource"].iter().all(|it| other[it] == entry[it]);
        match entries.iter_mut().find(is_same) {
            Some(earlier) => json_patch::merge(earlier, &entry),
            None => entries.push(entry),
        }
    }
    (entries != before).then_some(entries)
}
