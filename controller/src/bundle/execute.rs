//! Makes the writes of a Bundle's plan. Each names the version that it was planned from, so a plan from a stale cache
//! changes nothing.

use std::collections::{BTreeMap, BTreeSet};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::api::Patch;
use kube::core::PartialObjectMetaExt;
use kube::{Api, ResourceExt};
use serde_json::json;
use tidegate_api::labels;
use tidegate_model::relations::is_deleted;
use tidegate_model::stored::DeploymentId;
use tidegate_model::{Key, describe};
use tidegate_plan::bundle::{BundlePlan, BundleSnapshot, ClusterState, RecentRemovals, Write};
use tidegate_plan::promotion::{StagePlan, StagePlans};
use tidegate_runtime::connect::{code, found};
use tidegate_runtime::{intern, write};

use crate::hub::Hub;

/// How many clusters of one Bundle are written to at once.
const WRITERS: usize = 16;

/// Makes every write that it can, and corrects the report of each cluster whose write was not made.
pub async fn deployments(hub: &Hub, plans: &mut StagePlans) -> kube::Result<()> {
    if let Err(error) = prepare(hub, plans).await {
        for StagePlan { plan, .. } in &mut plans.all {
            for (_, cluster) in plan.clusters.iter_mut().filter(|(key, _)| plan.writes.contains_key(key)) {
                cluster.report.staged = false;
            }
        }
        return Err(error);
    }
    let mut outcome = Ok(());
    for StagePlan { snapshot, plan, .. } in &mut plans.all {
        outcome = write_stage(hub, snapshot, plan).await.and(outcome);
    }
    outcome
}

async fn write_stage(hub: &Hub, snapshot: &BundleSnapshot, plan: &mut BundlePlan) -> kube::Result<()> {
    let mut jobs = Vec::new();
    for cluster in &snapshot.clusters {
        let write = plan.writes.remove(&cluster.key);
        let values = missing_values(hub, cluster, write.as_ref());
        if !values.is_empty() || write.is_some() {
            jobs.push(async move { (&cluster.key, write_cluster(hub, cluster, values, write).await) });
        }
    }
    let mut results = futures::stream::iter(jobs).buffer_unordered(WRITERS);
    let mut outcome = Ok(());
    while let Some((key, result)) = results.next().await {
        let Err(error) = result else { continue };
        if let Some(report) = plan.clusters.get_mut(key).map(|cluster| &mut cluster.report) {
            report.staged = false;
            // These two only mean that the cache was behind.
            if !matches!(code(&error), Some(404 | 409)) {
                *report = report.clone().failed(&format!("the hub cannot store the deployment: {}", describe(&error)));
            }
        }
        outcome = Err(error);
    }
    outcome
}

/// Lets a Bundle go that was deleted or whose folder is gone, once all its removals have been requested.
pub async fn release(hub: &Hub, plans: &StagePlans) -> kube::Result<()> {
    let Some(bundle) = plans.bundle.as_deref() else { return Ok(()) };
    if is_deleted(bundle) {
        write::finalizer(&hub.client, bundle, labels::BUNDLE_FINALIZER, false).await?;
    } else if plans.are_finished() && plans.all.iter().all(|one| !one.snapshot.intent.is_paused()) {
        let this_version = write::delete_params(bundle.uid(), bundle.resource_version());
        found(write::api_of(&hub.client, bundle).delete(&bundle.name_any(), &this_version).await)?;
    }
    Ok(())
}

/// What must be stored or checked before a Bundle that is not being deleted writes a deployment.
async fn prepare(hub: &Hub, plans: &mut StagePlans) -> kube::Result<()> {
    let Some(bundle) = plans.bundle.clone().filter(|bundle| !is_deleted(&**bundle)) else { return Ok(()) };
    write::finalizer(&hub.client, &*bundle, labels::BUNDLE_FINALIZER, true).await?;
    // A restart between the two writes must not find a new revision with old gates, or forget a rollback.
    if plans.plans().any(|plan| !plan.writes.is_empty())
        && !plans.are_finished()
        && let Some(status) = plans.status_before_writes()
    {
        let stored = write::replace_status(&hub.client, &*bundle, &status).await?;
        hub.remember_status(&bundle, stored).await;
    }
    for StagePlan { snapshot, plan, .. } in &mut plans.all {
        prepare_stage(hub, snapshot, plan).await?;
    }
    Ok(())
}

async fn prepare_stage(hub: &Hub, snapshot: &BundleSnapshot, plan: &mut BundlePlan) -> kube::Result<()> {
    let desired = snapshot.clusters.iter().flat_map(|cluster| cluster.desired.iter().flatten());
    let templates = desired.filter_map(|desired| desired.variant.stored_templates.as_ref());
    for (hash, templates) in templates.map(|templates| (&templates.hash, templates)).collect::<BTreeMap<_, _>>() {
        if !hub.has_values(&snapshot.key.namespace, hash) {
            store_values(hub, &templates.secret(&snapshot.key.namespace)).await?;
        }
    }
    let untargeted = plan.writes.iter().filter(|(_, write)| matches!(write, Write::Untarget { .. }));
    let mut namespaces: BTreeSet<String> = untargeted.map(|(cluster, _)| cluster.namespace.clone()).collect();
    if !namespaces.is_empty() {
        namespaces.insert(snapshot.key.namespace.clone());
    }
    // Groups and mappings vanish when their namespace or CRD is deleted, which is no change of targets.
    for namespace in namespaces {
        if hub.is_being_dismantled(&namespace).await? {
            plan.writes.retain(|_, write| !matches!(write, Write::Untarget { .. }));
            plan.removal_waits = true;
        }
    }
    Ok(())
}

/// The values of the newest revision, and those of an earlier one that `write` makes live.
fn missing_values(hub: &Hub, cluster: &ClusterState, write: Option<&Write>) -> Vec<Secret> {
    let newest = cluster.desired.iter().flatten().flat_map(|desired| &desired.values);
    let live = write.and_then(|write| DeploymentId::values_in(&write.deployment().spec.deployment_id));
    let rotated = cluster.rotated.values().map(|rotated| &rotated.values);
    let earlier = rotated.chain(cluster.earlier.iter().flat_map(|earlier| &earlier.values));
    let needed = newest.chain(earlier.filter(|values| live == Some(&values.hash)).take(1));
    let missing = needed.filter(|values| cluster.is_provisioned && !hub.has_values(&cluster.namespace, &values.hash));
    missing.map(|values| values.secret(&cluster.namespace)).collect()
}

async fn store_values(hub: &Hub, values: &Secret) -> kube::Result<()> {
    if let Some(stored) = write::create_if_absent(&write::api_of(&hub.client, values), values).await? {
        hub.caches.secrets.remember(stored.metadata.into_response_partial());
    }
    Ok(())
}

/// The deployment is written last, since it refers to the values and must not be removed unrecorded.
async fn write_cluster(
    hub: &Hub,
    cluster: &ClusterState,
    values: Vec<Secret>,
    write: Option<Write>,
) -> kube::Result<()> {
    for values in &values {
        store_values(hub, values).await?;
    }
    let Some(write) = write else { return Ok(()) };
    if let Write::Untarget { record: Some(record), .. } = &write {
        store_removals(hub, cluster, record).await?;
    }
    write_deployment(hub, &write).await
}

async fn store_removals(hub: &Hub, cluster: &ClusterState, record: &RecentRemovals) -> kube::Result<()> {
    let patch = Patch::Merge(json!({"metadata": {
        "resourceVersion": cluster.recent_removals.resource_version,
        "annotations": {labels::RECENT_REMOVALS: record.to_annotation()},
    }}));
    let namespaces = Api::<Namespace>::all(hub.client.clone());
    let stored = namespaces.patch_metadata(&cluster.namespace, &write::patch_params(), &patch).await?;
    hub.caches.namespaces.remember(stored);
    Ok(())
}

async fn write_deployment(hub: &Hub, write: &Write) -> kube::Result<()> {
    let mut object = write.deployment().to_object();
    let key = Key::of(&object);
    let api = write::api_of(&hub.client, &object);
    if !matches!(write, Write::Create(_)) {
        // This ends the server's tracking of who wrote which field, which is half of the object's size.
        object.metadata.managed_fields = Some(vec![Default::default()]);
    }
    let stored = match write {
        Write::Create(_) => Some(api.create(&write::post_params(), &object).await?),
        // A 404 is an error here, because the revision must not count as staged.
        Write::Update(_) => Some(api.replace(&key.name, &write::post_params(), &object).await?),
        Write::Untarget { .. } => found(api.replace(&key.name, &write::post_params(), &object).await)?,
        Write::Delete(_) => {
            found(api.delete(&key.name, &write::delete_params(object.uid(), object.resource_version())).await)?;
            None
        }
    };
    if let Some(stored) = stored {
        hub.caches.deployments.remember(intern::deployment_without_times(stored));
    } else {
        // The watch will find nothing left to report, so the Bundles that wait for this name are woken here.
        hub.caches.deployments.forget(&key);
        hub.wake_bundles_named(&key.name);
    }
    Ok(())
}
