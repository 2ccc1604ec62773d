//! Deletes the objects of the inventory that are no longer desired, as far as the planner allows.

use std::collections::BTreeSet;

use tidegate_api::ResourceKey;
use tidegate_model::base::object::is_volume;
use tidegate_plan::member::{
    Cause, Deletion, Item, Leftover, PruneAction, PruneContext, Receivers, Result, Seen, WaitReason, plan,
};

use super::fields;
use crate::context::DeployContext;
use crate::member::ObjectApi;
use crate::observe;

/// The items that a prune would look at. `desired` is empty for a removal.
pub fn departing(cx: &DeployContext<'_>, desired: &[ResourceKey]) -> Vec<Item> {
    plan::departing(&cx.record.inventory, desired, &cx.for_deletion(&Seen::NOT_READ))
}

/// Returns what is still there. An object that cannot be deleted stays in the inventory, and does not stop the rest.
pub async fn prune(cx: &mut DeployContext<'_>, desired: &[ResourceKey]) -> Result<Vec<Leftover>> {
    let departing = departing(cx, desired);
    // A kept claim is looked at again and again, and is judged by itself.
    if departing.iter().any(|item| !is_volume(&item.key)) {
        cx.bound_claims = observe::volumes::bound_claims(cx.agent).await;
    }
    let mut receivers = Seen::NOT_READ;
    let mut leftovers = Vec::new();
    let mut forgotten = BTreeSet::new();
    let mut wave_being_deleted = None;
    // Each kind is read just before its turn, since deleting one kind can change objects of the next.
    for items in departing.chunk_by(is_same_turn) {
        let observed = observe::live::of_items(cx, items).await;
        let plan = |receivers: &Seen<Receivers>| {
            plan::prune(&observed.items, &PruneContext { wave_being_deleted, ..cx.for_deletion(receivers) })
        };
        let mut actions = plan(&receivers);
        if actions.iter().any(PruneAction::needs_observation) {
            receivers = observe::receivers::of(cx.agent, cx.name).await;
            actions = plan(&receivers);
        }
        for action in actions {
            match action {
                PruneAction::Report(leftover) => leftovers.push(leftover),
                PruneAction::Forget(key) => _ = forgotten.insert(key),
                PruneAction::Release(key) => match fields::release(&observed.apis[&key]).await {
                    Ok(()) => _ = forgotten.insert(key),
                    Err(error) => leftovers.push(Leftover { key, reason: failed(error) }),
                },
                PruneAction::Delete(deletion) => match delete(&observed.apis[&deletion.key], &deletion).await {
                    Ok(None) => _ = forgotten.insert(deletion.key),
                    Ok(Some(reason)) => leftovers.push(Leftover { key: deletion.key, reason }),
                    Err(error) => leftovers.push(Leftover { key: deletion.key, reason: failed(error) }),
                },
            }
        }
        // A claim is in use until the pods of any wave are gone.
        let is_going = |left: &Leftover| matches!(left.reason, WaitReason::Terminating { .. }) && !is_volume(&left.key);
        if leftovers.iter().any(is_going) {
            wave_being_deleted.get_or_insert(items[0].wave);
        }
    }
    cx.record.inventory.retain(|item| !forgotten.contains(&item.key));
    cx.save().await?;
    Ok(leftovers)
}

fn is_same_turn(one: &Item, other: &Item) -> bool {
    one.key.kind == other.key.kind && one.wave == other.wave
}

/// Returns why the object is still there, unless it is gone.
async fn delete(api: &ObjectApi, deletion: &Deletion) -> kube::Result<Option<WaitReason>> {
    api.delete(deletion).await?;
    tracing::info!("deleted {}", deletion.key);
    Ok(api.get().await?.as_ref().map(WaitReason::terminating))
}

pub fn failed(error: kube::Error) -> WaitReason {
    WaitReason::Unknown(Cause::Failed(error.into()))
}
