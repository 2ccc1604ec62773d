//! Deletes the objects of the inventory that are no longer desired, as far as the planner allows.

use std::collections::BTreeSet;

use tidegate_api::ResourceKey;
use tidegate_model::base::object::is_volume;
use tidegate_plan::member::{Cause, Deletion, Item, Leftover, PruneAction, Result, Seen, WaitReason, plan};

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
    // Each kind is read just before its turn, since deleting one kind can change objects of the next.
    for items in departing.chunk_by(is_same_kind) {
        let observed = observe::live::of_items(cx, items).await;
        let mut actions = plan::prune(&observed.items, &cx.for_deletion(&receivers));
        if actions.iter().any(PruneAction::needs_observation) {
            receivers = observe::receivers::of(cx.agent, cx.name).await;
            actions = plan::prune(&observed.items, &cx.for_deletion(&receivers));
        }
        for action in actions {
            match action {
                PruneAction::Report(leftover) => leftovers.push(leftover),
                PruneAction::Forget(key) => _ = forgotten.insert(key),
                PruneAction::Delete(deletion) => match delete(&observed.apis[&deletion.key], &deletion).await {
                    Ok(None) => _ = forgotten.insert(deletion.key),
                    Ok(Some(reason)) => leftovers.push(Leftover { key: deletion.key, reason }),
                    Err(error) => leftovers.push(Leftover { key: deletion.key, reason: failed(error) }),
                },
            }
        }
    }
    cx.record.inventory.retain(|item| !forgotten.contains(&item.key));
    cx.save().await?;
    Ok(leftovers)
}

fn is_same_kind(one: &Item, other: &Item) -> bool {
    one.key.kind == other.key.kind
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
