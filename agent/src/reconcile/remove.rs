//! The steps of removing a deployment.

use tidegate_api::ResourceKey;
use tidegate_model::base::object::ObjectId;
use tidegate_plan::member::{
    DesiredObject, Item, Leftover, Occasion, Record, RemovalPlan, RemovalState, Result, Revision, Seen, WaitReason,
    WithContext, plan,
};

use super::deploy::clean_up;
use crate::context::DeployContext;
use crate::execute::{apply, namespace, prune_protection, release};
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

    let advice = format!("(`tidegate cluster remove-orphan CLUSTER {} --no-hooks` goes on)", cx.name);
    let last = cx.record.applied.clone().or(cx.record.removed.clone()).filter(|_| removal.uninstalls);
    let hooks = hooks_of(cx, last.as_ref()).await?;
    let mut record = removal.record;
    if !hooks.is_empty() {
        if cx.record.applied.is_some() {
            run_hooks(cx, &hooks, Occasion::BeforeRemoval, &advice).await?;
        }
        record = Record { inventory: cx.record.inventory.clone(), progress: cx.record.progress.clone(), ..record };
    }
    cx.record = Record { removed: last.filter(|_| !hooks.is_empty()), ..record };
    cx.save().await?;
    if removal.uninstalls && !cx.record.releases.is_empty() {
        cx.bound_claims = observe::volumes::bound_claims(cx.agent).await;
        release::uninstall(cx, &receivers).await.context(format!("cannot uninstall the release {advice}"))?;
    }
    let later = hooks.iter().filter(|hook| !Occasion::AfterRemoval.phases(&hook.object).is_empty());
    let later: Vec<ResourceKey> = later.map(|hook| hook.key.clone()).collect();
    let mut leftovers = clean_up(cx, &later).await?;
    if !later.is_empty() && leftovers.iter().all(Leftover::is_kept_volume) {
        run_hooks(cx, &hooks, Occasion::AfterRemoval, &advice).await?;
        leftovers = clean_up(cx, &[]).await?;
    }
    if leftovers.iter().all(Leftover::is_kept_volume) {
        leftovers.extend(finish(cx, removal.cleans_namespace).await?);
    }
    Ok(leftovers)
}

/// The hooks of a bundle that is not a chart. If the member's copy of them is lost, the removal goes on without.
async fn hooks_of(cx: &DeployContext<'_>, revision: Option<&Revision>) -> Result<Vec<DesiredObject>> {
    let Some(revision) = revision.filter(|revision| revision.release.is_empty()) else { return Ok(Vec::new()) };
    match cx.agent.records.content(cx.name, revision).await {
        Err(error) if error.is_transient() => Err(error),
        content => Ok(content.unwrap_or_default().hooks),
    }
}

async fn run_hooks(cx: &mut DeployContext<'_>, all: &[DesiredObject], occasion: Occasion, advice: &str) -> Result<()> {
    let due: Vec<DesiredObject> =
        all.iter().filter(|hook| !occasion.phases(&hook.object).is_empty()).cloned().collect();
    if !due.is_empty() {
        cx.occasion = occasion;
        cx.progress();
        apply::apply(cx, due).await.context(format!("the removal stops at a hook {advice}"))?;
    }
    Ok(())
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
