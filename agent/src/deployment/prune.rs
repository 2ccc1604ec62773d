//! Deletes the objects of the inventory that are no longer wanted, and only while they are still ours.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde_json::Value;
use tidegate::api::ResourceKey;
use tidegate::object::{self, ObjectId, items, text};
use tidegate::render::kinds;
use tidegate::runtime::connect::describe;

use super::Job;
use super::desired::owner;
use crate::member::Item;

pub const RESOURCE_POLICY: &str = "helm.sh/resource-policy";
/// Says that the agent, and not a user, set the resource policy, so that Helm would leave the deleting to it.
pub const SHIELDED: &str = "tidegate.io/shielded";

/// An unwanted object that is still there.
pub struct Leftover {
    pub key: ResourceKey,
    pub cause: String,
}

/// Prunes what is not in `wanted`, which is empty for a removal. An object stays in the record until it is gone or
/// let go of, and one that cannot be deleted does not stop the rest.
pub async fn prune(job: &mut Job<'_>, wanted: &[ResourceKey]) -> anyhow::Result<Vec<Leftover>> {
    let wanted: BTreeSet<ObjectId> = wanted.iter().map(ObjectId::from).collect();
    // Nobody has asked for a rollback in git, so it deletes no data. The next revision decides.
    let is_spared =
        |item: &Item| job.is_rollback && (item.key.kind == "PersistentVolumeClaim" || object::is_crd(&item.key));
    let (mut staying, mut leaving): (Vec<Item>, Vec<Item>) = job
        .record
        .inventory
        .iter()
        .cloned()
        .partition(|item| wanted.contains(&ObjectId::from(&item.key)) || is_spared(item));
    leaving.sort_by_key(|item| Reverse(kinds::apply_rank(&item.key)));
    let mut leftovers = Vec::new();
    for item in leaving {
        if job.is_held {
            leftovers.push(Leftover { key: item.key.clone(), cause: "waits for the window to be deleted".into() });
            staying.push(item);
        } else if let Some(cause) =
            remove(job, &item).await.unwrap_or_else(|error| Some(format!("cannot be deleted: {}", describe(&error))))
        {
            leftovers.push(Leftover { key: item.key.clone(), cause });
            staying.push(item);
        }
    }
    staying.sort_by_key(|item| ObjectId::from(&item.key));
    job.record.inventory = staying;
    job.save().await?;
    Ok(leftovers)
}

/// Says why the object is still there, unless it is gone or is not ours to delete.
async fn remove(job: &Job<'_>, item: &Item) -> kube::Result<Option<String>> {
    let Some((served, live)) = job.objects.find(&item.key).await?.filter(|(_, live)| may_delete(job, item, live))
    else {
        return Ok(None);
    };
    if live["metadata"]["deletionTimestamp"].is_null() {
        job.objects.delete(&served, &item.key, &live).await?;
    }
    let Some(live) = job.objects.get(&served, &item.key).await? else { return Ok(None) };
    let finalizers: Vec<&str> = items(&live, "/metadata/finalizers").iter().filter_map(Value::as_str).collect();
    Ok(Some(match &finalizers[..] {
        [] => "is being deleted".into(),
        _ => format!("is being deleted, and waits for {}", finalizers.join(", ")),
    }))
}

/// Deleting a CRD deletes much more than itself. So does deleting a Namespace, which is never in an inventory.
pub fn may_delete(job: &Job<'_>, item: &Item, live: &Value) -> bool {
    let annotations = &live["metadata"]["annotations"];
    let is_kept =
        annotations[RESOURCE_POLICY].as_str().is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"));
    owner(live) == Some(job.name)
        && (item.uid.is_empty() || item.uid == text(live, "/metadata/uid"))
        && (!is_kept || !annotations[SHIELDED].is_null())
        && (!object::is_crd(&item.key) || job.options.delete_crd_resources == Some(true))
}
