//! Applies a set of objects: observes them, tries them as dry runs, claims them, and executes the plan.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use tidegate_model::compare::{self, Exemptions, ServerMutations};
use tidegate_model::manifest::placement::Scopes;
use tidegate_plan::member::{ApplyAction, DesiredObject, Result, Writer, inventory, owner};

use super::{claim, fields, namespace, prune_protection, write};
use crate::context::DeployContext;
use crate::member::refusal;
use crate::observe::autoscalers::{Autoscalers, REPLICAS};
use crate::observe::live::Batch;
use crate::render::revision::applied_manifests;

/// How long discovery may take to list the kind of a CRD that has just been established.
const DISCOVERY_LAG: Duration = Duration::from_secs(10);

/// Returns the batch with the server's answers.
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
    record_written(cx, &mut batch).await?;
    executed.map(|()| batch)
}

/// Stops at the first failure.
pub async fn execute(cx: &mut DeployContext<'_>, actions: &[ApplyAction], batch: &mut Batch) -> Result<()> {
    let Batch { desired: all, live, written } = batch;
    let own_kinds = Scopes::defined_by(all.iter().map(|desired| &desired.object));
    let live = |index: usize| live[index].as_ref().unwrap_or(&Value::Null);
    for action in actions {
        match *action {
            ApplyAction::AdoptFields(index) => {
                let adopted = fields::adopt_from_fleet(cx, &all[index], live(index)).await;
                adopted.map_err(|error| refusal::about(&all[index], &error))?;
            }
            ApplyAction::TransferFields(index) => {
                let transferred = fields::take_from_other_writer(cx, &all[index], live(index)).await;
                transferred.map_err(|error| refusal::about(&all[index], &error))?;
            }
            ApplyAction::WatchJobs(index) => {
                if let Some(api) = cx.objects.api(&all[index].key).await? {
                    cx.job_watch.insert(cx.agent.watches.join(&api.served.resource, None, cx.name)).catch_up().await;
                }
            }
            ApplyAction::Apply(index) => {
                let is_own_kind = own_kinds.of_own_crd(&all[index].key).is_some();
                let patience = if is_own_kind { DISCOVERY_LAG } else { Duration::ZERO };
                written[index] = write::apply(cx, &all[index], patience).await?;
            }
            ApplyAction::AwaitCrd(index) => write::until_established(cx, &all[index], &mut written[index]).await?,
            ApplyAction::Protect(ref key) => prune_protection::protect(cx, key).await?,
        }
    }
    Ok(())
}

/// Stores what is known after the writes, even after some of them failed.
pub async fn record_written(cx: &mut DeployContext<'_>, batch: &mut Batch) -> Result<()> {
    for (desired, written) in batch.desired.iter_mut().zip(&batch.written) {
        desired.mutations = ServerMutations::of(desired.to_send(), written, &desired.manager(cx.name));
        if !written.is_null() {
            inventory::note_written(&mut cx.record.inventory, desired, written);
        }
    }
    cx.save().await?;
    namespace::mark_created(cx, batch).await
}

/// Has the write leave alone what `comparePatches` exempts or an autoscaler has set, unless this revision changes it.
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
        if pointers.is_empty() {
            continue;
        }
        let id = desired.id();
        if let Some(other) = owner(live).filter(|owner| *owner != cx.name && !of_other_bundles.contains_key(&id)) {
            of_other_bundles.extend(applied_manifests(cx.agent, other).await?);
        }
        // An object that is adopted has no previous manifest, so nothing in it counts as changed.
        let previous = of_other_bundles.get(&id).or(cx.previous.get(&id)).unwrap_or(&desired.object);
        let merged = compare::keep_live_fields(&desired.object, previous, live, &pointers);
        desired.with_live_fields = (merged != desired.object).then_some(merged);
    }
    Ok(())
}
