//! How a deployment's inventory changes as its objects are claimed and written.

use std::collections::BTreeMap;

use serde_json::Value;
use tidegate_model::base::object::{self, ObjectId};
use tidegate_model::compare;
use tidegate_model::manifest::order;

use super::desired::{DesiredObject, owner, uid};
use super::record::{Item, Record, Release};

/// The inventory with these objects in it, each given with its live state. A Namespace is never listed.
pub fn with_claimed<'a>(
    inventory: &[Item],
    claimed: impl IntoIterator<Item = (&'a DesiredObject, Option<&'a Value>)>,
) -> Vec<Item> {
    let mut items: BTreeMap<ObjectId, Item> =
        inventory.iter().map(|item| (ObjectId::from(&item.key), item.clone())).collect();
    // A removal lists the Namespace that it has kept for its claims. The bundle is back, so that is over.
    items.retain(|_, item| !object::is_namespace(&item.key));
    for (desired, live) in claimed {
        if object::is_namespace(&desired.key) {
            continue;
        }
        let item = items.entry(desired.id()).or_default();
        item.key = desired.key.clone();
        item.stranded = false;
        item.wave = order::wave(&desired.object);
        item.created = match live {
            None => true,
            // Without a UID, an earlier attempt was interrupted, and the label shows that it made the object.
            Some(live) if item.uid.is_empty() => item.created && owner(live).is_some(),
            Some(live) => item.created && item.uid == uid(live),
        };
        set_uid(item, live.map_or("", uid));
        if compare::has_keys(&item.key) && live.is_none() {
            item.spared_keys = Some(Vec::new());
        }
    }
    items.into_values().collect()
}

/// Notes the UID and generation of an object that is known to exist.
pub fn note_written(inventory: &mut [Item], desired: &DesiredObject, live: &Value) {
    let id = desired.id();
    if let Ok(index) = inventory.binary_search_by(|item| ObjectId::from(&item.key).cmp(&id)) {
        set_uid(&mut inventory[index], uid(live));
        inventory[index].generation = live["metadata"]["generation"].as_i64();
    }
}

/// Notes which keys a ConfigMap or a Secret has beyond its manifest. Those of the first look are spared while they last.
pub fn note_foreign_keys(inventory: &mut [Item], id: &ObjectId, keys: &[String]) {
    if let Ok(index) = inventory.binary_search_by(|item| ObjectId::from(&item.key).cmp(id)) {
        inventory[index].spared_keys.get_or_insert_with(|| keys.to_vec()).retain(|key| keys.contains(key));
    }
}

fn set_uid(item: &mut Item, uid: &str) {
    if item.uid != uid {
        item.job_state = None;
        item.uid = uid.into();
    }
}

/// Marks the volumes that a change of namespace or release name leaves behind, so that no prune deletes them. One
/// typo in fleet.yaml is enough to cause such a change.
pub fn mark_stranded_volumes(record: &mut Record, deployment: &str, release: &Release, desired: &[DesiredObject]) {
    let applied = record.applied.as_ref().map(|revision| Release::of(deployment, &revision.options));
    let is_other_release = applied.iter().chain(&record.releases).any(|earlier| earlier != release);
    // If raw YAML was never applied in full, only its objects show which namespace it went to.
    let is_former_namespace = |namespace: &str| {
        applied.is_none() && !namespace.is_empty() && desired.iter().all(|object| object.key.namespace != namespace)
    };
    for item in &mut record.inventory {
        let is_dropped_volume = object::is_volume(&item.key) && desired.iter().all(|object| object.key != item.key);
        item.stranded |= is_dropped_volume && (is_other_release || is_former_namespace(&item.key.namespace));
    }
}
