//! Deletes the objects of the inventory that are no longer wanted, and only while they are still ours.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use kube::api::PropagationPolicy;
use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::base::object;
use tidegate_model::base::object::{ObjectId, items, text};
use tidegate_model::error::describe;
use tidegate_model::manifest::kinds;
use tidegate_model::manifest::protection::is_kept;

use super::Job;
use super::desired::owner;
use super::moves::{Receivers, Thing};
use crate::member::Item;

/// An unwanted object that is still there.
pub struct Leftover {
    pub key: ResourceKey,
    pub cause: String,
    pub kind: Delay,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Delay {
    /// It is to be deleted.
    Extra,
    /// The hub has yet to say whether another bundle may receive it.
    Heirs,
    /// Another bundle is to take it over.
    Handover,
}

impl Leftover {
    pub fn extra(key: &ResourceKey, cause: String) -> Self {
        Self { key: key.clone(), cause, kind: Delay::Extra }
    }
}

/// Prunes what is not in `wanted`, which is empty for a removal. An object stays in the record until it is gone or
/// let go of, and one that cannot be deleted does not stop the rest.
pub async fn prune(job: &mut Job<'_>, wanted: &[ResourceKey]) -> anyhow::Result<Vec<Leftover>> {
    let (mut staying, mut leaving): (Vec<Item>, Vec<Item>) = {
        let is_leaving = leaving(job, wanted);
        job.record.inventory.iter().cloned().partition(|item| !is_leaving(item))
    };
    leaving.sort_by_key(|item| Reverse(kinds::apply_rank(&item.key)));
    let (mut leftovers, mut receivers) = (Vec::new(), None);
    for item in leaving {
        let cannot = |error| Some(Leftover::extra(&item.key, format!("cannot be deleted: {}", describe(&error))));
        if let Some(leftover) = remove(job, &item, &mut receivers).await.unwrap_or_else(cannot) {
            leftovers.push(leftover);
            staying.push(item);
        }
    }
    staying.sort_by_key(|item| ObjectId::from(&item.key));
    job.record.inventory = staying;
    job.save().await?;
    Ok(leftovers)
}

/// Tells which items are to go.
pub fn leaving(job: &Job<'_>, wanted: &[ResourceKey]) -> impl Fn(&Item) -> bool + use<> {
    let (wanted, is_rollback) = (BTreeSet::from_iter(wanted.iter().map(ObjectId::from)), job.is_rollback);
    // Nobody has asked for a rollback in git, so it deletes no data, and nothing that it took over. The next
    // revision decides.
    let is_spared =
        move |item: &Item| is_rollback && (object::is_volume(&item.key) || object::is_crd(&item.key) || !item.created);
    move |item| !wanted.contains(&ObjectId::from(&item.key)) && !is_spared(item)
}

/// Why an object must stay for another bundle's sake, if it must.
pub async fn awaited(job: &Job<'_>, key: &ResourceKey, receivers: &mut Option<Receivers>) -> Option<Leftover> {
    awaited_as(job, Thing::Object(&ObjectId::from(key)), key, receivers).await
}

/// The same for anything that can move. `key` is what the status calls it.
pub async fn awaited_as(
    job: &Job<'_>,
    thing: Thing<'_>,
    key: &ResourceKey,
    receivers: &mut Option<Receivers>,
) -> Option<Leftover> {
    let stays = |kind, cause| Some(Leftover { key: key.clone(), cause, kind });
    if !job.heirs.is_empty() {
        let heirs = job.heirs.join(", ");
        return stays(Delay::Heirs, format!("stays until the hub has staged {heirs}, which may take it over"));
    }
    let receivers = match receivers {
        Some(known) => known,
        None => receivers.insert(Receivers::of(job.agent, job.name).await),
    };
    if receivers.is_behind {
        return stays(Delay::Heirs, "stays until the hub has staged the rest of a later change".into());
    }
    stays(Delay::Handover, receivers.wait_for(thing)?)
}

/// Says why the object is still there, unless it is gone or is not ours to delete.
async fn remove(job: &Job<'_>, item: &Item, receivers: &mut Option<Receivers>) -> kube::Result<Option<Leftover>> {
    let key = &item.key;
    let Some((served, live)) = job.objects.find(key).await?.filter(|(_, live)| may_delete(job, item, live)) else {
        return Ok(None);
    };
    if live["metadata"]["deletionTimestamp"].is_null() {
        if item.stranded && job.record.applied.is_some() {
            let cause =
                "is kept, as the bundle's namespace or release name has changed; take that back, or delete it by hand";
            return Ok(Some(awaited(job, key, receivers).await.unwrap_or(Leftover::extra(key, cause.into()))));
        } else if job.is_held {
            return Ok(Some(Leftover::extra(key, "waits for the window to be deleted".into())));
        } else if let Some(leftover) = awaited(job, key, receivers).await {
            return Ok(Some(leftover));
        }
        job.objects.delete(&served, key, &live, PropagationPolicy::Background, false).await?;
        tracing::info!("deleted {key}");
    }
    Ok(job.objects.get(&served, key).await?.map(|live| Leftover::extra(key, why_it_lingers(&live))))
}

pub fn why_it_lingers(live: &Value) -> String {
    let finalizers = ["/metadata/finalizers", "/spec/finalizers"].iter().flat_map(|list| items(live, list));
    match &finalizers.filter_map(Value::as_str).collect::<Vec<_>>()[..] {
        [] => "is being deleted".into(),
        finalizers => format!("is being deleted, and waits for {}", finalizers.join(", ")),
    }
}

/// Deleting a CRD deletes much more than itself. So does deleting a Namespace, which is never in an inventory.
pub fn may_delete(job: &Job<'_>, item: &Item, live: &Value) -> bool {
    owner(live) == Some(job.name)
        && (item.uid.is_empty() || item.uid == text(live, "/metadata/uid"))
        && !is_kept(live)
        && (!object::is_crd(&item.key) || job.options.delete_crd_resources == Some(true))
}
