//! Asks the API server, by dry runs, how a live object differs from what its manifest gives.

use serde_json::{Value, json};
use tidegate_api::ModifiedStatus;
use tidegate_model::base::{limits, pointer};
use tidegate_model::compare;
use tidegate_model::compare::{Addition, Restore, fields};
use tidegate_runtime::connect::code;

use super::Context;
use crate::deployment::apply::is_invalid;
use crate::deployment::desired::DesiredObject;
use crate::deployment::scale::REPLICAS;
use crate::member::{Objects, Served};

#[derive(Clone)]
pub struct Drift {
    pub status: ModifiedStatus,
    /// Part of it is what someone added, which an apply leaves in place.
    pub has_additions: bool,
}

/// Whether the object changed between the read and a request that counted on it.
pub fn is_overtaken(error: &kube::Error) -> bool {
    code(error) == Some(409)
}

pub(super) async fn find(
    context: &Context<'_>,
    served: &Served,
    wanted: &DesiredObject,
    live: &Value,
) -> kube::Result<Option<Drift>> {
    let (DesiredObject { key, object, imprint, .. }, manager) = (wanted, &wanted.manager(context.name));
    let (mut pinned, mut target) = (object.clone(), live.clone());
    pinned["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
    let exempt = context.exemptions.pointers(key);
    let dry_run = context.objects.apply(served, key, &pinned, manager, true).await;
    let (changed, added) = match &dry_run {
        Ok(then) => {
            let mut added = additions(live, fields::applied(then, manager), &exempt);
            match strip(context.objects, served, wanted, live, &added, true).await? {
                Some(stripped) => target["spec"] = stripped["spec"].clone(),
                None => added.clear(),
            }
            // What the server puts back is only a default.
            added.retain(|addition| live.pointer(&addition.pointer) != target.pointer(&addition.pointer));
            (Restore::run(&mut target, then, manager, imprint), added)
        }
        // An apply cannot undo the difference, as when a field is immutable.
        Err(error) if is_invalid(error) => {
            let metadata = json!({"metadata": object["metadata"]});
            json_patch::merge(&mut target, if imprint.has_body_of(live) { &metadata } else { object });
            Default::default()
        }
        Err(_) => return dry_run.map(|_| None),
    };
    if context.scalers.allow(context.objects, context.name, wanted, live).await? {
        target.pointer_mut(REPLICAS).into_iter().for_each(|replicas| replicas.clone_from(&live["spec"]["replicas"]));
    }
    let Some(patch) = context.exemptions.drift(key, live, &target, object) else { return Ok(None) };

    let counts = |path: &fields::Path| {
        let [now, then] = [live, &target].map(|object| fields::locate(object, path));
        now.is_some_and(|(pointer, value)| {
            then.is_none_or(|(_, then)| then != value)
                && !exempt.iter().any(|outer| pointer::is_within(&pointer, outer))
        })
    };
    let mut managers = compare::managers(live, &changed.into_iter().filter(counts).collect::<Vec<_>>());
    managers.extend(added.iter().map(|addition| addition.manager.as_str()));
    let pointers: Vec<&str> = added.iter().rev().map(|addition| addition.pointer.as_str()).collect();
    let note = if added.is_empty() { String::new() } else { format!("added: {}", pointers.join(", ")) };
    let [manager, note] =
        [Vec::from_iter(managers).join(", "), note].map(|text| limits::cut(&text, limits::DETAIL_BYTES / 4));
    Ok(Some(Drift {
        status: ModifiedStatus {
            key: key.clone(),
            patch,
            paths: context.exemptions.paths(key, live, &target),
            manager,
            note,
            ..ModifiedStatus::default()
        },
        has_additions: !added.is_empty(),
    }))
}

pub fn additions(live: &Value, ours: &Value, exempt: &[String]) -> Vec<Addition> {
    let overlaps = |one: &str, other: &str| pointer::is_within(one, other) || pointer::is_within(other, one);
    let mut added = compare::additions(live, ours);
    added.retain(|addition| !exempt.iter().any(|pointer| overlaps(&addition.pointer, pointer)));
    added
}

/// Takes additions out of this very version of an object. `None` if there are none, or the server insists on them.
pub async fn strip(
    objects: &Objects,
    served: &Served,
    wanted: &DesiredObject,
    live: &Value,
    added: &[Addition],
    dry_run: bool,
) -> kube::Result<Option<Value>> {
    if added.is_empty() {
        return Ok(None);
    }
    let pin =
        json!({"op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]});
    let removals = added.iter().map(|addition| json!({"op": "remove", "path": addition.pointer}));
    match objects.edit(served, &wanted.key, removals.chain([pin]).collect(), dry_run).await {
        Err(error) if code(&error) == Some(422) => Ok(None),
        other => other.map(Some),
    }
}
