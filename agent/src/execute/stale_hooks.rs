//! Stops the hooks of a revision that is rolled back. Left alone, a migration whose pod cannot start yet could run
//! later, under the old application.

use std::collections::BTreeSet;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, ResourceExt};
use tidegate_api::ResourceKey;
use tidegate_model::base::object::is_task;
use tidegate_model::describe;
use tidegate_plan::member::sequence::is_stale_hook;
use tidegate_plan::member::{HOOK_OF, Result};

use super::write;
use crate::context::DeployContext;

/// A hook that may not be deleted does not hold up the rollback.
pub async fn stop(cx: &DeployContext<'_>) -> Result<()> {
    let mut keys = of_charts(cx).await?;
    keys.extend(cx.record.inventory.iter().map(|item| item.key.clone()).filter(is_task));
    for key in keys {
        match stop_one(cx, &key).await {
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => tracing::warn!("cannot stop the hook {key}: {}", describe(&error)),
            Ok(()) => {}
        }
    }
    Ok(())
}

async fn stop_one(cx: &DeployContext<'_>, key: &ResourceKey) -> Result<()> {
    let run = cx.record.progress.as_ref().map(|progress| progress.run.as_str());
    if cx.objects.find(key).await?.is_some_and(|(_, live)| is_stale_hook(&live, cx.name, run)) {
        tracing::info!("stopping the hook {key}, whose revision is rolled back");
        write::delete_to_run_again(cx, key).await?;
    }
    Ok(())
}

/// A chart's hooks are in no inventory, so they are found by their label, in the namespaces that the chart writes to.
async fn of_charts(cx: &DeployContext<'_>) -> Result<BTreeSet<ResourceKey>> {
    let mut keys = BTreeSet::new();
    if cx.record.releases.is_empty() {
        return Ok(keys);
    }
    let of_releases = cx.record.releases.iter().map(|release| &release.namespace);
    let mut namespaces: BTreeSet<&String> = cx.record.inventory.iter().map(|item| &item.key.namespace).collect();
    namespaces.extend(of_releases);
    let labelled = ListParams::default().labels(&format!("{HOOK_OF}={}", cx.name));
    for namespace in namespaces.into_iter().filter(|namespace| !namespace.is_empty()) {
        for resource in [ApiResource::erase::<Job>(&()), ApiResource::erase::<Pod>(&())] {
            let client = cx.agent.identities.own().client.clone();
            let api = Api::<DynamicObject>::namespaced_with(client, namespace, &resource);
            keys.extend(api.list_metadata(&labelled).await?.iter().map(|hook| ResourceKey {
                api_version: resource.api_version.clone(),
                kind: resource.kind.clone(),
                namespace: namespace.clone(),
                name: hook.name_any(),
            }));
        }
    }
    Ok(keys)
}
