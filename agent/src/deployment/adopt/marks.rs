//! Makes the fields that Fleet's agent set ours, and leaves its marks where they are.
//!
//! Taking an annotation off a Deployment would raise its generation, and Fleet looks for the marks if it comes back.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tidegate_api::ResourceKey;
use tidegate_model::base::object;
use tidegate_model::compare::fields;
use tidegate_model::manifest::protection::RESOURCE_POLICY;

use super::Legacy;
use crate::deployment::Job;
use crate::deployment::desired::DesiredObject;
use crate::fleet;
use crate::member::{Served, managers};

pub const SET_ID: &str = "objectset.rio.cattle.io/id";
const SET_HASH: &str = "objectset.rio.cattle.io/hash";
pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
/// On a Secret or ConfigMap that Fleet copied from the hub.
pub const COPY_OF: &str = "fleet.cattle.io/bundledeployment";
/// On the chart in a release. Fleet's agent uninstalls only a release that names its namespace.
pub const AGENT_NAMESPACE: &str = "fleet.cattle.io/agent-namespace";
const MARKS: [(&str, &str); 6] = [
    ("annotations", SET_ID),
    ("annotations", RELEASE_NAME),
    ("annotations", RELEASE_NAMESPACE),
    ("labels", SET_HASH),
    ("labels", COPY_OF),
    ("labels", "app.kubernetes.io/managed-by"),
];
/// Owns the marks, so that no apply of ours removes them.
pub const KEEPER: &str = "tidegate-fleet-marks";

/// A stored manifest, as it was before Fleet marked it.
pub fn unmarked(manifest: &Value) -> Value {
    let mut manifest = manifest.clone();
    for (map, key) in [("annotations", SET_ID), ("labels", SET_HASH)] {
        remove(&mut manifest, &format!("/metadata/{map}"), key);
    }
    manifest
}

pub fn remove(from: &mut Value, pointer: &str, key: &str) -> Option<Value> {
    from.pointer_mut(pointer)?.as_object_mut()?.remove(key)
}

/// Fleet keeps Helm from deleting a CRD, which must hold if it comes back.
fn marks_of(job: &Job<'_>, key: &ResourceKey) -> impl Iterator<Item = (&'static str, &'static str)> {
    let is_kept = object::is_crd(key) && job.options.delete_crd_resources != Some(true);
    MARKS.into_iter().chain(is_kept.then_some(("annotations", RESOURCE_POLICY)))
}

fn is_fleets(entry: &Value) -> bool {
    managers::is_of(entry, fleet::MANAGER)
}

/// The set of the fields that Fleet set, less its marks.
pub async fn of_fleet(job: &Job<'_>, legacy: &Legacy, served: &Served, wanted: &DesiredObject, live: &Value) -> Value {
    let mut set = json!({});
    for entry in managers::entries(live).iter().filter(|entry| is_fleets(entry)) {
        // A client-side write also owns the server's defaults. Were those ours, an apply would have them worked out
        // anew, and an imagePullPolicy could change. So we ask which fields its manifest sets.
        let manifest = legacy.manifest(&wanted.key).unwrap_or(&wanted.object);
        let tried = match entry["operation"] == "Apply" {
            true => None,
            false => job.objects.apply(served, &wanted.key, manifest, KEEPER, true).await.ok(),
        };
        json_patch::merge(&mut set, tried.as_ref().map_or(&entry["fieldsV1"], |then| fields::applied(then, KEEPER)));
    }
    for (map, key) in marks_of(job, &wanted.key) {
        remove(&mut set, &format!("/f:metadata/f:{map}"), &format!("f:{key}"));
    }
    set
}

/// Otherwise a field that is later dropped from git would stay for ever.
pub async fn take(job: &Job<'_>, legacy: &Legacy, wanted: &DesiredObject, live: &Value) -> kube::Result<()> {
    let Some(served) = job.objects.served(&wanted.key.api_version, &wanted.key.kind).await? else { return Ok(()) };
    let (set, mut marks) = (of_fleet(job, legacy, &served, wanted, live).await, json!({}));
    for (map, key) in marks_of(job, &wanted.key).filter(|(map, key)| !live["metadata"][map][key].is_null()) {
        marks["f:metadata"][format!("f:{map}")][format!("f:{key}")] = json!({});
    }
    let edit = |entries: &[Value]| {
        let mut entries = entries.to_vec();
        let mut keeper = entries.iter().find(|entry| is_fleets(entry))?.clone();
        (keeper["manager"], keeper["operation"], keeper["fieldsV1"]) = (KEEPER.into(), "Apply".into(), marks.clone());
        entries.retain(|entry| !managers::is_of(entry, KEEPER));
        entries.iter_mut().filter(|entry| is_fleets(entry)).for_each(|entry| entry["fieldsV1"] = set.clone());
        entries.push(keeper);
        managers::fold(&entries, is_fleets, &wanted.manager(job.name))
    };
    managers::rewrite(&job.objects, &served, &wanted.key, live, edit).await
}

/// Ends Fleet's share in the bundle's `namespaceLabels` and `namespaceAnnotations`.
pub async fn take_namespace_keys(job: &Job<'_>) -> kube::Result<()> {
    let name = job.record.marked_namespace.clone();
    let key = ResourceKey { api_version: "v1".into(), kind: "Namespace".into(), name, ..Default::default() };
    if key.name.is_empty() {
        return Ok(());
    }
    let Some((served, live)) = job.objects.find(&key).await? else { return Ok(()) };
    let ours: [(&str, &BTreeMap<String, String>); 2] =
        [("labels", &job.options.namespace_labels), ("annotations", &job.options.namespace_annotations)];
    let edit = |before: &[Value]| {
        let mut entries = before.to_vec();
        for entry in entries.iter_mut().filter(|entry| is_fleets(entry)) {
            for (map, key) in ours.iter().flat_map(|(map, keys)| keys.keys().map(move |key| (map, key))) {
                remove(entry, &format!("/fieldsV1/f:metadata/f:{map}"), &format!("f:{key}"));
            }
        }
        (entries != before).then_some(entries)
    };
    managers::rewrite(&job.objects, &served, &key, &live, edit).await
}
