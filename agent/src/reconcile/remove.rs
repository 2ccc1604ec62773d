//! The steps of removing a deployment.

use tidegate_model::base::object::ObjectId;
use tidegate_plan::member::{
    Item, Leftover, Record, RemovalPlan, RemovalState, Result, Seen, WaitReason, WithContext, plan,
};

use super::deploy::clean_up;
use crate::context::DeployContext;
use crate::execute::{namespace, prune_protection, release};
use crate::observe;

/// Returns what is still there.
pub async fn remove(cx: &mut DeployContext<'_>, skips_hooks: bool) -> Result<Vec<Leftover>> {
    prune_protection::unprotect_after_interruption(cx).await;
    let items = observe::live::of_items(cx, &cx.record.inventory).await.items;
    let mut own_releases = cx.record.releases.clone();
    own_releases.retain(|release| release::is_ours_alone(cx, release));
    let state = RemovalState { record: &cx.record, items: &items, own_releases: &own_releases, skips_hooks };
    let mut receivers = Seen::NOT_READ;
    let mut plan = plan::removal(&state, &cx.for_deletion(&receivers))?;
    if plan.needs_observation() {
        receivers = observe::receivers::of(cx.agent, cx.name).await;
        plan = plan::removal(&state, &cx.for_deletion(&receivers))?;
    }
    drop(items);
    let removal = match plan {
        RemovalPlan::Wait(leftovers) => return Ok(leftovers),
        RemovalPlan::Proceed(removal) => *removal,
    };

    cx.record = removal.record;
    cx.save().await?;
    if removal.uninstalls && !cx.record.releases.is_empty() {
        cx.bound_claims = observe::volumes::bound_claims(cx.agent).await;
        release::uninstall(cx, &receivers).await.context(format!(
            "cannot uninstall the release (`tidegate cluster remove-orphan CLUSTER {} --no-hooks` goes on)",
            cx.name
        ))?;
    }
    let mut leftovers = clean_up(cx, &[]).await?;
    if leftovers.iter().all(Leftover::is_kept_volume) {
        leftovers.extend(finish(cx, removal.cleans_namespace).await?);
    }
    Ok(leftovers)
}

/// Forgets all but the kept volumes, which the Cluster then lists as an orphan. Returns the namespace if it waits.
async fn finish(cx: &mut DeployContext<'_>, cleans_namespace: bool) -> Result<Option<Leftover>> {
    namespace::remove_metadata(cx).await?;
    let mut kept = cx.record.inventory.clone();
    if !kept.is_empty() {
        cx.agent.records.delete_content(cx.name, None).await?;
    }
    cx.record = Record::after_removal(kept.clone(), cx.options);
    cx.save().await?;
    let namespace = if cleans_namespace { namespace::clean_up(cx).await? } else { None };
    if let Some(Leftover { key, reason: WaitReason::KeptVolume { uid } }) = namespace.clone() {
        kept.push(Item { key, uid, ..Item::default() });
        kept.sort_by_key(|item| ObjectId::from(&item.key));
        cx.record = Record::after_removal(kept, cx.options);
        cx.save().await?;
    }
    Ok(namespace)
}
