//! Deletes the objects of the inventory that are no longer wanted, and only while they are still ours.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde_json::Value;
use tidegate::api::{Options, ResourceKey};
use tidegate::object::{self, ObjectId, items, text};
use tidegate::render::kinds;
use tidegate::runtime::connect::describe;

use super::desired::owner;
use crate::Agent;
use crate::member::{Item, Record};

/// An unwanted object that is still there.
pub struct Leftover {
    pub key: ResourceKey,
    pub cause: String,
}

/// Prunes what is not in `wanted`, which is empty for a removal. An object stays in the record until it is gone or
/// let go of, and one that cannot be deleted does not stop the rest.
pub async fn prune(
    agent: &Agent,
    name: &str,
    options: &Options,
    wanted: &[ResourceKey],
    record: &mut Record,
) -> anyhow::Result<Vec<Leftover>> {
    let wanted_ids: BTreeSet<ObjectId> = wanted.iter().map(ObjectId::from).collect();
    let (mut staying, mut leaving): (Vec<Item>, Vec<Item>) =
        record.inventory.iter().cloned().partition(|item| wanted_ids.contains(&ObjectId::from(&item.key)));
    if leaving.is_empty() {
        return Ok(Vec::new());
    }
    if record.applied.is_none() && options.keep_resources == Some(true) {
        leaving.clear();
    }
    leaving.sort_by_key(|item| Reverse(kinds::apply_rank(&item.key)));

    let mut in_use: BTreeSet<String> =
        agent.records.held_by_others(name).into_keys().chain(wanted_ids).map(|id| id.namespace).collect();
    in_use.insert(agent.records.home.clone());
    let mut leftovers = Vec::new();
    for item in leaving {
        let step =
            if is_protected(&item, options, &in_use) { Ok(Step::Kept) } else { remove(agent, name, &item).await };
        let cause = match step {
            Ok(Step::Gone) => continue,
            Ok(Step::Kept) => {
                // Deleting its namespace would take it along.
                in_use.insert(item.key.namespace);
                continue;
            }
            Ok(Step::Going(cause)) => cause,
            Err(error) => format!("cannot be deleted: {}", describe(&error)),
        };
        leftovers.push(Leftover { key: item.key.clone(), cause });
        staying.push(item);
    }
    staying.sort_by_key(|item| ObjectId::from(&item.key));
    record.inventory = staying;
    agent.records.save(name, record).await?;
    Ok(leftovers)
}

/// Deleting a CRD or a Namespace deletes much more than itself.
fn is_protected(item: &Item, options: &Options, namespaces_in_use: &BTreeSet<String>) -> bool {
    (object::is_crd(&item.key) && options.delete_crd_resources != Some(true))
        || (object::is_namespace(&item.key) && (!item.created || namespaces_in_use.contains(&item.key.name)))
}

enum Step {
    Gone,
    /// It stays on the cluster, and is no longer ours.
    Kept,
    Going(String),
}

async fn remove(agent: &Agent, name: &str, item: &Item) -> kube::Result<Step> {
    let Some(served) = agent.objects.served_in_any_version(&item.key).await? else { return Ok(Step::Gone) };
    let Some(live) = agent.objects.get(&served, &item.key).await? else { return Ok(Step::Gone) };
    if !is_ours_to_delete(name, item, &live) {
        return Ok(Step::Kept);
    }
    if live["metadata"]["deletionTimestamp"].is_null() {
        agent.objects.delete(&served, &item.key, &live).await?;
    }
    let Some(live) = agent.objects.get(&served, &item.key).await? else { return Ok(Step::Gone) };
    let finalizers: Vec<&str> = items(&live, "/metadata/finalizers").iter().filter_map(Value::as_str).collect();
    Ok(Step::Going(match &finalizers[..] {
        [] => "is being deleted".into(),
        _ => format!("is being deleted, and waits for {}", finalizers.join(", ")),
    }))
}

fn is_ours_to_delete(name: &str, item: &Item, live: &Value) -> bool {
    owner(live) == Some(name)
        && (item.uid.is_empty() || item.uid == text(live, "/metadata/uid"))
        && !text(live, "/metadata/annotations/helm.sh~1resource-policy").trim().eq_ignore_ascii_case("keep")
}
