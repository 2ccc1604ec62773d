//! The steps of removing a deployment.

use tidegate_plan::member::{Leftover, Record, RemovalPlan, RemovalState, Result, Seen, WithContext, plan};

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
    if removal.uninstalls {
        release::uninstall(cx, &receivers).await.context(format!(
            "cannot uninstall the release (`tidegate cluster remove-orphan CLUSTER {} --no-hooks` goes on)",
            cx.name
        ))?;
    }
    let mut leftovers = clean_up(cx, &[]).await?;
    if leftovers.is_empty() {
        namespace::remove_metadata(cx).await?;
        cx.record = Record::default();
        cx.save().await?;
        if removal.cleans_namespace {
            leftovers.extend(namespace::clean_up(cx).await?);
        }
    }
    Ok(leftovers)
}
