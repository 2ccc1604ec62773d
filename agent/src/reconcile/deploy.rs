//! The steps of deploying a revision of any style, and of cleaning up after it.

use tidegate_api::ResourceKey;
use tidegate_model::base::secrets::Masker;
use tidegate_model::describe;
use tidegate_plan::member::{AppliedObjects, Leftover, Release, Result, Revision, inventory};
use tokio::sync::Semaphore;

use crate::adopt;
use crate::context::DeployContext;
use crate::execute::{apply, chart, namespace, prune, prune_protection, release};
use crate::monitor::Monitor;
use crate::observe::preconditions;
use crate::render::place;
use crate::render::revision::{FetchedRevision, applied_manifests};

/// Limits how many deployments hold all their live objects in memory at once.
static APPLYING: Semaphore = Semaphore::const_new(4);

/// Applies the revision and records it as applied. Returns its monitor.
pub async fn deploy(cx: &mut DeployContext<'_>, fetched: &FetchedRevision) -> Result<Monitor> {
    let agent = cx.agent;
    let chart = fetched.payload.chart.as_ref();
    preconditions::service_account(cx).await?;
    preconditions::namespace_labels(cx).await?;
    cx.objects.forget_kinds();
    prune_protection::unprotect_after_interruption(cx).await;
    cx.previous = applied_manifests(agent, cx.name).await?;
    let mut revision = Revision {
        id: fetched.id.clone(),
        options: cx.options.clone(),
        looks_up: chart.is_some_and(|chart| chart.may_look_up_secrets()),
        ..Revision::default()
    };
    let mut masker = Masker::default();
    let begun = adopt::steps::begin(cx, fetched, &mut revision, &mut masker).await;
    let in_fleets_release = begun.map_err(|error| error.masked(&masker))?;

    let mut answers = Vec::new();
    let objects = if let Some(chart) = chart.filter(|_| in_fleets_release.is_none()) {
        let deployed = chart::deploy(cx, chart, &fetched.overrides, &mut revision, &mut masker).await;
        deployed.map_err(|error| error.masked(&masker))?
    } else {
        let _permit = APPLYING.acquire().await;
        let objects = match in_fleets_release {
            Some(objects) => objects,
            None => place::raw_revision(cx, fetched).await?,
        };
        if !objects.is_empty() {
            namespace::prepare(cx).await?;
        }
        let batch = apply::apply(cx, objects).await.map_err(|error| error.masked(&masker))?;
        answers = batch.written;
        batch.desired
    };

    inventory::mark_stranded_volumes(&mut cx.record, cx.name, &Release::of(cx.name, cx.options), &objects);
    let applied = AppliedObjects { objects };
    agent.records.save_content(cx.name, &mut revision, &applied).await?;
    cx.record.applied = Some(revision.clone());
    cx.record.unfinished = false;
    adopt::steps::note_applied(&mut cx.record);
    cx.save().await?;
    tracing::info!("applied {} objects", applied.objects.len());
    if let Err(error) = agent.records.delete_content(cx.name, Some(&revision)).await {
        tracing::warn!("cannot delete old content: {}", describe(&error));
    }
    Monitor::new(cx, &revision, applied.objects, &answers).await
}

/// Gives up the releases and objects that earlier revisions had and the applied one lacks. Returns what is still there.
pub async fn clean_up(cx: &mut DeployContext<'_>, desired: &[ResourceKey]) -> Result<Vec<Leftover>> {
    release::retire_old(cx).await?;
    adopt::steps::finish(cx).await?;
    prune::prune(cx, desired).await
}
