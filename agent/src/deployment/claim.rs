//! Makes objects this deployment's before they are written, unless they are somebody else's.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{bail, ensure};
use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::Key;
use tidegate_model::base::names::FIELD_MANAGER;
use tidegate_model::base::object;
use tidegate_model::base::object::{ObjectId, text};
use tidegate_model::manifest::placement::Scopes;

use super::Job;
use super::adopt::marks;
use super::apply::refusal;
use super::desired::{DesiredObject, HELM_MANAGER, owner, place_one};
use super::moves::{Thing, still_wants};
use crate::member::{Item, managers};

/// Each object, where it exists.
pub async fn look_up(job: &Job<'_>, all: &[DesiredObject]) -> anyhow::Result<Vec<Option<Value>>> {
    let mut found = Vec::new();
    for wanted @ DesiredObject { key, .. } in all {
        let live = match job.objects.served(&key.api_version, &key.kind).await? {
            Some(served) => job.objects.get(&served, key).await,
            None => job.objects.find(key).await.map(|found| found.map(|(_, live)| live)),
        };
        found.push(live.map_err(|error| refusal(wanted, &error))?);
    }
    Ok(found)
}

/// The other deployments that hold an object and still count. One that the hub no longer knows has left it behind.
pub fn holders(job: &Job<'_>, id: &ObjectId) -> Vec<String> {
    let agent = job.agent;
    let mut holders = agent.records.holders(job.name, id);
    holders
        .retain(|name| !agent.orders.is_current() || agent.orders.get(&Key::new(&agent.hub.namespace, name)).is_some());
    holders
}

/// Fails if some object is somebody else's. `found` is what [`look_up`] gave.
pub async fn check(job: &mut Job<'_>, all: &mut [DesiredObject], found: &[Option<Value>]) -> anyhow::Result<()> {
    let known: BTreeSet<&str> = job.record.inventory.iter().map(|item| item.uid.as_str()).collect();
    // A Namespace can be shared, as it is never pruned.
    for (wanted, live) in all.iter_mut().zip(found).filter(|(wanted, _)| !object::is_namespace(&wanted.key)) {
        let (key, id) = (&wanted.key, ObjectId::from(&wanted.key));
        let live = live.as_ref();
        if live.and_then(owner) == Some(job.name) {
            continue;
        }
        for holder in holders(job, &id) {
            if !still_wants(job.agent, &holder, Thing::Object(&id)).await {
                let order = job.agent.orders.get(&Key::new(&job.agent.hub.namespace, &holder));
                let is_suspended =
                    order.is_some_and(|order| order.status.as_ref().is_some_and(|status| !status.suspended.is_empty()));
                job.is_blocked |= is_suspended;
                ensure!(
                    !is_suspended,
                    "{key} cannot be taken over while the bundle {holder} is suspended on the member"
                );
                continue;
            }
            // An older revision, as in a rollback, does not take back what the newest has given away.
            wanted.is_given = !still_wants(job.agent, job.name, Thing::Object(&id)).await;
            if !wanted.is_given {
                job.is_blocked = true;
                bail!(
                    "{key} belongs to the bundle {holder}; take it out of one of the two, and delete a folder that is left empty"
                );
            }
        }
        let is_foreign =
            live.is_some_and(|live| is_foreign(job, key, live) && !known.contains(text(live, "/metadata/uid")));
        ensure!(
            !is_foreign || wanted.is_given || job.options.helm.take_ownership == Some(true),
            "{key} exists and was not deployed by Tidegate; to adopt it, set `helm: {{takeOwnership: true}}` in fleet.yaml"
        );
    }
    Ok(())
}

/// Enters the objects in the stored record.
pub async fn claim(job: &mut Job<'_>, all: &mut [DesiredObject], found: &[Option<Value>]) -> anyhow::Result<()> {
    let agent = job.agent;
    let alone = agent.records.claiming.lock().await;
    check(job, all, found).await?;
    let mut inventory: BTreeMap<ObjectId, Item> =
        job.record.inventory.iter().map(|item| (ObjectId::from(&item.key), item.clone())).collect();
    let ours = || all.iter().zip(found).filter(|(wanted, _)| !wanted.is_given);
    for (DesiredObject { key, .. }, live) in ours().filter(|(wanted, _)| !object::is_namespace(&wanted.key)) {
        let item = inventory.entry(ObjectId::from(key)).or_default();
        (item.key, item.stranded) = (key.clone(), false);
        let uid = live.as_ref().map_or("", |live| text(live, "/metadata/uid"));
        item.created = live
            .as_ref()
            .is_none_or(|live| item.created && (uid == item.uid || (item.uid.is_empty() && owner(live).is_some())));
        item.ending.take_if(|_| uid != item.uid);
        item.uid = uid.into();
    }
    (job.record.inventory, job.record.unfinished) = (inventory.into_values().collect(), true);
    job.save().await?;
    drop(alone);
    for (wanted, live) in ours().filter_map(|(wanted, live)| Some((wanted, live.as_ref()?))) {
        hand_over(job, wanted, live).await.map_err(|error| refusal(wanted, &error))?;
    }
    if let Some(DesiredObject { key, .. }) = all.iter().find(|wanted| object::is_job(&wanted.key))
        && let Some(served) = job.objects.served(&key.api_version, &key.kind).await?
    {
        job.job_watch.insert(agent.watches.join(&served, None, job.name)).catch_up().await;
    }
    Ok(())
}

/// Marks what a chart's hooks create. Helm looks after those objects, so they are in no inventory.
pub const HOOK_OF: &str = "tidegate.io/hook-of";

/// Whether neither a deployment, nor a hook of one, nor the release that is being adopted has made the object.
fn is_foreign(job: &Job<'_>, key: &ResourceKey, live: &Value) -> bool {
    let is_fleets = job.legacy.as_ref().is_some_and(|legacy| legacy.owns(job.name, key, live));
    owner(live).is_none() && live["metadata"]["labels"][HOOK_OF].is_null() && !is_fleets
}

/// Helm deletes whatever has a hook's name before it creates the hook, so that must not be somebody else's.
pub async fn check_hooks(job: &Job<'_>, hooks: &mut [Value], own_kinds: &Scopes) -> anyhow::Result<()> {
    for hook in hooks.iter_mut().filter(|hook| !tidegate_model::manifest::chart::is_test(hook)) {
        // A hook of a kind that the cluster lacks so far can replace nothing.
        if let Ok(key) = place_one(job, &mut hook.clone(), job.options, own_kinds).await {
            if let Some(holder) = holders(job, &ObjectId::from(&key)).first() {
                bail!("the hook {key} would replace an object of the bundle {holder}; rename it");
            }
            let is_foreign = job.objects.find(&key).await?.is_some_and(|(_, live)| is_foreign(job, &key, &live));
            ensure!(
                !is_foreign || job.options.helm.take_ownership == Some(true),
                "the hook {key} would replace an object that Tidegate did not deploy; rename it, or set helm.takeOwnership"
            );
        }
        hook["metadata"]["labels"][HOOK_OF] = job.name.into();
    }
    Ok(())
}

/// When a bundle comes from Fleet, or changes between a chart and another style, the fields that the old manager
/// applied go to the new one. Otherwise a field that is later dropped from git would stay for ever.
async fn hand_over(job: &Job<'_>, wanted: &DesiredObject, live: &Value) -> kube::Result<()> {
    let key = &wanted.key;
    if let Some(legacy) = job.legacy.as_ref().filter(|legacy| legacy.owns(job.name, key, live)) {
        marks::take(job, legacy, wanted, live).await?;
    }
    let (old, new) = if wanted.by_helm { (FIELD_MANAGER, HELM_MANAGER) } else { (HELM_MANAGER, FIELD_MANAGER) };
    let is_old = |entry: &Value| managers::is_of(entry, old) && (old == HELM_MANAGER || entry["operation"] == "Apply");
    if owner(live).is_some_and(|owner| !owner.is_empty())
        && let Some(served) = job.objects.served(&key.api_version, &key.kind).await?
    {
        managers::rewrite(&job.objects, &served, key, live, |entries| managers::fold(entries, is_old, new)).await?;
    }
    Ok(())
}

/// Records the UIDs and generations of objects that are now known to exist.
pub async fn note_written<'a>(
    job: &mut Job<'_>,
    written: impl Iterator<Item = (&'a DesiredObject, &'a Value)>,
) -> anyhow::Result<()> {
    let written: BTreeMap<ObjectId, &Value> =
        written.map(|(wanted, live)| (ObjectId::from(&wanted.key), live)).collect();
    for item in &mut job.record.inventory {
        if let Some(live) = written.get(&ObjectId::from(&item.key)).filter(|live| !live.is_null()) {
            item.ending.take_if(|_| item.uid != text(live, "/metadata/uid"));
            item.uid = text(live, "/metadata/uid").into();
            item.generation = live["metadata"]["generation"].as_i64();
        }
    }
    job.save().await
}
