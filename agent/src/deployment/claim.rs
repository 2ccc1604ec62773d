//! Makes objects this deployment's before they are written, unless they are somebody else's.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use serde_json::{Value, json};
use tidegate::names::FIELD_MANAGER;
use tidegate::object::{self, ObjectId, items, text};
use tidegate::render::placement::Scopes;
use tidegate::runtime::Key;

use super::Job;
use super::apply::refusal;
use super::desired::{HELM_MANAGER, Wanted, owner, place_one};
use crate::Agent;
use crate::member::Item;

/// The metadata of each object, where it exists.
pub async fn look_up(job: &Job<'_>, all: &[Wanted]) -> anyhow::Result<Vec<Option<Value>>> {
    let mut found = Vec::new();
    for wanted @ Wanted { key, .. } in all {
        let live = match job.objects.served(&key.api_version, &key.kind).await? {
            Some(served) => job.objects.get(&served, key).await,
            None => job.objects.find(key).await.map(|found| found.map(|(_, live)| live)),
        };
        found.push(
            live.map_err(|error| refusal(wanted, &error))?.map(|mut live| json!({"metadata": live["metadata"].take()})),
        );
    }
    Ok(found)
}

/// Whether another deployment still counts. One that the hub no longer knows has left its objects behind.
pub fn is_ordered(agent: &Agent, deployment: &str) -> bool {
    !agent.orders.is_current() || agent.orders.get(&Key::new(&agent.hub.namespace, deployment)).is_some()
}

/// Enters the objects in the stored record. `found` is what [`look_up`] gave.
pub async fn claim(job: &mut Job<'_>, all: &[Wanted], found: &[Option<Value>]) -> anyhow::Result<()> {
    let alone = job.agent.records.claiming.lock().await;
    let held = job.agent.records.held_by_others(job.name);
    let mut inventory: BTreeMap<ObjectId, Item> =
        job.record.inventory.iter().map(|item| (ObjectId::from(&item.key), item.clone())).collect();
    // A Namespace can be shared, as it is never deleted.
    for (Wanted { key, .. }, live) in all.iter().zip(found).filter(|(wanted, _)| !object::is_namespace(&wanted.key)) {
        let id = ObjectId::from(key);
        if let Some(holder) = held.get(&id).filter(|holder| is_ordered(job.agent, holder)) {
            bail!("{key} belongs to the bundle {holder}; it can be taken over once that one is deployed without it");
        }
        let item = inventory.entry(id).or_default();
        item.key = key.clone();
        let Some(live) = live else {
            (item.uid, item.created) = (String::new(), true);
            continue;
        };
        let uid = text(live, "/metadata/uid");
        let is_ours = owner(live).is_some() || is_our_hook(live) || uid == item.uid;
        ensure!(
            is_ours || job.options.helm.take_ownership == Some(true),
            "{key} exists and was not deployed by Tidegate; to adopt it, set `helm: {{takeOwnership: true}}` in fleet.yaml"
        );
        item.created &= uid == item.uid || (item.uid.is_empty() && is_ours);
        item.uid = uid.into();
    }
    (job.record.inventory, job.record.unfinished) = (inventory.into_values().collect(), true);
    job.save().await?;
    drop(alone);
    for (wanted, live) in all.iter().zip(found).filter_map(|(wanted, live)| Some((wanted, live.as_ref()?))) {
        hand_over(job, wanted, live).await?;
    }
    Ok(())
}

/// Marks what a chart's hooks create. Helm looks after those objects, so they are in no inventory.
const HOOK_OF: &str = "tidegate.io/hook-of";

fn is_our_hook(live: &Value) -> bool {
    !live["metadata"]["labels"][HOOK_OF].is_null()
}

/// Helm deletes whatever has a hook's name before it creates the hook, so that must not be somebody else's.
pub async fn check_hooks(job: &Job<'_>, hooks: &mut [Value], own_kinds: &Scopes) -> anyhow::Result<()> {
    let held = job.agent.records.held_by_others(job.name);
    for hook in hooks.iter_mut().filter(|hook| !crate::helm::is_test(hook)) {
        // A hook of a kind that the cluster lacks so far can replace nothing.
        if let Ok(key) = place_one(job, &mut hook.clone(), job.options, own_kinds).await {
            if let Some(holder) = held.get(&ObjectId::from(&key)).filter(|holder| is_ordered(job.agent, holder)) {
                bail!("the hook {key} would replace an object of the bundle {holder}; rename it");
            }
            let is_foreign =
                job.objects.find(&key).await?.is_some_and(|(_, live)| owner(&live).is_none() && !is_our_hook(&live));
            ensure!(
                !is_foreign || job.options.helm.take_ownership == Some(true),
                "the hook {key} would replace an object that Tidegate did not deploy; rename it, or set helm.takeOwnership"
            );
        }
        hook["metadata"]["labels"][HOOK_OF] = job.name.into();
    }
    Ok(())
}

/// When a bundle changes between a chart and another style, the fields that the old manager applied go to the new
/// one. Otherwise a field that is later dropped from git would stay for ever.
async fn hand_over(job: &Job<'_>, wanted: &Wanted, live: &Value) -> anyhow::Result<()> {
    let (old, new) = if wanted.by_helm { (FIELD_MANAGER, HELM_MANAGER) } else { (HELM_MANAGER, FIELD_MANAGER) };
    let is_of = |entry: &Value, manager: &str| {
        entry["manager"] == manager
            && (manager == HELM_MANAGER || entry["operation"] == "Apply")
            && entry["subresource"].is_null()
    };
    let entries = items(live, "/metadata/managedFields");
    let Some(mut merged) =
        entries.iter().find(|entry| is_of(entry, old) && owner(live).is_some_and(|owner| !owner.is_empty())).cloned()
    else {
        return Ok(());
    };
    entries
        .iter()
        .filter(|entry| is_of(entry, new) || is_of(entry, old))
        .for_each(|entry| json_patch::merge(&mut merged, entry));
    (merged["manager"], merged["operation"]) = (new.into(), "Apply".into());
    let entries: Vec<&Value> =
        entries.iter().filter(|entry| !is_of(entry, old) && !is_of(entry, new)).chain([&merged]).collect();
    let patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"], "managedFields": entries}});
    if let Some(served) = job.objects.served(&wanted.key.api_version, &wanted.key.kind).await? {
        job.objects.merge(&served, &wanted.key, &patch).await.map_err(|error| refusal(wanted, &error))?;
    }
    Ok(())
}

/// Records the UIDs of objects that are now known to exist.
pub async fn note_uids<'a>(
    job: &mut Job<'_>,
    written: impl Iterator<Item = (&'a Wanted, &'a Value)>,
) -> anyhow::Result<()> {
    let uids: BTreeMap<ObjectId, &str> =
        written.map(|(wanted, live)| (ObjectId::from(&wanted.key), text(live, "/metadata/uid"))).collect();
    for item in &mut job.record.inventory {
        if let Some(uid) = uids.get(&ObjectId::from(&item.key)) {
            item.uid = (*uid).into();
        }
    }
    job.save().await
}
