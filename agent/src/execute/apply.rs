//! Applies a set of objects: observes them, tries them as dry runs, claims them, and executes the plan.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use tidegate_model::base::object::{is_crd, is_job};
use tidegate_model::compare::{self, Exemptions, ServerMutations};
use tidegate_model::manifest::placement::Scopes;
use tidegate_plan::member::sequence::{self, Step};
use tidegate_plan::member::{ApplyAction, DeployError, DesiredObject, Phase, Result, Writer, inventory, owner};

use super::{claim, fields, hooks, namespace, prune_protection, waiting, write};
use crate::context::DeployContext;
use crate::member::refusal;
use crate::observe::autoscalers::{Autoscalers, REPLICAS};
use crate::observe::live::{Batch, Written};
use crate::render::revision::applied_manifests;

/// How long discovery may take to list the kind of a CRD that has just been established.
const DISCOVERY_LAG: Duration = Duration::from_secs(10);

/// Returns the batch with the server's answers. The hooks among the objects are those that are to run.
pub async fn apply(cx: &mut DeployContext<'_>, desired: Vec<DesiredObject>) -> Result<Batch> {
    let mut batch = Batch::observe(cx, desired).await?;
    claim::check(cx, &mut batch).await?;
    keep_exempt_fields(cx, &mut batch).await?;
    let own_kinds = Scopes::defined_by(batch.desired.iter().map(|desired| &desired.object));
    for desired in &batch.desired {
        // The bundle's own CRDs may bring a kind, a version or a field that the cluster does not know yet.
        if own_kinds.of_own_crd(&desired.key).is_none() {
            write::dry_run(cx, desired).await?;
        }
    }
    let actions = claim::plan_and_record(cx, &mut batch, &Writer::Agent).await?;
    let executed = execute(cx, &actions, &mut batch).await;
    if executed.as_ref().is_err_and(|error| !error.is_transient() && !matches!(error, DeployError::Waiting(_))) {
        run_failure_hooks(cx, &mut batch).await;
    }
    record_written(cx, &mut batch).await?;
    executed.map(|()| batch)
}

/// The failure that they are about is the one to report, so theirs is only logged.
async fn run_failure_hooks(cx: &mut DeployContext<'_>, Batch { desired, written, .. }: &mut Batch) {
    let indexes = sequence::hooks(desired, &Vec::from_iter(0..desired.len()), cx.occasion, Phase::OnFailure);
    if let Err(error) = hooks::run_all(cx, Phase::OnFailure, desired, &indexes, written).await {
        tracing::warn!("{}", error.masked(&cx.masker));
    }
}

/// Stops at the first failure.
pub async fn execute(cx: &mut DeployContext<'_>, actions: &[ApplyAction], batch: &mut Batch) -> Result<()> {
    for action in actions {
        let all = &batch.desired;
        let live = |index: usize| batch.live[index].as_ref().unwrap_or(&Value::Null);
        let about = |index: usize| move |error| refusal::about(&all[index], &error);
        match *action {
            ApplyAction::AdoptFields(at) => {
                fields::adopt_from_fleet(cx, &all[at], live(at)).await.map_err(about(at))?
            }
            ApplyAction::TransferFields(at) => {
                fields::take_from_other_writer(cx, &all[at], live(at)).await.map_err(about(at))?;
            }
            ApplyAction::TakeDroppedFields(at) => {
                fields::take_dropped(cx, &all[at], live(at)).await.map_err(about(at))?
            }
            ApplyAction::WatchJobs(at) => {
                if let Some(api) = cx.objects.api(&all[at].key).await? {
                    cx.job_watch.insert(cx.agent.watches.join(&api.served.resource, None, cx.name)).catch_up().await;
                }
            }
            ApplyAction::Run(Step::Hooks(phase, ref indexes)) => {
                hooks::run_all(cx, phase, all, indexes, &mut batch.written).await?;
            }
            ApplyAction::Run(Step::Wave { number, ref objects, is_awaited: true }) => {
                apply_and_await(cx, number, objects, batch).await?;
            }
            ApplyAction::Run(Step::Wave { ref objects, .. }) => apply_all(cx, objects, batch, false).await?,
            ApplyAction::Prepare(at) => write::prepare(cx, &all[at]).await?,
            ApplyAction::Protect(ref key) => prune_protection::protect(cx, key).await?,
        }
    }
    Ok(())
}

/// A wave is awaited once in a run. A Job of it that has been cleaned up since then has done its work.
async fn apply_and_await(cx: &mut DeployContext<'_>, number: i32, indexes: &[usize], batch: &mut Batch) -> Result<()> {
    let entry = format!("wave {number}");
    let mut rest = indexes.to_vec();
    if cx.progress().done.contains(&entry) {
        rest.retain(|&at| !is_job(&batch.desired[at].key) || batch.live[at].is_some());
    } else {
        apply_all(cx, indexes, batch, true).await?;
        waiting::for_wave(cx, number, &batch.desired, indexes, &mut batch.written).await?;
        cx.progress().done.insert(entry);
        cx.save().await?;
        rest.retain(|&at| waiting::has_ttl(&batch.desired[at]));
    }
    apply_all(cx, &rest, batch, false).await
}

/// The CRDs come first, and are established before the other objects are written.
async fn apply_all(cx: &DeployContext<'_>, indexes: &[usize], batch: &mut Batch, is_awaited: bool) -> Result<()> {
    let Batch { desired: all, written, .. } = batch;
    let own_kinds = Scopes::defined_by(all.iter().map(|desired| &desired.object));
    let (crds, others): (Vec<usize>, Vec<usize>) = indexes.iter().partition(|&&at| is_crd(&all[at].key));
    for &at in &crds {
        written[at] = Written::new(&write::apply(cx, &all[at]).await?);
    }
    for at in crds {
        write::until_established(cx, &all[at], &mut written[at]).await?;
    }
    for at in others {
        let desired = &all[at];
        if own_kinds.of_own_crd(&desired.key).is_some() {
            write::until_served(cx, &desired.key, DISCOVERY_LAG).await?;
        }
        let held = (is_awaited && waiting::has_ttl(desired)).then(|| waiting::without_ttl(desired));
        written[at] = Written::new(&write::apply(cx, held.as_ref().unwrap_or(desired)).await?);
    }
    Ok(())
}

/// Stores what is known after the writes, even after some of them failed.
pub async fn record_written(cx: &mut DeployContext<'_>, batch: &mut Batch) -> Result<()> {
    for (desired, written) in batch.desired.iter_mut().zip(&batch.written) {
        let written = &written.object();
        desired.mutations = ServerMutations::of(desired.to_send(), written, &desired.manager(cx.name));
        if !written.is_null() {
            inventory::note_written(&mut cx.record.inventory, desired, written);
        }
    }
    cx.save().await?;
    namespace::mark_created(cx, batch).await
}

/// Has the write leave alone what `comparePatches` exempts, or an autoscaler or the platform has set, unless this
/// revision changes it.
pub async fn keep_exempt_fields(cx: &DeployContext<'_>, batch: &mut Batch) -> Result<()> {
    let exemptions = Exemptions::new(&cx.options.diff)?;
    let autoscalers = Autoscalers::among(&batch.desired);
    let mut of_other_bundles = BTreeMap::new();
    for (desired, live) in batch.desired.iter_mut().zip(&batch.live) {
        let Some(live) = live else { continue };
        let mut pointers = exemptions.pointers(&desired.key);
        if autoscalers.explain_replicas(&cx.objects, cx.name, desired, live).await? {
            pointers.push(REPLICAS.into());
        }
        let id = desired.id();
        if let Some(other) =
            owner(live).filter(|owner| *owner != cx.name && !pointers.is_empty() && !of_other_bundles.contains_key(&id))
        {
            of_other_bundles.extend(applied_manifests(cx.agent, other).await?);
        }
        // An object that is adopted has no previous manifest, so nothing in it counts as changed.
        let previous = of_other_bundles.get(&id).or(cx.previous.get(&id)).unwrap_or(&desired.object);
        let mut merged = compare::with_platform_items(&desired.object, previous, live, &desired.manager(cx.name));
        if !pointers.is_empty() {
            merged = compare::keep_live_fields(&merged, previous, live, &pointers);
        }
        desired.with_live_fields = (merged != desired.object).then_some(merged);
    }
    Ok(())
}
