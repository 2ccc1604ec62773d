//! The steps of deploying a revision of any style, and of cleaning up after it.

use std::collections::BTreeMap;

use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::base::object::{self, ObjectId};
use tidegate_model::describe;
use tidegate_model::manifest::chart::Chart;
use tidegate_model::manifest::{argo, kinds, order};
use tidegate_plan::member::{
    AppliedObjects, DesiredObject, Leftover, Release, Result, Revision, Trigger, inventory, unchanged,
};
use tokio::sync::Semaphore;

use crate::adopt;
use crate::context::DeployContext;
use crate::execute::{apply, chart, jobs, namespace, prune, prune_protection, release, stale_hooks};
use crate::monitor::{InSync, Known, Monitor};
use crate::observe::preconditions;
use crate::render::place;
use crate::render::revision::{FetchedRevision, applied_manifests};

/// Limits how many deployments hold all their live objects in memory at once.
static APPLYING: Semaphore = Semaphore::const_new(4);

/// Applies the revision and records it as applied. Returns its monitor. `earlier` is that of the revision before.
pub async fn deploy(
    cx: &mut DeployContext<'_>,
    fetched: &FetchedRevision,
    earlier: Option<&Monitor>,
) -> Result<Monitor> {
    let agent = cx.agent;
    let chart = fetched.payload.chart.as_ref();
    preconditions::service_account(cx).await?;
    preconditions::namespace_labels(cx).await?;
    cx.objects.forget_kinds();
    prune_protection::unprotect_after_interruption(cx).await;
    let in_sync = earlier.filter(|_| chart.is_none()).map(|it| it.in_sync(&cx.record, cx.options)).unwrap_or_default();
    cx.previous = match earlier.filter(|_| !in_sync.is_empty()) {
        // `apply_changed` adds those of the others that it needs.
        Some(earlier) => {
            earlier.manifests().filter(|(id, _)| !in_sync.contains_key(id)).map(|(id, it)| (id, it.clone())).collect()
        }
        None => applied_manifests(agent, cx.name).await?,
    };
    // An agent of 0.2.0 kept no such list.
    let had_jobs = cx.previous.keys().any(|id| id.group == "batch" && id.kind == "Job") || has_jobs(fetched);
    if let Some(applied) = cx.record.applied.as_ref().filter(|_| had_jobs) {
        cx.record.past_revisions.add(&applied.id);
    }
    cx.record.progress.take_if(|progress| progress.revision != fetched.id);
    cx.record.removed = None;
    if matches!(cx.trigger, Trigger::Rollback) {
        stale_hooks::stop(cx).await?;
    }
    let mut revision = Revision {
        id: fetched.id.clone(),
        options: cx.options.clone(),
        without_secrets: fetched.without_secrets(),
        looks_up: chart.is_some_and(|chart| chart.may_look_up_secrets()),
        decrypted: fetched.decrypted.clone(),
        ..Revision::default()
    };
    let mut masker = fetched.masker();
    cx.masker = fetched.masker();
    let begun = adopt::steps::begin(cx, fetched, &mut revision, &mut masker).await;
    let in_fleets_release = begun.map_err(|error| error.masked(&masker))?;

    let mut known = BTreeMap::new();
    let mut hooks = Vec::new();
    let objects = if let Some(chart) = chart.filter(|_| in_fleets_release.is_none()) {
        let deployed = chart::deploy(cx, chart, &fetched.overrides, &mut revision, &mut masker).await;
        deployed.map_err(|error| error.masked(&masker))?
    } else {
        let _permit = APPLYING.acquire().await;
        let mut objects = match in_fleets_release {
            Some(objects) => objects,
            None => {
                let is_ordered = |object: &Value| order::is_ordered(object) || argo::is_hook(object);
                let has_hooks = fetched.payload.objects.iter().any(is_ordered);
                let run = if has_hooks { cx.progress().run.clone() } else { String::new() };
                place::raw_revision(cx, fetched, &run).await.map_err(|error| error.masked(&masker))?
            }
        };
        hooks = objects.iter().filter(|desired| order::is_hook(&desired.object)).cloned().collect();
        objects.retain(|it| !order::is_hook(&it.object) || !cx.occasion.phases(&it.object).is_empty());
        jobs::leave_out_old(cx, &mut objects).await?;
        if !objects.is_empty() {
            namespace::prepare(cx).await?;
        }
        apply_changed(cx, objects, in_sync, &mut known).await.map_err(|error| error.masked(&masker))?
    };

    inventory::mark_stranded_volumes(&mut cx.record, cx.name, &Release::of(cx.name, cx.options), &objects);
    let applied = AppliedObjects { objects, hooks, secrets: fetched.secrets.clone() };
    agent.records.save_content(cx.name, &mut revision, &applied).await?;
    cx.record.applied = Some(revision.clone());
    cx.record.unfinished = false;
    cx.record.progress = None;
    if has_jobs(fetched) {
        cx.record.past_revisions.add(&fetched.id);
    }
    adopt::steps::note_applied(&mut cx.record);
    cx.save().await?;
    tracing::info!("applied {} objects", applied.objects.len());
    if let Err(error) = agent.records.delete_content(cx.name, Some(&revision)).await {
        tracing::warn!("cannot delete old content: {}", describe(&error));
    }
    Monitor::new(cx, &revision, applied, known).await
}

/// Applies the objects that the cluster does not have yet. Returns all but the hooks, and adds each to `known`.
async fn apply_changed(
    cx: &mut DeployContext<'_>,
    objects: Vec<DesiredObject>,
    mut in_sync: BTreeMap<ObjectId, InSync<'_>>,
    known: &mut BTreeMap<ObjectId, Known>,
) -> Result<Vec<DesiredObject>> {
    let is_in_sync = |new: &DesiredObject| in_sync.get(&new.id()).is_some_and(|old| old.applied.object == new.object);
    let skipped = unchanged::skipped(&objects, cx.occasion, is_in_sync);
    let mut all = Vec::with_capacity(objects.len());
    let mut changed = Vec::new();
    for (index, desired) in objects.into_iter().enumerate() {
        match in_sync.remove(&desired.id()) {
            Some(old) if skipped.contains(&index) => {
                known.insert(desired.id(), Known::Unchanged(Box::new(old.observation.clone())));
                all.push(DesiredObject { mutations: old.applied.mutations.clone(), ..desired });
            }
            old => {
                cx.previous.extend(old.map(|old| (desired.id(), old.applied.object.clone())));
                changed.push(desired);
            }
        }
    }
    let batch = apply::apply(cx, changed).await?;
    for (desired, written) in batch.desired.into_iter().zip(batch.written).filter(|(it, _)| !order::is_hook(&it.object))
    {
        known.insert(desired.id(), Known::Written(written));
        all.push(desired);
    }
    // A correction of drift writes them in this order.
    all.sort_by_cached_key(|desired| (kinds::apply_rank(&desired.key), desired.id()));
    Ok(all)
}

/// Records the revision as applied if it only has the same files encrypted again. To apply it could run a hook, or give a
/// chart new random values, and so restart pods. Returns whether it is such a revision.
pub async fn rename_if_same(cx: &mut DeployContext<'_>, fetched: &FetchedRevision) -> Result<bool> {
    let Some(applied) = cx.record.same_in_plain_text(&fetched.id, fetched.decrypted.as_ref()) else { return Ok(false) };
    let id = fetched.id.clone();
    let options = cx.options.clone();
    cx.record.applied = Some(Revision { id, options, without_secrets: fetched.without_secrets(), ..applied.clone() });
    if has_jobs(fetched) {
        cx.record.past_revisions.add(&fetched.id);
    }
    tracing::info!("only the encryption has changed, so nothing is applied");
    cx.save().await.map(|()| true)
}

/// Whether a rollback to it could run something again.
fn has_jobs(FetchedRevision { payload, .. }: &FetchedRevision) -> bool {
    let in_chart = |chart: &Chart| chart.mentions(&[order::HOOK]) || chart.mentions(&["batch/v1", "Job"]);
    payload.chart.as_ref().is_some_and(in_chart) || payload.objects.iter().any(|it| object::is_task(&object::key(it)))
}

/// Gives up the releases and objects that earlier revisions had and the applied one lacks. Returns what is still there.
pub async fn clean_up(cx: &mut DeployContext<'_>, desired: &[ResourceKey]) -> Result<Vec<Leftover>> {
    release::retire_old(cx).await?;
    adopt::steps::finish(cx).await?;
    prune::prune(cx, desired).await
}
