//! Asks the API server, by dry runs, how a live object differs from what its manifest would make of it.

use serde_json::{Value, json};
use tidegate_api::ModifiedStatus;
use tidegate_model::base::{limits, pointer};
use tidegate_model::compare::{self, Addition, Exemptions, KEY_MAPS, Restore, fields};
use tidegate_plan::member::DesiredObject;
use tidegate_plan::member::health::Judge;
use tidegate_runtime::connect::code;

use crate::context::Agent;
use crate::member::{ObjectApi, Objects, refusal};
use crate::observe::autoscalers::{Autoscalers, REPLICAS};

/// How often a check or a correction is attempted when the object changes in the middle of it.
pub const ATTEMPTS: usize = 4;

/// What the check of one object needs to know of its deployment.
pub struct CheckContext<'a> {
    pub agent: &'a Agent,
    pub name: &'a str,
    pub objects: &'a Objects,
    pub exemptions: &'a Exemptions,
    pub judge: &'a Judge,
    pub autoscalers: &'a Autoscalers,
}

#[derive(Clone)]
pub struct Drift {
    pub status: ModifiedStatus,
    /// Part of it is what someone added, which an apply leaves in place.
    pub has_additions: bool,
    /// Part of it is in what the manifest says of the pods.
    pub changes_pods: bool,
    /// All of it is keys that no correction removes.
    pub is_spared: bool,
}

/// Whether the object changed between the read and a request that relied on it.
pub fn is_conflict(error: &kube::Error) -> bool {
    code(error) == Some(409)
}

/// `spared_keys` are those of the object's entry in the inventory.
pub async fn find(
    cx: &CheckContext<'_>,
    api: &ObjectApi,
    desired: &DesiredObject,
    live: &Value,
    spared_keys: Option<&[String]>,
) -> kube::Result<Option<Drift>> {
    let DesiredObject { key, object, mutations, .. } = desired;
    let manager = &desired.manager(cx.name);
    let exempt = cx.exemptions.pointers(key);
    let mut pinned = compare::with_platform_items(object, object, live, manager);
    pinned["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
    let dry_run = api.apply(&pinned, manager, true).await;

    // `target` becomes the live object as a correction would leave it.
    let mut target = live.clone();
    let mut changed = Vec::new();
    let mut added = Vec::new();
    match &dry_run {
        Ok(answer) => {
            added = additions(live, fields::applied(answer, manager), object, &exempt);
            if let Some(stripped) = remove_additions(api, live, &added, true).await? {
                for field in ["spec"].into_iter().chain(KEY_MAPS).filter(|field| !live[field].is_null()) {
                    target[field] = stripped.get(field).cloned().unwrap_or(json!({}));
                }
            }
            // What the server puts back is only a default.
            added.retain(|addition| live.pointer(&addition.pointer) != target.pointer(&addition.pointer));
            changed = Restore::run(&mut target, answer, manager, mutations);
        }
        // An apply cannot undo the difference, as when a field is immutable.
        Err(error) if refusal::is_invalid(error) || refusal::is_outdated_custom_resource(error) => {
            let metadata = json!({"metadata": object["metadata"]});
            json_patch::merge(&mut target, if mutations.has_body_of(live) { &metadata } else { object });
        }
        Err(_) => return dry_run.map(|_| None),
    }
    if cx.autoscalers.explain_replicas(cx.objects, cx.name, desired, live).await?
        && let Some(replicas) = target.pointer_mut(REPLICAS)
    {
        replicas.clone_from(&live["spec"]["replicas"]);
    }
    let Some(patch) = cx.exemptions.drift(key, live, &target, object) else { return Ok(None) };

    changed.retain(|path| {
        let Some((pointer, value)) = fields::locate(live, path) else { return false };
        let differs = fields::locate(&target, path).is_none_or(|(_, corrected)| corrected != value);
        differs && !exempt.iter().any(|outer| pointer::is_within(&pointer, outer))
    });
    let mut managers = compare::managers(live, &changed);
    managers.extend(added.iter().map(|addition| addition.manager.as_str()));
    let pointers: Vec<&str> = added.iter().rev().map(|addition| addition.pointer.as_str()).collect();
    let mut note = if added.is_empty() { String::new() } else { format!("added: {}", pointers.join(", ")) };
    let spared = added.iter().filter(|addition| is_spared(addition, spared_keys)).count();
    if spared > 0 {
        note =
            format!("a key that was there before this agent is never removed, so delete it or add it to git; {note}");
    }
    let status = ModifiedStatus {
        key: key.clone(),
        patch,
        paths: cx.exemptions.paths(key, live, &target),
        fields: cx.exemptions.fields(key, live, &target, manager),
        added: pointers.into_iter().take(limits::STATUS_ENTRIES).map(String::from).collect(),
        manager: limits::cut(&Vec::from_iter(managers).join(", "), limits::DETAIL_BYTES / 4),
        note: limits::cut(&note, limits::DETAIL_BYTES / 4),
        ..ModifiedStatus::default()
    };
    let mut pointers = changed.iter().filter_map(|path| fields::locate(live, path));
    let changes_pods = pointers.any(|(pointer, _)| pointer::is_within(&pointer, "/spec/template/spec"));
    let is_spared = spared > 0 && spared == added.len() && changed.is_empty();
    Ok(Some(Drift { status, has_additions: added.len() > spared, changes_pods, is_spared }))
}

/// Until the inventory has noted an object's keys, any of them may be from before an upgrade.
pub fn is_spared(addition: &Addition, spared_keys: Option<&[String]>) -> bool {
    let is_key = KEY_MAPS.iter().any(|map| pointer::is_within(&addition.pointer, &format!("/{map}")));
    is_key && spared_keys.is_none_or(|keys| keys.contains(&addition.pointer))
}

/// What others have added to the object beside `our_fields`, unless it touches an exempt pointer.
pub fn additions(live: &Value, our_fields: &Value, manifest: &Value, exempt: &[String]) -> Vec<Addition> {
    let overlaps = |one: &str, other: &str| pointer::is_within(one, other) || pointer::is_within(other, one);
    let mut added = compare::additions(live, our_fields, manifest);
    added.retain(|addition| !exempt.iter().any(|pointer| overlaps(&addition.pointer, pointer)));
    added
}

/// Takes additions out of this very version of an object. `None` if there are none, or the server insists on them.
pub async fn remove_additions(
    api: &ObjectApi,
    live: &Value,
    added: &[Addition],
    dry_run: bool,
) -> kube::Result<Option<Value>> {
    if added.is_empty() {
        return Ok(None);
    }
    let version = &live["metadata"]["resourceVersion"];
    let pin = json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version});
    let removals = added.iter().map(|addition| json!({"op": "remove", "path": addition.pointer}));
    match api.json_patch(removals.chain([pin]).collect(), dry_run).await {
        Err(error) if code(&error) == Some(422) => Ok(None),
        other => other.map(Some),
    }
}
