//! Takes over the fields that an object's previous writer set. Otherwise one that is later dropped from git would stay.

use serde_json::{Value, json};
use tidegate_api::ResourceKey;
use tidegate_model::base::names::FIELD_MANAGER;
use tidegate_model::base::object;
use tidegate_model::compare::fields;
use tidegate_model::manifest::protection::RESOURCE_POLICY;
use tidegate_plan::member::{DesiredObject, HELM_MANAGER, namespace_key, owner, takeover};

use crate::context::DeployContext;
use crate::fleet::marks::{self, MARKS_MANAGER};
use crate::member::{ObjectApi, managers};

/// Moves fields between Helm and the agent, for a bundle that has changed between a chart and another style.
pub async fn take_from_other_writer(cx: &DeployContext<'_>, desired: &DesiredObject, live: &Value) -> kube::Result<()> {
    let Some(api) = cx.objects.api(&desired.key).await? else { return Ok(()) };
    let edit = |live: &Value| {
        let entries = managers::entries(live);
        if desired.by_helm {
            let is_agents = |entry: &Value| managers::is_of(entry, FIELD_MANAGER) && entry["operation"] == "Apply";
            managers::transfer(entries, is_agents, HELM_MANAGER)
        } else {
            managers::transfer(entries, |entry| managers::is_of(entry, HELM_MANAGER), FIELD_MANAGER)
        }
    };
    managers::rewrite(&api, live, edit).await
}

/// Takes over the fields that this revision drops. Before an adoption, `kubectl apply` tells what the manifest had.
pub async fn take_dropped(cx: &DeployContext<'_>, desired: &DesiredObject, live: &Value) -> kube::Result<()> {
    let Some(api) = cx.objects.api(&desired.key).await? else { return Ok(()) };
    let is_adopted = owner(live).is_none() && cx.fleet_release.is_none() && !object::is_namespace(&desired.key);
    let last_applied = takeover::last_applied(live).filter(|_| is_adopted);
    let Some(previous) = last_applied.as_ref().or(cx.previous.get(&desired.id())) else { return Ok(()) };
    let manager = desired.manager(cx.name);
    let edit = |live: &Value| {
        let paths = takeover::dropped(live, previous, desired.to_send(), &manager);
        (!paths.is_empty()).then(|| takeover::with_fields_taken(live, &paths, &manager))
    };
    managers::rewrite(&api, live, edit).await
}

/// Takes all our fields off an object that stays.
pub async fn release(api: &ObjectApi) -> kube::Result<()> {
    let Some(live) = api.get().await? else { return Ok(()) };
    let metadata = json!({"name": api.key.name, "uid": live["metadata"]["uid"]});
    let empty = json!({"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": metadata});
    for manager in [FIELD_MANAGER, HELM_MANAGER].into_iter().filter(|name| !fields::applied(&live, name).is_null()) {
        api.apply(&empty, manager, false).await?;
    }
    Ok(())
}

/// Takes Fleet's fields, and gives its labels and annotations to a field manager of their own.
pub async fn adopt_from_fleet(cx: &DeployContext<'_>, desired: &DesiredObject, live: &Value) -> kube::Result<()> {
    let Some(api) = cx.objects.api(&desired.key).await? else { return Ok(()) };
    let fleet_fields = set_by_fleet(cx, &api, desired, live).await;
    let mut mark_fields = json!({});
    for (map, key) in marks_on(cx, &desired.key).into_iter().filter(|(map, key)| !live["metadata"][map][key].is_null())
    {
        mark_fields["f:metadata"][format!("f:{map}")][format!("f:{key}")] = json!({});
    }
    let edit = |live: &Value| {
        let entries = managers::entries(live);
        let mut marks_entry = entries.iter().find(|entry| is_fleets(entry))?.clone();
        marks_entry["manager"] = MARKS_MANAGER.into();
        marks_entry["operation"] = "Apply".into();
        marks_entry["fieldsV1"] = mark_fields.clone();
        let mut entries = entries.to_vec();
        entries.retain(|entry| !managers::is_of(entry, MARKS_MANAGER));
        for entry in entries.iter_mut().filter(|entry| is_fleets(entry)) {
            entry["fieldsV1"] = fleet_fields.clone();
        }
        entries.push(marks_entry);
        managers::transfer(&entries, is_fleets, &desired.manager(cx.name))
    };
    managers::rewrite(&api, live, edit).await
}

/// The fields that Fleet set, without its labels and annotations, in the form of `fieldsV1`.
pub async fn set_by_fleet(cx: &DeployContext<'_>, api: &ObjectApi, desired: &DesiredObject, live: &Value) -> Value {
    let key = &desired.key;
    let manifest = cx.fleet_release.as_ref().and_then(|release| release.manifest(key)).unwrap_or(&desired.object);
    let mut set = json!({});
    for entry in managers::entries(live).iter().filter(|entry| is_fleets(entry)) {
        // A client-side write also owns the server's defaults. If those became ours, an apply would compute them
        // again, and an imagePullPolicy could change. So a dry run tells which fields the manifest itself sets.
        if entry["operation"] != "Apply"
            && let Ok(answer) = api.apply(manifest, MARKS_MANAGER, true).await
        {
            json_patch::merge(&mut set, fields::applied(&answer, MARKS_MANAGER));
        } else {
            json_patch::merge(&mut set, &entry["fieldsV1"]);
        }
    }
    for (map, key) in marks_on(cx, key) {
        marks::remove(&mut set, &format!("/f:metadata/f:{map}"), &format!("f:{key}"));
    }
    set
}

/// Ends Fleet's share in the bundle's `namespaceLabels` and `namespaceAnnotations`.
pub async fn adopt_namespace_metadata(cx: &DeployContext<'_>) -> kube::Result<()> {
    if cx.record.marked_namespace.is_empty() {
        return Ok(());
    }
    let key = namespace_key(&cx.record.marked_namespace);
    let Some((api, live)) = cx.objects.find(&key).await? else { return Ok(()) };
    let edit = |live: &Value| {
        let before = managers::entries(live);
        let mut entries = before.to_vec();
        for entry in entries.iter_mut().filter(|entry| is_fleets(entry)) {
            for label in cx.options.namespace_labels.keys() {
                marks::remove(entry, "/fieldsV1/f:metadata/f:labels", &format!("f:{label}"));
            }
            for annotation in cx.options.namespace_annotations.keys() {
                marks::remove(entry, "/fieldsV1/f:metadata/f:annotations", &format!("f:{annotation}"));
            }
        }
        (entries != before).then_some(entries)
    };
    managers::rewrite(&api, &live, edit).await
}

/// On a CRD they include the resource policy with which Fleet keeps Helm from deleting it, in case Fleet comes back.
fn marks_on(cx: &DeployContext<'_>, key: &ResourceKey) -> Vec<(&'static str, &'static str)> {
    let mut all = marks::ON_OBJECTS.to_vec();
    if object::is_crd(key) && cx.options.delete_crd_resources != Some(true) {
        all.push(("annotations", RESOURCE_POLICY));
    }
    all
}

fn is_fleets(entry: &Value) -> bool {
    managers::is_of(entry, marks::MANAGER)
}
