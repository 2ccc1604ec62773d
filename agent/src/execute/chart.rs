//! Deploys a chart as a real Helm release, in which the agent alone decides what is taken over and what is deleted.

use serde_json::Value;
use tidegate_api::{Options, ResourceKey};
use tidegate_model::base::object;
use tidegate_model::base::secrets::Masker;
use tidegate_model::manifest::chart::Chart;
use tidegate_model::variant::DeploymentValues;
use tidegate_plan::member::{
    ApplyAction, Claim, DeployError, DesiredObject, HelmState, Holder, Ownership, Purpose, Release, Result, Revision,
    owner, ownership,
};
use tokio::task::block_in_place;

use super::post_render::Upgrade;
use super::{apply, namespace, prune, prune_protection, release};
use crate::context::DeployContext;
use crate::helm::command;
use crate::helm::history::History;
use crate::helm::process::{self, Permit};
use crate::observe;
use crate::observe::live::Written;
use crate::render::chart::PreparedChart;
use crate::render::place;

/// Returns all the objects of the revision, and notes its release and its values sources in `revision`.
///
/// An error may quote secret values, which `masker` has learnt.
pub async fn deploy(
    cx: &mut DeployContext<'_>,
    files: &Chart,
    overrides: &DeploymentValues,
    revision: &mut Revision,
    masker: &mut Masker,
) -> Result<Vec<DesiredObject>> {
    let options = cx.options;
    let objects = cx.objects.clone();
    let release = Release::of(cx.name, options);
    namespace::prepare(cx).await?;
    let mut history = release::claim(cx, &release).await?;

    // Values may come from a copy, and the CRDs depend on the values.
    let mut all = place::all(cx, overrides.copies.clone(), options).await?;
    if !all.is_empty() {
        all = apply::apply(cx, all).await?.desired;
    }
    let chart = PreparedChart::new(cx, files, overrides, masker).await?;
    revision.values_sources.clone_from(&chart.values_sources);
    let permit = Permit::acquire().await;
    let definitions = crds(cx, &chart).await?;
    if !definitions.is_empty() {
        all.extend(apply::apply(cx, definitions).await?.desired);
    }

    history.recover(cx.record.adopted.is_some()).await?;
    history.drop_unserved(&objects).await?;
    let is_install = history.latest_number().is_none();
    let held_before: Vec<ResourceKey> = cx.record.inventory.iter().map(|item| item.key.clone()).collect();
    let mut upgrade = Upgrade {
        had_objects: held_before.iter().any(|key| all.iter().all(|other| other.key != *key)),
        helm: HelmState { released: history.objects()?, deployed: history.deployed_objects()?, refused: Vec::new() },
        ..Upgrade::default()
    };
    let command = chart.upgrade_command(options, is_install)?;
    // Another render could have other random values, so the waves are awaited within this one.
    cx.patience = command::timeout(options);
    let post_render = async |output: Vec<u8>| {
        let rendered = block_in_place(|| chart.objects(&output, options))?;
        upgrade.post_render(cx, &chart, rendered, masker).await
    };
    let upgraded = process::run(&chart.helm, command, options, permit, post_render).await;
    after_helm(cx, &mut upgrade).await?;
    let upgraded = upgraded.map_err(|error| match error {
        DeployError::Waiting(_) => DeployError::Helm(format!("helm.timeoutSeconds has passed, and it still {error}")),
        other => other,
    });
    if upgraded.is_err() && is_install && options.helm.atomic == Some(true) {
        // Helm would undo an install by deleting every object, even those that were there before.
        History::read(&objects.client, &release).await?.erase().await?;
        prune::prune(cx, &[held_before, upgrade.preexisting()].concat()).await?;
    }
    upgraded?;
    let number = History::read(&objects.client, &release).await?.confirm().await?;
    revision.release = format!("{release}:{number}");
    all.extend(upgrade.batch.desired);
    Ok(all)
}

/// Ends the prune protection and records what Helm wrote, whether or not it succeeded.
async fn after_helm(cx: &mut DeployContext<'_>, upgrade: &mut Upgrade) -> Result<()> {
    for action in &upgrade.actions {
        if let ApplyAction::Protect(key) = action {
            prune_protection::unprotect(cx, key).await?;
        }
    }
    let live = observe::live::of_desired(cx, &upgrade.batch.desired).await?;
    let is_ours = |live: &Value| owner(live).is_some_and(|owner| owner == cx.name || owner.is_empty());
    upgrade.batch.written =
        live.into_iter().map(|live| Written::new(&live.filter(is_ours).unwrap_or_default())).collect();
    apply::record_written(cx, &mut upgrade.batch).await
}

/// What to apply of the chart's `crds/`, which Helm would install and never upgrade.
pub async fn crds(cx: &DeployContext<'_>, chart: &PreparedChart<'_>) -> Result<Vec<DesiredObject>> {
    let version = cx.objects.client.apiserver_version().await?.git_version;
    let found = block_in_place(|| chart.helm.crds(chart.files, &chart.values, cx.options, Some(&version)))?;
    let (definitions, others) = found.into_iter().partition(|found| object::is_crd(&object::key(found)));
    let mut definitions = place::all(cx, definitions, &Options::default()).await?;
    if cx.options.is_confined() {
        require_installed(cx, &std::mem::take(&mut definitions)).await?;
    }
    let live = observe::live::of_desired(cx, &definitions).await?;
    let mut desired = Vec::new();
    for (crd, live) in definitions.into_iter().zip(live) {
        let claim = Claim {
            existing: live.map(|live| observe::claims::provenance(cx, &crd.key, &live)),
            holders: cx.agent.records.holders(cx.name, &crd.id()).into_iter().map(Holder::unexamined).collect(),
            is_given_up: false,
        };
        if ownership(Purpose::ChartCrd, &crd.key, &claim, cx.options)? == Ownership::Take {
            desired.push(crd);
        }
    }
    desired.extend(place::all(cx, others, cx.options).await?);
    Ok(desired)
}

/// A CRD serves every namespace, so a confined tenant's chart may only use one that an administrator has installed.
async fn require_installed(cx: &DeployContext<'_>, definitions: &[DesiredObject]) -> Result<()> {
    for DesiredObject { key, .. } in definitions {
        if cx.agent.identities.own().find(key).await?.is_none() {
            return Err(DeployError::Bundle(format!(
                "the chart's crds/ has {key}, which a bundle that is confined to namespaces may not create; ask an \
                 administrator to install it"
            )));
        }
    }
    Ok(())
}
