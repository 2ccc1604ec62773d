//! Applies a set of objects: observes them, tries them as dry runs, claims them, and executes the plan.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use tidegate_model::compare::{self, Exemptions, Imprint};
use tidegate_model::manifest::placement::Scopes;
use tidegate_plan::member::desired::{DesiredObject, owner};
use tidegate_plan::member::plan::{ApplyAction, Writer};
use tidegate_plan::member::{DeployError, inventory};

use super::{claim, fields, namespace, prune_protection, write};
use crate::context::DeployContext;
use crate::member::refusal;
use crate::observe;
use crate::observe::autoscalers::{Autoscalers, REPLICAS};
use crate::render::revision::applied_manifests;

/// How long discovery may take to list the kind of a CRD that has just been established.
const DISCOVERY_LAG: Duration = Duration::from_secs(10);

/// Returns the server's answer for each object, which is null for one that was not written.
pub async fn apply(cx: &mut DeployContext<'_>, all: &mut [DesiredObject]) -> Result<Vec<Value>, DeployError> {
    let live = observe::live::of_desired(cx, all).await?;
    claim::check(cx, all, &live).await?;
    keep_exempt_fields(cx, all, &live).await?;
    let own_kinds = Scopes::defined_by(all.iter().map(|desired| &desired.object));
    for desired in all.iter() {
        // The bundle's own CRDs may bring a kind, a version or a field that the cluster does not know yet.
        if own_kinds.of_own_crd(&desired.key).is_none() {
            write::dry_run(cx, desired).await?;
        }
    }
    let actions = claim::plan_and_record(cx, all, &live, &Writer::Agent).await?;
    let mut answers = vec![Value::Null; all.len()];
    let executed = execute(cx, &actions, all, &live, &mut answers).await;
    record_written(cx, all, &live, &answers).await?;
    executed.map(|()| answers)
}

/// Stops at the first failure. `answers` receives the server's answer for each object that is written.
pub async fn execute(
    cx: &mut DeployContext<'_>,
    actions: &[ApplyAction],
    all: &[DesiredObject],
    live: &[Option<Value>],
    answers: &mut [Value],
) -> Result<(), DeployError> {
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
                if let Some(served) = cx.objects.served(&all[index].key).await? {
                    cx.job_watch.insert(cx.agent.watches.join(&served, None, cx.name)).catch_up().await;
                }
            }
            ApplyAction::Apply(index) => {
                let is_own_kind = own_kinds.of_own_crd(&all[index].key).is_some();
                let patience = if is_own_kind { DISCOVERY_LAG } else { Duration::ZERO };
                answers[index] = write::apply(cx, &all[index], patience).await?;
            }
            ApplyAction::AwaitCrd(index) => write::until_established(cx, &all[index], &mut answers[index]).await?,
            ApplyAction::Protect(ref key) => prune_protection::protect(cx, key).await?,
        }
    }
    Ok(())
}

/// Stores what is known after the writes, even after some of them failed. `before` is what was live before them.
pub async fn record_written(
    cx: &mut DeployContext<'_>,
    all: &mut [DesiredObject],
    before: &[Option<Value>],
    answers: &[Value],
) -> Result<(), DeployError> {
    for (desired, answer) in all.iter_mut().zip(answers) {
        desired.imprint = Imprint::of(desired.to_send(), answer, &desired.manager(cx.name));
        if !answer.is_null() {
            inventory::note_written(&mut cx.record.inventory, desired, answer);
        }
    }
    cx.save().await?;
    namespace::mark_created(cx, all, before).await
}

/// Has the write leave alone what `comparePatches` exempts or an autoscaler has set, unless this revision changes it.
pub async fn keep_exempt_fields(
    cx: &DeployContext<'_>,
    all: &mut [DesiredObject],
    live: &[Option<Value>],
) -> Result<(), DeployError> {
    let exemptions = Exemptions::new(&cx.options.diff)?;
    let autoscalers = Autoscalers::among(all);
    let mut of_other_bundles = BTreeMap::new();
    for (desired, live) in all.iter_mut().zip(live) {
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
        let merged = compare::spare(&desired.object, previous, live, &pointers);
        desired.with_live_fields = (merged != desired.object).then_some(merged);
    }
    Ok(())
}
